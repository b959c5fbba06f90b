#include "storage/folder.h"

namespace highwater::storage {
namespace {

std::string staged_name(const std::string& name) { return name + std::string(kStagedSuffix); }

}  // namespace

std::string Folder::path_of(const std::string& name) const {
  return path_.empty() ? name : path_ + '/' + name;
}

Result<> Folder::make() {
  just_made_ = true;
  return world_.disk.make_directory(path_);
}

Result<std::shared_ptr<File>> Folder::open(const std::string& name) const {
  return world_.disk.open(path_of(name));
}

Result<std::shared_ptr<File>> Folder::create(const std::string& name) {
  entries_changed_ = true;
  return world_.disk.create(path_of(name));
}

Result<> Folder::rename(const std::string& from, const std::string& to) {
  entries_changed_ = true;
  return world_.disk.rename(path_of(from), path_of(to));
}

Result<std::string> Folder::set_aside(const std::string& name, std::string_view suffix) {
  std::string aside = fmt::format("{:.200}.{:016x}{}", name, world_.random.next(), suffix);
  TRY(rename(name, aside));
  return aside;
}

Result<> Folder::discard(const std::string& name) {
  const auto trash = set_aside(name, kTrashSuffix);
  TRY(trash);
  delete_trash({*trash});
  return {};
}

void Folder::delete_trash(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    // What cannot be deleted now is tried again at the next start.
    if (name.ends_with(kTrashSuffix)) world_.disk.remove(path_of(name), [](const Result<>&) {});
  }
}

Bytes Folder::read_bytes(const std::string& name) const {
  const auto file = open(name);
  if (file) return (*file)->read(0, (*file)->size()).value_or(Bytes());
  // Out of descriptors, say. To go on as if it were missing would soon overwrite it.
  if (const auto names = list(); !names || std::ranges::binary_search(*names, name)) {
    world_.halt(file.error().message);
  }
  return {};
}

Result<> Folder::write(const std::string& name, const Words& words) {
  TRY(stage(name, words));
  TRY(rename(staged_name(name), name));
  touch(name);
  return {};
}

Result<std::shared_ptr<File>> Folder::stage(const std::string& name, const Words& words) {
  auto file = create(staged_name(name));
  if (file && !words.empty()) TRY((*file)->append(Chain(Bytes(seal(words)))));
  return file;
}

void Folder::commit(const std::string& name, std::shared_ptr<File> staged, Disk::Done done) {
  world_.disk.sync(std::move(staged), or_halt([this, name, done = std::move(done)]() mutable {
                     if (auto renamed = rename(staged_name(name), name); !renamed) {
                       return done(std::move(renamed));
                     }
                     sync_entries([done = std::move(done)]() mutable { done({}); });
                   }));
}

void Folder::touch(const std::string& name) {
  touched_.insert(name);
  entries_changed_ = true;
}

Result<> Folder::sync(std::vector<std::shared_ptr<File>> files, Task done) {
  if (!touched_.empty()) {
    const auto names = list();
    TRY(names);
    for (const std::string& name : *names) {
      if (!touched_.contains(name)) continue;
      auto file = open(name);
      TRY(file);
      files.push_back(std::move(*file));
    }
    touched_.clear();
  }

  struct Join {
    size_t waiting = 0;
    Task done;
  };
  const auto join = std::make_shared<Join>(0, std::move(done));
  const auto part = [&] {
    ++join->waiting;
    return or_halt([join] {
      if (--join->waiting == 0) join->done();
    });
  };
  if (entries_changed_ || files.empty()) world_.disk.sync_directory(path_, part());
  if (just_made_) world_.disk.sync_directory("", part());
  for (std::shared_ptr<File>& file : files) world_.disk.sync(std::move(file), part());
  entries_changed_ = just_made_ = false;
  return {};
}

void Folder::sync_entries(Task done) {
  world_.disk.sync_directory(path_, or_halt(std::move(done)));
}

void Folder::sync_file(std::shared_ptr<File> file, Task done) {
  world_.disk.sync(std::move(file), or_halt(std::move(done)));
}

Disk::Done Folder::or_halt(Task done) {
  return lifetime_.guard([this, done = std::move(done)](const Result<>& synced) mutable {
    if (synced) return done();
    world_.halt(fmt::format("a sync failed in {}: {}", path_.empty() ? "the data directory" : path_,
                            synced.error().message));
  });
}

}  // namespace highwater::storage
