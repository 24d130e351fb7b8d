# A user's compiler knows nothing of this build's sanitizers or of its target.
if(REEL_INSTALL AND REEL_PROGRAMS AND NOT REEL_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  add_test(NAME installed COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/installed.sh ${PROJECT_BINARY_DIR})
  set_property(TEST installed PROPERTY ENVIRONMENT OMP_WAIT_POLICY=passive)
endif()

add_executable(large_tensors large.c)
target_link_libraries(large_tensors PRIVATE reel_test_scratch)

# Only so that the linter knows how to compile it.
add_library(consumer_train OBJECT EXCLUDE_FROM_ALL consumer/train.c)
target_link_libraries(consumer_train PRIVATE reel::reel)
