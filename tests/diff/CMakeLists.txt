reel_test(diff_live SOURCES test_live.c specimen.c LIBRARIES reel_test_scratch)
reel_other_tests(diff_ LIBRARIES reel_test_scratch deps::Jansson)

# For scripts/test-ports, which needs PyTorch and so is not in CTest.
add_executable(port_run EXCLUDE_FROM_ALL
  pytorch/port_run.c ../../examples/gpt_model.c ../../bench/models.c)
target_link_libraries(port_run PRIVATE reel reel_common)
