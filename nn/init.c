/* Each scheme makes new values in row-major order, which are then written over the tensor. */
#include "autograd/ops/pointwise/formula.h"

#include <reel/nn/init.h>
#include <reel/random.h>

static bool begin(rl_composite *init, const char *name, reel_tensor x) {
    rl_begin_composite(init, name, x);
    reel_no_grad();
    return reel_ok() && rl_check_float(x, "the tensor");
}

static reel_tensor finish(rl_composite *init, reel_tensor x, reel_tensor values) {
    reel_assign(x, values);
    return rl_end_composite_with(init, NULL, 0) == REEL_OK ? x : rl_invalid;
}

#define OVERWRITE(name, x, VALUES) \
    rl_composite init;             \
    return finish(&init, x, begin(&init, name, x) ? (VALUES) : rl_invalid)

static reel_tensor uniform(reel_tensor x, double low, double high) {
    return reel_uniform(reel_shape_of(x), low, high, reel_dtype_of(x));
}

static reel_tensor normal(reel_tensor x, double mean, double std) {
    return reel_normal(reel_shape_of(x), mean, std, reel_dtype_of(x));
}

reel_tensor reel_init_constant(reel_tensor x, double value) {
    OVERWRITE("init_constant", x, reel_full_like(x, value));
}

reel_tensor reel_init_uniform(reel_tensor x, double low, double high) {
    OVERWRITE("init_uniform", x, uniform(x, low, high));
}

reel_tensor reel_init_normal(reel_tensor x, double mean, double std) {
    OVERWRITE("init_normal", x, normal(x, mean, std));
}

/* The standard normal on [a, b], by inverting its distribution function. */
static reel_tensor draw_body(reel_shape shape, double a, double b) {
    reel_tensor level = reel_uniform(shape, erf(a * M_SQRT1_2), erf(b * M_SQRT1_2), REEL_F64);
    return times(M_SQRT2, reel_erfinv(level));
}

/* From here on erf is too near 1 to be inverted well, and rejection keeps over 9 draws in 10. */
enum { TAIL = 3 };

/* Marsaglia's method: draws from the density z exp(-z^2 / 2) on [a, b], which is easy to invert,
 * and keeps each with probability a / z. NaN marks the places still to fill. */
static reel_tensor draw_tail(reel_shape shape, double a, double b) {
    double mass = -expm1((a - b) * (a / 2 + b / 2));
    reel_scope scope = reel_scope_open();
    reel_tensor z = reel_full(shape, NAN, REEL_F64);
    while (reel_item(reel_sum(reel_isnan(z), REEL_ALL_AXES, false)) > 0) {
        reel_tensor excess = times(-2, reel_log1p(times(-mass, reel_rand(shape, REEL_F64))));
        reel_tensor candidate = reel_hypot(reel_sqrt(excess), reel_scalar(a));
        reel_tensor kept = reel_le(reel_mul(reel_rand(shape, REEL_F64), candidate), reel_scalar(a));
        z = reel_scope_keep_only(scope, reel_where(kept, candidate, z));
    }
    return reel_scope_return(scope, z);
}

static reel_tensor trunc_normal(reel_shape shape, const reel_init_trunc_normal_options *o) {
    double a = (o->a - o->mean) / o->std, b = (o->b - o->mean) / o->std;
    if (!RL_REQUIRE(isfinite(o->mean), REEL_ERROR_ARGUMENT, "mean must be finite, not %g",
                    o->mean) ||
        !RL_REQUIRE(o->std > 0 && isfinite(o->std), REEL_ERROR_ARGUMENT,
                    "std must be finite and positive, not %g", o->std) ||
        !RL_REQUIRE(o->a <= o->b && a < INFINITY && b > -INFINITY, REEL_ERROR_ARGUMENT,
                    "a and b must be in order, and reach to within a finite multiple of std of the "
                    "mean, not %g and %g",
                    o->a, o->b))
        return rl_invalid;
    reel_tensor z = a >= TAIL    ? draw_tail(shape, a, b)
                    : b <= -TAIL ? reel_neg(draw_tail(shape, -b, -a))
                                 : draw_body(shape, a, b);
    return reel_clamp(plus(o->mean, times(o->std, z)), o->a, o->b);
}

reel_tensor reel_init_trunc_normal_with(reel_tensor x,
                                        const reel_init_trunc_normal_options *options) {
    RL_READ_OPTIONS(reel_init_trunc_normal_options, chosen, REEL_INIT_TRUNC_NORMAL_DEFAULTS_,
                    options);
    OVERWRITE("init_trunc_normal", x, trunc_normal(reel_shape_of(x), &chosen));
}

RL_DEFINE_DEFAULTS(reel_init_trunc_normal_defaults, reel_init_trunc_normal_options,
                   REEL_INIT_TRUNC_NORMAL_DEFAULTS_)

double reel_init_gain(reel_nonlinearity nonlinearity, double negative_slope) {
    switch (nonlinearity) {
    case REEL_NONLINEARITY_LINEAR:
    case REEL_NONLINEARITY_SIGMOID: return 1;
    case REEL_NONLINEARITY_TANH: return 5. / 3;
    case REEL_NONLINEARITY_RELU: return M_SQRT2;
    case REEL_NONLINEARITY_SELU: return 0.75;
    case REEL_NONLINEARITY_LEAKY_RELU:
        return RL_REQUIRE(isfinite(negative_slope), REEL_ERROR_ARGUMENT,
                          "the negative slope must be finite, not %g", negative_slope)
                   ? M_SQRT2 / hypot(1, negative_slope)
                   : NAN;
    }
    reel_fail(REEL_ERROR_ARGUMENT, "nonlinearity %d is not a reel_nonlinearity", (int)nonlinearity);
    return NAN;
}

static bool check_weight(reel_tensor x, double gain) {
    return RL_REQUIRE(reel_rank(x) >= 2, REEL_ERROR_SHAPE,
                      "the tensor must have 2 axes or more, not shape %s",
                      RL_SHAPE_TEXT(rl_array_of(x)->layout.shape)) &&
           RL_REQUIRE(isfinite(gain), REEL_ERROR_ARGUMENT, "gain must be finite, not %g", gain);
}

/* Mean 0 and deviation |gain| / sqrt(fan), where the fan-out has this share in the fan. */
static reel_tensor by_fan(reel_tensor x, double gain, double out_share, bool is_uniform) {
    if (!check_weight(x, gain) || reel_numel(x) == 0) return x;
    double count = (double)reel_numel(x);
    double fan_in = count / (double)reel_size(x, 0), fan_out = count / (double)reel_size(x, 1);
    double std = fabs(gain) / sqrt((1 - out_share) * fan_in + out_share * fan_out);
    return is_uniform ? uniform(x, -sqrt(3) * std, sqrt(3) * std) : normal(x, 0, std);
}

static reel_tensor xavier(const char *name, reel_tensor x, bool is_uniform,
                          const reel_init_xavier_options *options) {
    RL_READ_OPTIONS(reel_init_xavier_options, chosen, REEL_INIT_XAVIER_DEFAULTS_, options);
    OVERWRITE(name, x, by_fan(x, chosen.gain, 0.5, is_uniform));
}

reel_tensor reel_init_xavier_uniform_with(reel_tensor x, const reel_init_xavier_options *options) {
    return xavier("init_xavier_uniform", x, true, options);
}

reel_tensor reel_init_xavier_normal_with(reel_tensor x, const reel_init_xavier_options *options) {
    return xavier("init_xavier_normal", x, false, options);
}

RL_DEFINE_DEFAULTS(reel_init_xavier_defaults, reel_init_xavier_options, REEL_INIT_XAVIER_DEFAULTS_)

static double share_of_fan_out(reel_fan_mode mode) {
    if (mode != REEL_FAN_IN && mode != REEL_FAN_OUT)
        reel_fail(REEL_ERROR_ARGUMENT, "mode %d is not a reel_fan_mode", (int)mode);
    return mode == REEL_FAN_OUT;
}

static reel_tensor kaiming(const char *name, reel_tensor x, bool is_uniform,
                           const reel_init_kaiming_options *options) {
    RL_READ_OPTIONS(reel_init_kaiming_options, chosen, REEL_INIT_KAIMING_DEFAULTS_, options);
    OVERWRITE(name, x,
              by_fan(x, reel_init_gain(chosen.nonlinearity, chosen.a),
                     share_of_fan_out(chosen.mode), is_uniform));
}

reel_tensor reel_init_kaiming_uniform_with(reel_tensor x,
                                           const reel_init_kaiming_options *options) {
    return kaiming("init_kaiming_uniform", x, true, options);
}

reel_tensor reel_init_kaiming_normal_with(reel_tensor x, const reel_init_kaiming_options *options) {
    return kaiming("init_kaiming_normal", x, false, options);
}

RL_DEFINE_DEFAULTS(reel_init_kaiming_defaults, reel_init_kaiming_options,
                   REEL_INIT_KAIMING_DEFAULTS_)

/* Gram and Schmidt's QR of the rows, in place. Going by halves puts the work in large products. */
static void orthonormalize(reel_tensor rows) {
    reel_scope scope = reel_scope_open();
    int64_t count = reel_size(rows, 0);
    if (count == 1) {
        reel_tensor squares = reel_sum(reel_square(rows), REEL_ALL_AXES, false);
        reel_assign(rows, reel_div(rows, reel_sqrt(squares)));
    } else if (count > 1) {
        reel_tensor done = reel_slice(rows, 0, 0, count / 2, 1),
                    rest = reel_slice(rows, 0, count / 2, count, 1);
        orthonormalize(done);
        reel_assign(rest, reel_sub(rest, reel_matmul(reel_linear(rest, done, NULL), done)));
        orthonormalize(rest);
    }
    reel_scope_close(scope);
}

/* R's diagonal comes out positive, so from normal draws every Q is equally likely. */
static reel_tensor orthogonal(reel_tensor x, double gain) {
    if (!check_weight(x, gain) || reel_numel(x) == 0) return x;
    int64_t rows = reel_size(x, 0), columns = reel_numel(x) / rows;
    reel_use_device(REEL_CPU);
    reel_tensor q = reel_randn(REEL_SHAPE(RL_MIN(rows, columns), RL_MAX(rows, columns)), REEL_F64);
    orthonormalize(q);
    orthonormalize(q); /* removes the first pass's rounding errors */
    return reel_reshape(times(gain, rows > columns ? reel_transpose(q, 0, 1) : q),
                        reel_shape_of(x));
}

reel_tensor reel_init_orthogonal_with(reel_tensor x, const reel_init_orthogonal_options *options) {
    RL_READ_OPTIONS(reel_init_orthogonal_options, chosen, REEL_INIT_ORTHOGONAL_DEFAULTS_, options);
    OVERWRITE("init_orthogonal", x, orthogonal(x, chosen.gain));
}

RL_DEFINE_DEFAULTS(reel_init_orthogonal_defaults, reel_init_orthogonal_options,
                   REEL_INIT_ORTHOGONAL_DEFAULTS_)
