/* Optimizers that scale each parameter's step by its own size. */
#include "optim/rules.h"

#include <float.h>

enum { ROW_VAR, COL_VAR, VARIANCE };

static reel_tensor zeros_along(reel_tensor weight, int axis_from_end) {
    reel_shape shape = reel_shape_of(weight);
    shape.dim[shape.rank - axis_from_end] = 1;
    return reel_zeros(shape, reel_dtype_of(weight));
}

static void adafactor_start(reel_rule_call *c) {
    bool factored = reel_rank(c->weight) >= 2;
    c->state[ROW_VAR] = factored ? zeros_along(c->weight, 1) : NULL;
    c->state[COL_VAR] = factored ? zeros_along(c->weight, 2) : NULL;
    if (factored) c->state[VARIANCE] = NULL;
}

/* The average of g^2. For a matrix it is rebuilt as row mean * column mean / overall mean. */
static reel_tensor second_moment(reel_rule_call *c, double keep, double eps) {
    reel_tensor *state = c->state, squares = reel_square(c->grad);
    if (state[VARIANCE]) return state[VARIANCE] = rl_blend(state[VARIANCE], keep, squares);
    state[ROW_VAR] = rl_blend(state[ROW_VAR], keep, reel_mean(squares, REEL_AXES(-1), true));
    state[COL_VAR] = rl_blend(state[COL_VAR], keep, reel_mean(squares, REEL_AXES(-2), true));
    reel_tensor overall = rl_at_least(reel_mean(state[ROW_VAR], REEL_AXES(-2), true), eps);
    return reel_mul(reel_div(state[ROW_VAR], overall), state[COL_VAR]);
}

static reel_tensor root_mean_square(reel_tensor x) {
    return reel_sqrt(reel_mean(reel_square(x), REEL_ALL_AXES, false));
}

/* w -= min(lr, 1 / sqrt(t)) max(eps2, rms(w)) u / max(1, rms(u) / d), where u = g / sqrt(v). */
static void adafactor_update(reel_rule_call *c) {
    const reel_adafactor_options *o = c->attrs;
    double t = (double)c->step, eps1 = o->eps1;
    if (isnan(eps1)) eps1 = reel_dtype_of(c->weight) == REEL_F64 ? DBL_EPSILON : FLT_EPSILON;
    reel_tensor size = rl_at_least(root_mean_square(c->weight), o->eps2);
    reel_tensor variance = second_moment(c, 1 - pow(t, o->beta2_decay), eps1);
    reel_tensor u = reel_div(c->grad, rl_at_least(reel_sqrt(variance), eps1));
    reel_tensor excess = rl_at_least(rl_times(root_mean_square(u), 1 / o->d), 1);
    rl_decay_weight(c);
    rl_descend(c, fmin(c->lr, 1 / sqrt(t)), reel_mul(u, reel_div(size, excess)));
}

static bool check_adafactor(const reel_adafactor_options *o) {
    return RL_REQUIRE(o->beta2_decay <= 0, REEL_ERROR_ARGUMENT,
                      "beta2_decay must be at most 0, not %g", o->beta2_decay) &&
           RL_REQUIRE(o->d >= 1, REEL_ERROR_ARGUMENT, "d must be at least 1, not %g", o->d) &&
           (isnan(o->eps1) || rl_check_setting("eps1", o->eps1)) &&
           rl_check_setting("eps2", o->eps2);
}

RL_OPTIMIZER(adafactor, REEL_ADAFACTOR_DEFAULTS_, 0, check_adafactor(&o),
             .state = {"row_var", "col_var", "variance"}, .start = adafactor_start,
             .momentum = REEL_MOMENTUM_NONE)

/* `ratio`, or 1 where either of the lengths that it comes from is 0. */
static reel_tensor trust(reel_tensor ratio, reel_tensor a, reel_tensor b) {
    return reel_where(reel_eq(reel_minimum(a, b), reel_scalar(0)), reel_scalar(1), ratio);
}

/* w -= lr u |w| / |u|, where u = m' / (sqrt(v') + eps) + weight_decay w. */
static void lamb_update(reel_rule_call *c) {
    const reel_lamb_options *o = c->attrs;
    rl_advance_moments(c, o->beta2);
    double m_filled = o->bias_correction ? rl_filled(c, c->momentum) : 1;
    double v_filled = o->bias_correction ? rl_filled(c, o->beta2) : 1;
    reel_tensor u =
        rl_over_root(rl_times(c->state[RL_M], 1 / m_filled), c->state[RL_V], v_filled, o->eps);
    u = rl_add_times(u, c->weight_decay, c->weight);
    if (o->adapt_vectors || reel_rank(u) >= 2) {
        reel_tensor w_length = rl_length(c->weight), u_length = rl_length(reel_materialize(u));
        u = reel_mul(u, rl_at_most(trust(reel_div(w_length, u_length), w_length, u_length),
                                   o->max_trust_ratio));
    }
    rl_descend(c, c->lr, u);
}

RL_OPTIMIZER(lamb, REEL_LAMB_DEFAULTS_, o.beta1,
             RL_CHECK_ADAM(o) &&
                 RL_REQUIRE(o.max_trust_ratio > 0, REEL_ERROR_ARGUMENT,
                            "max_trust_ratio must be above 0, not %g", o.max_trust_ratio),
             .state = {RL_ADAM_STATE}, .momentum = REEL_MOMENTUM_BETA1)

/* v = momentum v + lr ratio (g + weight_decay w), and w -= v. */
static void lars_update(reel_rule_call *c) {
    const reel_lars_options *o = c->attrs;
    reel_tensor step = rl_add_times(c->grad, c->weight_decay, c->weight);
    if (o->adapt_vectors || reel_rank(step) >= 2) {
        reel_tensor w_length = rl_length(c->weight), g_length = rl_length(c->grad);
        reel_tensor ratio = reel_div(rl_times(w_length, o->trust_coefficient),
                                     rl_add_times(g_length, c->weight_decay, w_length));
        step = reel_mul(step, trust(ratio, w_length, g_length));
    }
    c->state[0] = rl_add_times(rl_times(step, c->lr), c->momentum, c->state[0]);
    rl_descend(c, 1, c->state[0]);
}

RL_OPTIMIZER(lars, REEL_LARS_DEFAULTS_, o.momentum,
             rl_check_setting("trust_coefficient", o.trust_coefficient),
             .state = {"momentum_buffer"})
