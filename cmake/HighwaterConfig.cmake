# What find_package(Highwater) reads: Highwater::client and, given RocksDB, Highwater::patterns.
include(${CMAKE_CURRENT_LIST_DIR}/client_dependencies.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/client.cmake)
if(RocksDB_FOUND)
  include(${CMAKE_CURRENT_LIST_DIR}/patterns.cmake)
endif()

foreach(highwater_component IN LISTS Highwater_FIND_COMPONENTS)
  if(Highwater_FIND_REQUIRED_${highwater_component} AND NOT TARGET Highwater::${highwater_component})
    set(Highwater_FOUND FALSE)
    set(Highwater_NOT_FOUND_MESSAGE
      "'${highwater_component}' is missing. The components are client and, with RocksDB, patterns.")
  endif()
endforeach()
