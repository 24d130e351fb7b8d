#include "tests/reference/reference.h"

enum { STEPS = 20, GROUPS = 2 };

static reel_optim new_sgd(reel_dtype dtype) {
    reel_params params = reel_params_new();
    reel_params_add(params, "a", reel_set_requires_grad(reel_zeros(REEL_NO_DIMS, dtype), true));
    reel_params_add(params, "b", reel_set_requires_grad(reel_zeros(REEL_NO_DIMS, dtype), true));
    reel_optim sgd = reel_sgd(params, .lr = 0.5, .momentum = 0.5);
    reel_optim_group(sgd, reel_params_matching(params, "b"), .lr = 0.125);
    return sgd;
}

static void follow(const trial *c, void (*attach)(const trial *c, reel_optim sgd), reel_dtype dtype,
                   double tolerance) {
    reel_optim sgd = new_sgd(dtype);
    reel_scope scope = reel_scope_open(); /* the optimizer holds the schedule, and that its parts */
    attach(c, sgd);
    reel_scope_close(scope);
    reel_tensor a = reel_params_at(reel_optim_params(sgd), 0),
                b = reel_params_at(reel_optim_params(sgd), 1);
    double rates[STEPS][GROUPS], path[STEPS][GROUPS], metrics[STEPS] = {0};
    if (has(c, "metrics")) reel_copy_out(tensor(c, "metrics"), metrics, REEL_F64, NULL);
    for (int step = 0; step < STEPS; step++) {
        for (int group = 0; group < GROUPS; group++) rates[step][group] = reel_optim_lr(sgd, group);
        reel_backward(reel_add(a, b));
        reel_optim_step(sgd);
        path[step][0] = reel_item(a);
        path[step][1] = reel_item(b);
        if (has(c, "metrics")) reel_plateau_lr_step(sgd, metrics[step]);
    }
    expect(c, "rates", reel_from_array(rates, REEL_SHAPE(STEPS, GROUPS), REEL_F64), F64_TOLERANCE);
    expect(c, "path", reel_from_array(path, REEL_SHAPE(STEPS, GROUPS), REEL_F64), tolerance);
}

/* Followed by a body that gives `sgd` its schedule. */
#define SCHEDULE(NAME)                                         \
    static void attach_##NAME(const trial *c, reel_optim sgd); \
    SCRIPT(schedule_##NAME) {                                  \
        follow(c, attach_##NAME, REEL_F64, F64_TOLERANCE);     \
        follow(c, attach_##NAME, REEL_F32, 32 * 0x1p-24);      \
    }                                                          \
    static void attach_##NAME(__attribute__((unused)) const trial *c, reel_optim sgd)

SCHEDULE(warmup) { reel_warmup_lr(sgd, integer(c, "steps")); }

SCHEDULE(cosine) {
    OPTIONS(reel_cosine_lr_options, reel_cosine_lr_defaults);
    if (has(c, "warmup")) o.warmup_steps = integer(c, "warmup");
    OPTION(final_factor);
    reel_cosine_lr_with(sgd, integer(c, "steps"), &o);
}

SCHEDULE(cosine_restarts) {
    OPTIONS(reel_cosine_restarts_lr_options, reel_cosine_restarts_lr_defaults);
    OPTION(t_mult);
    OPTION(final_factor);
    reel_cosine_restarts_lr_with(sgd, integer(c, "steps"), &o);
}

SCHEDULE(one_cycle) {
    OPTIONS(reel_one_cycle_lr_options, reel_one_cycle_lr_defaults);
    OPTION(pct_start);
    OPTION(div_factor);
    OPTION(final_div_factor);
    OPTION(base_momentum);
    OPTION(max_momentum);
    OPTION(cycle_momentum);
    OPTION(linear);
    OPTION(three_phase);
    reel_one_cycle_lr_with(sgd, STEPS, &o);
}

SCHEDULE(step) {
    OPTIONS(reel_step_lr_options, reel_step_lr_defaults);
    OPTION(gamma);
    reel_step_lr_with(sgd, integer(c, "step_size"), &o);
}

SCHEDULE(multi_step) {
    OPTIONS(reel_step_lr_options, reel_step_lr_defaults);
    OPTION(gamma);
    reel_shape milestones = list(c, "milestones");
    reel_multi_step_lr_with(sgd, milestones.dim, milestones.rank, &o);
}

SCHEDULE(exponential) { reel_exponential_lr(sgd, number(c, "gamma")); }

SCHEDULE(constant) {
    OPTIONS(reel_constant_lr_options, reel_constant_lr_defaults);
    OPTION(factor);
    reel_constant_lr_with(sgd, integer(c, "total_iters"), &o);
}

SCHEDULE(linear) {
    OPTIONS(reel_linear_lr_options, reel_linear_lr_defaults);
    OPTION(start_factor);
    OPTION(end_factor);
    reel_linear_lr_with(sgd, integer(c, "total_iters"), &o);
}

SCHEDULE(polynomial) {
    OPTIONS(reel_polynomial_lr_options, reel_polynomial_lr_defaults);
    OPTION(power);
    reel_polynomial_lr_with(sgd, integer(c, "total_iters"), &o);
}

static double inverse_power(void *powers, int64_t t, int group) {
    return pow((double)t + 3, ((double *)powers)[group]);
}

SCHEDULE(lambda) {
    static double powers[] = {-0.5, -1};
    reel_lambda_lr(sgd, inverse_power, powers);
}

SCHEDULE(chained) {
    reel_schedule two = reel_chained_lr(sgd, reel_linear_lr(sgd, 6, .start_factor = 0.25),
                                        reel_exponential_lr(sgd, 0.9));
    reel_chained_lr(sgd, two, reel_step_lr(sgd, 7, .gamma = 0.5));
}

SCHEDULE(sequential) {
    reel_schedule two =
        reel_sequential_lr(sgd, reel_constant_lr(sgd, 2), 4, reel_exponential_lr(sgd, 0.8));
    reel_sequential_lr(sgd, two, 11, reel_cosine_restarts_lr(sgd, 4));
}

SCHEDULE(nested) {
    reel_schedule first =
        reel_chained_lr(sgd, reel_exponential_lr(sgd, 0.9), reel_step_lr(sgd, 3, .gamma = 0.5));
    reel_sequential_lr(sgd, first, 8, reel_polynomial_lr(sgd, 10, .power = 2));
}

SCHEDULE(per_epoch) { reel_per_epoch_lr(sgd, reel_cosine_lr(sgd, 7), 3); }

SCHEDULE(plateau) {
    OPTIONS(reel_plateau_lr_options, reel_plateau_lr_defaults);
    OPTION(maximize);
    OPTION(absolute);
    OPTION(threshold);
    OPTION(patience);
    OPTION(cooldown);
    OPTION(factor);
    OPTION(eps);
    OPTION(min_lr);
    if (has(c, "min_lrs")) {
        reel_copy_out(tensor(c, "min_lrs"), o.min_lrs, REEL_F64, NULL);
        o.min_lr_count = GROUPS;
    }
    reel_plateau_lr_with(sgd, &o);
}
