file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)

add_library(proto STATIC ${sources})
target_link_libraries(proto PRIVATE warnings PUBLIC checked)

# For the runtime, which brings its own memory_resize.
list(FILTER sources EXCLUDE REGEX "/util/memory\\.c$")
add_library(proto_bare STATIC ${sources})
target_link_libraries(proto_bare PRIVATE warnings)
target_compile_options(proto_bare PRIVATE -ffunction-sections -fvisibility=hidden)

add_library(proto_formats INTERFACE)
