# For `./run bench throughput`, which builds it by name.
add_executable(bare_pipeline EXCLUDE_FROM_ALL bare_pipeline.cc)
highwater_link(bare_pipeline PRIVATE base linked::grpc PkgConfig::highwater_codecs)

# For `./run bench clients`, likewise.
pkg_check_modules(rdkafka QUIET IMPORTED_TARGET rdkafka)
if(rdkafka_FOUND)
  add_executable(client_load EXCLUDE_FROM_ALL client_load.cc)
  highwater_link(client_load PRIVATE client PkgConfig::rdkafka)
endif()

# For `./run bench steps`, likewise.
find_package(benchmark CONFIG QUIET)
if(benchmark_FOUND)
  add_executable(steps EXCLUDE_FROM_ALL steps/protocol.cc steps/replication.cc steps/storage.cc)
  highwater_link(steps PRIVATE replication rocks_store benchmark::benchmark_main)
endif()
