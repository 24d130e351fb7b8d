/* The public collectives, against values worked out on the host. */
#include "tests/dist/ranks/problems.h"

enum { MOST_RANKS = 4, PART = 3, LENGTH = MOST_RANKS * PART };

/* From 0 to 3, so that every dtype holds every product and sum. */
static double value_at(int rank, int index, reel_dtype dtype) {
    int value = (rank * (index + 1) + index / 2) % 4;
    return dtype == REEL_BOOL ? value != 0 : value;
}

static reel_tensor given_by(int rank, reel_dtype dtype) {
    double values[LENGTH];
    for (int i = 0; i < LENGTH; i++) values[i] = value_at(rank, i, dtype);
    return tensor_of(dtype, REEL_SHAPE(RANKS, PART), values, RANKS * PART);
}

static double combine(reel_combination how, double a, double b) {
    if (how == REEL_COMBINE_MAX) return fmax(a, b);
    if (how == REEL_COMBINE_MIN) return fmin(a, b);
    return how == REEL_COMBINE_PROD ? a * b : a + b;
}

static reel_tensor combined(reel_combination how, reel_dtype dtype) {
    double values[LENGTH];
    for (int i = 0; i < LENGTH; i++) {
        values[i] = value_at(0, i, dtype);
        for (int rank = 1; rank < RANKS; rank++)
            values[i] = combine(how, values[i], value_at(rank, i, dtype));
        if (how == REEL_COMBINE_MEAN) values[i] /= RANKS;
    }
    return tensor_of(dtype, REEL_SHAPE(RANKS, PART), values, RANKS * PART);
}

TEST(every_dtype_is_combined_in_every_way) {
    for (reel_dtype dtype = REEL_F64; dtype <= REEL_BOOL; dtype++) {
        for (reel_combination how = REEL_COMBINE_SUM; how <= REEL_COMBINE_MIN; how++) {
            if (how == REEL_COMBINE_MEAN && !reel_dtype_is_float(dtype)) continue;
            reel_tensor x = given_by(RANK, dtype), expected = combined(how, dtype);
            assert_same_bits(reel_all_reduce(x, how), expected);
            assert_same_bits(reel_reduce_scatter(x, how),
                             reel_slice(expected, 0, RANK, RANK + 1, 1));
            assert_same_bits(x, given_by(RANK, dtype));
        }
    }
}

TEST(every_dtype_is_broadcast_and_gathered) {
    for (reel_dtype dtype = REEL_F64; dtype <= REEL_BOOL; dtype++) {
        reel_tensor x = given_by(RANK, dtype), all = reel_all_gather(x);
        assert_int_equal(reel_size(all, 0), RANKS);
        for (int rank = 0; rank < RANKS; rank++) {
            assert_same_bits(reel_broadcast(x, rank), given_by(rank, dtype));
            assert_same_bits(reel_select(all, 0, rank), given_by(rank, dtype));
        }
        assert_same_bits(x, given_by(RANK, dtype));
    }
}

TEST(empty_tensors_and_scalars_keep_their_shapes) {
    reel_tensor empty = reel_zeros(REEL_SHAPE(0, 2), REEL_F32);
    assert_same_bits(reel_all_reduce(empty, REEL_COMBINE_MEAN), empty);
    assert_same_bits(reel_broadcast(empty, RANKS - 1), empty);
    assert_same_bits(reel_reduce_scatter(empty, REEL_COMBINE_MAX), empty);
    assert_same_bits(reel_all_gather(empty), reel_zeros(REEL_SHAPE(RANKS, 0, 2), REEL_F32));
    reel_tensor own = reel_full(REEL_NO_DIMS, RANK, REEL_I64);
    assert_same_bits(reel_all_gather(own), reel_arange(RANKS, REEL_I64));
    assert_same_bits(reel_all_reduce(own, REEL_COMBINE_MAX),
                     reel_full(REEL_NO_DIMS, RANKS - 1, REEL_I64));
}

TEST(ranks_may_hold_their_values_in_different_orders) {
    reel_tensor x = given_by(RANK, REEL_F32);
    if (IS_LAST) x = reel_transpose(reel_contiguous(reel_transpose(x, 0, 1)), 0, 1);
    assert_same_bits(reel_all_reduce(x, REEL_COMBINE_SUM), combined(REEL_COMBINE_SUM, REEL_F32));
    assert_same_bits(reel_broadcast(x, RANKS - 1), given_by(RANKS - 1, REEL_F32));
    assert_same_bits(reel_select(reel_all_gather(x), 0, RANKS - 1), given_by(RANKS - 1, REEL_F32));
}

/* Large enough for MPI's pipelined algorithms, and with sums whose order shows in their bits. */
TEST(a_large_sum_has_the_same_bits_on_every_rank) {
    reel_shape shape = REEL_SHAPE(70001);
    reel_tensor expected = noise(shape, 0);
    for (int rank = 1; rank < RANKS; rank++) expected = reel_add(expected, noise(shape, rank));
    reel_tensor sum = reel_all_reduce(noise(shape, RANK), REEL_COMBINE_SUM);
    assert_close(sum, expected, 1e-5);
    assert_same_on_all_ranks(sum);
}

TEST(half_precision_is_combined_in_f32) {
    reel_tensor large = reel_full(REEL_SHAPE(2), 49152, REEL_F16);
    assert_same_bits(reel_all_reduce(large, REEL_COMBINE_MEAN), large);
    reel_tensor x = reel_full(REEL_SHAPE(1), RANK == 0 ? 256 : 1, REEL_BF16);
    assert_same_bits(reel_all_reduce(x, REEL_COMBINE_SUM),
                     reel_full(REEL_SHAPE(1), 255 + RANKS, REEL_BF16));
}

TEST(a_nan_on_any_rank_is_the_maximum_and_the_minimum) {
    for (int rank = 0; rank < RANKS; rank++) {
        reel_tensor x = VECTOR(RANK == rank ? NAN : 1, RANK, -INFINITY);
        assert_values(reel_all_reduce(x, REEL_COMBINE_MAX), 0, NAN, RANKS - 1, -INFINITY);
        assert_values(reel_all_reduce(x, REEL_COMBINE_MIN), 0, NAN, 0, -INFINITY);
    }
}

TEST(results_are_new_and_have_no_gradient) {
    reel_tensor x = reel_set_requires_grad(VECTOR(1, 2), true), copy = reel_broadcast(x, 0);
    assert_false(reel_requires_grad(copy));
    assert_int_equal(reel_device_of(copy).kind, test_device().kind);
    reel_assign(copy, reel_scalar(0));
    assert_values(x, 0, 1, 2);
}

TEST(numbers_on_the_host) {
    assert_int_equal(reel_local_rank(), RANK);
    assert_true(reel_sum_over_ranks(2 * RANK + 1) == RANKS * RANKS);
    assert_true(reel_any_rank(IS_LAST));
    assert_false(reel_any_rank(false));
    assert_int_equal(reel_barrier(), REEL_OK);
}

TEST(bad_arguments_are_refused) {
    reel_broadcast(VECTOR(1), RANKS);
    assert_error(REEL_ERROR_ARGUMENT, "root");
    reel_all_reduce(reel_zeros(REEL_SHAPE(1), REEL_I32), REEL_COMBINE_MEAN);
    assert_error(REEL_ERROR_DTYPE, "i32");
    reel_reduce_scatter(reel_zeros(REEL_NO_DIMS, REEL_F32), REEL_COMBINE_SUM);
    assert_error(REEL_ERROR_SHAPE, "[]");
    need_other_ranks();
    reel_reduce_scatter(reel_zeros(REEL_SHAPE(5), REEL_F32), REEL_COMBINE_SUM);
    assert_error(REEL_ERROR_SHAPE, "[5]");
    reel_broadcast(VECTOR(1), IS_LAST ? -1 : 0);
    assert_last_rank_failed(REEL_ERROR_ARGUMENT, "root");
    assert_int_equal(reel_barrier(), REEL_OK);
}

int run_collectives(void) {
    const struct CMUnitTest tests[] = {
        RANK_CASE(every_dtype_is_combined_in_every_way),
        RANK_CASE(every_dtype_is_broadcast_and_gathered),
        RANK_CASE(empty_tensors_and_scalars_keep_their_shapes),
        RANK_CASE(ranks_may_hold_their_values_in_different_orders),
        RANK_CASE(a_large_sum_has_the_same_bits_on_every_rank),
        RANK_CASE(half_precision_is_combined_in_f32),
        RANK_CASE(a_nan_on_any_rank_is_the_maximum_and_the_minimum),
        RANK_CASE(results_are_new_and_have_no_gradient),
        RANK_CASE(numbers_on_the_host),
        RANK_CASE(bad_arguments_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
