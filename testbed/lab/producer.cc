// The part of a lesson's application that places orders.

#include "testbed/lab/actor.h"

namespace highwater::lab {
namespace {

class OrderProducer final : public Actor {
 public:
  using Actor::Actor;

  bool is_busy() const override {
    return alive_ &&
           (database_.next_order < app_.records || unanswered_ > 0 || !database_.outbox.empty());
  }

 private:
  using Sending = AppSettings::Sending;

  bool is_transactional() const { return app_.transactions && !app_.also_write.empty(); }

  // Producers stand in for one another, so they share a transactional id.
  void begin() override {
    unanswered_ = 0;
    again_ = {database_.outbox.begin(), database_.outbox.end()};
    database_.next_order -= database_.next_order % app_.checkpoint_every;
    open_producer(is_transactional() ? "shop" : "", [this] { place(); });
  }

  void end() override {}

  void place_later() {
    pace_.start(app_.interval, [this] { place(); });
  }

  void place() {
    if (again_.empty() && database_.next_order >= app_.records) return place_later();
    const int order =
        again_.empty() ? database_.next_order++ : again_.extract(again_.begin()).value();
    if (app_.sending != Sending::checked) database_.sent.insert(order);
    if (app_.sending == Sending::outbox) database_.outbox.insert(order);
    ++unanswered_;
    if (!app_.also_write.empty()) return place_in_two_topics(order);
    send(
        app_.topic, order,
        [this, order](const Answer<>& answer) { settle(order, answer.has_value()); },
        [this] { place_later(); });
  }

  void settle(int order, bool stored) {
    --unanswered_;
    if (stored) {
      database_.sent.insert(order);
      database_.outbox.erase(order);
    } else if (app_.sending == Sending::outbox) {
      again_.insert(order);
    } else if (app_.sending == Sending::checked) {
      ++database_.refused;
    }
  }

  void place_in_two_topics(int order) {
    if (const auto begun = is_transactional() ? producer_->begin_transaction() : Answer<>();
        !begun) {
      return give_up(begun.error());
    }
    send(app_.topic, order, [this, order](const Answer<>& first) {
      if (!first) return finish(order, false);
      pace_.start(app_.gap, [this, order] {
        send(app_.also_write, order,
             [this, order](const Answer<>& second) { finish(order, second.has_value()); });
      });
    });
  }

  void finish(int order, bool commit) {
    auto done = lifetime_.guard([this, order, commit](const Answer<>& answer) {
      if (!answer && commit && answer.error().remedy == client::Remedy::abort_transaction)
        return finish(order, false);
      if (!answer) return give_up(answer.error());
      if (!commit && is_transactional()) tell("aborts the transaction of " + order_id(order));
      settle(order, commit);
      place_later();
    });
    if (!is_transactional()) return done(Answer<>());
    if (commit) note({Verb::committing});
    commit ? producer_->commit_transaction(std::move(done))
           : producer_->abort_transaction(std::move(done));
  }

  int unanswered_ = 0;
  std::set<int> again_;
};

}  // namespace

std::unique_ptr<Actor> make_producer(sim::SimCluster& cluster, const Setup& setup,
                                     AppDatabase& database, StepLog& steps, std::string name) {
  return std::make_unique<OrderProducer>(cluster, setup, database, steps, std::move(name));
}

}  // namespace highwater::lab
