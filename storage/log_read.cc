// Finding batches by offset and by time, and checking them.

#include <algorithm>
#include <ranges>

#include "proto/kafka/records.h"
#include "storage/log.h"

namespace highwater::storage {
namespace {

constexpr uint64_t kVerifyBytes = 64 << 20;
constexpr uint64_t kLongReadBytes = 64 << 10;
constexpr int kMaxEmptySkipped = 64;  // The headers are read on the loop.

}  // namespace

const Segment& Log::segment_holding(Offset offset) const {
  const auto later = std::ranges::upper_bound(segments_, offset, {}, &Segment::base);
  CHECK(later != segments_.begin());
  return *std::prev(later);
}

BatchReader Log::reader_at(const Segment& segment, Place place) const {
  return {*segment.file, place, segment.size(), &summary_.epochs};
}

Result<Span> Log::locate(Offset from, Offset limit, size_t max_bytes, bool at_least_one_batch) {
  if (from < segments_.front().base() || from > end()) {
    return fail("offset {} is not in {}", from, name_.to_string());
  }
  Span nothing{{}, from, from};
  limit = std::min(limit, end());
  if (from >= limit) return nothing;

  const Segment& segment = segment_holding(from);
  Place first = segment.floor(from);
  const uint64_t room = std::min<uint64_t>(max_bytes, segment.size());
  const auto is_long = [&](Place end) {
    return end.position - first.position >= std::max(room / 2, kLongReadBytes);
  };
  const auto span_to = [&](Place end) {
    return Span{
        {segment.file, first.position, end.position - first.position}, end.offset, first.offset};
  };

  // A header that is not in the page cache would stop the loop until the disk gave it. A long read
  // ends at an entry of the index, where the next one then starts, so a backlog needs no header.
  if (const Place known = segment.floor(limit, first.position + room);
      first.offset == from && is_long(known)) {
    return span_to(known);
  }

  Place last = first;
  const Offset walked_from = first.offset;
  for (BatchReader reader = reader_at(segment, first); last.offset <= from; last = reader.place()) {
    first = last;
    if (const auto header = reader.next_header(); !header) {
      return suspect(walked_from, header.error());
    }
  }
  // No CRC was checked. Waiting for such a batch to be committed would stall its reader for ever.
  if (last.offset > segment.end().offset) {
    return suspect(walked_from, Error{"the batch claims more offsets than its segment has"});
  }
  const uint64_t bound = first.position + room;
  if (last.offset > limit || (last.position > bound && !at_least_one_batch)) return nothing;

  if (const Place known = segment.floor(limit, bound); known.position > last.position) last = known;
  if (is_long(last)) return span_to(last);
  for (BatchReader reader = reader_at(segment, last);
       !reader.done() && last.offset < limit && last.position < bound; last = reader.place()) {
    if (const auto header = reader.next_header(); !header) {
      return suspect(walked_from, header.error());
    }
    if (reader.place().offset > limit || reader.place().position > bound) break;
  }
  return span_to(last);
}

Offset Log::skip_empty(Offset from, Offset limit) const {
  if (!settings_.cleanup.compacts && cleaned() <= from) return from;
  limit = std::min(limit, end());
  Offset next = from;
  for (int walked = 0; next < limit && walked < kMaxEmptySkipped; ++walked) {
    const Segment& segment = segment_holding(next);
    BatchReader reader = reader_at(segment, segment.floor(next));
    auto header = reader.next_header();
    while (header && header->end_offset() <= next) header = reader.next_header();
    if (!header) break;
    if (header->record_count > 0) return header->end_offset() <= limit ? next : from;
    next = header->end_offset();
  }
  return from;
}

void Log::mark_sent(const Span& span) {
  for (Segment& segment : std::views::reverse(segments_)) {
    if (segment.file != span.range.file) continue;
    segment.sent = std::max(segment.sent, span.range.position + span.range.length);
    return;
  }
}

// The records of one stretch that lie between the start and the limit.
Result<std::vector<TimedOffset>> Log::times_in(const Segment& segment, size_t stretch,
                                               Offset limit) {
  std::vector<TimedOffset> times;
  const Place from = segment.stretches()[stretch].start;
  const Offset to = std::min(limit, segment.end_of_stretch(stretch).offset);
  if (to <= start_) return times;
  for (BatchReader reader = reader_at(segment, from); reader.place().offset < to;) {
    const auto batch = reader.next();
    if (!batch) return suspect(from.offset, batch.error());
    const auto records = kafka::read_records(*batch, INT32_MAX);  // Bounded when produced.
    TRY(records);
    for (const kafka::Record& record : *records) {
      if (record.offset < start_ || record.offset >= limit) continue;
      times.push_back({record.offset, record.timestamp, batch->header.leader_epoch});
    }
  }
  return times;
}

Result<std::optional<TimedOffset>> Log::find_time(WallTime time, Offset limit) {
  for (const Segment& segment : segments_) {
    if (segment.latest_time() < time) continue;
    for (size_t stretch = 0; stretch < segment.stretches().size(); ++stretch) {
      if (segment.stretches()[stretch].max_timestamp < time) continue;
      const auto times = times_in(segment, stretch, limit);
      TRY(times);
      for (const TimedOffset& record : *times) {
        if (record.timestamp >= time) return record;
      }
    }
  }
  return std::nullopt;
}

Result<std::optional<TimedOffset>> Log::find_max_timestamp(Offset limit) {
  WallTime latest = WallTime::min();
  for (const Segment& segment : segments_) {
    for (size_t stretch = 0; stretch < segment.stretches().size(); ++stretch) {
      const auto& [from, max_timestamp] = segment.stretches()[stretch];
      if (from.offset >= start_ && segment.end_of_stretch(stretch).offset <= limit) {
        latest = std::max(latest, max_timestamp);
        continue;
      }
      const auto times = times_in(segment, stretch, limit);
      TRY(times);
      for (const TimedOffset& record : *times) latest = std::max(latest, record.timestamp);
    }
  }
  return find_time(latest, limit);
}

// About that many bytes, found from the index alone.
Span Log::whole_stretches(Offset from, size_t bytes) const {
  from = std::max(from, segments_.front().base());
  if (from >= end()) return {};
  const Segment& segment = segment_holding(from);
  const Place first = segment.floor(from);
  Place last = segment.end_of_stretch(segment.stretch_holding(from));
  if (const Place further = segment.floor(end(), first.position + bytes);
      further.position > last.position) {
    last = further;
  }
  return {
      {segment.file, first.position, last.position - first.position}, last.offset, first.offset};
}

Result<> Log::check(const Span& span, const Result<Bytes>& bytes) {
  if (span.range.length == 0) return {};
  if (!bytes) return suspect(span.base, bytes.error());
  const auto& [file, position, length] = span.range;
  BatchReader reader(*file, {span.base, position}, position + length, &summary_.epochs, *bytes);
  while (!reader.done()) {
    if (const auto batch = reader.next(); !batch) return suspect(span.base, batch.error());
  }
  return {};
}

// A bad header may be the fault of the length before it, so only a full check can place the blame.
std::unexpected<Error> Log::suspect(Offset from, const Error& error) {
  verify(from);
  return fail("cannot read {} from offset {}: {}", name_.to_string(), from, error.message);
}

void Log::verify(Offset from) {
  if (cutting_) return;
  from = std::max(from, segments_.front().base());
  for (uint64_t checked = 0; from < end() && checked < kVerifyBytes;) {
    const Segment& segment = segment_holding(from);
    const Place stretch = segment.stretches()[segment.stretch_holding(from)].start;
    BatchReader reader = reader_at(segment, stretch);
    while (!reader.done() && checked < kVerifyBytes) {
      const auto batch = reader.next();
      if (!batch) return found_damage(reader.place().offset, batch.error());
      checked += batch->header.size;
    }
    from = segment.end().offset;
  }
}

}  // namespace highwater::storage
