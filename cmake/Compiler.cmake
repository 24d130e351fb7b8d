# Language, warnings and sanitizers for everything that the project compiles.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)

add_compile_options("$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wpedantic;-Wshadow;-Wvla>"
                    "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>"
                    "$<$<COMPILE_LANGUAGE:C>:-Wno-missing-field-initializers>")
# A project that includes Reel may have no build type, which would leave the kernels unoptimised.
add_compile_options("$<$<AND:$<COMPILE_LANGUAGE:C>,$<CONFIG:>>:-O3>")
if(REEL_WERROR)
  add_compile_options("$<$<COMPILE_LANGUAGE:C>:-Werror>")
endif()
if(REEL_SANITIZE)
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:C>:-fsanitize=${REEL_SANITIZE};-fno-sanitize-recover=all>")
  # Enough for a report's lines. More of either slows the build by more than it speeds the suites.
  add_compile_options("$<$<AND:$<COMPILE_LANGUAGE:C>,$<CONFIG:Release>>:-O1;-g1>")
  add_link_options(-fsanitize=${REEL_SANITIZE})
endif()

find_package(Threads REQUIRED)

# What the library's own sources, and tests of its internals, are built with. Contraction is off
# so that a result never depends on which operations the compiler chose to fuse.
add_library(reel_common INTERFACE)
target_include_directories(reel_common INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(reel_common INTERFACE _GNU_SOURCE)
target_compile_options(reel_common INTERFACE
  "$<$<COMPILE_LANGUAGE:C>:-ffp-contract=off;-fno-math-errno;-fno-semantic-interposition>")
target_link_libraries(reel_common INTERFACE Threads::Threads m)

# Every call reads the thread's error and scope, so those are reached without a call to the loader,
# as libgomp's variables are. dlopen must then find room for them in glibc's small reserve: a test
# bounds their size.
set(REEL_LIBRARY_OPTIONS "$<$<COMPILE_LANGUAGE:C>:-ftls-model=initial-exec;-fno-plt>")
