#pragma once

// Switches for the rules that keep records safe; docs/replication.md explains each. A real node has
// all of them on. The simulator turns one off to show the loss that it prevents.

#include <array>
#include <string_view>

namespace highwater {

struct Safeguards {
  bool epoch_truncation = true;
  bool epoch_fencing = true;
  bool join_at_epoch_start = true;
  bool maximal_isr = true;
  bool shrink_after_commit = true;
  bool broker_epoch = true;
  bool strict_min_isr = true;
  bool monotone_offsets = true;
  bool eligible_leaders = true;
  bool unclean_restart = true;
  bool longest_log_recovery = true;
  bool commit_own_term = true;
  bool sync_votes = true;
  bool sequence_check = true;
  bool producer_state_rebuild = true;
  bool producer_fencing = true;
  bool verify_transaction = true;
  bool epoch_per_transaction = true;
  bool generation_check = true;
  bool stable_offsets = true;
};

struct SafeguardName {
  std::string_view name;
  bool Safeguards::* flag;
};

inline constexpr auto kSafeguardNames = std::to_array<SafeguardName>({
    {"epoch-truncation", &Safeguards::epoch_truncation},
    {"epoch-fencing", &Safeguards::epoch_fencing},
    {"join-at-epoch-start", &Safeguards::join_at_epoch_start},
    {"maximal-isr", &Safeguards::maximal_isr},
    {"shrink-after-commit", &Safeguards::shrink_after_commit},
    {"broker-epoch", &Safeguards::broker_epoch},
    {"strict-min-isr", &Safeguards::strict_min_isr},
    {"monotone-offsets", &Safeguards::monotone_offsets},
    {"eligible-leaders", &Safeguards::eligible_leaders},
    {"unclean-restart", &Safeguards::unclean_restart},
    {"longest-log-recovery", &Safeguards::longest_log_recovery},
    {"commit-own-term", &Safeguards::commit_own_term},
    {"sync-votes", &Safeguards::sync_votes},
    {"sequence-check", &Safeguards::sequence_check},
    {"producer-state-rebuild", &Safeguards::producer_state_rebuild},
    {"producer-fencing", &Safeguards::producer_fencing},
    {"verify-transaction", &Safeguards::verify_transaction},
    {"epoch-per-transaction", &Safeguards::epoch_per_transaction},
    {"generation-check", &Safeguards::generation_check},
    {"stable-offsets", &Safeguards::stable_offsets},
});

}  // namespace highwater
