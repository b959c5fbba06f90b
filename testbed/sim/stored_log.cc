#include "testbed/sim/stored_log.h"

#include "storage/file_names.h"

namespace highwater::sim {

StoredLog StoredLog::read(SimDisk& disk, TopicId topic, const PartitionName& name) {
  const std::string folder = name.to_string();
  const auto files = disk.list(folder).value_or(std::vector<std::string>());
  std::optional<storage::Marks> marks;
  for (const std::string& file : files) {
    if (!marks) marks = storage::Marks::parse(file);
  }
  if (!marks || marks->topic != topic) return {};

  StoredLog log{.start = marks->origin};
  for (const std::string& file : files) {
    if (!file.ends_with(storage::kSegmentSuffix) || storage::offset_in(file) != log.end()) continue;
    for (std::string_view rest = disk.contents(fmt::format("{}/{}", folder, file));
         !rest.empty();) {
      const auto header = kafka::BatchHeader::parse(rest);
      if (!header || header->size > rest.size() || header->base_offset != log.end() ||
          !kafka::crc_matches(*header, rest.substr(0, header->size))) {
        break;
      }
      log.batches.push_back(*header);
      rest.remove_prefix(header->size);
    }
  }
  return log;
}

}  // namespace highwater::sim
