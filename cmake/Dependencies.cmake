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

# CUDA 12.8 is the first whose runtime loads a kernel image without the driver's own API.
set(REEL_HAS_CUDA OFF)
if(REEL_CUDA)
  find_package(CUDAToolkit 12.8 QUIET)
  if(CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE)
    list(APPEND CMAKE_INCLUDE_PATH ${CUDAToolkit_INCLUDE_DIRS})
    list(APPEND CMAKE_LIBRARY_PATH ${CUDAToolkit_LIBRARY_DIR})
    # Only cuDNN 9 and later have this header.
    reel_find(cuDNN HEADER cudnn_graph.h LIBRARY cudnn libcudnn.so.9 OPTIONAL)
  else()
    message(STATUS "Building without CUDA: no toolkit from 12.8 on was found")
  endif()
  if(TARGET deps::cuDNN)
    set(REEL_HAS_CUDA ON)
    set(REEL_CUDA_KERNEL_SOURCE ${PROJECT_SOURCE_DIR}/backend/cuda/kernels/all.cu)
  endif()
endif()

if(REEL_TESTS)
  reel_find(cmocka HEADER cmocka.h LIBRARY cmocka OPTIONAL)
  if(NOT TARGET deps::cmocka)
    set(REEL_TESTS OFF)
  endif()
endif()
