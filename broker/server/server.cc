#include "broker/server/server.h"

#include <malloc.h>
#include <sys/resource.h>

#include <random>

#include "base/os/http.h"
#include "base/os/posix_disk.h"
#include "base/os/rocks_store.h"
#include "base/os/tcp_network.h"
#include "broker/inspection.h"
#include "broker/node.h"
#include "broker/server/event_log.h"
#include "broker/server/grpc_peers.h"
#include "broker/server/health.h"
#include "broker/server/kafka_directory.h"
#include "broker/server/metrics.h"

namespace highwater {
namespace {

void tune_process() {
  // Every thread runs logic, so with an arena for each the freed memory that is kept would add up.
  ::mallopt(M_ARENA_MAX, 2);

  // Each segment and each connection takes a descriptor.
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
}

rlim_t most_descriptors() {
  rlimit files{};
  return ::getrlimit(RLIMIT_NOFILE, &files) == 0 ? files.rlim_cur : RLIM_INFINITY;
}

// Clients get half of the descriptors at most, so that they cannot leave none for files and peers.
NodeSettings within_descriptors(NodeSettings settings) {
  int32_t& connections = settings.limits.connections;
  connections = static_cast<int32_t>(std::min<rlim_t>(connections, most_descriptors() / 2));
  return settings;
}

// Peers get a quarter, and each of their connections takes two.
AcceptedPeers::Limit peer_limit(Events& events) {
  AcceptedPeers::Limit limit;
  limit.connections = std::min<rlim_t>(limit.connections, most_descriptors() / 8);
  limit.on_closed = [&events, most = limit.connections](size_t count) {
    events.emit(EventKind::limit_reached,
                "closes the {} connections that have sent the least: its port for peers takes {}",
                count, most);
  };
  return limit;
}

uint64_t seed_from_os() {
  std::random_device entropy("/dev/urandom");
  return uint64_t{entropy()} << 32 | entropy();
}

// A container's own name may be published only after it has started.
Result<> await_own_names(const NodeSettings& settings) {
  constexpr auto kPatience = 30s;
  std::vector<Address> own{settings.peer_listener.bind};
  for (const Listener& listener : settings.client_listeners) own.push_back(listener.bind);
  if (settings.http_listener) own.push_back(*settings.http_listener);
  for (const Address& address : own) {
    if (os::await_name(address.host, 0s)) continue;
    fmt::print(stderr, "warning: waiting up to {} s for the name {} to resolve\n",
               kPatience.count(), address.host);
    if (const auto found = os::await_name(address.host, kPatience); !found) {
      return fail("cannot listen on {}: {}", address.to_string(), found.error().message);
    }
  }
  return {};
}

// Everything here is destroyed in reverse order, and only once the loop has stopped.
Result<> serve_node(const NodeSettings& settings, const std::function<void()>& started,
                    const Interposer::Factory& interpose) {
  TRY(refuse_kafka_directory(settings.log_dir));
  TRY(await_own_names(settings));
  os::Loop loop;
  const auto disk = os::PosixDisk::lock(loop, settings.log_dir);
  TRY(disk);
  os::RocksStore store(loop, std::filesystem::path(settings.log_dir) / os::kStoreDirectory);
  Random random(seed_from_os(), os::secure_bytes);
  EventLog log(settings.id);
  Events events;
  events.subscribe([&](const Event& event) { log.write(event); });
  GrpcPeers peers(loop, peer_limit(events));
  os::TcpNetwork network(loop, [&](const Connection& connection, const Error& cause) {
    report_dropped(events, connection, cause.message);
  });
  Metrics metrics(loop, events);
  World world{.clock = loop,
              .network = network,
              .peers = peers,
              .disk = **disk,
              .store = store,
              .random = random,
              .events = events,
              .halt = [&](const std::string& reason) {
                log.write_fatal(reason);
                ::_exit(1);
              }};
  const auto interposer = interpose ? interpose(world) : nullptr;
  TRY(interposer);
  if (*interposer)
    network.key_log_for = std::bind_front(&Interposer::key_log_for, interposer->get());
  Node node(*interposer ? (*interposer)->world() : world, settings);
  if (*interposer) (*interposer)->watch(node);

  const HealthSource health{
      [&] { return node.ready(); }, [&] { return Inspection::without_groups(node); },
      [&] { return metrics.scrape(node); }, [&] { return Inspection::of(node).encode(); }};
  Result<std::unique_ptr<os::HttpServer>> http;
  Timer trim(loop);
  const auto start = [&]() -> Result<> {
    // The loop stops in a later turn, so that the node's last output is flushed.
    loop.on_termination([&] { node.stop([&] { loop.post([&] { loop.stop(); }); }); });
    if (settings.http_listener) {
      http = os::HttpServer::listen(loop, *settings.http_listener, [&](const auto& request) {
        return answer_health(request, health);
      });
      TRY(http);
    }
    TRY(node.start());
    // Malloc keeps what the largest burst needed, such as a follower's catching up.
    trim.repeat(10s, [&] { loop.workers().submit([] { ::malloc_trim(0); }); });
    log.open();
    if (started) started();
    return {};
  };

  Result<> result;
  loop.turn([&] {
    result = start();
    if (!result) loop.stop();
  });
  loop.run();
  return result;
}

}  // namespace

int run_node(const NodeSettings& settings, const std::function<void()>& started,
             const Interposer::Factory& interpose) {
  tune_process();
  const Result<> result = serve_node(within_descriptors(settings), started, interpose);
  if (result) return 0;
  fmt::print(stderr, "highwater: {}\n", one_line(result.error().message));
  // `up` reads this line as soon as the node gives up its lock, which is before the process ends.
  LogSink::standard_error().drain();
  return 1;
}

}  // namespace highwater
