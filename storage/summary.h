#pragma once

// All that a log needs to know about its batches below some offset, without reading them. One is
// stored at each segment's base, so it outlives the segments before it.

#include <optional>

#include "storage/epoch_history.h"
#include "storage/producer_states.h"

namespace highwater::storage {

struct Summary {
  EpochHistory epochs;
  ProducerStates producers;

  // Only a control batch needs its bytes. Returns what it aborted.
  std::optional<AbortedIndex::Entry> note(const kafka::Batch& batch, WallTime now) {
    epochs.note(batch.header.leader_epoch, batch.header.base_offset);
    return producers.note(batch, now);
  }

  Words encode(Offset offset) const {
    Words words{kFormatVersion, offset.value};
    epochs.write(words);
    producers.write(words);
    return words;
  }

  static std::optional<Summary> decode(Words words, Offset offset) {
    WordReader reader(std::move(words));
    reader.require(reader.number<Offset>() == offset);
    Summary summary{EpochHistory::read(reader), ProducerStates::read(reader)};
    reader.require(offset.valid() && summary.epochs.at(offset - 1) == summary.epochs.last());
    if (!reader.finished()) return std::nullopt;
    return summary;
  }
};

}  // namespace highwater::storage
