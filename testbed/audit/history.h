#pragma once

// The ledger, condensed so that ten million records fit in memory: 25 bytes for each record, and
// 64 for each batch.

#include <algorithm>
#include <deque>

#include "testbed/audit/audit.h"
#include "testbed/faults/fault.h"

namespace highwater::audit {

using ledger::Time;

// What became of one record of one attempt.
enum class Fate : uint8_t {
  absent,    // It never reached a log, or was cut from it.
  replaced,  // Likewise, and the log has another record there.
  visible,
  removed,        // It was committed, and then retention, compaction or a deletion took it.
  deleted_early,  // It was committed, and a broker whose clock was ahead took it for expired.
  aborted,
  repeat,   // Another attempt accounts for its place in the log, as after an idempotent retry.
  unknown,  // Its partition has no leader, or it is not committed yet.
};

struct Sender {
  std::string client;
  int16_t acks = 0;
  ProducerId producer;
  ProducerEpoch epoch;
  bool transactional = false;
  NodeId node;  // That it spoke to.

  auto operator<=>(const Sender&) const = default;
};

// One attempt to write one batch.
struct Try {
  Time time;
  WallTime timestamp;  // Of its newest record.
  Offset offset;       // None if it reached no log.
  uint64_t block : 44 = 0;
  uint64_t file : 20 = 0;
  uint32_t first = 0;  // Where its records begin in the topic's lists.
  uint32_t count = 0;
  uint32_t partition = 0;
  uint32_t sender = 0;
  LeaderEpoch epoch;
  int32_t fault = 0;
  ErrorCode error = ErrorCode::none;
  bool answered = false;
  bool last_words = false;  // Its node may have died before the answer left.
  bool in_ledger = true;    // Otherwise it stands for a batch that only the log tells of.

  bool confirmed() const { return answered && error == ErrorCode::none; }
};

// One record of one attempt.
struct Copy {
  Identity identity = 0;
  uint32_t attempt = 0;
  uint32_t index = 0;

  auto operator<=>(const Copy&) const = default;
};

struct Reign {
  Time time;
  NodeId leader;
  EpochEnd inherited;
};

struct Serving {
  Offset from;
  Offset end;
  Offset log_start;
  Time time;
  LeaderEpoch epoch;
  const std::string* client = nullptr;
};

struct Deletion : ledger::SegmentsDeleted {
  Time time;
};

struct Commit {
  Time time;
  Offset offset;
  ProducerId producer;
  ProducerEpoch epoch;
};

struct GroupOnPartition {
  Time first_seen = Time::max();
  std::vector<Commit> commits;
};

struct Partition {
  PartitionId id;
  PartitionName name;
  std::map<LeaderEpoch, Reign> reigns;
  std::vector<Time> unclean_elections;
  bool compacted = false;
  Offset deletion_requested{0};  // Below this offset.
  std::vector<Deletion> deletions;
  std::deque<Serving> servings;
  std::map<std::string, GroupOnPartition> groups;

  const FinalLog* final = nullptr;  // Null if it no longer exists.
  Offset start{0};
  bool unsettled = false;        // Some of it is unknown.
  std::vector<uint32_t> placed;  // Its tries that reached a log, by offset.

  // Up to where the log of that epoch's leader is that of the final one. Without this, a record
  // that was cut could not be told from one that retention deleted.
  Offset shared_end(LeaderEpoch epoch) const;
};

struct Topic {
  std::string name;
  std::deque<Partition> partitions;  // Of all topics that have had this name.
  std::deque<Try> tries;
  std::deque<uint64_t> fingerprints;
  std::deque<Fate> fates;
  std::deque<Copy> copies;  // By identity, once the fates are known.

  const Try& try_of(const Copy& copy) const { return tries[copy.attempt]; }
  Fate fate(const Copy& copy) const { return fates[try_of(copy).first + copy.index]; }
  uint64_t fingerprint(const Copy& copy) const {
    return fingerprints[try_of(copy).first + copy.index];
  }
  Offset offset(const Copy& copy) const {
    return try_of(copy).offset.valid() ? try_of(copy).offset + copy.index : kNoOffset;
  }
  const Partition& partition(const Copy& copy) const { return partitions[try_of(copy).partition]; }
};

struct KnownFault : FaultRecord {
  Fault fault;
  std::vector<Time> strikes;  // When it began or, if it is for requests, each time it met one.
};

class History {
 public:
  History(Evidence& evidence, const Options& options) : evidence_(evidence), options_(options) {}

  Result<> read();

  // Adds the batch's records to the last of the topic's tries.
  void add_records(Topic& topic, const kafka::Batch& batch);
  uint32_t sender_of(const Sender& sender);
  Example example(const Topic& topic, const Copy& copy);

  // What a producer was told of the transaction that was open at that time: true for a commit.
  std::optional<bool> outcome(ProducerId producer, ProducerEpoch epoch, Time time) const;

  std::map<std::string, Topic> topics;
  std::vector<Sender> senders;
  std::map<std::string, std::set<const std::string*>> clients_of_group;
  std::set<TopicId> deleted_topics;
  std::map<int32_t, KnownFault> faults;

 private:
  class FileReader;

  uint32_t partition_in(Topic& topic, PartitionId id);
  Partition& partition(const std::string& name, PartitionId id);
  void attach_final_logs();

  Evidence& evidence_;
  const Options& options_;
  std::set<std::string> clients_;
  std::map<Sender, uint32_t> sender_numbers_;
  std::map<std::pair<const Topic*, PartitionId>, uint32_t> partition_numbers_;
  std::map<TopicId, std::string> topic_names_;
  std::map<PartitionId, Partition> by_id_;  // What is known of them until their names are.
  std::map<std::tuple<ProducerId, ProducerEpoch, Time>, bool> transaction_ends_;
};

// Reads the final logs, and works out the fate of every record (fates.cc). Returns the doubts.
std::vector<std::string> settle_fates(History& history, const Evidence& evidence);

}  // namespace highwater::audit
