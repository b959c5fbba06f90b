#include "testbed/audit/causes.h"

namespace highwater::audit {

Explanation explain(Cause cause) {
  constexpr std::string_view kCheckSends =
      "Check the result of every send, and count a record as sent only once it is acknowledged. "
      "Keep what fails and send it again, as an outbox does.";
  constexpr std::string_view kDeduplicate =
      "Store the record's id in the same transaction as its effect, and pass over ids that are "
      "there.";
  switch (cause) {
    using enum Cause;
    case leader_died_ahead:
      return {
          Kind::lost, "producer",
          "With acks=1 the leader acknowledged them before any follower had them, and then lost "
          "its leadership.",
          "Set acks=all, with min.insync.replicas=2."};
    case split_brain:
      return {Kind::lost, "producer",
              "With acks=1 a leader that was cut off went on acknowledging. Another was elected, "
              "and the old one's records were truncated.",
              "Set acks=all, with min.insync.replicas=2."};
    case unclean_election:
      return {Kind::lost, "broker",
              "A replica that lacked them was made leader in an unclean election.",
              "Set unclean.leader.election.enable=false, and wait for a replica that has them."};
    case never_synced:
      return {Kind::lost, "broker",
              "They were only in the page cache of the replicas that lost power.",
              "Set flush.messages=1, or keep replicas that fail apart and min.insync.replicas=2."};
    case last_copy_lost:
      return {Kind::lost, "broker", "Every replica that held them lost its copy.",
              "Keep three replicas and min.insync.replicas=2, and let one recover before the next "
              "fails."};
    case topic_vanished:
      return {Kind::lost, "broker", "Their topic is gone, and nobody deleted it.",
              "A majority of the controllers must keep their disks."};
    case deleted_early:
      return {Kind::lost, "broker",
              "A broker's wrong clock made it delete them before retention.ms had passed.",
              "Keep the brokers' clocks right, or set retention.ms=-1 and limit the topic by "
              "retention.bytes."};
    case retried:
      return {
          Kind::duplicated, "producer",
          "They reached the log but the producer got no confirmation, so it sent them again, and "
          "nothing told the broker that it was a retry.",
          "Set enable.idempotence=true, and leave retries to the client."};
    case resent:
      return {Kind::duplicated, "producer",
              "The application sent the same id again as a new record, which idempotence cannot "
              "absorb.",
              "Send within a transaction, or have consumers deduplicate by id."};
    case reprocessed:
      return {Kind::duplicated, "consumer",
              "Their input was processed again, because its offset had not been committed.",
              "Commit the offsets in the transaction that writes the results, and read those with "
              "isolation.level=read_committed."};
    case copied:
      return {Kind::duplicated, "producer",
              "Their input holds them more than once, and each copy was processed.",
              "Make the input's producer idempotent, or deduplicate by id."};
    case refused:
      return {Kind::abandoned, "producer",
              "The broker answered {}, and no later attempt succeeded.", kCheckSends};
    case unanswered:
      return {Kind::abandoned, "producer", "The producer got no answer, and did not try again.",
              kCheckSends};
    case unconfirmed:
      return {Kind::abandoned, "producer",
              "They were sent with acks=0, so nothing told the producer that they were not stored.",
              "Set acks=all, and check the result of every send."};
    case never_arrived:
      return {Kind::abandoned, "producer",
              "The application counts them as sent, but they never reached a broker: they failed, "
              "were still buffered in the client, or were lost on the way.",
              kCheckSends};
    case transaction_aborted:
      return {Kind::abandoned, "producer",
              "The application counts them as sent, but their transaction was not committed.",
              "Count a record as sent only once its transaction has been committed."};
    case overtaken_by_retry:
      return {Kind::reordered, "producer",
              "They were written while an earlier record of the same producer was being retried.",
              "Set enable.idempotence=true, or max.in.flight.requests.per.connection=1."};
    case overtaken_by_resend:
      return {Kind::reordered, "producer",
              "An earlier record failed, and the application sent it again after these.",
              "Where order matters, stop at a failure and send everything from there again."};
    case served_again:
      return {Kind::redelivered, "consumer",
              "They were fetched more than once. The client may have dropped them unseen.",
              "That is normal. Processing must be safe to repeat, which --processed checks."};
    case overtaken_by_retention:
      return {Kind::skipped, "broker", "They were deleted before the group read them.",
              "Raise retention.ms and retention.bytes, and alert on the group's lag."};
    case never_served:
      return {Kind::skipped, "consumer", "The group committed past them, and never fetched them.",
              "Set auto.offset.reset=earliest, and commit only the offsets of what was processed."};
    case committed_too_early:
      return {Kind::skipped, "consumer",
              "Their offsets were committed, and the application crashed before they had a result.",
              "Commit only after processing: set enable.auto.commit=false, or store an offset only "
              "once its record is done."};
    case result_failed:
      return {
          Kind::skipped, "consumer",
          "Their results were sent but not stored, and the group committed past them all the "
          "same.",
          "Wait for each result to be acknowledged, with acks=all, before committing its input. "
          "On an error, seek back or write to a dead-letter topic."};
    case committed_past:
      return {Kind::skipped, "consumer",
              "They were fetched and have no result, yet the group committed past them.",
              "Commit only what is done. When a record fails, seek back to it or write it to a "
              "dead-letter topic: the next poll does not bring it again."};
    case repeated_effect:
      return {Kind::processed_twice, "consumer",
              "They were processed, delivered again because their offsets had not been committed, "
              "and processed again.",
              kDeduplicate};
    case duplicate_input:
      break;
  }
  return {Kind::processed_twice, "consumer",
          "The topic holds them more than once, and each copy had its effect.", kDeduplicate};
}

}  // namespace highwater::audit
