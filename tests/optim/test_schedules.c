/* Schedules. Cosine and one-cycle rates are from CosineAnnealingLR and OneCycleLR in PyTorch 2.14,
 * but for the last of each list, which is past the end. */
#include "tests/optim/bowl.h"

static reel_tensor rates(reel_optim optim, int group, int count) {
    double seen[16];
    for (int i = 0; i < count; i++) {
        seen[i] = reel_optim_lr(optim, group);
        reel_optim_step(optim);
    }
    return tensor_of(REEL_F64, REEL_SHAPE(count), seen, count);
}

#define assert_rates(optim, group, ...)                                                  \
    assert_values(rates(optim, group, REEL_COUNT_(double, __VA_ARGS__)), BOWL_TOLERANCE, \
                  __VA_ARGS__)

TEST(warmup_scales_each_groups_own_rate) {
    reel_params params = bowl();
    reel_optim sgd = reel_sgd(params, .lr = 2);
    reel_optim_group(sgd, params, .lr = 8);
    reel_warmup_lr(sgd, 4);
    assert_rates(sgd, 0, 0.5, 1);
    assert_rates(sgd, 1, 6, 8, 8, 8);
}

TEST(cosine_falls_to_its_final_factor) {
    reel_optim sgd = reel_sgd(bowl(), .lr = 2);
    reel_cosine_lr(sgd, 5, .final_factor = 0.1);
    assert_rates(sgd, 0, 2, 1.82811529494, 1.37811529494, 0.821884705063, 0.371884705063, 0.2, 0.2);
    reel_cosine_lr(sgd, 4, .warmup_steps = 2); /* replaces the first, and starts anew */
    assert_rates(sgd, 0, 1, 2, 2, 1, 0, 0);
}

TEST(one_cycle_rises_and_falls) {
    reel_optim sgd = reel_sgd(bowl(), .lr = 2);
    reel_one_cycle_lr(sgd, 10);
    assert_rates(sgd, 0, 0.08, 1.04, 2, 1.90096926403, 1.6234913079, 1.22252404387, 0.777483956127,
                 0.3765166921, 0.0990387359731, 8e-6, 8e-6);
    reel_one_cycle_lr(sgd, 5, .pct_start = 0.5, .div_factor = 10, .final_div_factor = 2);
    assert_rates(sgd, 0, 0.2, 1.55, 1.81856614466, 0.756433855344, 0.1, 0.1);
}

static reel_tensor descend_in_a_cycle(reel_optim optim, bool cycle_momentum) {
    reel_scope scope = reel_scope_open(); /* the optimizer holds the schedule */
    reel_one_cycle_lr(optim, 10, .cycle_momentum = cycle_momentum);
    reel_scope_close(scope);
    return descend(optim);
}

TEST(one_cycle_steers_momentum_and_beta1) {
    assert_values(descend_in_a_cycle(reel_sgd(bowl(), .lr = 0.1), true), BOWL_TOLERANCE,
                  0.153348712343, 0.896023710927, -3.14840378252);
    assert_values(descend_in_a_cycle(reel_adam(bowl(), .lr = 0.1), true), BOWL_TOLERANCE,
                  0.738838910361, -1.73641088132, 2.73566080337);
    assert_values(descend_in_a_cycle(reel_sgd(bowl(), .lr = 0.1, .momentum = 0.5), false),
                  BOWL_TOLERANCE, 0.487863375742, -0.240920636056, -0.807675911425);
}

TEST(a_bad_schedule_is_named_and_not_attached) {
    reel_optim sgd = reel_sgd(bowl(), .lr = 2);
    reel_warmup_lr(sgd, 0);
    assert_error(REEL_ERROR_ARGUMENT, "at least 1 step");
    reel_cosine_lr(sgd, 5, .warmup_steps = 6);
    assert_error(REEL_ERROR_ARGUMENT, "warmup");
    reel_cosine_lr(sgd, 5, .final_factor = -1);
    assert_error(REEL_ERROR_ARGUMENT, "final_factor");
    reel_one_cycle_lr(sgd, 5, .pct_start = 2);
    assert_error(REEL_ERROR_ARGUMENT, "pct_start");
    reel_one_cycle_lr(sgd, 5, .div_factor = 0);
    assert_error(REEL_ERROR_ARGUMENT, "div_factor");
    reel_one_cycle_lr(sgd, 5, .max_momentum = 1);
    assert_error(REEL_ERROR_ARGUMENT, "max_momentum");
    reel_step_lr(sgd, 0);
    assert_error(REEL_ERROR_ARGUMENT, "step_size");
    reel_exponential_lr(sgd, NAN);
    assert_error(REEL_ERROR_ARGUMENT, "gamma");
    reel_multi_step_lr(sgd, (int64_t[]){-3}, 1);
    assert_error(REEL_ERROR_ARGUMENT, "milestone", "-3");
    reel_multi_step_lr(sgd, NULL, 1);
    assert_error(REEL_ERROR_ARGUMENT, "milestones are NULL");
    reel_constant_lr(sgd, 5, .factor = -1);
    assert_error(REEL_ERROR_ARGUMENT, "factor");
    reel_linear_lr(sgd, 5, .end_factor = INFINITY);
    assert_error(REEL_ERROR_ARGUMENT, "end_factor");
    reel_polynomial_lr(sgd, 5, .power = -1);
    assert_error(REEL_ERROR_ARGUMENT, "power");
    reel_cosine_restarts_lr(sgd, 5, .t_mult = 0);
    assert_error(REEL_ERROR_ARGUMENT, "t_mult");
    reel_lambda_lr(sgd, NULL, NULL);
    assert_error(REEL_ERROR_ARGUMENT, "function");
    reel_schedule other = reel_warmup_lr(reel_sgd(bowl()), 2);
    reel_chained_lr(sgd, other, NULL);
    assert_error(REEL_ERROR_HANDLE, "schedule");
    reel_sequential_lr(sgd, other, -1, other);
    assert_error(REEL_ERROR_ARGUMENT, "milestone");
    reel_per_epoch_lr(sgd, other, 0);
    assert_error(REEL_ERROR_ARGUMENT, "steps_per_epoch");
    reel_plateau_lr(sgd, .factor = 1);
    assert_error(REEL_ERROR_ARGUMENT, "factor");
    reel_plateau_lr(sgd, .min_lr_count = 17);
    assert_error(REEL_ERROR_ARGUMENT, "min_lr_count", "17");
    reel_plateau_lr(sgd, .min_lrs = {0, 0.1});
    assert_error(REEL_ERROR_ARGUMENT, "min_lrs needs min_lr_count");
    reel_plateau_lr_step(sgd, 1);
    assert_error(REEL_ERROR_ARGUMENT, "call reel_plateau_lr first");
    assert_rates(sgd, 0, 2, 2);
}

static double stored(void *factor, int64_t t, int group) {
    return (void)t, (void)group, *(double *)factor;
}

TEST(a_bad_factor_stops_the_step) {
    reel_optim sgd = reel_sgd(bowl());
    reel_tensor w = reel_params_at(reel_optim_params(sgd), 0);
    reel_lambda_lr(sgd, stored, &(double){NAN});
    reel_set_grad(w, w);
    assert_false(reel_optim_step(sgd));
    assert_error(REEL_ERROR_ARGUMENT, "schedule's factor", "nan");
    assert_values(w, 0, 1, -2, 3);
    assert_int_equal(reel_optim_steps(sgd), 0);
}

TEST(a_plateau_multiplies_any_schedule) {
    reel_optim sgd = reel_sgd(bowl(), .lr = 8);
    reel_warmup_lr(sgd, 4);
    reel_plateau_lr(sgd, .patience = 0, .factor = 0.5, .min_lr = 4);
    assert_false(reel_plateau_lr_step(sgd, 1));
    assert_rates(sgd, 0, 2, 4);
    assert_true(reel_plateau_lr_step(sgd, 1));
    assert_false(reel_plateau_lr_step(sgd, 1));
    assert_rates(sgd, 0, 3, 4, 4);
}

TEST(a_cycle_steers_momentum_from_inside_other_schedules) {
    reel_optim lent = reel_sgd(bowl()), sgd = reel_sgd(bowl(), .lr = 0.1);
    reel_schedule cycle = reel_one_cycle_lr(lent, 10), level = reel_warmup_lr(lent, 1);
    reel_sequential_lr(sgd, level, 0, reel_chained_lr(lent, cycle, level));
    assert_same_bits(descend(sgd), descend_in_a_cycle(reel_sgd(bowl(), .lr = 0.1), true));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(warmup_scales_each_groups_own_rate),
        CASE(cosine_falls_to_its_final_factor),
        CASE(one_cycle_rises_and_falls),
        CASE(one_cycle_steers_momentum_and_beta1),
        CASE(a_bad_schedule_is_named_and_not_attached),
        CASE(a_bad_factor_stops_the_step),
        CASE(a_plateau_multiplies_any_schedule),
        CASE(a_cycle_steers_momentum_from_inside_other_schedules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
