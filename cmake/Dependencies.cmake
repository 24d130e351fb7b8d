# The libraries that Reel stands on. scripts/setup installs them on Debian and Ubuntu.

# reel_find(target HEADER file LIBRARY names... [SUFFIXES folders...] [OPTIONAL])
function(reel_find name)
  cmake_parse_arguments(find "OPTIONAL" "HEADER" "LIBRARY;SUFFIXES" ${ARGN})
  find_path(${name}_INCLUDE_DIR ${find_HEADER} PATH_SUFFIXES ${find_SUFFIXES})
  find_library(${name}_LIBRARY NAMES ${find_LIBRARY} PATH_SUFFIXES ${find_SUFFIXES})
  if(${name}_INCLUDE_DIR AND ${name}_LIBRARY)
    add_library(deps::${name} UNKNOWN IMPORTED)
    set_target_properties(deps::${name} PROPERTIES
      IMPORTED_LOCATION ${${name}_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE_DIR})
  elseif(find_OPTIONAL)
    message(STATUS "Building without ${name}: it was not found")
  else()
    message(FATAL_ERROR "${name} was not found. scripts/setup installs or lists what Reel needs.")
  endif()
endfunction()

find_package(OpenMP REQUIRED COMPONENTS C)
find_package(ZLIB REQUIRED)

# The OpenMP build of OpenBLAS shares Reel's thread pool, so it comes first.
reel_find(OpenBLAS HEADER cblas.h LIBRARY openblas SUFFIXES openblas-openmp openblas)
reel_find(SLEEF HEADER sleef.h LIBRARY sleef)
reel_find(HDF5 HEADER hdf5.h LIBRARY hdf5_serial hdf5 SUFFIXES hdf5/serial)
if(REEL_ONEDNN)
  reel_find(oneDNN HEADER dnnl.h LIBRARY dnnl OPTIONAL)
endif()
if(REEL_TESTS)
  reel_find(cmocka HEADER cmocka.h LIBRARY cmocka OPTIONAL)
  if(NOT TARGET deps::cmocka)
    set(REEL_TESTS OFF)
  endif()
endif()
