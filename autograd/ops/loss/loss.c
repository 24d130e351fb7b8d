#include "autograd/ops/loss/loss.h"

#include "autograd/ops/autocast.h"

#include <float.h>
#include <math.h>

reel_dtype rl_begin_loss(reel_tensor a, reel_tensor b) {
    bool widens = rl_autocast_dtype(REEL_CAST_F32) == REEL_F32;
    rl_settings_now()->autocast = NULL;
    reel_dtype dtype = rl_tensor_use(b) ? rl_result_dtype(a, b, NULL) : REEL_F32;
    return widens ? rl_compute_dtype(dtype) : dtype;
}

reel_tensor rl_reduce_losses(reel_tensor losses, reel_reduction reduction) {
    switch (reduction) {
    case REEL_MEAN: return reel_mean(losses, REEL_ALL_AXES, false);
    case REEL_SUM: return reel_sum(losses, REEL_ALL_AXES, false);
    case REEL_NO_REDUCTION: return losses;
    default:
        reel_fail(REEL_ERROR_ARGUMENT,
                  "the reduction %d is not REEL_MEAN, REEL_SUM or REEL_NO_REDUCTION",
                  (int)reduction);
        return rl_invalid;
    }
}

reel_tensor rl_reduce_by_shares(reel_tensor losses, reel_reduction reduction, reel_tensor shares) {
    if (reduction != REEL_MEAN) return rl_reduce_losses(losses, reduction);
    reel_tensor total = reel_sum(reel_expand(shares, reel_shape_of(losses)), REEL_ALL_AXES, false);
    total = rl_in_dtype(total, reel_dtype_of(losses));
    return reel_div(rl_reduce_losses(losses, REEL_SUM),
                    reel_where(reel_eq(total, reel_integer(0)), reel_scalar(INFINITY), total));
}

/* A plain number stops being one here, so it moves to the loss's device first. */
static reel_tensor converted(reel_tensor x, reel_dtype dtype) {
    if (rl_array_is_weak(rl_array_of(x))) x = rl_on_device(x, rl_default_device());
    return rl_in_dtype(x, dtype);
}

static bool pair(reel_tensor *a, const char *a_name, reel_tensor *b, const char *b_name,
                 bool broadcast) {
    reel_shape a_shape = reel_shape_of(*a), b_shape = reel_shape_of(*b), both;
    bool fit = broadcast ? rl_broadcast_shapes(&a_shape, &b_shape, &both)
                         : rl_same_shape(&a_shape, &b_shape);
    if (!rl_check_float(*a, a_name) ||
        !RL_REQUIRE(fit, REEL_ERROR_SHAPE, "%s %s and %s %s must %s", a_name,
                    RL_SHAPE_TEXT(a_shape), b_name, RL_SHAPE_TEXT(b_shape),
                    broadcast ? "broadcast" : "have the same shape"))
        return false;
    reel_dtype dtype = rl_compute_dtype(rl_result_dtype(*a, *b, NULL));
    *a = converted(*a, dtype);
    *b = converted(*b, dtype);
    return reel_ok();
}

bool rl_pair_alike(reel_tensor *a, const char *a_name, reel_tensor *b, const char *b_name) {
    return pair(a, a_name, b, b_name, false);
}

bool rl_pair_broadcast(reel_tensor *a, const char *a_name, reel_tensor *b, const char *b_name) {
    return pair(a, a_name, b, b_name, true);
}

reel_tensor rl_fit_to(reel_tensor x, reel_tensor other, const char *what) {
    if (!other) return NULL;
    reel_shape shape = reel_shape_of(x), other_shape = reel_shape_of(other);
    return RL_REQUIRE(rl_broadcasts_to(&other_shape, &shape), REEL_ERROR_SHAPE,
                      "%s has shape %s, which does not broadcast to %s", what,
                      RL_SHAPE_TEXT(other_shape), RL_SHAPE_TEXT(shape))
               ? converted(other, reel_dtype_of(x))
               : rl_invalid;
}

bool rl_check_above_zero(double value, const char *what) {
    return RL_REQUIRE(value > 0, REEL_ERROR_ARGUMENT, "%s must be above 0, not %g", what, value);
}

bool rl_check_zero_or_more(double value, const char *what) {
    return RL_REQUIRE(value >= 0, REEL_ERROR_ARGUMENT, "%s must be 0 or more, not %g", what, value);
}

static reel_tensor is_zero(reel_tensor x) { return reel_eq(x, reel_integer(0)); }

/* Only infinities are replaced, so that a weight of 0 still has its gradient. */
reel_tensor rl_weigh(reel_tensor weight, reel_tensor x) {
    if (!weight) return x;
    return reel_mul(weight,
                    reel_masked_fill(x, reel_logical_and(is_zero(weight), reel_isinf(x)), 0));
}

reel_tensor rl_weigh_log(reel_tensor weight, reel_tensor x) {
    reel_tensor both_zero = reel_logical_and(is_zero(weight), is_zero(x));
    return rl_weigh(weight, reel_log(reel_masked_fill(x, both_zero, 1)));
}

reel_tensor rl_at_least(reel_tensor x, double least) {
    return reel_where(reel_lt(x, reel_scalar(least)), plus(least, reel_sub(x, reel_detach(x))), x);
}

/* For gamma < 1 the power's slope at 0 is infinite, though that of the whole loss is 0. */
reel_tensor rl_focus(reel_tensor miss, double gamma) {
    if (!rl_check_zero_or_more(gamma, ".gamma")) return rl_invalid;
    if (gamma == 0) return reel_scalar(1);
    if (gamma == 1) return miss;
    if (gamma == 2) return reel_square(miss);
    reel_tensor certain = reel_lt(miss, reel_scalar(FLT_MIN));
    return reel_masked_fill(reel_pow(reel_masked_fill(miss, certain, 1), reel_scalar(gamma)),
                            certain, 0);
}
