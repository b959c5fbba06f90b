#pragma once

// The instances of the application under test. One that a fault crashes is started again, and one
// that it pauses is woken. Either is first expelled from its groups, as its session timeout would
// do: waiting for that would take longer than the run.

#include <map>

#include "testbed/chaos/keeper.h"
#include "testbed/cluster/board.h"
#include "testbed/cluster/supervisor.h"

namespace highwater::chaos {

// Instances are numbered from 0, and other commands count as the first.
Result<Keeper> start_guest(const cluster::Layout& layout, const cluster::Guest& guest,
                           int instance = 0);

class Application {
 public:
  Application(const cluster::LocalCluster& cluster, const cluster::Board& board,
              cluster::Guest guest)
      : cluster_(cluster), board_(board), guest_(std::move(guest)) {}
  ~Application() { kill(); }

  Result<> start(int instances);
  Result<> tend();  // Fails, once, for each instance that ends badly of its own accord.
  void expel_absent();
  void wake();
  void terminate();
  void kill();
  bool has_ended() const;

 private:
  struct Instance {
    std::optional<Keeper> keeper;
    std::optional<Instant> wakes;
  };

  Result<> launch(size_t number);
  Result<> tend(size_t number);

  const cluster::LocalCluster& cluster_;
  const cluster::Board& board_;
  cluster::Guest guest_;
  std::vector<Instance> instances_;
  std::map<std::string, Instant> absent_;  // By their tags, with how long to look for them.
  bool terminating_ = false;
};

}  // namespace highwater::chaos
