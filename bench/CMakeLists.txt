# For `./run bench clients`, which builds it by name.
pkg_check_modules(rdkafka QUIET IMPORTED_TARGET rdkafka)
if(rdkafka_FOUND)
  add_executable(client_load EXCLUDE_FROM_ALL client_load.cc)
  highwater_link(client_load PRIVATE client PkgConfig::rdkafka)
endif()
