# It is loaded into other programs, so it is never built with a sanitizer. The ordinary operators
# that it calls come from the program's C++ library, and their exceptions pass through it.
add_library(memprofd_hints SHARED hinted_new.c placement.c region.c)
target_link_libraries(memprofd_hints PRIVATE warnings Threads::Threads)
target_compile_options(memprofd_hints PRIVATE -fvisibility=hidden -fexceptions -fno-builtin)
target_link_options(memprofd_hints PRIVATE LINKER:-z,nodelete)
set_target_properties(memprofd_hints PROPERTIES VERSION 1.0.0 SOVERSION 1)

configure_file(memprofd_hints.pc.in memprofd_hints.pc @ONLY)
install(TARGETS memprofd_hints)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/memprofd_hints.pc
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
