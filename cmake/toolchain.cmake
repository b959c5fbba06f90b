set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)

# Inside another project the flags are its own, and its -Werror must not trip over our sources.
if(NOT PROJECT_IS_TOP_LEVEL)
  add_compile_options(-w)
  return()
endif()

set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_FLAGS_DEBUG "-g1 -D_GLIBCXX_ASSERTIONS")

# Designated initialisers leave fields at their defaults on purpose. GCC 12 reports -Wrestrict and
# -Wmaybe-uninitialized inside correct uses of std::string and std::optional.
add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)
else()
  # Clang also minds the deprecated calls inside GCC 12's own library.
  add_compile_options(-Wno-missing-designated-field-initializers -Wno-deprecated-declarations)
endif()

if(HIGHWATER_SANITIZE)
  add_compile_options(-fsanitize=${HIGHWATER_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${HIGHWATER_SANITIZE})
endif()

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()
find_program(MOLD mold)
if(MOLD)
  add_link_options(-fuse-ld=mold)
endif()
add_link_options(-Wl,--as-needed)
