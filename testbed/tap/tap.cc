#include "testbed/tap/tap.h"

#include "base/lookup.h"
#include "broker/broker.h"
#include "testbed/tap/tapped_connection.h"

namespace highwater::tap {

Tap::Tap(const World& world, NodeId self, Orders& orders, ledger::Writer* ledger, Cover cover)
    : clock_(world.clock),
      network_(world.network),
      self_(self),
      orders_(orders),
      ledger_(ledger),
      cover_(std::move(cover)) {
  if (!ledger_) return;
  world.events.subscribe([this](const Event& event) { note(event); });
  // A fault may have broken the connection without the broker having heard of it yet.
  world.events.on_written = [this](const Transfer& written) {
    if (auto* tapped = lookup(connections_, written.connection)) (*tapped)->on_written(written);
  };
  world.events.on_served = [this](const Transfer& served) {
    auto* tapped = lookup(connections_, served.connection);
    if (!tapped) return;
    const std::string& client = (*tapped)->client();
    if (client == kTestbedClient) return;
    ledger_->add(ledger::Served{served.partition, client, served.epoch,
                                log_of(served.partition).start(), served.from, served.end});
  };
}

Result<> Tap::listen(const Address& address, size_t max_frame_bytes, Acceptor acceptor) {
  return network_.listen(
      address, max_frame_bytes,
      [this, acceptor = std::move(acceptor)](std::unique_ptr<Connection> accepted) mutable {
        auto tapped = std::make_unique<TappedConnection>(*this, std::move(accepted));
        TappedConnection& inner = *tapped;
        std::unique_ptr<Connection> outer = std::move(tapped);
        if (cover_) outer = cover_(std::move(outer));
        inner.known_as(outer.get());
        acceptor(std::move(outer));
      });
}

const storage::Log& Tap::log_of(PartitionId id) const {
  return *node_->broker()->directory().logs().at(id);
}

void Tap::note(const Event& event) {
  if (!node_) return;
  const PartitionId id = partition_named(image(), event.partition);
  ledger_->add(
      ledger::Noted{std::string(name_of(event.kind)), event.partition, id.topic, event.text});
  if (event.kind != EventKind::leading) return;
  const storage::Log& log = log_of(id);
  ledger_->add(ledger::Led{id,
                           event.partition.topic,
                           image().partition(id)->leader_epoch,
                           {log.last_epoch(), log.end()}});
}

}  // namespace highwater::tap
