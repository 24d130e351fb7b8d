/* Dropout. No reference can know its mask, so the mask is read from the result. */
#include "tests/ops/table.h"

static array away_from_zero(reel_shape shape, reel_dtype dtype) {
    array x = new_array(shape);
    for (int64_t i = 0; i < x.count; i++) x.value[i] = round_to(dtype, draw_between(0.5, 2));
    return x;
}

/* The scale is rounded, and then the product. */
static void assert_scaled(double actual, double x, double scale, reel_dtype dtype) {
    double error = unit_roundoff(dtype) + 3 * unit_roundoff(arithmetic_dtype(dtype));
    if (!(fabs(actual - x * scale) <= error * x * scale))
        fail_msg("%.17g is not %.17g * %.17g in %s", actual, x, scale, reel_dtype_name(dtype));
}

/* Within 5 standard deviations of a binomial's mean. */
static void assert_share(int64_t hits, int64_t count, double p) {
    double mean = p * (double)count;
    if (fabs((double)hits - mean) > 5 * sqrt(mean * (1 - p)))
        fail_msg("%lld of %lld is not a share of %g", (long long)hits, (long long)count, p);
}

static void check_dropout(reel_shape shape, reel_dtype dtype, layout how, double p) {
    size_t mark = mark_arrays();
    reel_scope scope = reel_scope_open();
    array x = away_from_zero(shape, dtype), incoming = away_from_zero(shape, dtype);
    reel_tensor leaf = reel_set_requires_grad(place(&x, dtype, how), true);
    reel_tensor result = reel_dropout(leaf, p);
    reel_backward(result, .gradient = place(&incoming, dtype, DENSE));
    array y = fetch(result), gradient = fetch(reel_grad(leaf));
    assert_ok();
    assert_int_equal(reel_dtype_of(result), dtype);
    assert_int_equal(y.shape.rank, shape.rank);
    assert_memory_equal(y.shape.dim, shape.dim, (size_t)shape.rank * sizeof *shape.dim);

    int64_t dropped = 0, dropped_pairs = 0;
    for (int64_t i = 0; i < y.count; i++) {
        double scale = y.value[i] == 0 ? 0 : 1 / (1 - p);
        assert_scaled(y.value[i], x.value[i], scale, dtype);
        assert_scaled(gradient.value[i], incoming.value[i], scale, dtype);
        dropped += y.value[i] == 0;
        dropped_pairs += i % 2 == 1 && y.value[i] == 0 && y.value[i - 1] == 0;
    }
    assert_share(dropped, y.count, p);
    assert_share(dropped_pairs, y.count / 2, p * p);
    reel_scope_close(scope);
    free_arrays(mark);
}

static void check_masks_follow_the_seed(void) {
    reel_tensor ones = reel_ones(REEL_SHAPE(LARGE), REEL_F32);
    reel_seed(7);
    reel_set_threads(1);
    reel_tensor first = reel_materialize(reel_dropout(ones, 0.5)), second = reel_dropout(ones, 0.5);
    reel_tensor agreed = reel_sum(reel_eq(first, second), REEL_ALL_AXES, false);
    assert_share((int64_t)reel_item(agreed), LARGE, 0.5);
    reel_seed(7);
    reel_set_threads(3);
    assert_same_bits(reel_dropout(ones, 0.5), first);
}

static void cases(const op_row *row) {
    const double shares[] = {0, 0.1, 0.5, 0.9, 1};
    FOR_EACH_FLOAT(dtype) {
        for (int i = 0; i < LENGTH(shares); i++) {
            for (layout how = DENSE; how <= STRIDED; how++)
                check_dropout(REEL_SHAPE(3, 7, 11, 13), dtype, how, shares[i]);
            check_dropout(REEL_NO_DIMS, dtype, DENSE, shares[i]);
            check_dropout(REEL_SHAPE(2, 0), dtype, DENSE, shares[i]);
        }
        /* Too rare for a mask that is drawn with the 8 digits of bf16. */
        check_dropout(REEL_SHAPE(LARGE), dtype, DENSE, 0.001);
    }
    check_masks_follow_the_seed();
    reel_dropout(reel_ones(REEL_SHAPE(2), REEL_I32), 0.5);
    assert_error(REEL_ERROR_DTYPE, row->name, "i32");
}

const op_row dropout_rows[] = {{"dropout", {cases}, FLOATS}, {0}};
