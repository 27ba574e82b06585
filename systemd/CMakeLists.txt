# The units and the packages. Every path is under the prefix, so pkg-config is not asked for
# systemd's directories; systemd finds these under /usr and /usr/local.
install(FILES memprofd.socket memprofd-control.socket DESTINATION lib/systemd/system)
install(FILES memprofd.sysusers DESTINATION lib/sysusers.d RENAME memprofd.conf)
install(FILES memprofd.tmpfiles DESTINATION lib/tmpfiles.d RENAME memprofd.conf)
foreach(kind BINDIR LIBDIR DOCDIR)
  install(CODE "set(${kind} \"${CMAKE_INSTALL_${kind}}\")")
endforeach()
install(SCRIPT install.cmake)

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/memprofd)
configure_package_config_file(${PROJECT_SOURCE_DIR}/client/lib/memprofd-config.cmake.in
  memprofd-config.cmake INSTALL_DESTINATION ${package_dir}
  PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(memprofd-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/memprofd-config.cmake
  ${CMAKE_CURRENT_BINARY_DIR}/memprofd-config-version.cmake DESTINATION ${package_dir})

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_SOURCE_DIR}/packaging.cmake)
set(CPACK_PACKAGE_FILE_NAME memprofd-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The memprofd project <packages@memprofd.example.org>"
  CACHE STRING "The packages' maintainer; the default address is a placeholder")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "heap profiler for native services")
# Otherwise the directories get their modes from the umask.
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PACKAGE_DESCRIPTION
  "Running programs stream their heap profiles to a daemon, which keeps them in
SQLite and answers with top lists, growth, flame graphs and profiles for clang.")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_DEPENDS
  "libcurl4, systemd | systemd-standalone-sysusers, systemd | systemd-standalone-tmpfiles")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libdebuginfod1)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "sqlite3, libc6-dbg")
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA debian/conffiles debian/p* debian/triggers)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
