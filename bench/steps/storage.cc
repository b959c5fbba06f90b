// One log in real files, which stay in the page cache.

#include <benchmark/benchmark.h>

#include "base/os/posix_disk.h"
#include "base/os/rocks_store.h"
#include "base/os/tcp_network.h"
#include "bench/steps/samples.h"
#include "storage/log_directory.h"

namespace highwater::steps {
namespace {

constexpr PartitionId kOrders{{1, 1}, PartitionIndex(0)};
constexpr uint64_t kLogBytes = 64 << 20;

struct Scratch {
  Scratch() { CHECK(::mkdtemp(path.data()) != nullptr); }
  ~Scratch() { std::filesystem::remove_all(path); }

  std::string path = std::filesystem::temp_directory_path() / "highwater-steps-XXXXXX";
};

// One life of a data directory. It ends as a kill would, with nothing synced.
class Life {
 public:
  explicit Life(const Scratch& scratch)
      : disk_(os::PosixDisk::lock(loop_, scratch.path).value()), store_(loop_, scratch.path) {
    settings_.id = NodeId(1);
    directory_.emplace(world_, settings_);
    CHECK(directory_->open([this] { loop_.stop(); }).has_value());
  }
  ~Life() {
    loop_.turn([this] { loop_.stop(); });
  }

  storage::Log& create_log() {
    loop_.run();
    return *directory_->create(kOrders, {"orders", kOrders.index}, {}).value();
  }
  storage::Log& found_log() { return *directory_->logs().at(kOrders); }

 private:
  struct NoPeers : Peers {
    Result<> listen(const Address&, Acceptor) override { return fail("no peers"); }
    std::unique_ptr<PeerStream> connect(const Address&, Service) override { return nullptr; }
    void probe(const Address&, Callback<bool>) override {}
  };

  os::Loop loop_;
  std::unique_ptr<os::PosixDisk> disk_;
  os::RocksStore store_;
  os::TcpNetwork network_{loop_};
  NoPeers peers_;
  Random random_{1};
  Events events_;
  World world_{loop_, network_, peers_, *disk_, store_, random_, events_};
  NodeSettings settings_;
  std::optional<storage::LogDirectory> directory_;
};

void append_to(storage::Log& log, kafka::Batch& batch) {
  batch.stamp(log.end(), LeaderEpoch(0));
  CHECK(log.append(batch).has_value());
}

// Returns where it ends.
Offset fill(storage::Log& log, int64_t records_in_a_batch) {
  kafka::Batch batch = sample_batch(records_in_a_batch, 1024);
  while (log.size_bytes() < kLogBytes) append_to(log, batch);
  return log.end();
}

// It starts a new log now and then, so that it writes to pages that were just freed.
void append(benchmark::State& state) {
  kafka::Batch batch = sample_batch(state.range(0), state.range(1));
  std::optional<Scratch> scratch;
  std::optional<Life> life;
  storage::Log* log = nullptr;
  while (state.KeepRunning()) {
    if (!log || log->size_bytes() > kLogBytes) {
      state.PauseTiming();
      life.reset();
      log = &life.emplace(scratch.emplace()).create_log();
      state.ResumeTiming();
    }
    append_to(*log, batch);
  }
  state.SetBytesProcessed(state.iterations() * std::ssize(batch.bytes));
}
BENCHMARK(append)
    ->ArgNames({"records", "bytes"})
    ->Args({1, 100})
    ->Args({15, 1024})
    ->Args({500, 1024});

// Finds the batch that holds a random offset, and reads it.
void read_by_offset(benchmark::State& state) {
  const Scratch scratch;
  Life life(scratch);
  storage::Log& log = life.create_log();
  const Offset end = fill(log, state.range(0));
  Random random(1);
  while (state.KeepRunning()) {
    const Offset wanted(random.between(0, end.value - 1));
    const storage::Span span = log.locate(wanted, end, 1, true).value();
    CHECK(span.base <= wanted && wanted < span.end);
    CHECK(span.range.file->read(span.range.position, span.range.length).has_value());
  }
}
BENCHMARK(read_by_offset)->ArgName("records")->Arg(1)->Arg(15);

// Checks every batch of an active segment after a kill, and rebuilds its index.
void recover_64_mib(benchmark::State& state) {
  const Scratch scratch;
  const Offset end = fill(Life(scratch).create_log(), state.range(0));
  while (state.KeepRunning()) CHECK(Life(scratch).found_log().end() == end);
  state.SetBytesProcessed(state.iterations() * int64_t{kLogBytes});
}
BENCHMARK(recover_64_mib)->ArgName("records")->Arg(1)->Arg(15)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace highwater::steps
