/* The caching allocator: its counts, its limit and its size classes. */
#include "backend/device.h"
#include "tests/support/support.h"

#include <string.h>

enum { KIB = 1024 };

static size_t counted(reel_memory_count count) { return reel_memory(REEL_CPU, count); }
static rl_block *take(size_t bytes) { return rl_block_take(rl_cpu(), bytes); }

TEST(live_peak_and_cached_bytes_are_counted) {
    reel_empty_cache(REEL_CPU);
    reel_reset_peak_memory(REEL_CPU);
    rl_block *small = take(4 * KIB), *large = take(64 * KIB);
    assert_int_equal(counted(REEL_MEMORY_LIVE), 68 * KIB);
    rl_block_give(large);
    assert_int_equal(counted(REEL_MEMORY_LIVE), 4 * KIB);
    assert_int_equal(counted(REEL_MEMORY_CACHED), 64 * KIB);
    assert_int_equal(counted(REEL_MEMORY_PEAK), 68 * KIB);
    reel_reset_peak_memory(REEL_CPU);
    assert_int_equal(counted(REEL_MEMORY_PEAK), 4 * KIB);
    reel_empty_cache(REEL_CPU);
    assert_int_equal(counted(REEL_MEMORY_CACHED), 0);
    rl_block_give(small);
    counted((reel_memory_count)(REEL_MEMORY_SYSTEM_ALLOCATIONS + 1));
    assert_error(REEL_ERROR_ARGUMENT, "reel_memory_count");
}

TEST(a_freed_block_serves_a_request_of_about_its_size) {
    rl_block_give(take(64 * KIB));
    size_t asked = counted(REEL_MEMORY_SYSTEM_ALLOCATIONS);
    rl_block_give(take(63 * KIB));
    assert_int_equal(counted(REEL_MEMORY_SYSTEM_ALLOCATIONS), asked);
}

TEST(blocks_are_aligned_and_at_most_an_eighth_too_large) {
    for (size_t bytes = 0; bytes < 300 * KIB; bytes += 1 + bytes / 100) {
        rl_block *block = take(bytes);
        assert_int_equal((uintptr_t)block->data % 64, 0);
        assert_in_range(counted(REEL_MEMORY_LIVE), bytes, bytes < 512 ? 512 : bytes + bytes / 8);
        rl_block_give(block);
    }
}

TEST(the_limit_is_exact_and_named) {
    reel_set_memory_limit(REEL_CPU, 8 * KIB);
    assert_true(counted(REEL_MEMORY_CACHED) <= 8 * KIB);
    rl_block *all = take(8 * KIB);
    assert_non_null(all);
    assert_null(take(1));
    assert_error(REEL_ERROR_MEMORY, "out of memory on cpu", "8192 in use", "limit of 8192");
    assert_null(take(SIZE_MAX));
    assert_error(REEL_ERROR_MEMORY, "out of memory");
    rl_block_give(all);
}

TEST(the_cache_is_freed_before_giving_up) {
    reel_set_memory_limit(REEL_CPU, 100 * KIB);
    rl_block_give(take(64 * KIB));
    rl_block *block = take(80 * KIB);
    assert_non_null(block);
    assert_int_equal(counted(REEL_MEMORY_CACHED), 0);
    rl_block_give(block);
}

/* Enough for several of the slabs that the CPU cuts such blocks from. */
TEST(emptying_the_cache_spares_the_neighbours_of_what_it_frees) {
    enum { BLOCKS = 40 };
    rl_block *blocks[BLOCKS];
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < BLOCKS; i += 1 + round) {
            blocks[i] = take((size_t)(65 + 37 * i) * KIB);
            memset(blocks[i]->data, i + 1, (size_t)(65 + 37 * i) * KIB);
        }
        for (int i = 0; i < BLOCKS; i += 2) rl_block_give(blocks[i]);
        reel_empty_cache(REEL_CPU);
    }
    for (int i = 1; i < BLOCKS; i += 2) {
        const char *data = blocks[i]->data;
        assert_int_equal(data[0], i + 1);
        assert_int_equal(memcmp(data, data + 1, (size_t)(65 + 37 * i) * KIB - 1), 0);
        rl_block_give(blocks[i]);
    }
}

/* A step's activations, whose sizes follow the length of its sequences. */
static void step_of_length(size_t length) {
    enum { BLOCKS = 24 };
    rl_block *blocks[BLOCKS];
    for (size_t i = 0; i < BLOCKS; i++) blocks[i] = take(length * (1 + i % 4) * 4 * KIB);
    for (size_t i = 0; i < BLOCKS; i++) rl_block_give(blocks[i]);
}

/* A set of blocks for every size would hold many times the peak. */
TEST(sequences_of_many_lengths_share_blocks_and_then_ask_for_no_more) {
    enum { LENGTHS = 64, UNIT = 8, ROUNDS = 6 };
    reel_empty_cache(REEL_CPU);
    reel_reset_peak_memory(REEL_CPU);
    size_t asked = 0;
    for (int round = 0; round < ROUNDS; round++) {
        asked = counted(REEL_MEMORY_SYSTEM_ALLOCATIONS);
        for (size_t i = 0; i < LENGTHS; i++) step_of_length(UNIT * (1 + i * 27 % LENGTHS));
        assert_in_range(counted(REEL_MEMORY_CACHED), 1, 2 * counted(REEL_MEMORY_PEAK));
    }
    assert_int_equal(counted(REEL_MEMORY_SYSTEM_ALLOCATIONS), asked);
    assert_int_equal(counted(REEL_MEMORY_LIVE), 0);
    reel_empty_cache(REEL_CPU);
    assert_int_equal(counted(REEL_MEMORY_CACHED), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(live_peak_and_cached_bytes_are_counted),
        CASE(a_freed_block_serves_a_request_of_about_its_size),
        CASE(blocks_are_aligned_and_at_most_an_eighth_too_large),
        CASE(emptying_the_cache_spares_the_neighbours_of_what_it_frees),
        CASE(sequences_of_many_lengths_share_blocks_and_then_ask_for_no_more),
        CASE(the_limit_is_exact_and_named),
        CASE(the_cache_is_freed_before_giving_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
