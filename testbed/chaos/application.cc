#include "testbed/chaos/application.h"

#include <csignal>

#include "testbed/control/groups.h"
#include "testbed/control/targets.h"

namespace highwater::chaos {
namespace {

constexpr Duration kExpulsionPatience = 15s;  // The coordinator may be away.

}  // namespace

Result<Keeper> start_guest(const cluster::Layout& layout, const cluster::Guest& guest,
                           int instance) {
  return Keeper::start(guest.words, [&] {
    return guest.prepare(layout) &&
           ::setenv("HIGHWATER_INSTANCE", std::to_string(instance).c_str(), 1) == 0;
  });
}

Result<> Application::start(int instances) {
  instances_ = std::vector<Instance>(instances);
  for (size_t number = 0; number < instances_.size(); ++number) TRY(launch(number));
  return {};
}

Result<> Application::launch(size_t number) {
  auto keeper = start_guest(cluster_.layout, guest_, static_cast<int>(number));
  TRY(keeper);
  cluster::Board::App& app = board_.apps().at(number);
  app.crashed = false;
  app.paused_for = Duration::zero();
  app.keeper = instances_[number].keeper.emplace(std::move(*keeper)).pid();
  return {};
}

Result<> Application::tend() {
  for (size_t number = 0; number < instances_.size(); ++number) TRY(tend(number));
  return {};
}

Result<> Application::tend(size_t number) {
  Instance& instance = instances_[number];
  if (!instance.keeper) return {};
  cluster::Board::App& app = board_.apps().at(number);
  const Instant now = cluster::time_now();
  const std::string tag = app_tag(instance.keeper->pid());
  if (const Duration pause = app.paused_for.exchange({}); pause > Duration::zero()) {
    instance.wakes = absent_[tag] = now + pause;
  } else if (instance.wakes && now >= *instance.wakes) {
    instance.keeper->signal(SIGCONT);
    instance.wakes.reset();
  }

  const auto status = instance.keeper->status();
  if (!status) return {};
  app.keeper = 0;
  instance.keeper.reset();
  instance.wakes.reset();
  if (terminating_) return {};
  if (app.crashed) {
    absent_[tag] = now + kExpulsionPatience;
    return launch(number);
  }
  if (*status == 0) return {};
  return fail("instance {} of the application ended with status {}", number, *status);
}

void Application::expel_absent() {
  std::erase_if(absent_, [](const auto& entry) { return entry.second <= cluster::time_now(); });
  if (absent_.empty()) return;
  const cluster::Survey survey = take_survey(cluster_);
  const auto is_gone = [&](const std::string& host) {
    return std::ranges::any_of(absent_,
                               [&](const auto& entry) { return host.ends_with(entry.first); });
  };
  for (const std::string& group : control::group_names(survey)) {
    std::ignore = control::expel(survey, group, is_gone);  // The next round tries again.
  }
}

void Application::wake() {
  for (Instance& instance : instances_) {
    if (!instance.wakes) continue;
    absent_.erase(app_tag(instance.keeper->pid()));
    instance.wakes = Instant::min();
  }
}

void Application::terminate() {
  terminating_ = true;
  absent_.clear();
  for (const Instance& instance : instances_) {
    if (!instance.keeper) continue;
    instance.keeper->signal(SIGTERM);
    instance.keeper->signal(SIGCONT);
  }
}

void Application::kill() {
  for (auto& app : board_.apps()) app.keeper = 0;
  instances_.clear();
}

bool Application::has_ended() const {
  return std::ranges::none_of(instances_,
                              [](const Instance& instance) { return instance.keeper.has_value(); });
}

}  // namespace highwater::chaos
