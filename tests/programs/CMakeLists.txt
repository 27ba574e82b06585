# The tests compile these programs themselves. This target only tells clang-tidy how.
enable_language(CXX)
file(GLOB cxx_programs CONFIGURE_DEPENDS runtime/*.cpp runtime/speed/*.cpp)
add_library(programs_for_lint OBJECT EXCLUDE_FROM_ALL ${cxx_programs})
target_compile_options(programs_for_lint PRIVATE -std=gnu++17 -fsized-deallocation)
