cmake_minimum_required(VERSION 3.16)
project(jobsight VERSION 0.1.0 LANGUAGES C)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

option(JOBSIGHT_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(JOBSIGHT_RACES "Build with ThreadSanitizer" OFF)
option(JOBSIGHT_FUZZ "With clang: build the fuzz targets, and make them the only tests" OFF)
option(JOBSIGHT_SERVER "Build the server, which takes libmicrohttpd and, outside a tarball, npm" ON)
option(JOBSIGHT_TESTS "Build the tests" OFF)

add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes -Wvla
  -Werror=implicit-function-declaration)
# Older ones warn of fields that designated initializers leave out on purpose.
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_C_COMPILER_VERSION VERSION_LESS 12)
  add_compile_options(-Wno-missing-field-initializers)
endif()
# The oldest GLib that a supported system has is RHEL 8's.
add_compile_definitions(_GNU_SOURCE JOBSIGHT_VERSION="${PROJECT_VERSION}"
  GLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_56 GLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_56)
add_link_options(LINKER:--as-needed)
if(JOBSIGHT_SANITIZE OR JOBSIGHT_FUZZ)
  set(SANITIZERS -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
endif()
if(JOBSIGHT_RACES)
  set(SANITIZERS -fsanitize=thread)
endif()
if(JOBSIGHT_FUZZ)
  list(APPEND SANITIZERS -fsanitize=fuzzer-no-link)
endif()
if(SANITIZERS)
  # Their reports need only line numbers, and their runs are short. This saves half of the compiling.
  list(APPEND SANITIZERS -g1 -O1)
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(GLIB REQUIRED IMPORTED_TARGET glib-2.0>=2.56)
pkg_check_modules(LIBELF REQUIRED IMPORTED_TARGET libelf)
# These two are loaded when they are needed, so only their headers count.
pkg_check_modules(LOADED REQUIRED libcurl munge)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(SODIUM REQUIRED IMPORTED_TARGET libsodium)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3>=3.26)
pkg_check_modules(YAJL REQUIRED IMPORTED_TARGET yajl>=2)
pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)

add_subdirectory(src)
add_subdirectory(packaging)
if(JOBSIGHT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
