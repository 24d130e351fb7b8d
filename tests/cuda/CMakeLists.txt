if(REEL_HAS_CUDA AND EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/simulator/CMakeLists.txt)
  add_subdirectory(simulator)
endif()
