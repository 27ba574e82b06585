if(MEMPROFD_SANITIZE MATCHES fuzzer)
  include(fuzz/fuzzers.cmake)
  return()
endif()

set(MEMPROFD_PYTHON /usr/bin/python3 CACHE FILEPATH "A Python that has pytest")
if(MEMPROFD_SANITIZE)
  set(selection -m "not release_only")
endif()
execute_process(COMMAND id -u OUTPUT_VARIABLE uid OUTPUT_STRIP_TRAILING_WHITESPACE)
# Made here, so that it is not root's after a test that runs through sudo.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/programs)

# A file's `pytestmark` chooses its builds. The longest files start first, to finish together.
file(GLOB scenarios CONFIGURE_DEPENDS e2e/test_*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${scenarios})
foreach(source IN LISTS scenarios)
  get_filename_component(name ${source} NAME_WE)
  file(STRINGS ${source} marks REGEX "^pytestmark = ")
  if((MEMPROFD_SANITIZE AND marks MATCHES release_only)
     OR (MEMPROFD_SANITIZE STREQUAL thread AND NOT marks MATCHES threaded))
    continue()
  endif()
  set(command ${CMAKE_COMMAND} -E env MEMPROFD_BUILD=${PROJECT_BINARY_DIR}
    PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 ${MEMPROFD_PYTHON} -B -m pytest -q ${selection} ${source})
  if(marks MATCHES as_root AND NOT uid EQUAL 0)
    list(PREPEND command sudo)
  endif()
  file(SIZE ${source} size)
  add_test(NAME e2e/${name} COMMAND ${command})
  set_tests_properties(e2e/${name} PROPERTIES COST ${size} TIMEOUT 600)
endforeach()

add_custom_target(threaded DEPENDS memprofd memprofctl memprofd_rt)
if(MEMPROFD_SANITIZE STREQUAL thread)
  return()
endif()

pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# The sampler has no dependencies, so it can be tested apart from the runtime.
add_library(sampler STATIC ${PROJECT_SOURCE_DIR}/client/runtime/core/sampler.c)
target_link_libraries(sampler PRIVATE checked)

file(GLOB units CONFIGURE_DEPENDS unit/*.c)
foreach(source IN LISTS units)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE daemon sampler PkgConfig::CMOCKA)
  target_compile_definitions(${name} PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME unit/${name} COMMAND ${name})
endforeach()

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/programs/CMakeLists.txt)
  add_subdirectory(programs)
endif()
