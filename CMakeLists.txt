cmake_minimum_required(VERSION 3.18)
project(reel VERSION 0.0.0 DESCRIPTION "A deep-learning training framework in C" LANGUAGES C)

if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(top_level ON)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
else()
  set(top_level OFF)
endif()

option(REEL_PROGRAMS "Build the reel command, the examples and the benchmarks" ${top_level})
option(REEL_TESTS "Build the tests" ${top_level})
option(REEL_ONEDNN "Use oneDNN if it is found" ON)
option(REEL_CUDA "Build the CUDA backend if the toolkit and cuDNN are found" ON)
option(REEL_MPI "Build the MPI module if MPI is found" ON)
option(REEL_WERROR "Treat warnings as errors" OFF)
option(REEL_FUZZ "Build the fuzz targets, as scripts/fuzz does" OFF)
set(REEL_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)

# Each folder is an object library. Together they make the shared library that programs use, and a
# static one through which tests also reach the internals.
add_library(reel SHARED)
add_library(reel::reel ALIAS reel)
target_include_directories(reel PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
target_link_libraries(reel PUBLIC m)
target_link_options(reel PRIVATE LINKER:-Bsymbolic-functions LINKER:-z,nodelete
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)

add_library(reel_internal STATIC EXCLUDE_FROM_ALL)
target_link_libraries(reel_internal PUBLIC reel_common)

# reel_part(name SOURCES files... [LIBRARIES targets...])
function(reel_part name)
  cmake_parse_arguments(part "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_library(reel_${name} OBJECT ${part_SOURCES})
  target_link_libraries(reel_${name} PUBLIC reel_common ${part_LIBRARIES})
  target_link_libraries(reel PRIVATE reel_${name})
  target_link_libraries(reel_internal PRIVATE reel_${name})
endfunction()

foreach(folder base backend autograd io nn optim data amp dist checkpoint diff machine profile train)
  add_subdirectory(${folder})
endforeach()

if(REEL_PROGRAMS)
  add_subdirectory(cli)
  add_subdirectory(examples)
  add_subdirectory(bench)
endif()
if(REEL_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
