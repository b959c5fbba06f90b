#pragma once

// Writes and reads a group's offsets at its coordinator. Unless it says otherwise, a call is one
// attempt.

#include "client/core/consumer/lookups.h"
#include "client/core/group_offsets.h"

namespace highwater::client {

void send_commit(ConsumerContext& context, const GroupMetadata& member, const GroupOffsets& offsets,
                 Reply<> reply);

// A partition without a commit has no valid offset. One that a transaction holds fails with
// `unstable_offset_commit`, since starting from the older offset would repeat that transaction.
void ask_for_commits(ConsumerContext& context, const Partitions& partitions,
                     Callback<const AnswersByPartition<CommittedOffset>&> reply);

// Goes on trying for default.api.timeout.ms, and leaves out the partitions without a commit.
void find_commits(ConsumerContext& context, const Partitions& partitions,
                  Reply<GroupOffsets> reply);

}  // namespace highwater::client
