/* The GPU's `row_norm` entries, against the formula and its gradient by the tape, in f64 on the
 * CPU.
 */
#include "autograd/tensor.h"
#include "tests/cuda/small_run.h"

#include <math.h>

static const double eps = 1e-5;

typedef struct trial {
    int64_t rows, length;
    reel_dtype dtype;
    bool centres, has_weight, has_bias;
    double mean;    /* of the data */
    int64_t offset; /* of x and the weight in their memory, in elements */
} trial;

/* Any that the trial lacks is NULL. */
typedef struct inputs {
    reel_tensor x, weight, bias, dy;
} inputs;

typedef struct results {
    reel_tensor y, mean, inverse_std, dx, d_weight, d_bias;
} results;

static reel_tensor normal(reel_shape shape, double mean, reel_dtype dtype) {
    return reel_cast(reel_add(reel_randn(shape, REEL_F64), reel_scalar(mean)), dtype);
}

static inputs draw(const trial *t) {
    reel_use_device(REEL_CPU);
    reel_shape matrix = REEL_SHAPE(t->rows, t->length), vector = REEL_SHAPE(t->length);
    reel_dtype wide = rl_compute_dtype(t->dtype);
    return (inputs){normal(matrix, t->mean, t->dtype),
                    t->has_weight ? normal(vector, 0, wide) : NULL,
                    t->has_bias ? normal(vector, 0, wide) : NULL, normal(matrix, 0.5, t->dtype)};
}

static reel_tensor leaf(reel_tensor x) {
    return x ? reel_set_requires_grad(reel_detach(reel_cast(x, REEL_F64)), true) : NULL;
}

static results by_formula(const trial *t, inputs in) {
    reel_use_device(REEL_CPU);
    reel_tensor x = leaf(in.x), weight = leaf(in.weight), bias = leaf(in.bias);
    results r = {.mean = t->centres ? reel_mean(x, REEL_AXES(1), true) : NULL};
    reel_tensor centred = t->centres ? reel_sub(x, r.mean) : x;
    reel_tensor variance = reel_mean(reel_mul(centred, centred), REEL_AXES(1), true);
    r.inverse_std = reel_rsqrt(reel_add(variance, reel_scalar(eps)));
    r.y = reel_mul(centred, r.inverse_std);
    if (weight) r.y = reel_mul(r.y, weight);
    if (bias) r.y = reel_add(r.y, bias);
    reel_backward(reel_sum(reel_mul(r.y, in.dy), REEL_ALL_AXES, false));
    r.dx = reel_grad(x);
    r.d_weight = weight ? reel_grad(weight) : NULL;
    r.d_bias = bias ? reel_grad(bias) : NULL;
    return r;
}

static rl_view on_gpu(reel_tensor x, int64_t offset) {
    if (!x) return rl_read(NULL);
    reel_shape shape = reel_shape_of(x);
    reel_tensor memory = reel_zeros(REEL_SHAPE(reel_numel(x) + offset), reel_dtype_of(x));
    reel_tensor copy = rl_restride(memory, rl_row_major(&shape), offset);
    reel_assign(copy, reel_to_device(x, test_device()));
    return rl_read(copy);
}

static reel_tensor unwritten(bool wanted, reel_shape shape, reel_dtype dtype) {
    return wanted ? rl_empty(dtype, rl_row_major(&shape)) : NULL;
}

static results by_kernels(const trial *t, inputs in) {
    reel_use_device(test_device());
    reel_shape matrix = reel_shape_of(in.x), per_row = REEL_SHAPE(t->rows),
               per_column = REEL_SHAPE(t->length);
    reel_dtype wide = rl_compute_dtype(t->dtype);
    results r = {unwritten(true, matrix, t->dtype),
                 unwritten(t->centres, per_row, wide),
                 unwritten(true, per_row, wide),
                 unwritten(true, matrix, t->dtype),
                 unwritten(t->has_weight, per_column, wide),
                 unwritten(t->has_bias, per_column, wide)};
    rl_row_norm norm = {on_gpu(in.x, t->offset), on_gpu(in.weight, t->offset), on_gpu(in.bias, 0),
                        rl_read(r.mean),         rl_read(r.inverse_std),       eps};
    rl_view y = rl_read(r.y);
    rl_row_norm_grad grad = {on_gpu(in.dy, 0), rl_read(r.dx), .d_weight = rl_read(r.d_weight),
                             .d_bias = rl_read(r.d_bias)};
    rl_device *gpu = rl_device_for(test_device());
    RL_RUN(gpu, row_norm, &norm, &y);
    RL_RUN(gpu, row_norm_grad, &norm, &grad);
    return r;
}

static double rounding_error(reel_dtype dtype) {
    return ldexp(1, dtype == REEL_F64   ? -53
                    : dtype == REEL_F32 ? -24
                    : dtype == REEL_F16 ? -11
                                        : -8);
}

/* `slack` is the error of the computation, relative to the largest value, before it is stored. */
static void compare(const trial *t, const char *name, reel_tensor actual, reel_tensor expected,
                    double slack) {
    if (!expected) return;
    expected = reel_reshape(reel_detach(expected), reel_shape_of(actual));
    double largest = reel_item(reel_max(reel_abs(expected), REEL_ALL_AXES, false));
    double error = largest_difference(actual, expected),
           allowed = fmax(largest, 1) * (slack + rounding_error(reel_dtype_of(actual)));
    assert_ok();
    if (!(error <= allowed))
        fail_msg("%s of %d x %d %s is off by %g, where %g is allowed", name, (int)t->rows,
                 (int)t->length, reel_dtype_name(t->dtype), error, allowed);
}

/* The stored mean is rounded, and all that is computed from it has that error too. */
static void check(trial t) {
    reel_scope scope = reel_scope_open();
    inputs in = draw(&t);
    results actual = by_kernels(&t, in), expected = by_formula(&t, in);
    double slack = 16 * rounding_error(rl_compute_dtype(t.dtype)),
           from_mean = slack * (1 + t.mean / 4);
    compare(&t, "the mean", actual.mean, expected.mean, slack);
    compare(&t, "inverse_std", actual.inverse_std, expected.inverse_std, slack);
    compare(&t, "y", actual.y, expected.y, from_mean);
    compare(&t, "dx", actual.dx, expected.dx, from_mean);
    compare(&t, "d_weight", actual.d_weight, expected.d_weight, from_mean);
    compare(&t, "d_bias", actual.d_bias, expected.d_bias, slack);
    reel_scope_close(scope);
}

TEST(every_shape_and_dtype_follows_the_formula) {
    const int64_t sizes[][2] = {{1, 5},    {9, 4},    {300, 33}, {17, 768},
                                {3, 1024}, {3, 1025}, {2, 4100}};
    for (int i = 0; i < RL_COUNT(sizes); i++)
        for (reel_dtype dtype = REEL_F64; dtype <= REEL_BF16; dtype++)
            check((trial){sizes[i][0], sizes[i][1], dtype, true, true, true});
}

TEST(each_of_mean_weight_and_bias_may_be_absent) {
    for (int present = 0; present < 8; present++) {
        check((trial){11, 40, REEL_F32, present & 1, present & 2, present & 4, .mean = 1});
        check((trial){2, 1027, REEL_F64, present & 1, present & 2, present & 4, .mean = 1});
    }
}

TEST(views_need_not_be_aligned) {
    for (reel_dtype dtype = REEL_F64; dtype <= REEL_BF16; dtype++)
        check((trial){5, 64, dtype, true, true, true, .offset = 1});
}

TEST(a_large_mean_costs_the_variance_nothing) {
    check((trial){9, 768, REEL_F32, true, true, true, .mean = 1e5});
    check((trial){2, 5001, REEL_F32, true, true, true, .mean = 1e5});
}

TEST(a_constant_row_gives_zeros_and_nan_stays_in_its_row) {
    reel_tensor x = TENSOR(REEL_F32, REEL_SHAPE(3, 3), 1000.1, 1000.1, 1000.1, 1, NAN, 2, -3, 0, 3);
    results r = by_kernels(&(trial){3, 3, REEL_F32, true}, (inputs){x, .dy = reel_full_like(x, 1)});
    assert_values(r.y, 2e-6, 0, 0, 0, NAN, NAN, NAN, -sqrt(1.5), 0, sqrt(1.5));
    assert_values(r.dx, 0, 0, 0, 0, NAN, NAN, NAN, 0, 0, 0);
}

TEST(a_transformers_batch_repeats_bit_for_bit) {
    trial t = {is_simulated() ? 300 : 16384, 768, REEL_BF16, true, true, true};
    check(t);
    inputs in = draw(&t);
    results first = by_kernels(&t, in), second = by_kernels(&t, in);
    assert_same_bits(first.y, second.y);
    assert_same_bits(first.dx, second.dx);
    assert_same_bits(first.d_weight, second.d_weight);
    assert_same_bits(first.d_bias, second.d_bias);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(every_shape_and_dtype_follows_the_formula),
        CASE(each_of_mean_weight_and_bias_may_be_absent),
        CASE(views_need_not_be_aligned),
        CASE(a_large_mean_costs_the_variance_nothing),
        CASE(a_constant_row_gives_zeros_and_nan_stays_in_its_row),
        CASE(a_transformers_batch_repeats_bit_for_bit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
