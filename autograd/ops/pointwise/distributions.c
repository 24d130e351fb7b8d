/* Draws from distributions with parameters. Half precision is drawn in f32 and rounded once. */
#include "autograd/ops/pointwise/formula.h"

#include <reel/random.h>

typedef reel_tensor distribution(reel_shape shape, reel_dtype dtype, double a, double b);

static reel_tensor draw(const char *name, distribution *from, reel_shape shape, reel_dtype dtype,
                        double a, double b) {
    rl_frame frame;
    rl_frame_enter(&frame, RL_FRAME_OP, name);
    reel_scope scope = rl_scope_enter();
    bool real = RL_REQUIRE(reel_dtype_is_float(dtype), REEL_ERROR_DTYPE,
                           "the dtype must be floating point, not %s", reel_dtype_name(dtype));
    reel_tensor x = rl_scope_leave_returning(scope, real ? from(shape, dtype, a, b) : rl_invalid);
    rl_frame_leave(&frame);
    return x;
}

static double rounded(double value, reel_dtype dtype) {
    return rl_convert_number((rl_number){.real = value}, REEL_F64, dtype).real;
}

/* The dtype's largest value below `high`, which it holds. */
static double just_below(double high, reel_dtype dtype) {
    double gap = high - nextafter(high, -INFINITY);
    while (rounded(high - gap, dtype) == high) gap *= 2;
    return rounded(high - gap, dtype);
}

static reel_tensor uniform(reel_shape shape, reel_dtype dtype, double low, double high) {
    reel_dtype wide = rl_compute_dtype(dtype);
    double first = rounded(low, dtype), end = rounded(high, dtype);
    if (!RL_REQUIRE(
            low <= high && isfinite(rounded(end - first, wide)), REEL_ERROR_ARGUMENT,
            "low and high must be in order and a finite distance apart in %s, not %g and %g",
            reel_dtype_name(dtype), low, high))
        return rl_invalid;
    reel_tensor x = reel_fma(reel_rand(shape, wide), reel_scalar(high - low), reel_scalar(low));
    /* Rounding may reach `high`. */
    return reel_clamp(rl_in_dtype(x, dtype), first, fmax(first, just_below(end, dtype)));
}

reel_tensor reel_uniform(reel_shape shape, double low, double high, reel_dtype dtype) {
    return draw("uniform", uniform, shape, dtype, low, high);
}

static reel_tensor normal(reel_shape shape, reel_dtype dtype, double mean, double std) {
    if (!RL_REQUIRE(isfinite(mean), REEL_ERROR_ARGUMENT, "mean must be finite, not %g", mean) ||
        !RL_REQUIRE(std >= 0 && isfinite(std), REEL_ERROR_ARGUMENT,
                    "std must be finite and 0 or more, not %g", std))
        return rl_invalid;
    reel_tensor z = reel_randn(shape, rl_compute_dtype(dtype));
    return rl_in_dtype(reel_fma(z, reel_scalar(std), reel_scalar(mean)), dtype);
}

reel_tensor reel_normal(reel_shape shape, double mean, double std, reel_dtype dtype) {
    return draw("normal", normal, shape, dtype, mean, std);
}

/* A bad probability gives NaN, since raising an error would mean waiting for the device. */
static reel_tensor toss(reel_tensor p) {
    reel_tensor heads = as(p, reel_lt(reel_rand(reel_shape_of(p), reel_dtype_of(p)), p));
    return reel_where(reel_eq(p, reel_clamp(p, 0, 1)), heads, reel_scalar(NAN));
}

RL_UNARY_OP(bernoulli, REEL_CAST_NONE, of_floats(toss, x), RL_NOTHING, flat(g))
