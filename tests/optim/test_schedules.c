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
    reel_warmup(sgd, 4);
    assert_rates(sgd, 0, 0.5, 1);
    assert_rates(sgd, 1, 6, 8, 8, 8);
}

TEST(cosine_falls_to_its_final_factor) {
    reel_optim sgd = reel_sgd(bowl(), .lr = 2);
    reel_cosine(sgd, 5, .final_factor = 0.1);
    assert_rates(sgd, 0, 2, 1.82811529494, 1.37811529494, 0.821884705063, 0.371884705063, 0.2, 0.2);
    reel_cosine(sgd, 4, .warmup = 2); /* replaces the first, and starts anew */
    assert_rates(sgd, 0, 1, 2, 2, 1, 0, 0);
}

TEST(one_cycle_rises_and_falls) {
    reel_optim sgd = reel_sgd(bowl(), .lr = 2);
    reel_one_cycle(sgd, 10);
    assert_rates(sgd, 0, 0.08, 1.04, 2, 1.90096926403, 1.6234913079, 1.22252404387, 0.777483956127,
                 0.3765166921, 0.0990387359731, 8e-6, 8e-6);
    reel_one_cycle(sgd, 5, .pct_start = 0.5, .div_factor = 10, .final_div_factor = 2);
    assert_rates(sgd, 0, 0.2, 1.55, 1.81856614466, 0.756433855344, 0.1, 0.1);
}

static reel_tensor descend_in_a_cycle(reel_optim optim, bool cycle_momentum) {
    reel_scope scope = reel_scope_open(); /* the optimizer holds the schedule */
    reel_one_cycle(optim, 10, .cycle_momentum = cycle_momentum);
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
    reel_warmup(sgd, 0);
    assert_error(REEL_ERROR_ARGUMENT, "at least 1 step");
    reel_cosine(sgd, 5, .warmup = 6);
    assert_error(REEL_ERROR_ARGUMENT, "warmup");
    reel_cosine(sgd, 5, .final_factor = -1);
    assert_error(REEL_ERROR_ARGUMENT, "final_factor");
    reel_one_cycle(sgd, 5, .pct_start = 2);
    assert_error(REEL_ERROR_ARGUMENT, "pct_start");
    reel_one_cycle(sgd, 5, .div_factor = 0);
    assert_error(REEL_ERROR_ARGUMENT, "div_factor");
    reel_one_cycle(sgd, 5, .max_momentum = 1);
    assert_error(REEL_ERROR_ARGUMENT, "max_momentum");
    assert_rates(sgd, 0, 2, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(warmup_scales_each_groups_own_rate),
        CASE(cosine_falls_to_its_final_factor),
        CASE(one_cycle_rises_and_falls),
        CASE(one_cycle_steers_momentum_and_beta1),
        CASE(a_bad_schedule_is_named_and_not_attached),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
