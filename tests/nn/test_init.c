/* Draws and initialisers, against their distribution functions. */
#include "tests/support/support.h"

#include <math.h>
#include <stdlib.h>

enum { COUNT = 60000 };

typedef struct law {
    double mean, std; /* of a normal; std is 0 for a uniform */
    double low, high;
} law;

static law uniform(double low, double high) { return (law){0, 0, low, high}; }
static law normal(double mean, double std) { return (law){mean, std, -INFINITY, INFINITY}; }
static law uniform_with_std(double std) { return uniform(-sqrt(3) * std, sqrt(3) * std); }

/* log P(Z > z). Where erfc underflows, the asymptotic series is good to 15 / z^6. */
static double log_tail(double z) {
    if (z < 30) return log(erfc(z * M_SQRT1_2) / 2);
    return -z * z / 2 - log(z * sqrt(2 * M_PI)) + log1p(-1 / (z * z) + 3 / pow(z, 4));
}

static double share_below(law of, double x) {
    if (of.std == 0) return (x - of.low) / (of.high - of.low);
    double first = log_tail((of.low - of.mean) / of.std);
    return expm1(log_tail((x - of.mean) / of.std) - first) /
           expm1(log_tail((of.high - of.mean) / of.std) - first);
}

static int ascending(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

/* By the inequality of Dvoretzky, Kiefer and Wolfowitz, n true draws stray further than d from
 * their distribution function with probability 2 exp(-2 n d^2), here 1e-9. Rounding may add
 * `slack`. */
static void assert_follows_within(reel_tensor x, law of, double slack) {
    static double values[COUNT];
    int64_t n = reel_numel(x);
    assert_in_range(n, 1000, COUNT);
    assert_int_equal(reel_copy_out(reel_flatten(x, 0), values, REEL_F64, NULL), REEL_OK);
    qsort(values, (size_t)n, sizeof *values, ascending);
    double limit = sqrt(log(2e9) / (2 * (double)n)) + slack;
    for (int64_t i = 0; i < n; i++) {
        double expected = share_below(of, values[i]), seen = ((double)i + 0.5) / (double)n;
        if (!(fabs(seen - expected) <= limit && expected >= -slack && expected <= 1 + slack))
            fail_msg("%g of the values are below %g, not %g", seen, values[i], expected);
    }
}

static void assert_follows(reel_tensor x, law of) { assert_follows_within(x, of, 0x1p-20); }

static reel_tensor blank(reel_dtype dtype) { return reel_zeros(REEL_SHAPE(COUNT), dtype); }
static double largest(reel_tensor x) { return reel_item(reel_max(x, REEL_ALL_AXES, false)); }
static double smallest(reel_tensor x) { return reel_item(reel_min(x, REEL_ALL_AXES, false)); }

static double mean_of(reel_tensor x) {
    return reel_item(reel_mean(reel_cast(x, REEL_F64), REEL_ALL_AXES, false));
}

/* The share of heads in n tosses, to six standard errors. */
static void assert_share(double seen, double p, double n) {
    if (!(fabs(seen - p) <= 6 * sqrt(p * (1 - p) / n))) fail_msg("a share of %g, not %g", seen, p);
}

TEST(uniform_and_normal_draws_follow_their_laws_in_every_dtype) {
    for (reel_dtype dtype = REEL_F64; dtype <= REEL_BF16; dtype++) {
        double slack = dtype == REEL_BF16 ? 0x1p-8 : 0x1p-11;
        reel_tensor x = reel_uniform(REEL_SHAPE(COUNT), -3, 2, dtype);
        assert_int_equal(reel_dtype_of(x), dtype);
        assert_follows_within(x, uniform(-3, 2), slack);
        assert_true(smallest(x) >= -3 && largest(x) < 2);
        x = reel_normal(REEL_SHAPE(COUNT), 1, 3, dtype);
        assert_int_equal(reel_dtype_of(x), dtype);
        assert_follows_within(x, normal(1, 3), slack);
    }
}

TEST(uniform_draws_stay_below_the_upper_bound_where_values_are_sparse) {
    assert_true(largest(reel_uniform(REEL_SHAPE(999), 0x1p24, 0x1p24 + 4, REEL_F32)) == 0x1p24 + 2);
    assert_true(largest(reel_uniform(REEL_SHAPE(999), 250, 256, REEL_BF16)) == 255);
    assert_true(largest(reel_uniform(REEL_SHAPE(999), -0x1p-22, 0, REEL_F16)) == -0x1p-24);
    assert_values(reel_uniform(REEL_SHAPE(2), 5, 5, REEL_F32), 0, 5, 5);
}

TEST(bernoulli_draws_follow_each_probability) {
    /* Drawn in bf16, the second would come up once in 256. */
    const double p[] = {0, 0x1p-12, 0.25, 0.875, 1};
    reel_tensor row = tensor_of(REEL_BF16, REEL_SHAPE(5), p, 5);
    reel_tensor heads = reel_bernoulli(reel_expand(row, REEL_SHAPE(COUNT, 5)));
    for (int i = 0; i < 5; i++) assert_share(mean_of(reel_select(heads, 1, i)), p[i], COUNT);
    assert_values(reel_bernoulli(VECTOR(-0.1, 1.1, NAN)), 0, NAN, NAN, NAN);
}

TEST(channel_dropout_keeps_or_drops_each_channel_whole) {
    reel_tensor (*const dropout[])(reel_tensor, double) = {reel_dropout1d, reel_dropout2d,
                                                           reel_dropout3d};
    for (int i = 0; i < 3; i++) {
        reel_tensor x = reel_ones((reel_shape){3 + i, {50, 40, 2, 3, 2}}, REEL_F32);
        reel_tensor y = dropout[i](reel_set_requires_grad(x, true), 0.75);
        reel_backward(reel_sum(y, REEL_ALL_AXES, false));
        assert_same_bits(reel_grad(x), y);
        reel_tensor planes = reel_flatten(y, 2), channels = reel_max(planes, REEL_AXES(2), false);
        assert_same_bits(reel_min(planes, REEL_AXES(2), false), channels);
        assert_share(mean_of(reel_eq(channels, reel_scalar(4))), 0.25, 2000);
        assert_share(mean_of(reel_eq(channels, reel_scalar(0))), 0.75, 2000);
        for (int axis = 0; axis < 2; axis++) /* samples and channels are independent */
            assert_true(largest(reel_min(channels, REEL_AXES(axis), false)) == 0);
    }
}

TEST(the_plain_initialisers_take_their_arguments) {
    assert_values(reel_init_constant(VECTOR(1, 2), 0.5), 0, 0.5, 0.5);
    assert_follows(reel_init_uniform(blank(REEL_F32), -1, 4), uniform(-1, 4));
    assert_follows(reel_init_normal(blank(REEL_F32), -2, 0.02), normal(-2, 0.02));
}

TEST(a_truncated_normal_is_right_in_the_body_and_far_out_in_both_tails) {
    assert_follows(reel_init_trunc_normal(blank(REEL_F32)), (law){0, 1, -2, 2});
    assert_follows(reel_init_trunc_normal(blank(REEL_F32), .std = 0.02), (law){0, 0.02, -2, 2});
    const law laws[] = {
        {1, 2, 0, 6},   {0, 1, -INFINITY, INFINITY}, {0, 1, 2.9, INFINITY}, {0, 1, 3, INFINITY},
        {0, 1, 3, 3.2}, {-5, 0.5, 0, 0.1},           {0, 1, 1000, 1001}};
    for (size_t i = 0; i < sizeof laws / sizeof *laws; i++) {
        law l = laws[i];
        reel_tensor x = blank(REEL_F64);
        assert_follows(
            reel_init_trunc_normal(x, .mean = l.mean, .std = l.std, .a = l.low, .b = l.high), l);
        assert_follows(reel_neg(reel_init_trunc_normal(x, .mean = -l.mean, .std = l.std,
                                                       .a = -l.high, .b = -l.low)),
                       l);
    }
    assert_values(reel_init_trunc_normal(VECTOR(0), .a = 7, .b = 7), 0, 7);
    assert_true(reel_item(reel_init_trunc_normal(TENSOR(REEL_F64, REEL_NO_DIMS, 0), .a = 1e300,
                                                 .b = INFINITY)) == 1e300);
}

TEST(xavier_and_kaiming_scale_by_the_fans) {
    const double in = 25 * 6, out = 400 * 6;
    reel_tensor w = reel_zeros(REEL_SHAPE(400, 25, 2, 3), REEL_F32);
    assert_follows(reel_init_xavier_uniform(w), uniform_with_std(sqrt(2 / (in + out))));
    assert_follows(reel_init_xavier_normal(w, .gain = 3), normal(0, 3 * sqrt(2 / (in + out))));
    assert_follows(reel_init_kaiming_normal(w), normal(0, sqrt(2 / in)));
    assert_follows(reel_init_kaiming_uniform(w, .a = sqrt(5)),
                   uniform(-1 / sqrt(in), 1 / sqrt(in)));
    assert_follows(
        reel_init_kaiming_normal(w, .mode = REEL_FAN_OUT, .nonlinearity = REEL_NONLINEARITY_TANH),
        normal(0, 5. / 3 / sqrt(out)));
}

/* The largest difference between the products of the shorter side's vectors and `square` I. */
static double gram_error(reel_tensor w, double square) {
    reel_tensor m = reel_cast(reel_flatten(w, 1), REEL_F64);
    if (reel_size(m, 0) > reel_size(m, 1)) m = reel_transpose(m, 0, 1);
    reel_tensor index = reel_arange(reel_size(m, 0), REEL_I64);
    reel_tensor identity = reel_cast(reel_eq(index, reel_unsqueeze(index, 1)), REEL_F64);
    return largest(
        reel_abs(reel_sub(reel_linear(m, m, NULL), reel_mul(identity, reel_scalar(square)))));
}

TEST(orthogonal_weights_are_orthonormal_to_rounding) {
    const reel_shape shapes[] = {REEL_SHAPE(1, 1),       REEL_SHAPE(5, 1),
                                 REEL_SHAPE(3, 7),       REEL_SHAPE(37, 2, 3),
                                 REEL_SHAPE(4, 3, 3, 3), REEL_SHAPE(201, 201)};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        assert_true(gram_error(reel_init_orthogonal(reel_zeros(shapes[i], REEL_F64)), 1) <
                    16 * DBL_EPSILON);
        reel_tensor w = reel_init_orthogonal(reel_zeros(shapes[i], REEL_F32), .gain = 2);
        assert_true(gram_error(w, 4) < 4 * FLT_EPSILON);
    }
}

/* Each coordinate of a uniformly random direction in space is uniform, as Archimedes found. */
TEST(orthogonal_weights_favour_no_direction) {
    reel_tensor all = reel_zeros(REEL_SHAPE(1000, 3, 3), REEL_F64);
    for (int i = 0; i < 1000; i++) reel_init_orthogonal(reel_select(all, 0, i));
    for (int i = 0; i < 9; i++)
        assert_follows(reel_select(reel_flatten(all, 1), 1, i), uniform(-1, 1));
}

static reel_tensor initialise(int scheme, reel_tensor x) {
    reel_seed(5);
    switch (scheme) {
    case 0: return reel_init_uniform(x, 1, 2);
    case 1: return reel_init_trunc_normal(x, .a = 4, .b = 9);
    case 2: return reel_init_kaiming_normal(x);
    default: return reel_init_orthogonal(x);
    }
}

TEST(parameters_of_any_layout_get_the_same_values_and_stay_trainable) {
    for (int scheme = 0; scheme < 4; scheme++) {
        reel_tensor plain = initialise(scheme, reel_zeros(REEL_SHAPE(3, 5), REEL_F16));
        reel_tensor w = reel_set_requires_grad(reel_zeros(REEL_SHAPE(10, 3), REEL_F16), true);
        reel_tensor view = reel_transpose(reel_slice(w, 0, 0, 10, 2), 0, 1);
        assert_ptr_equal(initialise(scheme, view), view);
        assert_same_bits(view, plain);
        assert_true(largest(reel_abs(reel_slice(w, 0, 1, 10, 2))) == 0);
        assert_true(reel_is_grad_enabled());
        reel_backward(reel_sum(w, REEL_ALL_AXES, false));
        assert_true(smallest(reel_grad(w)) == 1);
        initialise(scheme, reel_zeros(REEL_SHAPE(0, 3), REEL_F32));
        assert_ok();
    }
}

TEST(bad_arguments_are_named_and_change_nothing) {
    reel_tensor w = reel_ones(REEL_SHAPE(1, 2), REEL_F16);
    reel_uniform(REEL_SHAPE(1), 0, 1, REEL_I32);
    assert_error(REEL_ERROR_DTYPE, "uniform", "i32");
    reel_bernoulli(reel_ones(REEL_SHAPE(1), REEL_BOOL));
    assert_error(REEL_ERROR_DTYPE, "bool");
    reel_init_uniform(w, 1, 0);
    assert_error(REEL_ERROR_ARGUMENT, "low and high");
    reel_init_uniform(w, 0, 1e5);
    assert_error(REEL_ERROR_ARGUMENT, "low and high", "f16");
    reel_init_normal(w, 0, -1);
    assert_error(REEL_ERROR_ARGUMENT, "std", "-1");
    reel_init_normal(w, NAN, 1);
    assert_error(REEL_ERROR_ARGUMENT, "mean");
    reel_init_trunc_normal(w, .std = 0);
    assert_error(REEL_ERROR_ARGUMENT, "std");
    reel_init_trunc_normal(w, .a = 3);
    assert_error(REEL_ERROR_ARGUMENT, "a and b");
    reel_init_trunc_normal(w, .a = INFINITY, .b = INFINITY);
    assert_error(REEL_ERROR_ARGUMENT, "a and b");
    reel_init_xavier_normal(w, .gain = NAN);
    assert_error(REEL_ERROR_ARGUMENT, "gain");
    reel_init_kaiming_normal(w, .mode = 7);
    assert_error(REEL_ERROR_ARGUMENT, "mode 7");
    reel_init_kaiming_normal(w, .nonlinearity = 9);
    assert_error(REEL_ERROR_ARGUMENT, "nonlinearity 9");
    reel_init_kaiming_uniform(VECTOR(1));
    assert_error(REEL_ERROR_SHAPE, "kaiming", "2 axes");
    reel_init_orthogonal(VECTOR(1));
    assert_error(REEL_ERROR_SHAPE, "orthogonal", "2 axes");
    reel_init_normal(reel_arange(2, REEL_I64), 0, 1);
    assert_error(REEL_ERROR_DTYPE, "i64");
    reel_init_constant(reel_expand(w, REEL_SHAPE(2, 2)), 0);
    assert_error(REEL_ERROR_ARGUMENT, "share memory");
    reel_init_orthogonal(NULL);
    assert_error(REEL_ERROR_HANDLE, "NULL");
    assert_values(w, 0, 1, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(uniform_and_normal_draws_follow_their_laws_in_every_dtype),
        CASE(uniform_draws_stay_below_the_upper_bound_where_values_are_sparse),
        CASE(bernoulli_draws_follow_each_probability),
        CASE(channel_dropout_keeps_or_drops_each_channel_whole),
        CASE(the_plain_initialisers_take_their_arguments),
        CASE(a_truncated_normal_is_right_in_the_body_and_far_out_in_both_tails),
        CASE(xavier_and_kaiming_scale_by_the_fans),
        CASE(orthogonal_weights_are_orthonormal_to_rounding),
        CASE(orthogonal_weights_favour_no_direction),
        CASE(parameters_of_any_layout_get_the_same_values_and_stay_trainable),
        CASE(bad_arguments_are_named_and_change_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
