#pragma once

// Follows a cluster's ledger as it grows, for the events and acknowledgements since some time.

#include <filesystem>
#include <functional>
#include <map>

#include "testbed/page/ledger_feed.h"

namespace highwater::watch {

class LedgerTail {
 public:
  struct News {
    std::vector<page::Happening> happenings;
    std::vector<page::Acknowledgement> acknowledgements;
    bool complete = true;  // Or else time ran out.

    void move_into(page::Recording& recording);
  };

  LedgerTail(std::filesystem::path folder, ledger::Time since)
      : folder_(std::move(folder)), since_(since) {}

  News read(Duration patience);  // For each file.

 private:
  struct Place {
    page::LedgerFeed feed;
    uint64_t position = 0;
    bool damaged = false;
  };

  Result<> read_file(const std::filesystem::path& path, Duration patience, News& news);

  std::filesystem::path folder_;
  ledger::Time since_;
  std::map<std::filesystem::path, Place> places_;
};

}  // namespace highwater::watch
