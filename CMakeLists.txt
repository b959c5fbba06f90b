cmake_minimum_required(VERSION 3.25)
project(Highwater VERSION 0.1.0 LANGUAGES CXX)

option(HIGHWATER_TESTS "Build the tests" ON)
set(HIGHWATER_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

include(cmake/toolchain.cmake)
include(cmake/client_dependencies.cmake)
include(cmake/targets.cmake)

# A target for each layer. scripts/layering.py checks that includes follow the same order.

# The client library, which is all that another project gets.
find_package(Boost 1.81 CONFIG REQUIRED)
highwater_library(base base USES fmt::fmt)
highwater_library(world base/world USES base)
highwater_library(config config USES base)
highwater_library(kafka proto/kafka USES config world
  PRIVATE PkgConfig::highwater_codecs OpenSSL::Crypto)
highwater_library(os base/os EXCEPT rocks_store.cc USES world
  PRIVATE $<BUILD_INTERFACE:Boost::headers> OpenSSL::SSL)
highwater_library(client_core client/core USES kafka)
highwater_library(producer_core client/core/producer USES client_core)
highwater_library(consumer_core client/core/consumer USES client_core)
highwater_library(client client USES producer_core consumer_core os)
highwater_publish(client
  base world config kafka os client_core producer_core consumer_core client)
if(RocksDB_FOUND)
  highwater_library(patterns client/patterns USES client PRIVATE RocksDB::rocksdb-shared)
  highwater_publish(patterns patterns)
endif()
if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

# The broker's logic.
include(cmake/dependencies.cmake)
highwater_protobuf(messages)
highwater_library(storage storage storage/durability storage/compaction USES kafka)
highwater_library(rpc broker/rpc USES kafka messages)
highwater_library(metadata broker/metadata USES rpc)
highwater_library(raft broker/raft USES rpc)  # It knows nothing of Kafka's metadata.
highwater_library(replication broker/replication broker/replication/streams USES metadata storage)
highwater_library(coordinators broker/coordinators broker/purgatory USES replication)
highwater_library(groups broker/coordinators/groups broker/coordinators/groups/consumer
  USES coordinators)
target_link_libraries(highwater_groups PRIVATE ${highwater_re2_LINK_LIBRARIES})
highwater_library(transactions broker/coordinators/transactions USES coordinators)
highwater_library(controller broker/controller USES metadata raft)
highwater_library(api broker/api broker/network USES groups transactions)
highwater_library(node broker USES api controller)

# What both worlds use to break a node and to audit it.
highwater_library(faults testbed/faults USES kafka)
highwater_library(ledger testbed/audit/ledger USES kafka)
highwater_library(tap testbed/audit/tap USES node faults ledger)
highwater_library(audit testbed/audit/analysis USES faults ledger
  PRIVATE nlohmann_json::nlohmann_json)

# The real world.
add_library(highwater_rocks_store STATIC base/os/rocks_store.cc)
highwater_link(highwater_rocks_store PUBLIC os)
highwater_link(highwater_rocks_store PRIVATE RocksDB::rocksdb-shared)
highwater_library(server broker/server USES node rocks_store
  PRIVATE Boost::headers linked::grpc spdlog::spdlog nlohmann_json::nlohmann_json
  prometheus-cpp::core)
highwater_library(cluster testbed/live/cluster USES os faults
  PRIVATE Boost::headers OpenSSL::SSL nlohmann_json::nlohmann_json)
highwater_library(injection testbed/live/injection USES cluster server tap)
highwater_library(control testbed/live/control USES injection audit PRIVATE nlohmann_json::nlohmann_json)
highwater_library(chaos testbed/live/chaos USES control client PRIVATE Boost::headers OpenSSL::Crypto)

# The simulated one, which links nothing of the above.
highwater_library(sim_world testbed/sim/world USES world)
highwater_library(sim testbed/sim USES tap audit sim_world)
highwater_library(workload testbed/sim/workload USES sim producer_core consumer_core)
highwater_library(simulation testbed/sim/random USES workload)
highwater_library(parallel_sim testbed/sim/parallel USES simulation)
highwater_web_page(web testbed/ui/web)
highwater_library(ui testbed/ui USES simulation PRIVATE web nlohmann_json::nlohmann_json)
highwater_library(lab testbed/lab USES ui PRIVATE PkgConfig::yaml)
highwater_embed_lessons(lab lessons)

# The page of a real cluster.
highwater_library(live_ui testbed/ui/live USES injection ui client
  PRIVATE nlohmann_json::nlohmann_json)

# The benchmark, whose load runs in either.
highwater_library(loadgen testbed/loadgen USES client cluster PRIVATE nlohmann_json::nlohmann_json)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cc)
add_executable(highwater ${cli_sources})
target_link_libraries(highwater PRIVATE
  highwater_chaos highwater_parallel_sim highwater_lab highwater_live_ui highwater_loadgen
  CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(highwater PRIVATE HIGHWATER_VERSION="${PROJECT_VERSION}")

include(cmake/install.cmake)

if(HIGHWATER_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
  add_subdirectory(bench)
endif()
