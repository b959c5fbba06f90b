#pragma once

// The Atomic invariant, and Once for a pipeline. Each transaction is a set of pieces, its results
// and its offsets. The logs show each piece's fate, which must agree with the others', and with
// what the application asked for and was told.

#include "testbed/sim/scenario.h"

namespace highwater::sim {

class Copies final : Observer {
 public:
  enum class Word { none, commit_asked, committed, not_committed };

  Copies(Checker& checker, const Scenario& scenario);

  int begin(const std::string& by);
  std::string add_copy(int transaction, const PartitionName& from, Offset offset);  // Its value.
  void add_offsets(int transaction, const std::string& signature);
  void tell(int transaction, Word word);

  bool copied_all(const PartitionName& input);
  void check_finally();  // Once no transaction is open.

 private:
  struct Transaction {
    std::string name;
    Word word = Word::none;
    std::set<std::string> unseen;  // Its pieces that are not visible.
    std::string visible;           // One that is, if any.
    std::string aborted;           // Likewise.
  };
  using Input = std::pair<PartitionName, Offset>;
  struct Piece {
    int transaction = 0;
    std::optional<Input> input;
  };

  Verdict on_decided(const PartitionName& partition, const History::Entry& entry) override;
  Verdict decide(const std::string& text, const Piece& piece, History::Fate fate);
  Verdict check(const Transaction& transaction) const;

  bool atomic() const { return keeps_pieces_ && !checker_.producers_expire; }
  bool exactly_once() const { return atomic() && keeps_offsets_; }

  Checker& checker_;
  bool keeps_pieces_;
  bool keeps_offsets_;
  std::vector<Transaction> transactions_;
  std::map<std::string, Piece> pieces_;
  std::map<Input, int> copied_by_;
  std::map<PartitionName, Offset> copied_below_;
};

}  // namespace highwater::sim
