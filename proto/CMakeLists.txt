file(GLOB bare_sources CONFIGURE_DEPENDS
  base/*.c model/*.c wire/*.c request/*.c formats/elf.c transport/places.c)
list(FILTER bare_sources EXCLUDE REGEX "/base/compressed\\.c$")
set(sources ${bare_sources})
add_library(proto STATIC ${sources})
target_link_libraries(proto PRIVATE warnings PUBLIC checked)

# For the runtime, which brings its own memory_resize.
list(FILTER sources EXCLUDE REGEX "/base/memory\\.c$")
add_library(proto_bare STATIC ${sources})
target_link_libraries(proto_bare PRIVATE warnings)
target_compile_options(proto_bare PRIVATE -ffunction-sections -fvisibility=hidden)

# The decoder of pprof files is generated, and so is built without our warnings.
find_program(PROTOC_C protoc-c REQUIRED)
pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)
add_custom_command(OUTPUT pprof.pb-c.c pprof.pb-c.h DEPENDS formats/pprof.proto VERBATIM
  COMMAND ${PROTOC_C} --c_out=. -I${CMAKE_CURRENT_SOURCE_DIR}/formats pprof.proto)
add_library(pprof_decoder STATIC pprof.pb-c.c)
target_include_directories(pprof_decoder SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(pprof_decoder PUBLIC PkgConfig::PROTOBUF_C)

# What needs libraries that a profiled program should not have to load.
pkg_check_modules(FORMAT_LIBRARIES REQUIRED IMPORTED_TARGET libmd libzstd zlib)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM sources ${bare_sources})
add_library(proto_formats STATIC ${sources})
target_link_libraries(proto_formats PRIVATE warnings asserting pprof_decoder
  PUBLIC proto m PkgConfig::FORMAT_LIBRARIES)
