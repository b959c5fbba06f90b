# What `cmake --install` copies besides the client's libraries, and the .deb that holds it all.
# The component `bundle` is separate: the program with its libraries, for any distribution.

install(TARGETS highwater)
add_dependencies(highwater highwater_patterns) # So that building the program is enough to install.

install(DIRECTORY base config client DESTINATION include/highwater FILES_MATCHING PATTERN *.h)
install(DIRECTORY proto/kafka DESTINATION include/highwater/proto FILES_MATCHING PATTERN *.h)

include(CMakePackageConfigHelpers)
set(version_file ${PROJECT_BINARY_DIR}/HighwaterConfigVersion.cmake)
write_basic_package_version_file(${version_file} COMPATIBILITY SameMinorVersion)
install(FILES cmake/HighwaterConfig.cmake cmake/client_dependencies.cmake ${version_file}
  DESTINATION lib/cmake/Highwater)
install(EXPORT client NAMESPACE Highwater:: DESTINATION lib/cmake/Highwater)
install(EXPORT patterns NAMESPACE Highwater:: DESTINATION lib/cmake/Highwater)

function(highwater_install_completion shell folder name)
  set(script ${PROJECT_BINARY_DIR}/generated/completion.${shell})
  install(CODE "execute_process(COMMAND \"$<TARGET_FILE:highwater>\" completion ${shell}
    OUTPUT_FILE \"${script}\" COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${script} DESTINATION share/${folder} RENAME ${name})
endfunction()
highwater_install_completion(bash bash-completion/completions highwater)
highwater_install_completion(zsh zsh/vendor-completions _highwater)
highwater_install_completion(fish fish/vendor_completions.d highwater.fish)

function(highwater_install_manual)
  install(FILES README.md CHANGELOG.md CONTRIBUTING.md LICENSE
    DESTINATION share/doc/highwater ${ARGN})
  install(DIRECTORY docs DESTINATION share/doc/highwater ${ARGN})
  install(FILES examples/alerts.yml DESTINATION share/highwater ${ARGN})
endfunction()
highwater_install_manual()

# The licences of the archives that are linked in, where Debian keeps them.
foreach(package libgrpc-dev libabsl-dev libprotobuf-dev)
  install(FILES /usr/share/doc/${package}/copyright
    DESTINATION share/doc/highwater/licenses RENAME ${package}.txt OPTIONAL)
endforeach()

# DT_RPATH, unlike the newer DT_RUNPATH, also serves the libraries' own dependencies, and wins over
# LD_LIBRARY_PATH. So they are bundled unchanged, and the commands that `chaos` starts inherit nothing.
target_link_options(highwater PRIVATE LINKER:--disable-new-dtags)
set_target_properties(highwater PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/highwater"
  INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
set(in_bundle COMPONENT bundle EXCLUDE_FROM_ALL)
install(TARGETS highwater ${in_bundle})
install(CODE [[
  set(program "$<TARGET_FILE:highwater>")
  set(compiled_in /usr/include/boost/asio.hpp /usr/include/CLI/CLI.hpp /usr/include/nlohmann/json.hpp)
]] ${in_bundle})
install(CODE "list(APPEND compiled_in \"${linked_in}\")" ${in_bundle})
install(SCRIPT cmake/bundle.cmake ${in_bundle})
highwater_install_manual(${in_bundle})

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Highwater maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Small Kafka-compatible broker, to learn from and to break")
set(CPACK_PACKAGE_DESCRIPTION "The program, its manual and the C++ client library.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# For building against the client, which running the program does not need.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "g++, cmake, pkgconf, libfmt-dev, libisal-dev, zlib1g-dev, \
libsnappy-dev, liblz4-dev, libzstd-dev, libssl-dev, librocksdb-dev")
include(CPack)
