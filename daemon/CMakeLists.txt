pkg_check_modules(DAEMON_LIBRARIES REQUIRED IMPORTED_TARGET
  libevent_core libevent_extra libevent_pthreads libevent_openssl libssl libcrypto
  sqlite3>=3.38 liblzma zlib inih libsystemd)
find_library(LIBIBERTY iberty REQUIRED)

# Makes the array `embedded_<name>` of daemon/core/embedded.h from the files that match the patterns.
function(embed name)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  file(GLOB files CONFIGURE_DEPENDS ${ARGN})
  set(output ${CMAKE_CURRENT_BINARY_DIR}/embedded_${name}.c)
  add_custom_command(OUTPUT ${output} DEPENDS ${files} embed.cmake VERBATIM
    COMMAND ${CMAKE_COMMAND} -DNAME=${name} "-DFILES=${files}" -DOUTPUT=${output}
            -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake)
  target_sources(daemon PRIVATE ${output})
endfunction()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.c)
add_library(daemon OBJECT ${sources})
embed(migrations "sql/[0-9]*.sql")
embed(views sql/views.sql)
embed(clickhouse sql/clickhouse.sql)
embed(web daemon/web/*.html daemon/web/*.css daemon/web/*.js daemon/web/vendor/*/*.min.*)
target_link_libraries(daemon PRIVATE warnings asserting
  PUBLIC proto proto_formats PkgConfig::DAEMON_LIBRARIES PkgConfig::JANSSON ${LIBIBERTY} Threads::Threads m)
# See query/engine/query_memory.h.
target_link_options(daemon INTERFACE
  LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup,--wrap=free)

add_executable(memprofd main.c)
target_link_libraries(memprofd PRIVATE warnings asserting daemon)

install(TARGETS memprofd)
install(DIRECTORY web/vendor/ DESTINATION ${CMAKE_INSTALL_DOCDIR}/licenses FILES_MATCHING PATTERN LICENSE)

# Their loops gain from being specialized for each kind of column.
set_source_files_properties(store/db/pack_decode.c store/db/pack_encode.c
  PROPERTIES COMPILE_OPTIONS -O3)
