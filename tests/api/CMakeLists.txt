reel_test(shared_library SOURCES test_shared_library.c)
target_compile_definitions(test_shared_library PRIVATE PROGRAM="$<TARGET_FILE:reel>")
add_dependencies(test_shared_library reel)
reel_other_tests(api_)

add_test(NAME api_symbols COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/symbols.sh $<TARGET_FILE:reel>)
