file(GLOB stream_sources CONFIGURE_DEPENDS lib/stream*.c lib/module_file.c)

add_library(stream STATIC ${stream_sources})
target_link_libraries(stream PRIVATE warnings PUBLIC proto)

add_library(client_library SHARED lib/profile.c lib/names.c lib/recording.c)
target_link_libraries(client_library PRIVATE warnings stream Threads::Threads)
target_link_options(client_library PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/lib/libmemprofd.map)
target_include_directories(client_library INTERFACE lib)
set_target_properties(client_library PROPERTIES
  OUTPUT_NAME memprofd VERSION 1.0.0 SOVERSION 1 PUBLIC_HEADER lib/memprofd.h)

file(RELATIVE_PATH PKGCONFIG_TO_PREFIX ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
configure_file(lib/memprofd.pc.in memprofd.pc @ONLY)

install(TARGETS client_library)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/memprofd.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

add_subdirectory(hints)
add_subdirectory(runtime)
add_subdirectory(ctl)
