file(GLOB runtime_sources CONFIGURE_DEPENDS *.c)
add_library(memprofd_rt SHARED ${runtime_sources} ${stream_sources})
target_link_libraries(memprofd_rt PRIVATE warnings proto_bare Threads::Threads)
# Optimized in every kind of build, with the unwind tables that a C++ exception needs to pass.
target_compile_options(memprofd_rt PRIVATE
  -O2 -fvisibility=hidden -fasynchronous-unwind-tables -ffunction-sections -fno-plt
  -fno-builtin-malloc -fno-builtin-free -fno-builtin-calloc -fno-builtin-realloc)
target_link_options(memprofd_rt PRIVATE
  -static-libgcc LINKER:--exclude-libs,ALL,--gc-sections,-Bsymbolic-functions,-z,now,-z,nodelete,-z,defs)

install(TARGETS memprofd_rt)
