set(stream_sources lib/stream.c lib/stream_socket.c lib/module_file.c)

add_library(stream STATIC ${stream_sources})
target_link_libraries(stream PRIVATE warnings PUBLIC proto)

add_library(client_library SHARED lib/profile.c lib/names.c lib/recording.c)
target_link_libraries(client_library PRIVATE warnings stream Threads::Threads)
target_link_options(client_library PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/lib/libmemprofd.map)
target_include_directories(client_library INTERFACE lib)
set_target_properties(client_library PROPERTIES
  OUTPUT_NAME memprofd VERSION 1.0.0 SOVERSION 1 PUBLIC_HEADER lib/memprofd.h)

file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/*.c)
add_library(memprofd_rt SHARED ${runtime_sources} ${stream_sources})
target_link_libraries(memprofd_rt PRIVATE warnings proto_bare Threads::Threads)
# Optimized in every kind of build, with the unwind tables that a C++ exception needs to pass.
target_compile_options(memprofd_rt PRIVATE
  -O2 -fvisibility=hidden -fasynchronous-unwind-tables -ffunction-sections -fno-plt
  -fno-builtin-malloc -fno-builtin-free -fno-builtin-calloc -fno-builtin-realloc)
target_link_options(memprofd_rt PRIVATE
  -static-libgcc LINKER:--exclude-libs,ALL,--gc-sections,-Bsymbolic-functions,-z,now,-z,nodelete,-z,defs)

file(GLOB ctl_sources CONFIGURE_DEPENDS ctl/*.c)
file(RELATIVE_PATH bindir_to_libdir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
add_executable(memprofctl ${ctl_sources})
target_compile_definitions(memprofctl PRIVATE BINDIR_TO_LIBDIR="${bindir_to_libdir}")
target_link_libraries(memprofctl PRIVATE warnings stream PkgConfig::JANSSON)

file(RELATIVE_PATH PKGCONFIG_TO_PREFIX ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
configure_file(lib/memprofd.pc.in memprofd.pc @ONLY)

install(TARGETS client_library memprofd_rt memprofctl)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/memprofd.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
