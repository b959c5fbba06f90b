#include "storage/log_reader.h"

#include "storage/local_log.h"

namespace highwater::storage {
namespace {

constexpr uint64_t kLongReadBytes = 64 << 10;

// A long read ends at an entry of the index, where the next can begin. Otherwise both would read
// the bytes around that place, and with large batches that is much of what they read.
Offset limit_by_index(const LogSegment& segment, OffsetPosition first, const ReadRequest& request) {
  const uint64_t room = std::min<uint64_t>(request.max_bytes, segment.size());
  const OffsetPosition last = segment.floor(request.limit, first.position + room);
  const bool is_long = last.position - first.position >= std::max(kLongReadBytes, room / 2);
  return is_long && last.offset > request.from ? last.offset : request.limit;
}

}  // namespace

ReadEstimate LogReader::estimate(const ReadRequest& request) const {
  if (request.from >= request.limit) return {};
  const LogSegment& segment = log_.segments.holding(request.from);
  const uint64_t there =
      segment.ceiling(request.limit).position - segment.floor(request.from).position;
  return {std::min<size_t>(there, request.max_bytes),
          there <= request.max_bytes && request.limit <= segment.end().offset};
}

void LogReader::read(const ReadRequest& request, Callback<Result<Records>> done) {
  const auto answer = [&](Result<Records> result) {
    log_.world.clock.defer([result = std::move(result), done = std::move(done)]() mutable {
      done(std::move(result));
    });
  };
  if (log_.busy() || request.from < log_.segments.origin() || request.from > log_.end_offset()) {
    return answer(fail("offset {} is not in {}", request.from, log_.name.to_string()));
  }
  ReadRequest bounded = request;
  bounded.limit = std::min(request.limit, log_.written_end());
  if (request.from >= bounded.limit) return answer(Records{request.from, request.from});

  FileLoans::Loan loan = request.for_consumer ? log_.context.loans.take() : nullptr;
  const bool as_range = loan != nullptr;
  auto then = [this, loan = std::move(loan), alive = log_.lifetime.watch(),
               truncations = log_.truncations, replacements = log_.replacements, request,
               done = std::move(done)](Result<SegmentRead::Output> output) mutable {
    const bool is_void = alive.expired() || truncations != log_.truncations;
    if (is_void) return done(fail("the log has changed"));
    if (replacements != log_.replacements) return read(request, std::move(done));
    if (!output) return done(std::unexpected(output.error()));
    if (output->records.range.file) FileLoans::attach(std::move(loan), output->records.range);
    finish(request, std::move(*output), std::move(done));
  };
  if (log_.swapping) {
    // The swap counts as a replacement once it is over, so the read starts again then.
    return log_.files.strand()->run(
        Work::brief, [] {}, [then = std::move(then)]() mutable { then(fail("swapped")); });
  }

  const LogSegment& segment = log_.segments.holding(request.from);
  const OffsetPosition first = segment.floor(request.from);
  bounded.limit = limit_by_index(segment, first, bounded);
  // From an entry of the index, the batches that are wanted may begin as late as the next entry.
  const uint64_t latest_start = segment.ceiling(request.from).position;
  const uint64_t room = std::min<uint64_t>(request.max_bytes, segment.size());
  const uint64_t expected_end =
      std::min({segment.ceiling(bounded.limit).position, latest_start + room, segment.file_size});
  log_.world.disk.offload(Work::read,
                          SegmentRead{bounded, log_.files.folder(), segment.name(), segment.file(),
                                      first, expected_end, segment.file_size, log_.state.epochs,
                                      &segment != &log_.segments.back(), as_range},
                          std::move(then));
}

void LogReader::finish(const ReadRequest& request, SegmentRead::Output output,
                       Callback<Result<Records>> done) {
  if (output.damage) {
    log_.truncator.on_damage(*output.damage);
    return done(fail("{} is damaged at offset {}: {}", log_.name.to_string(), output.damage->offset,
                     output.damage->error.message));
  }
  LogSegment& segment = log_.segments.holding(request.from);
  if (output.opened && &segment != &log_.segments.back() &&
      output.opened->size() == segment.size()) {
    segment.handle = log_.context.closed_segments.keep(std::move(output.opened));
  }
  Records& records = output.records;
  if (request.for_consumer && output.only_emptied &&
      records.end < std::min(request.limit, log_.written_end())) {
    ReadRequest further = request;
    further.from = records.end;
    return read(further, std::move(done));
  }
  if (request.for_consumer && records.size() > 0) {
    segment.sent = std::max(segment.sent, records.range.position + records.range.length);
    records.aborted = log_.segments.aborted_between(request.from, records.end);
  }
  done(std::move(records));
}

}  // namespace highwater::storage
