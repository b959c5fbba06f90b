#include "storage/segment_read.h"

namespace highwater::storage {

Result<SegmentRead::Output> SegmentRead::operator()() const {
  Output output{.records = {request.from, request.from}};
  const auto damaged = [&](Offset offset, Error error) {
    output.damage = {offset, std::move(error)};
    return std::move(output);
  };
  if (!file) {
    auto opened = folder.open(name);
    TRY(opened);
    if (!*opened) return damaged(first.offset, {"the segment's file is missing"});
    output.opened = std::move(*opened);
  }
  File& source = file ? *file : *output.opened;
  const size_t expected = expected_end - first.position;
  const auto direct = is_closed ? source.read_direct(first.position, expected) : std::nullopt;
  BatchReader reader(source, first, file_size, &epochs,
                     direct ? *direct : source.read(first.position, expected).value_or(Bytes()));
  std::vector<Bytes> batches;
  OffsetPosition start = first;
  OffsetPosition last = first;
  int64_t record_count = 0;
  while (!reader.done() && last.offset < request.limit) {
    const auto header = reader.peek();
    if (!header) return damaged(last.offset, header.error());
    const bool must_take = request.at_least_one_batch && batches.empty();
    if (last.offset >= request.from && !must_take &&
        last.position - start.position + header->size > request.max_bytes) {
      break;
    }
    auto batch = reader.next();
    if (!batch) return damaged(last.offset, batch.error());
    if (header->end_offset() <= request.from) {
      start = last = reader.place();
      continue;
    }
    if (header->end_offset() > request.limit || (header->size > request.max_bytes && !must_take)) {
      break;
    }
    last = reader.place();
    record_count += header->record_count;
    batches.push_back(std::move(batch->bytes));
  }
  if (batches.empty()) return output;

  output.records = {start.offset, last.offset};
  output.only_emptied = record_count == 0;
  const size_t length = last.position - start.position;
  if (as_range && !direct) {  // After a direct read, any cached pages are unchecked.
    if (auto range = source.cached(start.position, length)) {
      output.records.range = std::move(*range);
      return output;
    }
  }
  output.records.bytes = Bytes::join(batches).for_keeping();
  return output;
}

}  // namespace highwater::storage
