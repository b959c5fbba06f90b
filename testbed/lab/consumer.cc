// The part of a lesson's application that ships orders.

#include "client/core/consumer/consumer_core.h"
#include "testbed/lab/actor.h"

namespace highwater::lab {
namespace {

constexpr Duration kPollInterval = 20ms;
constexpr Duration kIdleAfter = 3s;

class OrderConsumer final : public Actor {
 public:
  using Actor::Actor;

  bool is_busy() const override {
    return alive_ && (!held_.empty() || cluster_.scheduler.now() - last_progress_ <
                                            kIdleAfter + setup_.consumer.session_timeout);
  }

 private:
  using Dedup = AppSettings::Dedup;
  using OnError = AppSettings::OnError;

  struct Held {
    PartitionName partition;
    Offset offset;
    int order = 0;
  };

  bool is_transactional() const { return app_.transactions && !app_.output.empty(); }

  void begin() override {
    client::ConsumerSettings settings = setup_.consumer;
    settings.connection.client_id = name_;
    if (!settings.instance_id.empty()) settings.instance_id += "-" + name_;
    consumer_.emplace(host_->environment(random_), settings);
    std::set topics{app_.topic};
    if (!app_.also_write.empty()) topics.insert(app_.also_write);
    if (const auto subscribed = consumer_->subscribe(topics); !subscribed)
      return give_up(subscribed.error());
    last_progress_ = cluster_.scheduler.now();
    open_producer(is_transactional() ? name_ : "", [this] { poll(); });
  }

  void end() override {
    worker_.cancel();
    consumer_.reset();
    held_.clear();
    done_.clear();
    last_record_.reset();
    uncommitted_ = 0;
    working_ = false;
  }

  void note_record(Verb verb, const Held& record) {
    note({verb, record.partition, order_id(record.order), record.offset});
  }

  void poll_later() {
    pace_.start(kPollInterval, [this] { poll(); });
  }

  void poll() {
    const auto polled = consumer_->poll();
    if (!polled) {
      complain(polled.error());
      return poll_later();
    }
    if (!polled->idle()) last_progress_ = cluster_.scheduler.now();
    if (polled->rebalance) return hand_over(*polled->rebalance);
    for (const client::ConsumerRecord& record : polled->records) {
      held_.push_back(
          {record.partition_name(), record.offset, order_in(record.value.value_or(""))});
      note_record(Verb::polled, held_.back());
    }
    if (app_.workers || held_.empty()) poll_later();
    if (held_.empty() || std::exchange(working_, true)) return;
    if (const auto begun = is_transactional() ? producer_->begin_transaction() : Answer<>();
        !begun) {
      return give_up(begun.error());
    }
    work();
  }

  void hand_over(const client::Rebalance& rebalance) {
    using Kind = client::Rebalance::Kind;
    std::vector<std::string> names;
    names.reserve(rebalance.partitions.size());
    for (const PartitionName& partition : rebalance.partitions)
      names.push_back(partition.to_string());
    const char* verb = rebalance.kind == Kind::assigned  ? "gets"
                       : rebalance.kind == Kind::revoked ? "gives up"
                                                         : "has lost";
    if (!names.empty()) tell(fmt::format("{} {}", verb, fmt::join(names, ", ")));
    for (const PartitionName& partition : rebalance.partitions) {
      note({.verb = rebalance.kind == Kind::assigned ? Verb::assigned : Verb::revoked,
            .partition = partition,
            .detail = setup_.consumer.group_id});
    }
    if (rebalance.kind == Kind::revoked && app_.commit_on_revoke && !done_.empty() &&
        !setup_.consumer.auto_commit) {
      return commit();
    }
    for (const PartitionName& partition : rebalance.partitions) done_.erase(partition);
    poll_later();
  }

  void work() {
    if (held_.empty()) return finish_batch();
    const Held& record = held_.front();
    const Instant now = cluster_.scheduler.now();
    if (last_record_ && !has_stalled_ && now - *last_record_ > database_.longest_pause) {
      database_.longest_pause = now - *last_record_;
      database_.longest_pause_began = *last_record_;
      database_.longest_paused = name_;
    }
    last_record_ = last_progress_ = now;
    database_.seen[record.partition.topic].insert(record.order);
    if (record.partition.topic != app_.topic ||
        (app_.dedup != Dedup::none && database_.marked.contains(record.order))) {
      note_record(record.partition.topic == app_.topic ? Verb::passed : Verb::processed, record);
      return next();
    }
    if (record.order == app_.fail_record && !std::exchange(has_failed_, true))
      return fail_record(record);
    if (app_.dedup == Dedup::mark_first) {
      database_.marked.insert(record.order);
      note_record(Verb::marked, record);
    }
    worker_.start(app_.process_time, [this, order = record.order] {
      if (app_.dedup == Dedup::atomic) database_.marked.insert(order);
      if (!app_.output.empty()) return write(app_.output, order);
      database_.effects.push_back(order);
      note_record(Verb::processed, held_.front());
      next();
    });
  }

  void write(const std::string& topic, int order) {
    send(topic, order, [this](const Answer<>& answer) {
      if (!answer) return give_up(answer.error());
      note_record(Verb::processed, held_.front());
      next();
    });
  }

  void next() {
    done_[held_.front().partition] = {held_.front().offset.next()};
    held_.pop_front();
    ++uncommitted_;
    worker_.start({}, [this] { work(); });
  }

  void fail_record(const Held& record) {
    const std::string what = "fails on " + order_id(record.order);
    note_record(Verb::thrown, record);
    if (app_.on_error == OnError::swallow) {
      tell(what + ", logs it and goes on");
      return next();
    }
    if (app_.on_error == OnError::dead_letter) {
      tell(what + ", and writes it to " + kDeadLetters);
      database_.effects.push_back(record.order);
      return write(kDeadLetters, record.order);
    }
    tell(what + ", and seeks back to it");
    for (; !held_.empty(); held_.pop_back())
      std::ignore = consumer_->seek(held_.back().partition, held_.back().offset);
    finish_batch();
  }

  void finish_batch() {
    working_ = false;
    const bool is_due = is_transactional() || uncommitted_ >= app_.commit_every;
    if (is_due && !setup_.consumer.auto_commit) return commit();
    poll_later();
  }

  void commit() {
    pace_.cancel();
    uncommitted_ = 0;
    const client::GroupOffsets offsets = std::exchange(done_, {});
    if (!is_transactional()) {
      return consumer_->commit(offsets, lifetime_.guard([this](const Answer<>& answer) {
        if (!answer) complain(answer.error());
        poll_later();
      }));
    }
    producer_->send_offsets_to_transaction(
        offsets, consumer_->group_metadata(),
        lifetime_.guard([this, offsets](const Answer<>& added) {
          if (!added) return abort(added.error());
          for (const auto& [partition, position] : offsets)
            note({.verb = Verb::offered, .partition = partition, .offset = position.offset});
          note({Verb::committing});
          producer_->commit_transaction(lifetime_.guard(
              [this](const Answer<>& ended) { ended ? poll_later() : abort(ended.error()); }));
        }));
  }

  // After a restart it goes on from the committed offsets.
  void abort(const client::Failure& cause) {
    if (cause.remedy != client::Remedy::abort_transaction) return give_up(cause);
    producer_->abort_transaction(
        lifetime_.guard([this, cause](const Answer<>& /*aborted*/) { give_up(cause); }));
  }

  std::optional<client::ConsumerCore> consumer_;
  Timer worker_{host_->clock()};
  std::deque<Held> held_;
  client::GroupOffsets done_;  // And not yet committed.
  int uncommitted_ = 0;
  bool working_ = false;
  bool has_failed_ = false;
  Instant last_progress_;
  std::optional<Instant> last_record_;
};

}  // namespace

std::unique_ptr<Actor> make_consumer(sim::SimCluster& cluster, const Setup& setup,
                                     AppDatabase& database, StepLog& steps, std::string name) {
  return std::make_unique<OrderConsumer>(cluster, setup, database, steps, std::move(name));
}

}  // namespace highwater::lab
