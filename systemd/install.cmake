# Runs at install time, when the prefix is known at last: `cmake --install --prefix` can change it.
# MEMPROFD_FINAL_PREFIX is where a tarball expects to be unpacked.
get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
set(final_prefix "${prefix}")
if(MEMPROFD_FINAL_PREFIX)
  set(final_prefix "${MEMPROFD_FINAL_PREFIX}")
endif()
get_filename_component(bindir "${BINDIR}" ABSOLUTE BASE_DIR "${final_prefix}")
get_filename_component(libdir "${LIBDIR}" ABSOLUTE BASE_DIR "${final_prefix}")
set(config "${final_prefix}/etc/memprofd.conf")
set(config_dir "${prefix}/etc")
if(prefix STREQUAL /usr)
  set(config /etc/memprofd.conf)
  set(config_dir /etc)
endif()

macro(install_configured name directory)
  get_filename_component(target "${directory}/${name}" ABSOLUTE BASE_DIR "${prefix}")
  message(STATUS "Installing: $ENV{DESTDIR}${target}")
  configure_file("${CMAKE_CURRENT_LIST_DIR}/${name}.in" "$ENV{DESTDIR}${target}"
    @ONLY NO_SOURCE_PERMISSIONS)
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${target}")
endmacro()

install_configured(memprofd.service lib/systemd/system)
install_configured(profile.conf "${DOCDIR}/examples")
if(NOT EXISTS "$ENV{DESTDIR}${config_dir}/memprofd.conf")
  file(INSTALL "${CMAKE_CURRENT_LIST_DIR}/memprofd.conf" DESTINATION "${config_dir}")
endif()
