reel_part(backend SOURCES allocator.c device.c flops.c memory_limit.c module.c span.c views.c
  LIBRARIES ${CMAKE_DL_LIBS})
target_compile_definitions(reel_backend PRIVATE RL_HAS_CUDA=$<BOOL:${REEL_HAS_CUDA}>)
add_subdirectory(cpu)
if(REEL_HAS_CUDA)
  add_subdirectory(cuda)
endif()
