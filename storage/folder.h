#pragma once

// One directory on the disk, and what has changed in it since it was last synced. A sync that
// fails halts the process: the kernel may have dropped the data, and would call a retry a success.
// Nothing calls back once the folder is destroyed.

#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/world.h"
#include "storage/words.h"

namespace highwater::storage {

inline constexpr std::string_view kStagedSuffix = ".new";
inline constexpr std::string_view kTrashSuffix = ".gone";

class Folder {
 public:
  Folder(World& world, std::string path) : world_(world), path_(std::move(path)) {}

  Result<> make();
  Result<std::vector<std::string>> list() const { return world_.disk.list(path_); }
  Result<std::shared_ptr<File>> open(const std::string& name) const;
  Result<std::shared_ptr<File>> create(const std::string& name);
  Result<> rename(const std::string& from, const std::string& to);

  // Gives the entry a name that will never be used again, and returns that.
  Result<std::string> set_aside(const std::string& name, std::string_view suffix);
  // The name is free at once. Deleting by that name later could hit the next file to bear it.
  Result<> discard(const std::string& name);
  void delete_trash(const std::vector<std::string>& names);  // Those of them that are trash.

  Bytes read_bytes(const std::string& name) const;  // None if it is missing or damaged.
  Words read(const std::string& name) const { return unseal(read_bytes(name).view()); }
  // Until the next sync, a power cut may leave the old file, the new one, or an unreadable one.
  Result<> write(const std::string& name, const Words& words);

  // Replacing a file in two steps, so that a power cut leaves the old one or the new one.
  Result<std::shared_ptr<File>> stage(const std::string& name, const Words& words = {});
  void commit(const std::string& name, std::shared_ptr<File> staged, Disk::Done done);

  void touch(const std::string& name);  // The next sync covers this file, if it exists.
  bool unsynced() const { return entries_changed_; }
  // Syncs these files, those that were written or touched, and the entries that lead to them.
  Result<> sync(std::vector<std::shared_ptr<File>> files, Task done);
  void sync_entries(Task done);
  void sync_file(std::shared_ptr<File> file, Task done);

 private:
  std::string path_of(const std::string& name) const;
  Disk::Done or_halt(Task done);

  World& world_;
  std::string path_;
  std::set<std::string> touched_;  // By name, so that an idle log holds few descriptors.
  bool entries_changed_ = false;
  bool just_made_ = false;
  Lifetime lifetime_;
};

}  // namespace highwater::storage
