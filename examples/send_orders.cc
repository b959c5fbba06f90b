// A producer that loses nothing. Each line of its input is an order, "CUSTOMER AMOUNT". Kill it at
// any point and give it the same input again: it goes on after the last line that it stored.

#include <iostream>

#include "client/patterns/outbox.h"
#include "examples/support.h"
#include "proto/kafka/batch.h"

using namespace highwater;
using namespace highwater::client;

namespace {

bool read_line(std::string& line) {
  if (!std::getline(std::cin, line)) return false;
  if (line.ends_with('\r')) line.pop_back();
  return true;
}

// As many as have arrived, because one sync serves them all.
std::vector<std::string> read_lines() {
  std::vector<std::string> lines;
  for (std::string line; read_line(line);) {
    lines.push_back(line);
    if (lines.size() == 200 || std::cin.rdbuf()->in_avail() <= 0) break;
  }
  return lines;
}

struct Progress {
  uint64_t lines = 0;
  uint32_t checksum = 0;  // Of them all.

  void add(const std::string& line) {
    ++lines;
    checksum = kafka::crc32c(fmt::format("{} {}", checksum, line));
  }
  std::string text() const { return fmt::format("{} {}", lines, checksum); }
};

// Passes over the lines that earlier runs have stored. To skip that many of another input would
// lose them, so they must be the same.
Answer<Progress> skip_stored_lines(const Outbox& outbox) {
  const auto found = outbox.get("progress");
  TRY(found);
  Progress skipped;
  const std::string stored = found->value_or(skipped.text());
  const uint64_t lines = std::stoull(stored);
  for (std::string line; skipped.lines < lines && read_line(line);) skipped.add(line);
  if (skipped.text() == stored) return skipped;
  return failure(ErrorCode::invalid_request, Remedy::none,
                 "this directory was used for another input: the first {} lines differ", lines);
}

Answer<> send_orders(const std::string& bootstrap, const std::string& topic,
                     const std::string& directory) {
  auto outbox = Outbox::open({.directory = directory,
                              .dead_letter_topic = topic + "-dead",
                              .producer = {{"bootstrap.servers", bootstrap}}});
  TRY(outbox);
  auto stored = skip_stored_lines(*outbox);
  TRY(stored);

  for (auto lines = read_lines(); !lines.empty(); lines = read_lines()) {
    std::vector<OutgoingRecord> orders;
    orders.reserve(lines.size());
    for (const std::string& line : lines) {
      stored->add(line);
      orders.push_back(
          {.topic = topic, .key = std::string_view(line).substr(0, line.find(' ')), .value = line});
    }
    // The orders and the count are one write, so a crash neither skips a line nor adds it twice.
    TRY(outbox->add(orders, {{"progress", stored->text()}}));
  }
  if (std::cin.bad())
    return failure(ErrorCode::invalid_request, Remedy::none, "cannot read the input");

  while (true) {
    Answer<> flushed = outbox->flush(10s);
    if (flushed || !flushed.error().retriable()) return flushed;
    example::warn(flushed.error());
  }
}

}  // namespace

int main(int count, char** words) {
  if (count != 4) return example::usage("send_orders BOOTSTRAP TOPIC DIRECTORY < ORDERS");
  std::ios::sync_with_stdio(false);
  return example::exit_status(send_orders(words[1], words[2], words[3]));
}
