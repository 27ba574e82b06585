cmake_minimum_required(VERSION 3.22)
project(memprofd VERSION 0.2.0 DESCRIPTION "A heap profiler for native services" LANGUAGES C)

option(MEMPROFD_WERROR "Treat warnings as errors" OFF)
option(MEMPROFD_TESTS "Build the tests" OFF)
set(MEMPROFD_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

include(CheckSymbolExists)
include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(XXHASH REQUIRED libxxhash)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

include_directories(${PROJECT_SOURCE_DIR} ${XXHASH_INCLUDE_DIRS})
add_compile_definitions(_GNU_SOURCE MEMPROFD_VERSION="${PROJECT_VERSION}")

# Debian's inih can be told to take long lines.
set(CMAKE_REQUIRED_LIBRARIES inih)
check_symbol_exists(ini_max_line ini.h HAVE_INI_SWITCHES)
unset(CMAKE_REQUIRED_LIBRARIES)
add_compile_definitions($<$<BOOL:${HAVE_INI_SWITCHES}>:HAVE_INI_SWITCHES>)

# Settings for the product's own code. The runtime goes into other people's programs, which have
# no sanitizer's library, so it takes `warnings` without `checked`.
add_library(warnings INTERFACE)
target_compile_options(warnings INTERFACE
  -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes -Wformat=2
  -Wno-format-nonliteral $<$<C_COMPILER_ID:GNU>:-Wno-format-truncation>
  $<$<BOOL:${MEMPROFD_WERROR}>:-Werror>)

# A failed assertion ends the process, so code that runs in users' programs has assertions only in
# builds with a sanitizer. The daemon and memprofctl always have them.
add_library(asserting INTERFACE)
target_compile_options(asserting INTERFACE -UNDEBUG)
if(MEMPROFD_SANITIZE)
  target_link_libraries(warnings INTERFACE asserting)
endif()

add_library(checked INTERFACE)
target_compile_options(checked INTERFACE -fstack-protector-strong)
target_link_options(checked INTERFACE LINKER:-z,relro,-z,now)
if(MEMPROFD_SANITIZE)
  target_compile_options(checked INTERFACE
    -fsanitize=${MEMPROFD_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_link_options(checked INTERFACE -fsanitize=${MEMPROFD_SANITIZE})
endif()

add_subdirectory(proto)
add_subdirectory(client)
add_subdirectory(daemon)
add_subdirectory(docs)
add_subdirectory(systemd)
if(MEMPROFD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

install(FILES README.md LICENSE TYPE DOC)
