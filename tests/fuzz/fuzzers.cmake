# Each fuzz_NAME.c starts from seeds/NAME, and from tests/samples if it includes a file format.
# As a test it makes a few seeded runs; `./dev fuzz NAME` goes on for longer.
add_custom_target(fuzzers)
file(GLOB fuzzers CONFIGURE_DEPENDS fuzz/fuzz_*.c)
foreach(source IN LISTS fuzzers)
  get_filename_component(target ${source} NAME_WE)
  string(REGEX REPLACE "^fuzz_" "" name ${target})
  add_executable(${target} ${source})
  target_link_libraries(${target} PRIVATE daemon)
  target_link_options(${target} PRIVATE -fsanitize=fuzzer)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_dependencies(fuzzers ${target})

  file(GLOB seeds CONFIGURE_DEPENDS fuzz/seeds/${name})
  file(STRINGS ${source} reads_a_format REGEX "^#include \"proto/formats/")
  if(reads_a_format AND EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/samples)
    list(APPEND seeds ${CMAKE_CURRENT_SOURCE_DIR}/samples)
  endif()
  list(JOIN seeds "\n" lines)
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/${target}.seeds "${lines}")

  # libFuzzer writes to the first directory that it is given, so that one is made afresh.
  add_test(NAME fuzz/${name} COMMAND sh -c [[rm -rf "$0" && mkdir "$0" && exec "$@"]] ${name}.found
    $<TARGET_FILE:${target}> -seed=1 -runs=30000 -max_total_time=5 -close_fd_mask=3
    ${name}.found ${seeds})
endforeach()
