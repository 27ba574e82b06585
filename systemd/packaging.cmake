# CPack reads this once for each generator. The units need to know where the files will end up.
if(CPACK_GENERATOR STREQUAL DEB)
  set(CPACK_SET_DESTDIR ON)
  set(CPACK_INSTALL_PREFIX /usr)
  set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/debian.cmake)
else()
  set(CPACK_CUSTOM_INSTALL_VARIABLES MEMPROFD_FINAL_PREFIX=/usr/local)
endif()
