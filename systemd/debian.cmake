# CPack runs this on the staged files of the .deb, to add what Debian's policy asks for.
set(share ${CPACK_TEMPORARY_DIRECTORY}/usr/share)
file(COPY ${CMAKE_CURRENT_LIST_DIR}/debian/changelog ${CMAKE_CURRENT_LIST_DIR}/debian/copyright
  DESTINATION ${share}/doc/memprofd FILE_PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
file(GLOB pages ${share}/man/*/*)
execute_process(COMMAND gzip -9n ${pages} ${share}/doc/memprofd/changelog COMMAND_ERROR_IS_FATAL ANY)
