file(GLOB ctl_sources CONFIGURE_DEPENDS *.c)
file(RELATIVE_PATH bindir_to_libdir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
add_executable(memprofctl ${ctl_sources})
target_compile_definitions(memprofctl PRIVATE BINDIR_TO_LIBDIR="${bindir_to_libdir}")
target_link_libraries(memprofctl PRIVATE warnings stream proto_formats PkgConfig::JANSSON m)

install(TARGETS memprofctl)
