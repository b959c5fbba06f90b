// A producer that loses nothing. Each line of its input is an order, "CUSTOMER AMOUNT". Kill it at
// any point and give it the same input again: it goes on after the last line that it stored.

#include <iostream>

#include "client/patterns/outbox.h"
#include "examples/support.h"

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

// Returns how many lines earlier runs have stored. To skip that many of another input would lose
// them, so the last one must match.
Answer<uint64_t> skip_stored_lines(const Outbox& outbox) {
  const auto count = outbox.get("lines");
  const auto last = outbox.get("last-line");
  TRY(count);
  TRY(last);
  const uint64_t stored = std::stoull(count->value_or("0"));
  std::string line;
  uint64_t skipped = 0;
  while (skipped < stored && read_line(line)) ++skipped;
  if (skipped == stored && line == last->value_or("")) return stored;
  return failure(ErrorCode::invalid_request, Remedy::none,
                 "this directory was used for another input: line {} differs", stored);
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
    for (const std::string_view line : lines) {
      orders.push_back({.topic = topic, .key = line.substr(0, line.find(' ')), .value = line});
    }
    // The orders and the count are one write, so a crash neither skips a line nor adds it twice.
    *stored += lines.size();
    TRY(outbox->add(orders, {{"lines", std::to_string(*stored)}, {"last-line", lines.back()}}));
  }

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
