pkg_check_modules(CTL_LIBRARIES REQUIRED IMPORTED_TARGET libevent_core libevent_extra libevent_pthreads)
# Not through pkg-config, which would ask for what only a static libdw needs.
find_library(LIBDW dw REQUIRED)
find_library(LIBELF elf REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS print/*.c link/*.c inspect/*.c attach/*.c commands/*.c)
file(RELATIVE_PATH bindir_to_libdir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
add_library(ctl OBJECT ${sources})
target_compile_definitions(ctl PRIVATE BINDIR_TO_LIBDIR="${bindir_to_libdir}")
target_include_directories(ctl PRIVATE ${PROJECT_BINARY_DIR}/client/runtime)
target_link_libraries(ctl PUBLIC
  warnings asserting stream proto_formats PkgConfig::JANSSON PkgConfig::CTL_LIBRARIES Threads::Threads m
  tracing ${LIBDW} ${LIBELF})

add_executable(memprofctl main.c)
target_link_libraries(memprofctl PRIVATE ctl)
install(TARGETS memprofctl)

# Writes the man page and the completion script, for docs/.
file(GLOB sources CONFIGURE_DEPENDS describe/*.c)
add_executable(describe ${sources})
target_link_libraries(describe PRIVATE ctl)
set_target_properties(describe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
