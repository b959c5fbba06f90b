// A consumer that repeats nothing. It adds each order, "CUSTOMER AMOUNT", to that customer's total,
// and prints the totals when it is interrupted. Kill it at any point: no order counts twice.

#include <charconv>

#include "client/consumer.h"
#include "client/patterns/dedup_store.h"
#include "examples/support.h"

using namespace highwater;
using namespace highwater::client;

namespace {

Answer<StateChanges> add_to_total(const DedupStore& store, const ConsumerRecord& record) {
  const std::string_view order = record.value.value_or("");
  const std::string customer(order.substr(0, order.find(' ')));
  const std::string_view digits = order.substr(std::min(customer.size() + 1, order.size()));
  int32_t amount = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), amount);
  if (error != std::errc() || end != digits.end()) {
    fmt::print(stderr, "offset {} of {} is not an order\n", record.offset,
               record.partition_name().to_string());
    return StateChanges();
  }
  const auto total = store.get(customer);
  TRY(total);
  return StateChanges{{customer, std::to_string(std::stoll(total->value_or("0")) + amount)}};
}

// The group's offsets may be those of an earlier directory, and a store without totals needs all.
Answer<> start_over_if_empty(const DedupStore& store, Consumer& consumer,
                             const Partitions& partitions) {
  bool empty = true;
  TRY(store.for_each([&](auto /*customer*/, auto /*total*/) { empty = false; }));
  if (!empty) return {};
  GroupOffsets starts;
  for (const PartitionName& partition : partitions) starts[partition].offset = Offset(0);
  TRY(consumer.seek_to_beginning(partitions));
  return consumer.commit_sync(starts);
}

Answer<> apply_orders(const std::string& bootstrap, const std::string& topic,
                      const std::string& directory) {
  auto store = DedupStore::open(directory);
  TRY(store);
  // The store is on this machine, so this is the group's only member. Being static, it gets its
  // partitions back as soon as it restarts.
  auto consumer = Consumer::create({{"bootstrap.servers", bootstrap},
                                    {"group.id", topic + "-totals"},
                                    {"group.instance.id", "only"},
                                    {"enable.auto.commit", "false"},
                                    {"auto.offset.reset", "earliest"},
                                    {"isolation.level", "read_committed"}});
  TRY(consumer);
  Answer<> started;
  TRY(consumer->subscribe({topic}, {.on_assigned = [&](const Partitions& partitions) {
                            started = start_over_if_empty(*store, *consumer, partitions);
                          }}));

  GroupOffsets committed;
  while (!example::stopping) {
    const auto records = consumer->poll(200ms);
    TRY(started);
    if (!records) {
      if (!records.error().retriable()) return std::unexpected(records.error());
      example::warn(records.error());
      continue;
    }
    for (const ConsumerRecord& record : *records) {
      TRY(store->apply(message_id(record), [&] { return add_to_total(*store, record); }));
    }
    if (consumer->positions() == committed) continue;

    // First the effects, then the offsets. If a commit is lost, the store drops what comes again.
    TRY(store->sync());
    if (const Answer<> commit = consumer->commit_sync()) {
      committed = consumer->positions();
    } else {
      example::warn(commit.error());
    }
  }
  return store->for_each([](auto customer, auto total) { fmt::print("{} {}\n", customer, total); });
}

}  // namespace

int main(int count, char** words) {
  if (count != 4) return example::usage("apply_orders BOOTSTRAP TOPIC DIRECTORY");
  example::stop_on_signals();
  return example::exit_status(apply_orders(words[1], words[2], words[3]));
}
