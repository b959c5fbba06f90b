// One load for client_costs.py, through our client or through librdkafka. It prints one figure: the
// CPU seconds of the whole process or, for an outage, its peak resident bytes.

#include <librdkafka/rdkafka.h>

#include <array>
#include <atomic>
#include <ctime>
#include <fstream>
#include <iostream>

#include "client/consumer.h"
#include "client/producer.h"

namespace highwater::client {
namespace {

struct Load {
  std::string topic;
  int32_t partitions = 0;
  int64_t records = 0;
  std::string value;
  Properties settings;
};

constexpr size_t kPollRecords = 500;

void require(bool condition, std::string_view otherwise) {
  if (condition) return;
  fmt::print(stderr, "client_load: {}\n", otherwise);
  std::_Exit(1);
}

template <class T>
T must(Answer<T> answer) {
  if (!answer) require(false, answer.error().message);
  return std::move(answer).value();
}

std::string_view key_of(const int64_t& number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

// Each of these four returns the bytes of the values that were acknowledged or read.

size_t produce_with_ours(const Load& load) {
  size_t bytes = 0;
  Producer producer = must(Producer::create(load.settings));
  for (int64_t number = 0; number < load.records; ++number) {
    must(producer.send({load.topic, key_of(number), load.value},
                       [&](const Answer<Receipt>& receipt) {
                         if (receipt) bytes += load.value.size();
                       }));
  }
  must(producer.flush());
  return bytes;
}

size_t consume_with_ours(const Load& load) {
  Consumer consumer = must(Consumer::create(load.settings));
  must(consumer.assign(must(consumer.partitions_of(load.topic))));
  size_t bytes = 0;
  for (int64_t count = 0; count < load.records;) {
    for (const ConsumerRecord& record : must(consumer.poll(100ms))) {
      bytes += record.value->size();
      ++count;
    }
  }
  return bytes;
}

rd_kafka_t* open_rdkafka(rd_kafka_type_t type, const Properties& settings, size_t& acknowledged) {
  std::array<char, 512> error{};
  rd_kafka_conf_t* conf = rd_kafka_conf_new();
  for (const auto& [name, value] : settings) {
    const auto set =
        rd_kafka_conf_set(conf, name.c_str(), value.c_str(), error.data(), error.size());
    require(set == RD_KAFKA_CONF_OK, error.data());
  }
  if (type == RD_KAFKA_PRODUCER) {
    rd_kafka_conf_set_opaque(conf, &acknowledged);
    rd_kafka_conf_set_dr_msg_cb(conf, [](rd_kafka_t*, const rd_kafka_message_t* sent, void* sum) {
      if (!sent->err) *static_cast<size_t*>(sum) += sent->len;
    });
  }
  rd_kafka_t* client = rd_kafka_new(type, conf, error.data(), error.size());
  require(client != nullptr, error.data());
  return client;
}

// Its cheapest way: a handle for the topic, no copy of the value, and reports taken in bulk.
size_t produce_with_rdkafka(const Load& load) {
  size_t bytes = 0;
  rd_kafka_t* producer = open_rdkafka(RD_KAFKA_PRODUCER, load.settings, bytes);
  rd_kafka_topic_t* topic = rd_kafka_topic_new(producer, load.topic.c_str(), nullptr);
  std::string value = load.value;
  for (int64_t number = 0; number < load.records; ++number) {
    while (rd_kafka_produce(topic, RD_KAFKA_PARTITION_UA, 0, value.data(), value.size(), &number,
                            sizeof number, nullptr) != 0) {
      const rd_kafka_resp_err_t cause = rd_kafka_last_error();
      require(cause == RD_KAFKA_RESP_ERR__QUEUE_FULL, rd_kafka_err2str(cause));
      rd_kafka_poll(producer, 100);
    }
    if (number % 1000 == 0) rd_kafka_poll(producer, 0);
  }
  rd_kafka_flush(producer, 120'000);
  rd_kafka_topic_destroy(topic);
  rd_kafka_destroy(producer);
  return bytes;
}

// Likewise: one queue for all partitions, read in batches.
size_t consume_with_rdkafka(const Load& load) {
  size_t bytes = 0;
  rd_kafka_t* consumer = open_rdkafka(RD_KAFKA_CONSUMER, load.settings, bytes);
  rd_kafka_topic_t* topic = rd_kafka_topic_new(consumer, load.topic.c_str(), nullptr);
  rd_kafka_queue_t* queue = rd_kafka_queue_new(consumer);
  for (int32_t index = 0; index < load.partitions; ++index) {
    require(rd_kafka_consume_start_queue(topic, index, RD_KAFKA_OFFSET_BEGINNING, queue) == 0,
            "cannot begin to consume");
  }
  std::array<rd_kafka_message_t*, kPollRecords> messages{};
  for (int64_t count = 0; count < load.records;) {
    const ssize_t taken = rd_kafka_consume_batch_queue(queue, 100, messages.data(), kPollRecords);
    require(taken >= 0, "cannot consume");
    for (rd_kafka_message_t* message : std::span(messages.data(), taken)) {
      if (message->err) require(false, rd_kafka_message_errstr(message));
      bytes += message->len;
      rd_kafka_message_destroy(message);
    }
    count += taken;
  }
  for (int32_t index = 0; index < load.partitions; ++index) rd_kafka_consume_stop(topic, index);
  rd_kafka_queue_destroy(queue);
  rd_kafka_topic_destroy(topic);
  rd_kafka_destroy(consumer);
  return bytes;
}

int64_t peak_resident_bytes() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "VmHWM:";) continue;
  int64_t kibibytes = 0;
  status >> kibibytes;
  return kibibytes << 10;
}

// Once a line of input says that the cluster is gone, it offers records until so many have expired
// that the buffer has been filled several times over.
void outlast_outage(const Load& load) {
  int64_t expired = 0;  // Callbacks run one at a time.
  std::atomic<bool> enough = false;
  Producer producer = must(Producer::create(load.settings));
  must(producer.send({.topic = load.topic}).get());
  std::cout << "connected\n" << std::flush;
  std::cin.ignore();
  for (int64_t number = 0; !enough; ++number) {
    must(producer.send({load.topic, key_of(number), load.value},
                       [&](const Answer<Receipt>& receipt) {
                         require(!receipt, "the cluster is still there");
                         enough = ++expired >= load.records;
                       }));
  }
  fmt::print("{}\n", peak_resident_bytes());
  std::ignore = producer.close(0ms);
}

void run_load(const std::vector<std::string>& words) {
  require(words.size() >= 5, "usage: client_load LOAD TOPIC PARTITIONS RECORDS BYTES KEY=VALUE...");
  Load load{words[1], std::stoi(words[2]), std::stoll(words[3]),
            std::string(std::stoul(words[4]), 'v')};
  for (const std::string& setting : std::span(words).subspan(5)) {
    const size_t equals = setting.find('=');
    load.settings[setting.substr(0, equals)] = setting.substr(equals + 1);
  }
  if (words[0] == "outage") return outlast_outage(load);

  const std::map<std::string, size_t (*)(const Load&)> loads{
      {"produce-highwater", produce_with_ours},
      {"consume-highwater", consume_with_ours},
      {"produce-librdkafka", produce_with_rdkafka},
      {"consume-librdkafka", consume_with_rdkafka}};
  require(loads.contains(words[0]), "there is no load called " + words[0]);
  require(loads.at(words[0])(load) == load.records * load.value.size(), "records are missing");
  fmt::print("{}\n", static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
}

}  // namespace
}  // namespace highwater::client

int main(int count, char** words) { highwater::client::run_load({words + 1, words + count}); }
