// A producer that loses nothing. Each line of its input is an order, "CUSTOMER AMOUNT". Kill it at
// any point and give it the same input again: it goes on after the last line that it stored.

#include <iostream>

#include "client/patterns/outbox.h"
#include "examples/support.h"

using namespace highwater;
using namespace highwater::client;

namespace {

// As many as have arrived, because one sync serves them all.
std::vector<std::string> read_lines() {
  std::vector<std::string> lines;
  for (std::string line; std::getline(std::cin, line);) {
    if (line.ends_with('\r')) line.pop_back();
    lines.push_back(std::move(line));
    if (lines.size() == 200 || std::cin.rdbuf()->in_avail() <= 0) break;
  }
  return lines;
}

Answer<> send_orders(const std::string& bootstrap, const std::string& topic,
                     const std::string& directory) {
  auto outbox = Outbox::open({.directory = directory,
                              .dead_letter_topic = topic + "-dead",
                              .producer = {{"bootstrap.servers", bootstrap}}});
  TRY(outbox);

  const auto progress = outbox->get("lines");
  TRY(progress);
  uint64_t stored = std::stoull(progress->value_or("0"));
  std::string skipped;
  for (uint64_t line = 0; line < stored; ++line) std::getline(std::cin, skipped);

  for (auto lines = read_lines(); !lines.empty(); lines = read_lines()) {
    std::vector<OutgoingRecord> orders;
    orders.reserve(lines.size());
    for (const std::string_view line : lines) {
      orders.push_back({.topic = topic, .key = line.substr(0, line.find(' ')), .value = line});
    }
    // The orders and the count are one write, so a crash neither skips a line nor adds it twice.
    stored += lines.size();
    TRY(outbox->add(orders, {{"lines", std::to_string(stored)}}));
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
