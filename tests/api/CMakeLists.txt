reel_test(shared_library SOURCES test_shared_library.c)
target_compile_definitions(test_shared_library PRIVATE PROGRAM="$<TARGET_FILE:reel>")
add_dependencies(test_shared_library reel)

# What both suites below use to refuse allocations, and to see what a failure has left behind.
add_library(reel_test_watch OBJECT allocations.c checksum.c)
target_link_libraries(reel_test_watch PUBLIC reel_test_scratch ZLIB::ZLIB)
target_link_options(reel_test_watch INTERFACE
  LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=vasprintf,--wrap=posix_memalign
  LINKER:--wrap=rl_block_take,--wrap=rl_object_new,--wrap=fsync)
reel_test(api_failed_allocations SOURCES test_failed_allocations.c LIBRARIES reel_test_watch)
file(GLOB call_table CONFIGURE_DEPENDS random_calls/*.c)
reel_test(api_random_calls SOURCES test_random_calls.c ${call_table} LIBRARIES reel_test_watch)

reel_other_tests(api_)

add_test(NAME api_symbols COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/symbols.sh $<TARGET_FILE:reel>)
