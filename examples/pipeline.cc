// An exactly-once pipeline. It copies one topic to another in capitals, until it is interrupted.
// The output and the input's offsets commit in one transaction, so a `read_committed` reader sees
// each result once. Several may share the work, each under a name of its own.

#include "client/consumer.h"
#include "client/producer.h"
#include "examples/support.h"

using namespace highwater;
using namespace highwater::client;

namespace {

std::optional<std::string> in_capitals(std::optional<std::string_view> value) {
  if (!value) return std::nullopt;
  std::string result(*value);
  for (char& letter : result) letter = std::toupper(static_cast<unsigned char>(letter));
  return result;
}

// After a timeout the call goes on in the background, and nothing else may follow until it ends.
Answer<> insist(Producer& producer, Answer<> (Producer::*call)()) {
  while (true) {
    Answer<> answer = (producer.*call)();
    if (answer || !answer.error().retriable() || example::stopping) return answer;
    example::warn(answer.error());
  }
}

Answer<> transform(const ConsumerRecords& records, Consumer& consumer, Producer& producer,
                   const std::string& output) {
  TRY(producer.begin_transaction());
  for (const ConsumerRecord& record : records) {
    const auto value = in_capitals(record.value);
    TRY(producer.send({.topic = output, .key = record.key, .value = value}, nullptr));
  }
  // With the group's metadata, this is refused if the partitions have gone to another member.
  TRY(producer.send_offsets_to_transaction(consumer.positions(), consumer.group_metadata()));
  return insist(producer, &Producer::commit_transaction);
}

// The consumer has moved past the records of an aborted transaction, and would skip them.
Answer<> read_again(const ConsumerRecords& records, Consumer& consumer) {
  Partitions rewound;
  for (const ConsumerRecord& record : records) {
    const bool first = rewound.insert(record.partition_name()).second;
    if (first) TRY(consumer.seek(record.partition_name(), record.offset));
  }
  return {};
}

Answer<> run_pipeline(const std::string& bootstrap, const std::string& input,
                      const std::string& output, const std::string& name) {
  const std::string group = input + "-to-" + output;
  auto producer = Producer::create(
      {{"bootstrap.servers", bootstrap}, {"transactional.id", group + "-" + name}});
  TRY(producer);
  TRY(insist(*producer, &Producer::init_transactions));  // Ends what an earlier run left open.

  auto consumer = Consumer::create({{"bootstrap.servers", bootstrap},
                                    {"group.id", group},
                                    {"group.instance.id", name},
                                    {"enable.auto.commit", "false"},
                                    {"auto.offset.reset", "earliest"},
                                    {"isolation.level", "read_committed"}});
  TRY(consumer);
  TRY(consumer->subscribe({input}));

  int failures = 0;  // In a row. A record that the output cannot take would fail for ever.
  while (!example::stopping) {
    const auto records = consumer->poll(200ms);
    if (!records && !records.error().retriable()) return std::unexpected(records.error());
    if (!records) example::warn(records.error());
    if (!records || records->empty()) continue;

    Answer<> done = transform(*records, *consumer, *producer, output);
    failures = done ? 0 : failures + 1;
    if (done) continue;
    if (done.error().remedy != Remedy::abort_transaction) return done;
    TRY(insist(*producer, &Producer::abort_transaction));
    if (failures == 5) return done;
    example::warn(done.error());
    TRY(read_again(*records, *consumer));
  }
  return {};
}

}  // namespace

int main(int count, char** words) {
  if (count != 5) return example::usage("pipeline BOOTSTRAP INPUT OUTPUT NAME");
  example::stop_on_signals();
  return example::exit_status(run_pipeline(words[1], words[2], words[3], words[4]));
}
