# Links `target` to each of the names, which are this project's libraries or outside ones (a::b).
function(highwater_link target scope)
  foreach(name IN LISTS ARGN)
    if(name MATCHES "::")
      target_link_libraries(${target} ${scope} ${name})
    else()
      target_link_libraries(${target} ${scope} highwater_${name})
    endif()
  endforeach()
endfunction()

# A library of the .cc files in one folder, and in any more that follow it.
function(highwater_library name folder)
  cmake_parse_arguments(ARG "" "EXCEPT" "USES;PRIVATE" ${ARGN})
  set(patterns ${folder} ${ARG_UNPARSED_ARGUMENTS})
  list(TRANSFORM patterns APPEND /*.cc)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/${ARG_EXCEPT})
  add_library(highwater_${name} STATIC ${sources})
  target_include_directories(highwater_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  highwater_link(highwater_${name} PUBLIC ${ARG_USES})
  highwater_link(highwater_${name} PRIVATE ${ARG_PRIVATE})
endfunction()

# Offers the libraries to other projects as Highwater::NAME, and installs them as one component.
function(highwater_publish component)
  foreach(name IN LISTS ARGN)
    set(target highwater_${name})
    add_library(Highwater::${name} ALIAS ${target})
    target_compile_features(${target} INTERFACE cxx_std_23)
    if(PROJECT_IS_TOP_LEVEL)
      set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
      install(TARGETS ${target} EXPORT ${component} INCLUDES DESTINATION include/highwater)
    else()
      # The parent builds only what it links, and its warnings stay out of our headers.
      set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON SYSTEM ON)
    endif()
  endforeach()
endfunction()

# A library of the code generated from proto/*.proto.
function(highwater_protobuf name)
  set(generated ${PROJECT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${generated})
  file(GLOB schemas CONFIGURE_DEPENDS proto/*.proto)
  foreach(schema IN LISTS schemas)
    get_filename_component(stem ${schema} NAME_WE)
    add_custom_command(
      OUTPUT ${generated}/proto/${stem}.pb.cc ${generated}/proto/${stem}.pb.h
      COMMAND protobuf::protoc --proto_path=${PROJECT_SOURCE_DIR} --cpp_out=${generated} ${schema}
      DEPENDS ${schema})
    list(APPEND sources ${generated}/proto/${stem}.pb.cc)
  endforeach()
  add_library(highwater_${name} STATIC ${sources})
  target_include_directories(highwater_${name} SYSTEM PUBLIC ${generated})
  target_link_libraries(highwater_${name} PUBLIC linked::grpc)
endfunction()

# A library of the web page in that folder. It takes only CMake to build.
function(highwater_web_page name folder)
  file(GLOB files CONFIGURE_DEPENDS ${folder}/*)
  set(output ${PROJECT_BINARY_DIR}/generated/${name}.cc)
  set(script ${PROJECT_SOURCE_DIR}/cmake/embed_page.cmake)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DWEB=${PROJECT_SOURCE_DIR}/${folder} -DOUTPUT=${output} -P ${script}
    DEPENDS ${files} ${script})
  add_library(highwater_${name} STATIC ${output})
endfunction()

# Adds the lessons in that folder to a library, and the source text of the rules that they name.
function(highwater_embed_lessons name folder)
  file(GLOB files CONFIGURE_DEPENDS ${folder}/*.yaml)
  set(lessons ${PROJECT_BINARY_DIR}/generated/lessons.cc)
  set(script ${PROJECT_SOURCE_DIR}/cmake/embed_lessons.cmake)
  add_custom_command(
    OUTPUT ${lessons}
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_SOURCE_DIR}/${folder} -DOUTPUT=${lessons} -P ${script}
    DEPENDS ${files} ${script})
  set(rules ${PROJECT_BINARY_DIR}/generated/rules.cc)
  set(script ${PROJECT_SOURCE_DIR}/cmake/embed_rules.cmake)
  add_custom_command(
    OUTPUT ${rules}
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DFOLDER=${PROJECT_SOURCE_DIR}/${folder}
      -DOUTPUT=${rules} -P ${script}
    DEPENDS ${files} ${script}
    DEPFILE ${rules}.d)
  target_sources(highwater_${name} PRIVATE ${lessons} ${rules})
  set_source_files_properties(${lessons} ${rules} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
