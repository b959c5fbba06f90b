// What a write costs before it reaches the log, and its reply.

#include <benchmark/benchmark.h>

#include "bench/steps/samples.h"
#include "proto/kafka/codec.h"
#include "proto/kafka/messages/produce.h"
#include "proto/kafka/validate.h"

namespace highwater::steps {
namespace {

using kafka::ProduceRequest;

constexpr int16_t kVersion = ProduceRequest::kApi.newest;

void validate_batch(benchmark::State& state) {
  const kafka::Batch batch = sample_batch(state.range(0), state.range(1));
  const TopicSettings settings;
  const WallTime now = present();
  while (state.KeepRunning()) {
    CHECK(kafka::accept_produced(batch.bytes, kVersion, settings, now).has_value());
  }
  state.SetBytesProcessed(state.iterations() * std::ssize(batch.bytes));
}
BENCHMARK(validate_batch)
    ->ArgNames({"records", "bytes"})
    ->Args({1, 100})
    ->Args({150, 100})
    ->Args({15, 1024})
    ->Args({500, 1024});

void decode_produce_request(benchmark::State& state) {
  ProduceRequest request{.topics = {{"orders"}}};
  for (int index = 0; index < state.range(0); ++index) {
    request.topics[0].partitions.push_back({PartitionIndex(index), sample_batch(15, 1024).bytes});
  }
  const Bytes frame = kafka::gather(kafka::encode_request(request, kVersion, 1, "app")).value();
  while (state.KeepRunning()) CHECK(kafka::decode_request<ProduceRequest>(frame).has_value());
}
BENCHMARK(decode_produce_request)->ArgName("partitions")->Arg(1)->Arg(30);

void encode_produce_response(benchmark::State& state) {
  kafka::ProduceResponse response{.topics = {{"orders"}}};
  for (int index = 0; index < state.range(0); ++index) {
    response.topics[0].partitions.push_back(
        {.index = PartitionIndex(index), .base_offset = Offset(7)});
  }
  const kafka::RequestHeader header{ProduceRequest::kApi.key, kVersion, 1};
  while (state.KeepRunning()) {
    benchmark::DoNotOptimize(kafka::encode_response<ProduceRequest>(header, response));
  }
}
BENCHMARK(encode_produce_response)->ArgName("partitions")->Arg(1)->Arg(30);

}  // namespace
}  // namespace highwater::steps
