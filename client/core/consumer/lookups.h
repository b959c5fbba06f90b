#pragma once

// Questions about partitions and their logs. Each is one attempt unless it says otherwise.

#include "client/core/consumer/context.h"
#include "client/core/consumer/notices.h"

namespace highwater::client {

template <class T>
using AnswersByPartition = std::map<PartitionName, Answer<T>>;

// An answer for each partition that was asked about: what `read` makes of its part of the response,
// or else the reason why there is none.
template <class T, class Response>
AnswersByPartition<T> answers_for(const auto& asked, const Answer<Response>& response, auto read) {
  AnswersByPartition<T> answers;
  for (const auto& [partition, question] : asked) {
    answers.emplace(partition,
                    std::unexpected(response ? refusal(ErrorCode::unknown_topic_or_partition,
                                                       partition.to_string())
                                             : response.error()));
  }
  if (!response) return answers;
  for (const auto& topic : response->topics) {
    for (const auto& part : topic.partitions) {
      const auto answer = answers.find({topic.name, part.index});
      if (answer == answers.end()) continue;
      if (part.error == ErrorCode::none) {
        answer->second = read(part);
      } else {
        answer->second = std::unexpected(refusal(part.error, answer->first.to_string()));
      }
    }
  }
  return answers;
}

void ask_for_offsets(ConsumerContext& context, NodeId leader, const PartitionTimes& times,
                     Callback<const AnswersByPartition<TimedOffset>&> reply);

// Where each of these epochs, or else the last one before it, ends in the leader's log.
void ask_for_epoch_ends(ConsumerContext& context, NodeId leader,
                        const std::map<PartitionName, LeaderEpoch>& epochs,
                        Callback<const AnswersByPartition<EpochEnd>&> reply);

// These two go on trying for default.api.timeout.ms.
void find_offsets(ConsumerContext& context, const PartitionTimes& times, Reply<TimedOffsets> reply);
void find_partitions(ConsumerContext& context, const std::string& topic, Reply<Partitions> reply);

}  // namespace highwater::client
