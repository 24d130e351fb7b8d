# Only the kernels need nvcc. They become one image, with machine code for sm_80 and sm_90 and PTX
# for what is newer, which the host code carries and loads. A register spill is a warning.
set(image ${CMAKE_CURRENT_BINARY_DIR}/kernels.fatbin)
file(GLOB kernel_files CONFIGURE_DEPENDS kernels/*)
add_custom_command(OUTPUT ${image}
  COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -fatbin -std=c++17 --fmad=false
          -gencode=arch=compute_80,code=sm_80 "-gencode=arch=compute_90,code=[sm_90,compute_90]"
          -Xptxas=--warn-on-spills "$<$<BOOL:${REEL_WERROR}>:-Werror=all-warnings;-Xptxas=-Werror>"
          -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/include
          -o ${image} ${REEL_CUDA_KERNEL_SOURCE}
  DEPENDS ${kernel_files} ../backend.h ../program.h ../../base/philox.h ../../base/shape.h
          ../../base/fp8.h ../../base/stochastic.h
  COMMENT "Compiling the CUDA kernels"
  COMMAND_EXPAND_LISTS VERBATIM)

# The host code, which the tests also link against their simulator.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
# Of NCCL, only the header is needed here. The library is loaded when ranks first connect.
if(REEL_NCCL)
  find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
else()
  unset(NCCL_INCLUDE_DIR CACHE)
endif()
if(NCCL_INCLUDE_DIR)
  set_source_files_properties(gpu.c PROPERTIES COMPILE_DEFINITIONS RL_HAS_NCCL)
else()
  message(STATUS "Building without NCCL: nccl.h was not found, or REEL_NCCL is off")
  list(FILTER sources EXCLUDE REGEX "^nccl_")
endif()
add_library(reel_cuda_objects OBJECT ${sources}
  ../views.c ../../base/dtype.c ../../base/heap.c ../../base/shape.c ../../base/thread.c
  ${image})
target_link_libraries(reel_cuda_objects PUBLIC reel_common CUDA::toolkit ${CMAKE_DL_LIBS})
target_include_directories(reel_cuda_objects SYSTEM PUBLIC ${cuDNN_INCLUDE_DIR}
  $<$<BOOL:${NCCL_INCLUDE_DIR}>:${NCCL_INCLUDE_DIR}>)
target_link_options(reel_cuda_objects INTERFACE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_source_files_properties(embedded.c PROPERTIES
  OBJECT_DEPENDS "${image};${kernel_files}"
  COMPILE_DEFINITIONS
  "RL_KERNEL_IMAGE=\"${image}\";RL_KERNEL_FOLDER=\"${CMAKE_CURRENT_SOURCE_DIR}/kernels\"")

# The library looks for it in its own folder.
add_library(reel_cuda MODULE)
target_link_libraries(reel_cuda PRIVATE
  reel_cuda_objects CUDA::cudart CUDA::cublasLt CUDA::nvrtc deps::cuDNN)
set_target_properties(reel_cuda PROPERTIES
  PREFIX "" OUTPUT_NAME reel-cuda LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(reel reel_cuda)
