#pragma once

// The reply to a request about one group or several. It leaves once all that their coordinators had
// appended when they decided is committed, so it never tells of state that a failover could undo.

#include "broker/api/services.h"
#include "broker/groups/group_coordinator.h"

namespace highwater {

template <class Request>
class GroupReply {
 public:
  using Response = Request::Response;
  using Refuse = std::function<void(Response&, ErrorCode)>;

  explicit GroupReply(Call& call) : shared_(std::make_shared<Shared>(call)) {}

  Response& response() { return shared_->response; }

  // `decide` fills in a part of the response, and returns an Outcome<>. If that or anything else
  // fails, `refuse` replaces the part.
  void ask(const Outcome<GroupCoordinator*>& coordinator, auto decide, Refuse refuse) {
    if (!coordinator) return refuse(response(), coordinator.error().code);
    if (const Outcome<> decided = decide(**coordinator); !decided) {
      refuse(response(), decided.error().code);
    }
    ++shared_->awaited;
    (*coordinator)
        ->journal()
        .when_committed(shared_->call.lifetime.guard(
            [shared = shared_, refuse = std::move(refuse)](const Outcome<>& committed) {
              if (!committed) refuse(shared->response, committed.error().code);
              shared->count_down();
            }));
  }

  void send() { shared_->count_down(); }  // After the last `ask`.

 private:
  struct Shared {
    explicit Shared(Call& answered) : call(answered) {}

    void count_down() {
      if (--awaited == 0) call.reply<Request>(response);
    }

    Call& call;
    Response response;
    size_t awaited = 1;
  };

  std::shared_ptr<Shared> shared_;
};

// Naming a group many times must not multiply the answer.
template <class Item, class Name = std::identity>
void drop_repeated_groups(std::vector<Item>& items, Name name = {}) {
  std::set<std::string> seen;
  std::erase_if(items,
                [&](const Item& item) { return !seen.insert(std::invoke(name, item)).second; });
}

}  // namespace highwater
