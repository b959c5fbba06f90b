#include "testbed/lab/safeguard_text.h"

#include <fmt/format.h>

namespace highwater::lab {
namespace {

std::string_view purpose_of(Rule rule) {
  switch (rule) {
    case Rule::epoch_truncation:
      return "makes a follower truncate only to where its log diverges from the leader's, and not "
             "to its own high watermark";
    case Rule::epoch_fencing:
      return "makes a leader refuse a fetch from any leader epoch but its own";
    case Rule::join_at_epoch_start:
      return "keeps a follower out of the ISR until it has reached the start of the leader's epoch";
    case Rule::maximal_isr:
      return "makes the high watermark wait for a follower from the moment when the leader asks to "
             "add it to the ISR";
    case Rule::shrink_after_commit:
      return "makes the high watermark wait for a follower until the controller has removed it "
             "from the ISR";
    case Rule::broker_epoch:
      return "makes the controller refuse to add a broker to the ISR if it has restarted since it "
             "caught up";
    case Rule::strict_min_isr:
      return "holds the high watermark still while the ISR is below min.insync.replicas";
    case Rule::monotone_offsets:
      return "makes a new leader withhold the end offset until its high watermark has caught up";
    case Rule::eligible_leaders:
      return "keeps a replica eligible to lead if the ISR fell below min.insync.replicas as it "
             "left";
    case Rule::unclean_restart:
      return "takes a broker that did not shut down cleanly out of the ISR and the ELR";
    case Rule::longest_log_recovery:
      return "elects the replica with the longest log when the ISR and the ELR are empty";
    case Rule::commit_own_term:
      return "lets a Raft leader commit by counting replicas only for entries of its own term";
    case Rule::sync_votes:
      return "makes a voter sync its term, its vote and its entries before it answers";
    case Rule::sequence_check:
      return "makes a leader know a retry by its sequence number, and not write it again";
    case Rule::producer_state_rebuild:
      return "makes a restarted broker recover each producer's sequence numbers from the log";
    case Rule::producer_fencing:
      return "gives a new instance of a producer a new epoch, so that its sequence numbers and its "
             "transaction are not taken for the old one's";
    case Rule::verify_transaction:
      return "makes a leader refuse a write whose transaction has already ended";
    case Rule::epoch_per_transaction:
      return "raises the producer epoch at each commit, so that a late copy of one commit cannot "
             "end the next transaction";
    case Rule::generation_check:
      return "makes the coordinator refuse an offset commit from before a rebalance";
    case Rule::stable_offsets:
      return "makes a partition's new owner wait while an open transaction holds an offset for it";
    case Rule::revoke_before_assign:
      break;
  }
  return "gives a partition to its new owner only after the old one has let go";
}

}  // namespace

std::string missing_safeguards_text(const Safeguards& safeguards) {
  std::string text;
  for (const auto& [name, rule] : kSafeguardNames) {
    if (!safeguards.sabotaged(rule)) continue;
    if (!text.empty()) text += ' ';
    text += fmt::format("The safeguard {} is off. When on, it {}.", name, purpose_of(rule));
  }
  return text;
}

}  // namespace highwater::lab
