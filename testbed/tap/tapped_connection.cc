#include "testbed/tap/tapped_connection.h"

#include "proto/kafka/messages/cluster.h"
#include "proto/kafka/messages/offsets.h"
#include "testbed/faults/requests.h"

namespace highwater::tap {
namespace {

using kafka::ProduceRequest;
using kafka::ProduceResponse;

constexpr Duration kHoldReviewInterval = 10ms;
constexpr Duration kLateness = 1s;  // Of a held request after its client gave up: a retry is first.
constexpr Duration kOrphanPatience = 5s;
constexpr Duration kListeningPresumed = 20ms;
constexpr size_t kMaxHeldRequests = 64;
constexpr size_t kMaxUnreadRefusalBytes = 4 << 20;

bool is_work(int16_t api) {
  return api != kafka::ApiVersionsRequest::kApi.key && api != kafka::MetadataRequest::kApi.key;
}

void fail_partitions(ProduceResponse::Topic& topic, ErrorCode code) {
  for (auto& partition : topic.partitions) {
    if (partition.error == ErrorCode::none) partition = {partition.index, code};
  }
}

}  // namespace

TappedConnection::TappedConnection(Tap& tap, std::unique_ptr<Connection> client)
    : tap_(tap),
      client_(std::move(client)),
      hold_timer_(tap.clock_),
      crash_timer_(tap.clock_),
      close_timer_(tap.clock_) {
  if (tap_.ledger_) witness_.emplace(*tap_.ledger_);
}

TappedConnection::~TappedConnection() {
  // What the broker held may have gone before this, and its address be another's by now.
  if (const auto entry = tap_.connections_.find(handle_);
      entry != tap_.connections_.end() && entry->second == this) {
    tap_.connections_.erase(entry);
  }
  if (working_) tap_.orders_.count_working_clients(-1);
}

void TappedConnection::known_as(const Connection* handle) {
  handle_ = handle;
  tap_.connections_[handle] = this;
}

void TappedConnection::on_written(const Transfer& written) {
  witness_->on_written(tap_.image(), written);
}

void TappedConnection::start(Receiver<Bytes>& broker) {
  broker_ = &broker;
  client_->start(*this);
}

void TappedConnection::pause_reading(bool paused) {
  if (client_) client_->pause_reading(paused);
}

std::string TappedConnection::remote_host() const {
  const auto instance = owner().app;
  return (client_ ? client_->remote_host() : "") + (instance ? app_tag(*instance) : "");
}

const Owner& TappedConnection::owner() const {
  if (!owner_) owner_ = client_ ? tap_.orders_.owner_of(*client_) : Owner();
  return *owner_;
}

void TappedConnection::on_message(Bytes request) {
  auto header = kafka::read_request_header(request);
  if (!header) return pass_on(std::move(request));
  client_id_ = header->client_id.value_or("");
  Pending pending{std::move(*header)};
  const int16_t api = pending.header.api_key;
  Produce produce;
  if (api == ProduceRequest::kApi.key) {
    auto decoded = kafka::decode_request<ProduceRequest>(request);
    if (!decoded) return pass_on(std::move(request));
    produce = std::move(*decoded);
  }
  const bool awaits_reply = !produce || produce->acks != kafka::Acks::none;

  const auto order = choose_fault(pending, request, produce);
  if (witness_ && produce) {
    witness_->on_produce(tap_.image(), pending.header, *produce, order ? order->id : 0);
  }
  if (doomed_) return;
  if (witness_ && api == kafka::DeleteRecordsRequest::kApi.key) tap_.note_deletion_request(request);
  if (witness_ && Witness::needs_request(api)) pending.request = request;
  const bool takes_effect = !order || carry_out(*order, pending, request, produce);
  if (awaits_reply && (takes_effect || pending.refusal)) pending_.push_back(std::move(pending));
  if (takes_effect) return pass_on(std::move(request));
  send_refusals();
}

std::optional<Order> TappedConnection::choose_fault(const Pending& pending, const Bytes& request,
                                                    const Produce& produce) {
  if (client_id_ == kTestbedClient) return std::nullopt;
  const bool works = is_work(pending.header.api_key);
  if (works && !std::exchange(working_, true)) tap_.orders_.count_working_clients(1);
  if (works && !owner().is_load) tap_.orders_.note_app_request(pending.header.api_key);

  const bool awaits_reply = !produce || produce->acks != kafka::Acks::none;
  std::optional<Order> chosen;
  for (const Order& order : tap_.orders_.current()) {
    if (!order.fault.is_for_requests()) {
      if (works && touches(order, produce)) tap_.orders_.count_affected(order);
    } else if (!chosen && !doomed_ && !hold_ &&
               (awaits_reply || order.fault.kind != Fault::Kind::drop_reply) &&
               matches(order, pending, request) && tap_.orders_.claim(order)) {
      chosen = order;
    }
  }
  return chosen;
}

bool TappedConnection::matches(const Order& order, const Pending& pending,
                               const Bytes& request) const {
  const RequestFilter& filter = order.fault.requests;
  if (filter.api != pending.header.api_key) return false;
  if (filter.client && *filter.client != client_id_) return false;
  if (filter.topic && !names_topic(request, filter.api, *filter.topic,
                                   partition_named(tap_.image(), {*filter.topic}).topic)) {
    return false;
  }
  return !(filter.only_app || order.fault.is_for_app()) || owner().app;
}

// A fault on a node touches the requests that come to it, and the writes that it should copy.
bool TappedConnection::touches(const Order& order, const Produce& produce) const {
  if (order.is_on(tap_.self_)) return true;
  if (!produce) return false;
  for (const auto& [topic, partitions] : produce->topics) {
    for (const auto& partition : partitions) {
      const auto* state =
          tap_.image().partition(partition_named(tap_.image(), {topic, partition.index}));
      const auto is_target = [&](NodeId replica) { return order.is_on(replica); };
      if (state && std::ranges::any_of(state->replicas, is_target)) return true;
    }
  }
  return false;
}

// Tells whether the request goes on to the broker.
bool TappedConnection::carry_out(const Order& order, Pending& pending, Bytes& request,
                                 Produce& produce) {
  const Fault& fault = order.fault;
  const auto strike = [this, order] {
    if (tap_.ledger_) tap_.ledger_->add(ledger::FaultStruck{order.id});
    if (order.fault.is_for_app()) tap_.orders_.strike_app(*owner().app, order);
  };
  if (fault.kind == Fault::Kind::crash_app && fault.by > Duration::zero()) {
    crash_timer_.start(fault.by, strike);
    return true;
  }
  strike();
  if (fault.kind == Fault::Kind::error) return refuse(order, pending, request, produce);

  const bool crashes = fault.kind == Fault::Kind::crash_app;
  if (fault.kind == Fault::Kind::drop_request || (crashes && !fault.after_request)) {
    hang_up();
    return false;
  }
  pending.outlives_client = true;
  if (fault.kind == Fault::Kind::drop_reply || crashes) {
    doomed_ = pending.drops_reply = true;
  } else if (!fault.after_request) {
    hold_.emplace(fault.is_for_app() ? 0 : order.id);
    if (fault.by > Duration::zero()) hold_->until = tap_.clock_.now() + fault.by;
    hold_timer_.repeat(kHoldReviewInterval, [this] { review_hold(); });
  }
  return true;
}

bool TappedConnection::refuse(const Order& order, Pending& pending, Bytes& request,
                              Produce& produce) {
  const ErrorCode code = order.fault.code;
  const std::optional<std::string>& only = order.fault.requests.topic;
  if (produce && produce->acks == kafka::Acks::none) {
    hang_up();  // As the broker would.
    return false;
  }
  if (produce && code == ErrorCode::not_enough_replicas_after_append) {
    pending.amend = [only, code](ProduceResponse& response) {
      for (auto& topic : response.topics) {
        if (!only || topic.name == *only) fail_partitions(topic, code);
      }
    };
    return true;
  }
  if (produce && only && produce->topics.size() > 1) {  // The other topics are spared.
    ProduceResponse::Topic refused{*only};
    std::erase_if(produce->topics, [&](const ProduceRequest::Topic& topic) {
      if (topic.name != *only) return false;
      for (const auto& part : topic.partitions) refused.partitions.push_back({part.index, code});
      return true;
    });
    pending.amend = [refused](ProduceResponse& response) { response.topics.push_back(refused); };
    const kafka::RequestHeader& header = pending.header;
    request = kafka::gather(kafka::encode_request(*produce, header.version, header.correlation_id,
                                                  header.client_id))
                  .value();
    return true;
  }
  pending.refusal = refusal_of(request, pending.header, code);
  return !pending.refusal;
}

void TappedConnection::pass_on(Bytes request) {
  if (!hold_) return broker_->on_message(std::move(request));
  hold_->requests.push_back(std::move(request));
  if (hold_->requests.size() == kMaxHeldRequests) hang_up();
}

void TappedConnection::review_hold() {
  const Instant now = tap_.clock_.now();
  if (!client_ && !hold_->until) hold_->until = now + kLateness;
  const bool healed = hold_->fault != 0 &&
                      std::ranges::count(tap_.orders_.current(), hold_->fault, &Order::id) == 0;
  if (!healed && (!hold_->until || now < *hold_->until)) return;

  hold_timer_.cancel();
  std::deque<Bytes> requests = std::exchange(hold_, {})->requests;
  // The broker may end this connection at any of them.
  auto deliver =
      lifetime_.guard([this](Bytes request) { broker_->on_message(std::move(request)); });
  auto finish = lifetime_.guard([this] { close_when_done(); });
  for (Bytes& request : requests) deliver(std::move(request));
  finish();
}

void TappedConnection::send(Frame reply) {
  answer(std::move(reply));
  send_refusals();
  close_when_done();
}

void TappedConnection::answer(Frame reply) {
  const Pending pending = std::move(pending_.front());
  pending_.pop_front();
  const kafka::RequestHeader& header = pending.header;
  if (pending.amend) {
    auto response =
        kafka::decode_response<ProduceRequest>(kafka::gather(reply).value(), header.version);
    pending.amend(response.value());
    reply = kafka::encode_response<ProduceRequest>(header, *response);
  }
  if (pending.drops_reply) hang_up();
  const bool is_write = header.api_key == ProduceRequest::kApi.key;
  if (witness_ && (is_write || header.client_id != kTestbedClient)) {
    witness_->on_answer(tap_.image(), header, pending.request, reply, is_write && client_listens());
  }
  if (client_) client_->send(std::move(reply));
}

void TappedConnection::send_refusals() {
  while (!pending_.empty() && pending_.front().refusal) {
    answer(std::move(*pending_.front().refusal));
    if (unsent_bytes() > kMaxUnreadRefusalBytes) hang_up();
  }
}

// A node that was paused finds requests whose client gave up long ago. To call their replies
// acknowledgements would be a false alarm.
bool TappedConnection::client_listens() {
  if (!client_) return false;
  const Instant now = tap_.clock_.now();
  if (now - seen_listening_ < kListeningPresumed) return true;
  if (client_->hung_up()) return false;
  seen_listening_ = now;
  return true;
}

void TappedConnection::on_closed(std::string_view /*reason*/) { hang_up(); }

void TappedConnection::hang_up() {
  client_.reset();
  close_when_done();
}

// The broker hears of a hang-up only once the requests that are to take effect have done so.
void TappedConnection::close_when_done() {
  if (client_ || hold_) return;
  const bool waits = std::ranges::any_of(pending_, &Pending::outlives_client);
  close_timer_.start(waits ? kOrphanPatience : Duration::zero(),
                     [this] { broker_->on_closed("the client is gone"); });
}

}  // namespace highwater::tap
