#include "testbed/watch/ledger_tail.h"

#include "testbed/cluster/process.h"
#include "testbed/live/ledger_files.h"

namespace highwater::watch {

void LedgerTail::News::move_into(page::Recording& recording) {
  for (auto& happening : happenings) recording.add(std::move(happening));
  for (auto& records : acknowledgements) recording.add(std::move(records));
}

LedgerTail::News LedgerTail::read(Duration patience) {
  News news;
  std::error_code error;  // There is no folder under --no-audit.
  for (const auto& file : std::filesystem::directory_iterator(folder_, error)) {
    const auto changed = std::chrono::file_clock::to_sys(file.last_write_time(error));
    if (file.path().extension() != live::kLedgerSuffix || error || changed < since_ - 1s) continue;
    if (const auto known = places_.find(file); known != places_.end()) {
      if (known->second.damaged || known->second.position == file.file_size(error)) continue;
    }
    const auto read = read_file(file, patience, news);
    if (read) continue;
    places_.insert_or_assign(file, Place{.feed = page::LedgerFeed(kNoNode), .damaged = true});
    news.happenings.push_back(
        {.time = live::true_time().time_since_epoch(),
         .kind = "remark",
         .text = fmt::format("Events are missing: {}", read.error().message)});
  }
  return news;
}

Result<> LedgerTail::read_file(const std::filesystem::path& path, Duration patience, News& news) {
  auto reader = live::read_ledger_file(path);
  TRY(reader);
  if (reader->position() == 0) return {};  // It has no header yet, which names its node.
  Place& place =
      places_.try_emplace(path, page::LedgerFeed(reader->node()), reader->position()).first->second;
  reader->seek(place.position);

  const auto take = [&](ledger::Time time, const ledger::Entry& entry) {
    auto happening = place.feed.happening_in(time, entry);
    auto acknowledgement = place.feed.acknowledgement_in(time, entry);
    if (time < since_) return;
    if (happening) news.happenings.push_back(std::move(*happening));
    if (acknowledgement) news.acknowledgements.push_back(std::move(*acknowledgement));
  };
  for (const Instant deadline = cluster::time_now() + patience; cluster::time_now() < deadline;) {
    const auto more = reader->read_block(take);
    TRY(more);
    place.position = reader->position();
    if (!*more) return {};
  }
  news.complete = false;
  return {};
}

}  // namespace highwater::watch
