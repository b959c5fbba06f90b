foreach(name IN ITEMS send_orders apply_orders pipeline)
  add_executable(${name} ${name}.cc)
  target_link_libraries(${name} PRIVATE highwater_patterns)
  target_compile_options(${name} PRIVATE -O0) # The work is done in the libraries.
endforeach()
