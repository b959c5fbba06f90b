# Run while the component `bundle` is installed. It copies the libraries that `program` loads, and
# the licences of those and of the headers and archives that are `compiled_in`.
cmake_policy(VERSION 3.25)
set(prefix "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}")
set(licenses "${prefix}/share/doc/highwater/licenses")
file(MAKE_DIRECTORY "${prefix}/lib/highwater" "${licenses}")

# The C and C++ runtimes stay the host's, since its loader and its name service modules fit only those.
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "${program}" RESOLVED_DEPENDENCIES_VAR libraries
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so")
set(bundled ${compiled_in})
foreach(library IN LISTS libraries)
  # This follows symbolic links, where `install` would copy them. A wheel or a jar cannot hold one.
  cmake_path(GET library FILENAME name)
  file(COPY_FILE "${library}" "${prefix}/lib/highwater/${name}")
  string(REGEX REPLACE "^(/usr)?/lib/" "*/lib/" either_path "${library}")
  list(APPEND bundled "${either_path}")
endforeach()

execute_process(COMMAND dpkg-query --search ${bundled}
  OUTPUT_VARIABLE packages COMMAND_ERROR_IS_FATAL ANY)
string(REGEX REPLACE ": [^\n]*\n" ";" packages "${packages}")
list(REMOVE_DUPLICATES packages)
execute_process(COMMAND dpkg-query --show ${packages}
  OUTPUT_FILE "${licenses}/versions.txt" COMMAND_ERROR_IS_FATAL ANY)
list(TRANSFORM packages REPLACE ":.*" "") # The architecture.
list(REMOVE_ITEM packages "")
foreach(package IN LISTS packages)
  file(COPY_FILE /usr/share/doc/${package}/copyright "${licenses}/${package}.txt")
endforeach()
# Debian's files refer to these for the text of the well-known licences.
file(GLOB texts /usr/share/common-licenses/*)
file(MAKE_DIRECTORY "${licenses}/common-licenses")
foreach(text IN LISTS texts)
  cmake_path(GET text FILENAME name)
  file(COPY_FILE "${text}" "${licenses}/common-licenses/${name}")
endforeach()
