reel_test(profile SOURCES test_profile.c LIBRARIES reel_test_scratch deps::Jansson)

# It runs itself as the program to profile, so it is linked as a user's is.
reel_test(profile_environment SOURCES test_environment.c ../programs/process.c
  LIBRARIES reel deps::Jansson)
if(TARGET dist_launch)
  target_link_libraries(test_profile_environment PRIVATE dist_launch)
  add_dependencies(test_profile_environment reel_mpi)
endif()

if(TARGET test_cuda_profile)
  add_library(nvtx_listener MODULE nvtx_listener.c)
  target_link_libraries(nvtx_listener PRIVATE CUDA::toolkit)
  target_link_libraries(test_cuda_profile PRIVATE deps::Jansson)
  add_dependencies(test_cuda_profile nvtx_listener)
  target_compile_definitions(test_cuda_profile PRIVATE NVTX_LISTENER="$<TARGET_FILE:nvtx_listener>")
endif()
