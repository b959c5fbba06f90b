#include <fmt/chrono.h>

#include <algorithm>
#include <fstream>

#include "base/os/descriptor.h"
#include "base/table.h"
#include "cli/command.h"
#include "cli/record_text.h"
#include "proto/kafka/filler.h"
#include "proto/kafka/marker.h"
#include "storage/file_names.h"

namespace highwater::cli {
namespace {

namespace fs = std::filesystem;

constexpr auto kCodecWords =
    std::to_array<std::string_view>({"none", "gzip", "snappy", "lz4", "zstd"});
constexpr std::string_view kBatchColumns =
    "{:15} {:>10} {:>7} {:>5} {:>7}  {:6} {:12} {:15} {:24} {}\n";

Result<std::vector<fs::path>> segments_at(const fs::path& path) {
  std::error_code error;
  if (fs::is_regular_file(path, error)) return std::vector{path};
  std::vector<fs::path> segments;
  for (const fs::directory_entry& entry : fs::directory_iterator(path, error)) {
    const fs::path name = entry.path().filename();
    if (name.extension() == storage::kSegmentSuffix && storage::offset_in(name.native()).valid()) {
      segments.push_back(entry.path());
    }
  }
  if (error) return fail("cannot read {}: {}", path.native(), error.message());
  if (segments.empty()) {
    return fail("{} holds no segments; name a partition's folder or one of its .log files",
                path.native());
  }
  std::ranges::sort(segments);
  return segments;
}

// Unlike storage::BatchReader, this leaves it to the caller to go on past a bad CRC or a gap.
Result<kafka::Batch> read_next_batch(std::istream& file, uint64_t remaining) {
  std::string bytes(kafka::BatchHeader::kSize, '\0');
  if (remaining < bytes.size()) return fail("the segment ends inside a batch's header");
  if (!file.read(bytes.data(), std::ssize(bytes))) return fail("the read failed");
  const auto header = kafka::BatchHeader::parse(bytes);
  TRY(header);
  if (remaining < header->size) return fail("the segment ends inside a batch");
  bytes.resize(header->size);
  const std::span rest = std::span(bytes).subspan(kafka::BatchHeader::kSize);
  if (!file.read(rest.data(), std::ssize(rest))) return fail("the read failed");
  return kafka::Batch{*header, Bytes(std::move(bytes))};
}

std::string_view batch_kind(const kafka::Batch& batch) {
  if (!kafka::crc_matches(batch.header, batch.bytes.view())) return "damaged";
  if (batch.header.control) {
    const auto marker = kafka::read_marker(batch);
    if (!marker) return "control";
    return marker->commit ? "commit" : "abort";
  }
  if (kafka::Filler::of(batch.header)) return "filler";
  return batch.header.transactional ? "transactional" : "data";
}

std::string time_cell(WallTime time) {
  constexpr std::chrono::sys_days kLastDay(std::chrono::year(9999) / 12 / 31);
  const int64_t millis = time.time_since_epoch().count();
  if (millis < 0 || time > kLastDay) return number_cell(millis);
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(millis / 1000), millis % 1000);
}

struct DumpedBatch {
  fs::path segment;
  uint64_t position = 0;
  kafka::BatchHeader header;
  std::string_view kind;
  std::optional<std::vector<kafka::Record>> records;

  std::string_view codec() const { return kCodecWords.at(static_cast<size_t>(header.codec)); }

  std::string text() const {
    const bool has_sequence = header.base_sequence >= 0;
    std::string lines = fmt::format(
        kBatchColumns, fmt::format("{}-{}", header.base_offset, header.end_offset() - 1), position,
        header.size, header.leader_epoch, header.record_count, codec(),
        header.producer_id.valid() ? fmt::format("{}/{}", header.producer_id, header.producer_epoch)
                                   : "-",
        has_sequence ? fmt::format("{}-{}", header.base_sequence, header.last_sequence()) : "-",
        time_cell(header.max_timestamp), kind);
    if (!records) return lines;
    for (const kafka::Record& record : *records) lines += "  " + record_line(record) + "\n";
    return lines;
  }

  Document document() const {
    Document batch{{"segment", segment.native()},
                   {"position", position},
                   {"bytes", header.size},
                   {"base_offset", header.base_offset.value},
                   {"last_offset", header.end_offset().value - 1},
                   {"leader_epoch", header.leader_epoch.value},
                   {"count", header.record_count},
                   {"codec", codec()},
                   {"producer_id", header.producer_id.value},
                   {"producer_epoch", header.producer_epoch.value},
                   {"base_sequence", header.base_sequence},
                   {"max_timestamp", header.max_timestamp.time_since_epoch().count()},
                   {"kind", kind}};
    if (!records) return batch;
    Document& listed = batch["records"] = Document::array();
    for (const kafka::Record& record : *records) listed.push_back(record_document(record));
    return batch;
  }
};

// Prints as it reads, because a log may be larger than memory.
class DumpLogCommand final : public Command {
 public:
  Usage usage() override {
    return {.name = "dump-log",
            .summary = "List the batches of a stored log, and check them",
            .options = {{"path", "PATH", &path_, "A partition's folder, or one of its .log files"},
                        {"--records", "", &with_records_, "Also list the records of each batch"},
                        json_option(json_)},
            .examples = {"highwater dump-log highwater-data/node-1/data/orders-0 --records"}};
  }

  int run() override {
    const auto segments = segments_at(path_);
    if (!segments) return complain(kFailure, segments.error().message);
    if (json_) std::fputs(R"({"batches": [)", stdout);
    for (const fs::path& segment : *segments) dump_segment(segment);
    print(json_ ? fmt::format("\n], \"damage\": {}}}\n", document_line(damage_))
                : fmt::format("Batches: {}. Records: {}.\n", batches_, records_));
    return damage_.empty() ? kSuccess : kFailure;
  }

 private:
  void dump_segment(const fs::path& segment) {
    std::ifstream file(segment, std::ios::binary | std::ios::ate);
    if (!file) return report_damage(segment, 0, "cannot open it: " + os::error_text());
    const uint64_t size = file.tellg();
    file.seekg(0);
    if (!json_) {
      show(segment.native() + "\n" +
           fmt::format(kBatchColumns, "OFFSETS", "POSITION", "BYTES", "EPOCH", "RECORDS", "CODEC",
                       "PRODUCER", "SEQUENCES", "TIME", "KIND"));
    }
    for (uint64_t position = 0; position < size;) {
      const auto batch = read_next_batch(file, size - position);
      if (!batch) return report_damage(segment, position, batch.error().message);
      DumpedBatch dumped{segment, position, batch->header, batch_kind(*batch)};
      const Result<> intact = inspect(*batch, dumped);
      show(json_ ? (batches_ > 0 ? ",\n" : "\n") + document_line(dumped.document())
                 : dumped.text());
      if (!intact) report_damage(segment, position, intact.error().message);
      ++batches_;
      position += batch->header.size;
    }
  }

  Result<> inspect(const kafka::Batch& batch, DumpedBatch& dumped) {
    if (dumped.kind == "damaged") return fail("the batch fails its CRC");
    // A gap is no damage, since Kafka's compaction leaves them.
    if (const Offset reached = std::exchange(end_, batch.header.end_offset());
        batch.header.base_offset < reached) {
      return fail("the batch starts at offset {}, below {}", batch.header.base_offset, reached);
    }
    if (batch.header.control) return {};
    records_ += batch.header.record_count;
    if (!with_records_) return {};
    auto records = kafka::read_records(batch);
    TRY(records);
    dumped.records = std::move(*records);
    return {};
  }

  static void show(const std::string& text) { std::fputs(text.c_str(), stdout); }

  void report_damage(const fs::path& segment, uint64_t position, const std::string& what) {
    std::fflush(stdout);
    complain(kFailure, fmt::format("{}, byte {}: {}", segment.native(), position, what));
    damage_.push_back({{"segment", segment.native()}, {"position", position}, {"what", what}});
  }

  std::string path_;
  bool with_records_ = false;
  bool json_ = false;

  int64_t batches_ = 0;
  int64_t records_ = 0;
  Offset end_;
  Document damage_ = Document::array();
};

}  // namespace

std::unique_ptr<Command> dump_log_command() { return std::make_unique<DumpLogCommand>(); }

}  // namespace highwater::cli
