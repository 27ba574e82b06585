# Optimized in every kind of build, with the unwind tables that a C++ exception needs to pass.
# Without built-ins, the compiler would turn our own calloc or strlen into a call to itself.
add_library(interposing INTERFACE)
target_compile_options(interposing INTERFACE
  -O2 -U_FORTIFY_SOURCE -fvisibility=hidden -fasynchronous-unwind-tables -ffunction-sections -fno-plt
  -fno-builtin-malloc -fno-builtin-free -fno-builtin-calloc -fno-builtin-realloc)
target_link_options(interposing INTERFACE
  -static-libgcc LINKER:--exclude-libs,ALL,--gc-sections,-Bsymbolic-functions,-z,now,-z,nodelete,-z,defs)

file(GLOB runtime_sources CONFIGURE_DEPENDS
  arch/${CMAKE_SYSTEM_PROCESSOR}/stack.c core/*.c counting/*.c idle/*.c report/*.c interpose/*.c)
add_library(memprofd_rt SHARED ${runtime_sources} ${stream_sources})
target_link_libraries(memprofd_rt PRIVATE warnings interposing proto_bare Threads::Threads)
# This puts the structs that fork wipes side by side, where they make one mapping for it to copy.
target_compile_options(memprofd_rt PRIVATE -fdata-sections)
target_link_options(memprofd_rt PRIVATE -fdata-sections LINKER:--sort-section=alignment)
set_source_files_properties(arch/aarch64/stack.c PROPERTIES COMPILE_OPTIONS -fno-lto)
# The path of one allocation runs through several files.
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  target_compile_options(memprofd_rt PRIVATE -flto)
  target_link_options(memprofd_rt PRIVATE -O2 -flto -flto-partition=one)
endif()

# memprofctl attach steers a thread with these, and judges a process's seccomp filters.
add_library(tracing STATIC arch/${CMAKE_SYSTEM_PROCESSOR}/registers.c core/sandbox.c core/seccomp.c)
target_link_libraries(tracing PRIVATE warnings checked)

# A library of its own, so that only programs which count accesses pay for it. It is initialized
# first, to map the counters before any other library's constructor can call instrumented code.
file(GLOB libc_sources CONFIGURE_DEPENDS interpose/libc/*.c)
add_library(memprofd_rt_libc SHARED ${libc_sources})
target_link_libraries(memprofd_rt_libc PRIVATE warnings interposing memprofd_rt)
# Clang would not export a function that glibc's headers have already defined inline.
target_compile_options(memprofd_rt_libc PRIVATE -fno-builtin -D__NO_INLINE__)
target_link_options(memprofd_rt_libc PRIVATE LINKER:-z,initfirst)
set_target_properties(memprofd_rt_libc PROPERTIES INSTALL_RPATH $ORIGIN)

# `memprofctl flags` and pkg-config give the same.
set(COUNTING_COMPILE_FLAGS "-fmemory-profile -fno-sanitize-link-runtime -gmlt \
-fdebug-info-for-profiling -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer \
-fno-optimize-sibling-calls")
set(COUNTING_LINK_FLAGS "-fno-sanitize-link-runtime -Wl,--build-id \
-Wl,--push-state,--no-as-needed,-lmemprofd_rt,-lmemprofd_rt_libc,--pop-state")
configure_file(counting_flags.h.in counting_flags.h @ONLY)
configure_file(memprofd_rt.pc.in memprofd_rt.pc @ONLY)

install(TARGETS memprofd_rt memprofd_rt_libc)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/memprofd_rt.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
