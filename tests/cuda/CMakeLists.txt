reel_test(without_cuda SOURCES test_without_cuda.c)
target_compile_definitions(test_without_cuda PRIVATE BUILT_WITH_CUDA=$<BOOL:${REEL_HAS_CUDA}>)

# These suites of other folders run on whatever device they are given. For scripts/gpu-check they are
# linked once more, with libreel.so, since its bundle has no room for a copy of Reel in each.
set(any_device op_dtypes op_edges op_errors op_fusion op_shapes op_shape_errors op_scan_sort
    op_sampling op_cross_entropy op_losses op_ctc op_images op_pointwise op_tiles op_shortcuts
    nn_init nn_transformer nn_quantized)
add_custom_target(gpu_check_suites)
foreach(suite ${any_device} op_tape)
  add_executable(slim_${suite} EXCLUDE_FROM_ALL $<TARGET_OBJECTS:test_${suite}>)
  target_link_libraries(slim_${suite} PRIVATE
    $<TARGET_FILE:reel_op_arrays> $<TARGET_FILE:reel_test_support> reel deps::cmocka)
  set_target_properties(slim_${suite} PROPERTIES
    LINKER_LANGUAGE C OUTPUT_NAME test_${suite} RUNTIME_OUTPUT_DIRECTORY slim)
  add_dependencies(slim_${suite} test_${suite} reel_op_arrays)
  add_dependencies(gpu_check_suites slim_${suite})
endforeach()

if(NOT REEL_HAS_CUDA)
  return()
endif()

add_library(reel_on_gpu OBJECT on_gpu.c small_run.c)
target_link_libraries(reel_on_gpu PUBLIC reel_test_scratch)

# Each of these suites is run on a real GPU as cuda_NAME, and on the simulator as simulated_NAME.
set(simulated op_table reference ${any_device})
function(gpu_suite name source)
  # A process that has started CUDA cannot fork, so the transport's suite leaves that to its ranks.
  if(NOT name STREQUAL transport)
    set(libraries reel_on_gpu)
  endif()
  # These need nothing internal, so they too leave their copy of Reel out of the bundle.
  if(name MATCHES "^(anomaly|device|dlpack|doctor|profile|training|fp8_training)$")
    list(APPEND libraries reel)
  endif()
  reel_test(cuda_${name} SOURCES ${source} LIBRARIES ${libraries})
  add_dependencies(test_cuda_${name} reel_cuda)
  set_tests_properties(cuda_${name} PROPERTIES SKIP_RETURN_CODE 77 RESOURCE_LOCK gpu)
  set_property(TEST cuda_${name} APPEND PROPERTY ENVIRONMENT
    REEL_CUDA_MODULE=$<TARGET_FILE:reel_cuda> REEL_TEST_DEVICE=cuda)
  set(simulated ${simulated} cuda_${name} PARENT_SCOPE)
endfunction()

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.c)
list(REMOVE_ITEM sources test_without_cuda.c test_calls.c test_start.c test_choice.c
  test_step_counts.c test_real_nccl.c)
if(NCCL_INCLUDE_DIR)
  reel_test(cuda_real_nccl SOURCES test_real_nccl.c ../../backend/cuda/nccl_library.c
    LIBRARIES CUDA::toolkit ${CMAKE_DL_LIBS})
  target_include_directories(test_cuda_real_nccl SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
  set_target_properties(test_cuda_real_nccl PROPERTIES BUILD_RPATH ${CUDAToolkit_LIBRARY_DIR})
  set_tests_properties(cuda_real_nccl PROPERTIES SKIP_RETURN_CODE 77)
else()
  list(REMOVE_ITEM sources test_transport.c)
endif()
foreach(source ${sources})
  string(REGEX REPLACE "^test_(.+)\\.c$" "\\1" name ${source})
  gpu_suite(${name} ${source})
endforeach()
gpu_suite(resume ../checkpoint/test_resume.c)
gpu_suite(dlpack ../io/test_dlpack.c)
gpu_suite(optim_rules ../optim/test_rules.c)
gpu_suite(fp8_training ../amp/test_fp8_training.c)
gpu_suite(loss_scaling ../amp/test_scaling.c)
gpu_suite(anomaly ../autograd/test_anomaly.c)
gpu_suite(doctor ../amp/test_doctor.c)
gpu_suite(steering ../amp/test_steering.c)
gpu_suite(pure_bf16 ../amp/test_pure_bf16.c)

# Sanitizers cannot follow the simulator's fibers.
if(REEL_SANITIZE)
  return()
endif()
add_subdirectory(simulator)

foreach(suite ${simulated})
  string(REGEX REPLACE "^(cuda_)?(.+)" "simulated_\\2" name ${suite})
  reel_add_run(${name} test_${suite} REEL_TEST_DEVICE=cuda)
  # The device suite takes the frame that all generated kernels share through the compiler's checks.
  if(NOT suite STREQUAL cuda_device)
    set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT REEL_SIMULATOR_QUICK=1)
  endif()
  reel_run_on_simulator(${name})
endforeach()
if(TEST simulated_transport)
  set_property(TEST simulated_transport APPEND PROPERTY ENVIRONMENT REEL_SIMULATOR_DEVICES=4)
endif()

reel_test(simulated_calls SOURCES test_calls.c LIBRARIES reel_on_gpu reel_cuda_simulator)
reel_test(simulated_start SOURCES test_start.c LIBRARIES reel_test_scratch reel_cuda_simulator)
reel_test(simulated_choice SOURCES test_choice.c LIBRARIES reel_test_scratch reel_cuda_simulator)
reel_test(simulated_step_counts SOURCES test_step_counts.c ../../bench/models.c
  LIBRARIES reel_on_gpu reel_cuda_simulator)
set_property(TEST simulated_step_counts APPEND PROPERTY ENVIRONMENT REEL_SIMULATOR_QUICK=1)
reel_run_on_simulator(simulated_calls simulated_start simulated_choice simulated_step_counts)
