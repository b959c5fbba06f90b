#pragma once

// Work to be done later, and a way to drop it if the object that asked for it is gone by then.

#include <functional>
#include <memory>
#include <utility>

namespace highwater {

template <class... Args>
using Callback = std::move_only_function<void(Args...)>;
using Task = Callback<>;

// A member that guards its owner's callbacks: they do nothing after the owner is destroyed.
class Lifetime {
 public:
  Lifetime() = default;
  Lifetime(const Lifetime&) = delete;
  Lifetime& operator=(const Lifetime&) = delete;

  template <class Function>
  auto guard(Function function) const {
    return [alive = std::weak_ptr(alive_), function = std::move(function)](auto&&... args) mutable {
      if (!alive.expired()) function(std::forward<decltype(args)>(args)...);
    };
  }

  // For a callback that must run either way. It has expired once the owner is destroyed.
  std::weak_ptr<char> watch() const { return alive_; }

  // Drops the callbacks guarded so far, such as completions that predate a truncation.
  void renew() { alive_ = std::make_shared<char>(); }

 private:
  std::shared_ptr<char> alive_ = std::make_shared<char>();
};

}  // namespace highwater
