/* Random streams and their distributions. Tolerances are five standard errors. */
#include "tests/support/support.h"

enum { DRAWS = 100003 };

static reel_tensor mean(reel_tensor x) {
    return reel_mean(reel_cast(x, REEL_F64), REEL_ALL_AXES, false);
}
static double tolerance(double variance) { return 5 * sqrt(variance / DRAWS); }
static reel_tensor draw(int64_t count) { return reel_rand(REEL_SHAPE(count), REEL_F32); }

TEST(a_stream_goes_on_and_a_seed_restarts_it) {
    reel_seed(7);
    reel_tensor all = draw(8);
    reel_seed(7);
    assert_same_bits(draw(4), reel_slice(all, 0, 0, 4, 1));
    assert_same_bits(draw(4), reel_slice(all, 0, 4, 8, 1));
    reel_seed(7 + (UINT64_C(1) << 63));
    assert_values(mean(reel_eq(draw(8), all)), 0, 0);
}

TEST(streams_do_not_disturb_each_other) {
    reel_scope scope = reel_scope_open();
    reel_use_rng(reel_rng_new(0));
    reel_tensor from_other = reel_scope_return(scope, draw(5));
    assert_same_bits(from_other, draw(5));
}

TEST(the_thread_count_changes_no_draw) {
    reel_set_threads(1);
    reel_tensor alone = reel_randn(REEL_SHAPE(DRAWS), REEL_F32);
    reel_set_threads(3);
    reel_seed(0);
    assert_same_bits(alone, reel_randn(REEL_SHAPE(DRAWS), REEL_F32));
}

TEST(uniforms_fill_the_unit_interval_in_each_dtype) {
    for (reel_dtype dtype = REEL_F64; dtype <= REEL_BF16; dtype++) {
        reel_tensor x = reel_rand(REEL_SHAPE(DRAWS), dtype);
        assert_true(reel_item(reel_min(x, REEL_ALL_AXES, false)) >= 0);
        assert_true(reel_item(reel_max(x, REEL_ALL_AXES, false)) < 1);
        for (int quarters = 1; quarters < 4; quarters++)
            assert_values(mean(reel_lt(x, reel_scalar(quarters / 4.0))), tolerance(0.25),
                          quarters / 4.0);
    }
}

TEST(normals_have_the_right_moments_and_independent_neighbours) {
    for (reel_dtype dtype = REEL_F64; dtype <= REEL_BF16; dtype++) {
        reel_tensor x = reel_cast(reel_randn(REEL_SHAPE(DRAWS), dtype), REEL_F64);
        assert_values(mean(x), tolerance(1), 0);
        assert_values(mean(reel_square(x)), tolerance(2), 1);
        assert_values(mean(reel_square(reel_square(x))), tolerance(96), 3);
        assert_values(mean(reel_mul(reel_slice(x, 0, 1, DRAWS, 1), reel_slice(x, 0, 0, -1, 1))),
                      tolerance(1), 0);
    }
}

TEST(integers_are_equally_likely) {
    reel_tensor x = reel_randint(REEL_SHAPE(DRAWS), -2, 3);
    assert_int_equal(reel_dtype_of(x), REEL_I64);
    for (int value = -2; value < 3; value++)
        assert_values(mean(reel_eq(x, reel_integer(value))), tolerance(0.16), 0.2);
    assert_values(reel_min(x, REEL_ALL_AXES, false), 0, -2);
    assert_values(reel_max(x, REEL_ALL_AXES, false), 0, 2);
}

TEST(a_refused_draw_does_not_advance_the_stream) {
    reel_rand(REEL_SHAPE(4), REEL_I32);
    assert_error(REEL_ERROR_DTYPE, "i32");
    reel_randint(REEL_SHAPE(4), 3, 3);
    assert_error(REEL_ERROR_ARGUMENT, "low < high");
    reel_randint(REEL_SHAPE(4), INT64_MIN, INT64_MAX);
    assert_error(REEL_ERROR_ARGUMENT, "2^53");
    reel_tensor next = draw(4);
    reel_seed(0);
    assert_same_bits(next, draw(4));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_stream_goes_on_and_a_seed_restarts_it),
        CASE(streams_do_not_disturb_each_other),
        CASE(the_thread_count_changes_no_draw),
        CASE(uniforms_fill_the_unit_interval_in_each_dtype),
        CASE(normals_have_the_right_moments_and_independent_neighbours),
        CASE(integers_are_equally_likely),
        CASE(a_refused_draw_does_not_advance_the_stream),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
