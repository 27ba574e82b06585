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

# What needs libraries that a profiled program should not have to load.
pkg_check_modules(FORMAT_LIBRARIES REQUIRED IMPORTED_TARGET libdw libelf libmd libzstd zlib)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM sources ${bare_sources})
add_library(proto_formats STATIC ${sources})
target_link_libraries(proto_formats PRIVATE warnings asserting PUBLIC proto PkgConfig::FORMAT_LIBRARIES)
