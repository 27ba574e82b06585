install(DIRECTORY ./ DESTINATION ${CMAKE_INSTALL_DOCDIR}/docs FILES_MATCHING PATTERN *.md PATTERN *.png
  PATTERN *.yml)

# Making these runs the programs, which a cross build cannot, and a fuzzing or TSan build need not.
if(CMAKE_CROSSCOMPILING OR MEMPROFD_SANITIZE MATCHES "fuzzer|thread")
  return()
endif()

add_custom_command(OUTPUT memprofctl.1 memprofd.8 completion.bash VERBATIM
  DEPENDS describe memprofd generate.cmake memprofctl.1.in memprofd.8.in memprofctl.bash
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${CMAKE_CURRENT_SOURCE_DIR} -DVERSION=${PROJECT_VERSION}
          -DDOCDIR=${CMAKE_INSTALL_DOCDIR} -DDESCRIBE=$<TARGET_FILE:describe>
          -DDAEMON=$<TARGET_FILE:memprofd> -P ${CMAKE_CURRENT_SOURCE_DIR}/generate.cmake)
add_custom_target(manual ALL DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/memprofctl.1)

install(FILES ${CMAKE_CURRENT_BINARY_DIR}/memprofctl.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/memprofd.8 DESTINATION ${CMAKE_INSTALL_MANDIR}/man8)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/completion.bash RENAME memprofctl
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
