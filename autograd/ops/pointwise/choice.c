/* Ops whose every result is one of several candidates. */
#include "autograd/ops/pointwise/formula.h"

static void where_forward(reel_op_call *call) {
    call->out[0] = rl_choose(call->in[0], call->in[1], call->in[2]);
}

static void where_backward(reel_op_call *call) {
    reel_tensor condition = call->in[0], g = call->grad_out[0];
    if (call->needs_grad[1]) call->grad_in[1] = reel_where(condition, g, zero());
    if (call->needs_grad[2]) call->grad_in[2] = reel_where(condition, zero(), g);
}

RL_OP(where, .forward = where_forward, .backward = where_backward,
      .saves = {RL_NOTHING, REEL_IN(0), REEL_IN(0)});

reel_tensor reel_where(reel_tensor condition, reel_tensor a, reel_tensor b) {
    return RL_APPLY(where, NULL, 1, condition, a, b);
}

/* The gradient of an operand that has won, lost or tied. */
static reel_tensor share(reel_tensor g, reel_tensor lost, reel_tensor a, reel_tensor b) {
    return reel_where(lost, zero(), reel_where(reel_eq(a, b), reel_mul(g, reel_scalar(0.5)), g));
}

RL_BINARY_OP(maximum, REEL_CAST_NONE, rl_arithmetic(RL_MAXIMUM, a, b, NULL), RL_A | RL_B,
             share(g, reel_lt(a, b), a, b), RL_A | RL_B, share(g, reel_lt(b, a), a, b))

RL_BINARY_OP(minimum, REEL_CAST_NONE, rl_arithmetic(RL_MINIMUM, a, b, NULL), RL_A | RL_B,
             share(g, reel_gt(a, b), a, b), RL_A | RL_B, share(g, reel_gt(b, a), a, b))

static double largest_finite(reel_dtype dtype) {
    if (rl_is_half(dtype)) return dtype == REEL_F16 ? 0x1.FFCp15 : 0x1.FEp127;
    return dtype == REEL_F32 ? FLT_MAX : DBL_MAX;
}

/* Whether the dtype holds the number, give or take rounding. */
static bool is_in_range(double value, reel_dtype dtype) {
    rl_number held = rl_convert_number((rl_number){.real = value}, REEL_F64, dtype);
    if (reel_dtype_is_float(dtype)) return isfinite(held.real) || !isfinite(value);
    return dtype == REEL_BOOL || (double)held.integer == trunc(value);
}

static reel_tensor number_like(reel_tensor x, double value, const char *what) {
    reel_dtype dtype = reel_dtype_of(x);
    if (!RL_REQUIRE(is_in_range(value, dtype), REEL_ERROR_ARGUMENT,
                    "%s is %g, which %s cannot hold", what, value, reel_dtype_name(dtype)))
        return rl_invalid;
    return reel_full(REEL_NO_DIMS, value, dtype);
}

static reel_tensor masked_fill(reel_tensor x, reel_tensor mask, double value) {
    reel_dtype dtype = reel_dtype_of(mask);
    if (!RL_REQUIRE(dtype == REEL_BOOL, REEL_ERROR_DTYPE, "the mask must be bool, not %s",
                    reel_dtype_name(dtype)))
        return rl_invalid;
    return reel_where(mask, number_like(x, value, "the value"), x);
}

reel_tensor reel_masked_fill(reel_tensor x, reel_tensor mask, double value) {
    RL_COMPOSITE("masked_fill", x, masked_fill(x, mask, value));
}

/* A bound past the dtype's range, on its own side, binds nothing. */
static reel_tensor bounded(reel_tensor x, rl_opcode opcode, double bound, const char *what) {
    bool outward = opcode == RL_MAXIMUM ? bound < 0 : bound > 0;
    if (outward && (isinf(bound) || !is_in_range(bound, reel_dtype_of(x)))) return x;
    return rl_arithmetic(opcode, x, number_like(x, bound, what), NULL);
}

typedef struct interval {
    double min, max;
} interval;

static reel_tensor clamped(reel_tensor x, interval bounds) {
    bool whole = bounds.min == floor(bounds.min) && bounds.max == floor(bounds.max);
    reel_dtype dtype = rl_result_dtype(x, whole ? zero() : reel_scalar(0), NULL);
    reel_tensor raised = bounded(rl_in_dtype(x, dtype), RL_MAXIMUM, bounds.min, "min");
    reel_tensor result = bounded(raised, RL_MINIMUM, bounds.max, "max");
    return result == x ? rl_copy(x) : result;
}

static void clamp_forward(reel_op_call *call) {
    call->out[0] = clamped(call->in[0], *(const interval *)call->attrs);
}

/* The input is not widened, so that it meets the bounds as they were rounded for the result. */
static void clamp_backward(reel_op_call *call) {
    const interval *bounds = call->attrs;
    reel_tensor x = call->in[0];
    reel_tensor above =
        bounds->min == -INFINITY ? reel_eq(x, x) : reel_gt(x, reel_scalar(bounds->min));
    reel_tensor below = bounds->max == INFINITY ? above : reel_lt(x, reel_scalar(bounds->max));
    reel_tensor inside = reel_logical_and(above, below);
    call->grad_in[0] = reel_where(inside, call->grad_out[0], zero());
}

RL_OP(clamp, .forward = clamp_forward, .backward = clamp_backward, .attrs_size = sizeof(interval),
      .saves = {RL_X});

reel_tensor reel_clamp(reel_tensor x, double min, double max) {
    return RL_APPLY(clamp, (&(interval){min, max}), 1, x);
}

static reel_tensor saturated(reel_tensor x, double value) {
    double limit = largest_finite(reel_dtype_of(x));
    return reel_full(REEL_NO_DIMS, isfinite(value) ? fmin(fmax(value, -limit), limit) : value,
                     reel_dtype_of(x));
}

static reel_tensor nan_to_num(reel_tensor x, const reel_nan_to_num_options *o) {
    if (!reel_dtype_is_float(reel_dtype_of(x))) return reel_clone(x);
    reel_tensor y = reel_where(reel_isnan(x), saturated(x, o->nan), x);
    y = reel_where(reel_eq(x, reel_scalar(INFINITY)), saturated(x, o->posinf), y);
    return reel_where(reel_eq(x, reel_scalar(-INFINITY)), saturated(x, o->neginf), y);
}

reel_tensor reel_nan_to_num_with(reel_tensor x, const reel_nan_to_num_options *options) {
    RL_READ_OPTIONS(reel_nan_to_num_options, chosen, REEL_NAN_TO_NUM_DEFAULTS_, options);
    RL_COMPOSITE("nan_to_num", x, nan_to_num(x, &chosen));
}

RL_DEFINE_DEFAULTS(reel_nan_to_num_defaults, reel_nan_to_num_options, REEL_NAN_TO_NUM_DEFAULTS_)
