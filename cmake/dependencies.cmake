# What the program needs beyond the client. Everything comes from the system's packages; `./run`
# lists Debian's names for them.
find_package(Protobuf MODULE REQUIRED)
find_package(RocksDB CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)
pkg_check_modules(highwater_re2 REQUIRED re2)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-cpp)

# gRPC, Abseil and Protobuf are linked in where the system has their archives. Spread over fifty
# shared libraries they cost a broker about 5% of its time, and 4 MB. The sanitizers need them
# shared, since their suppressions go by a library's name.
pkg_check_modules(highwater_grpc REQUIRED grpc++)
add_library(linked::grpc INTERFACE IMPORTED)
foreach(name IN LISTS highwater_grpc_STATIC_LIBRARIES ITEMS protobuf)
  if(name MATCHES "^(grpc|gpr|upb|address_sorting|absl_|protobuf)" AND NOT HIGHWATER_SANITIZE)
    find_library(archive_${name} NAMES lib${name}.a ${name} REQUIRED)
    list(APPEND linked_in ${archive_${name}})
    set(name ${archive_${name}})
  endif()
  target_link_libraries(linked::grpc INTERFACE ${name})
endforeach()
