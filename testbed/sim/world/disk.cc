#include "testbed/sim/world/disk.h"

#include <algorithm>
#include <map>

namespace highwater::sim {
namespace {

constexpr size_t kSectorBytes = 512;

// What one power cut does to each thing that was not synced.
struct PowerCut {
  Random& random;
  Loss loss;
  int keep_percent;

  bool keeps() const {
    if (loss == Loss::nothing || loss == Loss::everything) return loss == Loss::nothing;
    return random.percent(keep_percent);
  }

  size_t between(size_t low, size_t high) const { return low + random.below(high - low + 1); }

  // Lets some of the bytes that were written from `from` on reach the platter.
  void land(std::string& platter, std::string_view written, size_t from) const {
    if (loss == Loss::everything || from >= written.size()) return;
    size_t end = keeps() ? written.size() : between(from, written.size());
    if (loss == Loss::tails && end < written.size()) end = std::max(from, end - end % kSectorBytes);
    if (end == from) return;
    platter.resize(std::max(platter.size(), end));
    while (from < end) {
      const size_t next = std::min(end, (from / kSectorBytes + 1) * kSectorBytes);
      size_t landed = next;
      if (loss == Loss::some && !keeps()) landed = random.percent(50) ? from : between(from, next);
      platter.replace(from, landed - from, written.substr(from, landed - from));
      if (landed > from && landed < next && random.percent(50)) {
        for (size_t i = landed; i < next; ++i) platter[i] = static_cast<char>(random.next());
      }
      from = next;
    }
  }
};

}  // namespace

// A file or a directory: what it holds now, and the changes that a power cut could still undo.
struct SimDisk::Inode {
  using Entries = std::map<std::string, std::shared_ptr<Inode>, std::less<>>;

  struct Truncation {
    size_t size;
    std::string removed;
  };

  // Without `from` it is a creation, and without `to` a removal.
  struct Move {
    std::shared_ptr<Inode> inode;
    std::string from;
    std::string to;

    void apply(Entries& target) const {
      target.erase(from);
      if (!to.empty()) target[to] = inode;
    }
  };

  struct Flip {
    uint64_t number;
    uint64_t position;
    char mask;
  };

  // What a sync covers: the state when it was asked for.
  struct Moment {
    size_t changes;
    size_t size;
  };

  explicit Inode(bool directory) : is_directory(directory) {}

  Moment moment() const {
    return {changes_synced + truncations.size() + moves.size(), data.size()};
  }

  void sync(Moment moment) {
    if (moment.changes < changes_synced) return;
    const auto count = static_cast<ptrdiff_t>(moment.changes - changes_synced);
    changes_synced = moment.changes;
    if (is_directory) {
      for (ptrdiff_t i = 0; i < count; ++i) moves.begin()[i].apply(synced_entries);
      moves.erase(moves.begin(), moves.begin() + count);
    } else {
      truncations.erase(truncations.begin(), truncations.begin() + count);
      synced_size = count > 0 ? moment.size : std::max(synced_size, moment.size);
    }
  }

  void truncate(size_t size) {
    if (size < data.size()) truncations.push_back({size, data.substr(size)});
    data.resize(size);
    std::erase_if(flips, [&](const Flip& flip) { return flip.position >= size; });
    for (auto& [from, to] : never_written) to = std::min(to, size);
  }

  void drop_clean_pages() {
    for (const auto& [from, to] : std::exchange(never_written, {})) {
      if (from < to) data.replace(from, to - from, to - from, '\0');
    }
  }

  void move(Move change) {
    change.apply(entries);
    moves.push_back(std::move(change));
  }

  void remove(const std::string& name, const std::shared_ptr<Inode>& inode) {
    for (const auto& [child_name, child] : Entries(inode->entries))
      inode->remove(child_name, child);
    move({inode, name, ""});
  }

  void suffer(const PowerCut& cut) {
    drop_clean_pages();
    for (const Move& change : moves) {
      if (!cut.keeps()) continue;
      // An earlier rename may have been undone, and an inode has only one name.
      std::erase_if(synced_entries,
                    [&](const auto& entry) { return entry.second == change.inode; });
      if (!change.to.empty()) synced_entries[change.to] = change.inode;
    }
    moves.clear();
    entries = synced_entries;
    for (const auto& [name, child] : entries) child->suffer(cut);
    if (!truncations.empty() || synced_size < data.size()) lose_bytes(cut);
  }

  void lose_bytes(const PowerCut& cut) {
    // The contents before each truncation, and after the last.
    std::vector<std::string> versions(truncations.size() + 1);
    versions.back() = std::move(data);
    for (size_t i = truncations.size(); i-- > 0;) {
      versions[i] = versions[i + 1].substr(0, truncations[i].size) + truncations[i].removed;
    }
    data = versions.front().substr(0, synced_size);
    cut.land(data, versions.front(), synced_size);
    for (size_t i = 0; i < truncations.size(); ++i) {
      if (cut.keeps()) data.resize(std::min(data.size(), truncations[i].size));
      cut.land(data, versions[i + 1], truncations[i].size);
    }
    truncations.clear();
    synced_size = data.size();
  }

  void collect(const std::string& prefix, std::vector<std::string>& paths) const {
    for (const auto& [name, child] : entries) {
      if (child->is_directory) {
        child->collect(prefix + name + '/', paths);
      } else {
        paths.push_back(prefix + name);
      }
    }
  }

  const bool is_directory;
  size_t changes_synced = 0;  // Truncations or moves.

  std::string data;
  size_t synced_size = 0;  // Of the contents before the first of `truncations`.
  std::vector<Truncation> truncations;
  std::vector<std::pair<size_t, size_t>> never_written;  // Only cached, since their sync failed.
  std::vector<Flip> flips;
  uint64_t flips_ever = 0;
  std::string unflipped;  // For a checker.

  Entries entries;
  Entries synced_entries;
  std::vector<Move> moves;
};

class SimDisk::OpenFile final : public File {
 public:
  OpenFile(SimDisk& disk, std::shared_ptr<Inode> opened, std::shared_ptr<char> descriptor)
      : inode(std::move(opened)), disk_(disk), descriptor_(std::move(descriptor)) {}

  uint64_t size() const override { return inode->data.size(); }

  Result<Bytes> read(uint64_t position, size_t length) const override {
    if (position > size() || length > size() - position) return fail("read past the end of a file");
    if (descriptor_) disk_.note_blocking("it reads");  // Any other is a socket's.
    disk_.bytes_read += length;
    std::string bytes = inode->data.substr(position, length);
    for (const Inode::Flip& flip : inode->flips) {
      if (flip.number < flips_seen_ || flip.position - position >= length) continue;
      char& byte = bytes[flip.position - position];
      byte = static_cast<char>(byte ^ flip.mask);
    }
    return Bytes(std::move(bytes));
  }

  std::optional<FileRange> cached(uint64_t position, size_t length) override {
    const auto inside = [&](const Inode::Flip& flip) { return flip.position - position < length; };
    if (std::ranges::any_of(inode->flips, inside)) return std::nullopt;
    auto pages = std::make_shared<OpenFile>(disk_, inode, nullptr);
    pages->flips_seen_ = inode->flips_ever;
    return FileRange{std::move(pages), position, length};
  }

  void drop_clean_pages() override { inode->drop_clean_pages(); }

  Result<> append(const Chain& bytes) override {
    if (disk_.full) return fail("no space left on device");
    for (const Bytes& piece : bytes.pieces()) inode->data += piece.view();
    return {};
  }

  Result<> truncate(uint64_t new_size) override {
    disk_.note_blocking("it truncates");
    inode->truncate(new_size);
    return {};
  }

  const std::shared_ptr<Inode> inode;

 private:
  SimDisk& disk_;
  std::shared_ptr<char> descriptor_;
  uint64_t flips_seen_ = UINT64_MAX;  // Later ones do not show.
};

SimDisk::SimDisk(Scheduler& scheduler, uint64_t seed)
    : scheduler_(scheduler), random_(seed), root_(std::make_shared<Inode>(true)) {}

void SimDisk::attach(std::shared_ptr<Process> process) {
  in_flight_.renew();
  process_ = std::move(process);
  starting_ = true;
  note_never_written();
}

void SimDisk::note_never_written() {
  for (const auto& [inode, from] : std::exchange(failed_, {})) {
    inode->never_written.emplace_back(from, inode->data.size());
  }
}

void SimDisk::note_blocking(std::string_view call, std::string_view path) {
  if (!starting_ && process_->in_turn()) blocked_in_turn_ = fmt::format("{} {}", call, path);
}

std::shared_ptr<SimDisk::Inode> SimDisk::find(std::string_view path) const {
  const std::shared_ptr<Inode>* inode = &root_;
  while (!path.empty()) {
    const std::string_view name = path.substr(0, path.find('/'));
    const auto entry = (*inode)->entries.find(name);
    if (entry == (*inode)->entries.end()) return nullptr;
    inode = &entry->second;
    path.remove_prefix(std::min(path.size(), name.size() + 1));
  }
  return *inode;
}

SimDisk::Slot SimDisk::slot_of(std::string_view path) const {
  const size_t name_start = path.rfind('/') + 1;
  const auto parent = find(path.substr(0, name_start));
  return {parent && parent->is_directory ? parent.get() : nullptr,
          std::string(path.substr(name_start)), find(path)};
}

Result<std::shared_ptr<File>> SimDisk::open(const std::string& path) {
  note_blocking("it opens", path);
  auto inode = find(path);
  if (!inode || inode->is_directory) return fail("cannot open {}: no such file", path);
  if (open_files() >= descriptors) return fail("cannot open {}: too many open files", path);
  return std::make_shared<OpenFile>(*this, std::move(inode), open_);
}

Result<std::shared_ptr<File>> SimDisk::create(const std::string& path) {
  note_blocking("it creates", path);
  auto [directory, name, inode] = slot_of(path);
  if (!directory) return fail("cannot create {}: no such directory", path);
  if (inode && inode->is_directory) return fail("cannot create {}: it is a directory", path);
  if (open_files() >= descriptors) return fail("cannot create {}: too many open files", path);
  if (!inode) {
    if (full) return fail("cannot create {}: no space left on device", path);
    inode = std::make_shared<Inode>(false);
    directory->move({inode, "", name});
  }
  inode->truncate(0);
  return std::make_shared<OpenFile>(*this, inode, open_);
}

Result<> SimDisk::make_directory(const std::string& path) {
  note_blocking("it makes", path);
  const auto [directory, name, inode] = slot_of(path);
  if (inode && inode->is_directory) return {};
  if (inode) return fail("cannot make {}: it is a file", path);
  if (!directory) return fail("cannot make {}: no such directory", path);
  if (full) return fail("cannot make {}: no space left on device", path);
  directory->move({std::make_shared<Inode>(true), "", name});
  return {};
}

Result<std::vector<std::string>> SimDisk::list(const std::string& directory) {
  note_blocking("it lists", directory);
  const auto inode = find(directory);
  if (!inode || !inode->is_directory) return fail("cannot list {}: no such directory", directory);
  std::vector<std::string> names;
  names.reserve(inode->entries.size());
  for (const auto& [name, child] : inode->entries) names.push_back(name);
  return names;
}

Result<> SimDisk::rename(const std::string& from, const std::string& to) {
  note_blocking("it renames", from);
  const Slot source = slot_of(from);
  const Slot target = slot_of(to);
  if (!source.inode || !target.directory) return fail("cannot rename {}: no such file", from);
  if (source.inode == target.inode) return {};
  if (target.inode && (target.inode->is_directory != source.inode->is_directory ||
                       !target.inode->entries.empty())) {
    return fail("cannot rename {}: {} is in the way", from, to);
  }
  if (source.directory == target.directory) {
    source.directory->move({source.inode, source.name, target.name});
  } else {
    source.directory->move({source.inode, source.name, ""});
    target.directory->move({source.inode, "", target.name});
  }
  return {};
}

template <class Effect, class Completion>
void SimDisk::slowly(Effect effect, Completion done) {
  CHECK(process_ != nullptr);
  auto finish = [this, effect = std::move(effect), done = std::move(done)]() mutable {
    if (process_->ended() && random_.percent(50)) return;
    process_->run(
        [result = effect(), done = std::move(done)]() mutable { done(std::move(result)); });
  };
  scheduler_.after(random_.between(min_latency, std::max(min_latency, max_latency)),
                   in_flight_.guard(std::move(finish)));
}

Result<> SimDisk::finish_sync(const std::shared_ptr<Inode>& inode, size_t changes, size_t size) {
  if (!fail_syncs) {
    inode->sync({changes, size});
    return {};
  }
  // All that this process writes to the file is lost, since it stops on hearing of the failure.
  if (inode->truncations.empty()) failed_.emplace_back(inode, inode->synced_size);
  if (on_sync_failed) on_sync_failed();
  return fail("input/output error");
}

void SimDisk::sync(std::shared_ptr<File> file, Done done) {
  ++syncs;
  const std::shared_ptr<Inode>& inode = static_cast<OpenFile&>(*file).inode;
  slowly([this, inode,
          moment = inode->moment()] { return finish_sync(inode, moment.changes, moment.size); },
         std::move(done));
}

void SimDisk::sync_closed(const std::string& path, Done done) {
  ++syncs;
  const auto inode = find(path);
  slowly(
      [this, path, inode, asked = inode ? inode->moment() : Inode::Moment{}]() -> Result<> {
        const auto present = find(path);
        if (!present) return {};
        const Inode::Moment moment = present == inode ? asked : present->moment();
        return finish_sync(present, moment.changes, moment.size);
      },
      std::move(done));
}

// As on a real disk, a slow call looks its path up only when its turn comes.
void SimDisk::sync_directory(const std::string& directory, Done done) {
  ++syncs;
  const auto inode = find(directory);
  slowly(
      [this, directory, inode, moment = inode ? inode->moment() : Inode::Moment{}]() -> Result<> {
        const auto present = find(directory);
        if (!present) return fail("cannot sync {}: no such directory", directory);
        if (fail_syncs) return fail("input/output error");
        if (present == inode) inode->sync(moment);
        return {};
      },
      std::move(done));
}

void SimDisk::remove(const std::string& path, Done done) {
  CHECK(!path.empty());
  slowly(
      [this, path]() -> Result<> {
        if (const Slot slot = slot_of(path); slot.inode) {
          slot.directory->remove(slot.name, slot.inode);
        }
        return {};
      },
      std::move(done));
}

void SimDisk::run(Work work, Task job, Task done) {
  if (work == Work::brief) {
    return process_->run_after({}, [job = std::move(job), done = std::move(done)]() mutable {
      job();
      done();
    });
  }
  slowly(
      [job = std::move(job)]() mutable {
        std::exchange(job, nullptr)();
        return Result<>();
      },
      [done = std::move(done)](const Result<>&) mutable { done(); });
}

void SimDisk::power_cut() {
  constexpr Loss kLosses[] = {Loss::nothing, Loss::some, Loss::some, Loss::some, Loss::everything};
  power_cut(random_.pick(kLosses));
}

void SimDisk::power_cut(Loss loss) {
  in_flight_.renew();
  note_never_written();
  root_->suffer({random_, loss, static_cast<int>(random_.between(30, 95))});
}

void SimDisk::wipe() {
  in_flight_.renew();
  root_ = std::make_shared<Inode>(true);
}

bool SimDisk::flip_bit(const std::string& path, uint64_t position, int bit) {
  const auto inode = find(path);
  if (!inode || position >= inode->data.size()) return false;
  const auto mask = static_cast<char>(1 << bit);
  inode->data[position] = static_cast<char>(inode->data[position] ^ mask);
  inode->flips.push_back({inode->flips_ever++, position, mask});
  return true;
}

std::vector<std::string> SimDisk::files() const {
  std::vector<std::string> paths;
  root_->collect("", paths);
  return paths;
}

std::string_view SimDisk::contents(const std::string& path) const {
  const auto inode = find(path);
  return inode ? std::string_view(inode->data) : std::string_view();
}

std::string_view SimDisk::contents_as_written(const std::string& path) const {
  const auto inode = find(path);
  if (!inode || inode->flips.empty()) return contents(path);
  std::string& bytes = inode->unflipped = inode->data;
  for (const Inode::Flip& flip : inode->flips) {
    if (flip.position >= bytes.size()) continue;
    bytes[flip.position] = static_cast<char>(bytes[flip.position] ^ flip.mask);
  }
  return bytes;
}

}  // namespace highwater::sim
