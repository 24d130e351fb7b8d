/* What the rule interface promises, and the built-in rules' edges. */
#include "tests/optim/bowl.h"
#include "tests/optim/kinds.h"

#include <string.h>

static reel_tensor a, b;

static reel_params pair(reel_dtype dtype) {
    reel_params params = only(a = TENSOR(dtype, REEL_SHAPE(2), 1, 2));
    reel_params_add(params, "b",
                    reel_set_requires_grad(b = TENSOR(dtype, REEL_SHAPE(2), 3, 4), true));
    return params;
}

static bool step_with_unit_gradients(reel_optim optim) {
    reel_backward(reel_sum(reel_add(a, b), REEL_ALL_AXES, false));
    return reel_optim_step(optim);
}

static void record_start(reel_rule_call *c) {
    c->state[1] = reel_zeros(REEL_SHAPE(5), REEL_F64);
    c->number[0] = 100;
}

static void record(reel_rule_call *c) {
    assert_false(reel_is_grad_enabled());
    assert_int_equal(reel_dtype_of(c->weight), REEL_F32);
    double told[] = {(double)c->step, c->lr, c->weight_decay, c->momentum,
                     c->number[0] += *(const double *)c->attrs};
    c->state[0] = c->grad;
    c->state[1] = reel_from_array(told, REEL_SHAPE(5), REEL_F64);
}

static const reel_rule recorder = {sizeof recorder, "recorder",   record,        {"grad", "told"},
                                   {"sum"},         record_start, sizeof(double)};

TEST(a_rule_gets_the_true_gradient_and_its_own_parameters_settings) {
    double attrs = 7;
    reel_optim optim = reel_optim_new(pair(REEL_F16), &recorder, .lr = 4, .momentum = 0.5,
                                      .clip_norm = 2.5, .clip_value = 1.75, .attrs = &attrs);
    attrs = 0;
    reel_optim_group(optim, only(b), .lr = 8, .weight_decay = 3);
    reel_warmup_lr(optim, 4);
    reel_amp amp = reel_amp_new(.dtype = REEL_F16, .init_scale = 64);
    reel_amp_backward(amp, a, .gradient = VECTOR(6, -16), .count = 1);
    reel_amp_backward(amp, a, .gradient = VECTOR(2, 0), .count = 3);
    reel_amp_step(amp, optim);
    assert_values(reel_optim_state(optim, a, "grad"), 1e-3, 1.5, -1.75); /* from 3, -4 */
    assert_int_equal(reel_dtype_of(reel_optim_state(optim, a, "grad")), REEL_F32);
    step_with_unit_gradients(optim);
    assert_values(reel_optim_state(optim, a, "told"), 0, 2, 2, 0, 0.5, 114);
    assert_values(reel_optim_state(optim, b, "told"), 0, 1, 4, 3, 0.5, 107);
    reel_optim_state(optim, a, "exp_avg");
    assert_error(REEL_ERROR_ARGUMENT, "recorder keeps no tensor named 'exp_avg'");
}

typedef enum mishap {
    NONE,
    FAILS,
    WRONG_SHAPE,
    NULL_STATE,
    NEW_STATE,
    CLOSES_SCOPE,
    MISHAPS
} mishap;
static mishap planned;
static reel_scope outside;

/* It writes in place, and goes wrong only for the second parameter. */
static void accident_prone(reel_rule_call *c) {
    reel_assign(c->state[0], reel_add(c->state[0], c->grad));
    reel_assign(c->weight, reel_sub(c->weight, reel_mul(c->state[0], reel_scalar(c->lr))));
    c->number[0]++;
    if (strcmp(c->name, "b") != 0) return;
    if (planned == FAILS) reel_fail(REEL_ERROR_NUMERIC, "no good");
    if (planned == WRONG_SHAPE) c->weight = reel_select(c->weight, 0, 0);
    if (planned == NULL_STATE) c->state[0] = NULL;
    if (planned == NEW_STATE) c->state[1] = c->grad;
    if (planned == CLOSES_SCOPE) reel_scope_close(outside);
}

TEST(a_rule_that_fails_half_way_changes_nothing) {
    static const reel_rule rule = {sizeof rule, "prone", accident_prone, {"sum"}, {"calls"}};
    const char *causes[] = {"",         "no good", "'weight' has shape [2]", "'sum' is NULL",
                            "state[1]", "scope"};
    outside = reel_scope_open();
    reel_optim optims[2];
    for (int i = 0; i < 2; i++) {
        optims[i] = reel_optim_new(pair(REEL_F32), &rule, .lr = 1);
        reel_warmup_lr(optims[i], 4);
        step_with_unit_gradients(optims[i]);
    }
    for (planned = FAILS; planned < MISHAPS; planned++) {
        assert_false(step_with_unit_gradients(optims[1]));
        assert_error(reel_error_status(), "prone: b: ", causes[planned]);
        assert_same_problem(optims[0], optims[1]);
        assert_null(reel_grad(a));
    }
    assert_true(step_with_unit_gradients(optims[1]));
    assert_values(a, 0, 1 - 0.25 - 1, 2 - 0.25 - 1);
}

TEST(under_any_memory_limit_a_step_is_all_or_nothing) {
    reel_amp amp = reel_amp_new(.dtype = REEL_F32);
    for (int kind = AMSGRAD; kind < KINDS; kind++) {
        reel_optim optim = new_problem(kind, REEL_F32, 0), twin = new_problem(kind, REEL_F32, 0);
        size_t room = 0;
        for (;; room += 64) {
            give_gradients(amp, optim, 0, 1);
            reel_set_memory_limit(REEL_CPU, reel_memory(REEL_CPU, REEL_MEMORY_LIVE) + room);
            bool applied = reel_optim_step(optim);
            reel_set_memory_limit(REEL_CPU, SIZE_MAX);
            if (applied) break;
            assert_error(REEL_ERROR_MEMORY, "out of");
            assert_same_problem(optim, twin);
        }
        assert_true(room > 64);
        give_gradients(amp, twin, 0, 1);
        reel_optim_step(twin);
        assert_same_problem(optim, twin);
    }
}

TEST(steady_steps_ask_the_system_for_no_memory) {
    reel_amp amp = reel_amp_new(.dtype = REEL_F32);
    for (int kind = 0; kind < KINDS; kind++) {
        reel_optim optim = new_problem(kind, REEL_F32, 0);
        size_t before = 0;
        for (int step = 0; step < 12; step++) {
            if (step == 8) before = reel_memory(REEL_CPU, REEL_MEMORY_SYSTEM_ALLOCATIONS);
            give_gradients(amp, optim, step, 1);
            reel_optim_step(optim);
        }
        assert_int_equal(reel_memory(REEL_CPU, REEL_MEMORY_SYSTEM_ALLOCATIONS), before);
    }
}

/* The same step in f32, rounded, is what f32 state and one rounding give. */
TEST(a_half_precision_weight_is_updated_in_f32_and_rounded_once) {
    for (int kind = 0; kind < KINDS; kind++) {
        reel_optim low = new_problem(kind, REEL_BF16, 0), high = new_problem(kind, REEL_F32, 0);
        reel_params lows = reel_optim_params(low), highs = reel_optim_params(high);
        for (int step = 0; step < 3; step++) {
            reel_params_assign(highs, lows);
            reel_tensor gradient = reel_randn(REEL_SHAPE(2, 3), REEL_BF16);
            reel_set_grad(reel_params_at(lows, 0), gradient);
            reel_set_grad(reel_params_at(highs, 0), gradient);
            reel_optim_step(low);
            reel_optim_step(high);
            assert_same_bits(reel_params_at(lows, 0),
                             reel_cast(reel_params_at(highs, 0), REEL_BF16));
        }
        assert_same_state(low, high);
    }
}

TEST(memory_order_and_emptiness_do_not_matter) {
    for (int kind = 0; kind < KINDS; kind++) {
        reel_tensor plain = reel_randn(REEL_SHAPE(3, 2), REEL_F64),
                    gradient = reel_randn(REEL_SHAPE(3, 2), REEL_F64);
        reel_tensor turned = reel_transpose(reel_contiguous(reel_transpose(plain, 0, 1)), 0, 1);
        reel_params params = only(plain);
        reel_params_add(params, "turned", reel_set_requires_grad(turned, true));
        reel_params_add(params, "empty",
                        reel_set_requires_grad(reel_zeros(REEL_SHAPE(2, 0), REEL_F64), true));
        reel_optim optim = optimizer_of_kind(kind, params);
        for (int step = 0; step < 2; step++) {
            for (int i = 0; i < 3; i++)
                reel_set_grad(reel_params_at(params, i),
                              i < 2 ? gradient : reel_params_at(params, i));
            assert_true(reel_optim_step(optim));
        }
        assert_values(reel_sub(plain, turned), 1e-14, 0, 0, 0, 0, 0, 0);
    }
}

TEST(a_frozen_parameters_state_takes_no_memory_until_it_thaws) {
    enum { SIZE = 1 << 16 };
    reel_tensor frozen = reel_materialize(reel_ones(REEL_SHAPE(SIZE), REEL_F32));
    reel_params params = pair(REEL_F32);
    reel_params_add(params, "frozen", frozen);
    size_t before = reel_memory(REEL_CPU, REEL_MEMORY_LIVE);
    reel_optim adagrad = reel_adagrad(params, .lr = 1, .initial_accumulator_value = 16, .eps = 0);
    step_with_unit_gradients(adagrad);
    assert_in_range(reel_memory(REEL_CPU, REEL_MEMORY_LIVE), before, before + SIZE);
    reel_unfreeze(params);
    reel_set_grad(frozen, reel_full_like(frozen, 3));
    reel_optim_step(adagrad);
    assert_values(reel_select(frozen, 0, 9), 1e-7, 1 - 3.0 / 5);
}

TEST(a_rules_step_is_a_write_that_autocast_and_the_tape_see) {
    reel_optim lion = reel_lion(pair(REEL_F32), .lr = 1);
    reel_tensor before = reel_square(a), momentum = reel_optim_state(lion, a, "exp_avg");
    reel_autocast(reel_amp_new(.dtype = REEL_BF16));
    assert_values(reel_matmul(a, b), 0, 11);
    step_with_unit_gradients(lion);
    assert_values(reel_matmul(a, b), 0, 3);
    assert_values(before, 0, 1, 4);
    assert_values(momentum, 0, 0, 0);
    reel_backward(before, .gradient = VECTOR(1, 1));
    assert_error(REEL_ERROR_GRADIENT, "square", "changed in place");
}

TEST(a_group_can_turn_on_rmsprops_momentum) {
    reel_optim rmsprop = reel_rmsprop(pair(REEL_F32), .lr = 1, .alpha = 0, .eps = 0);
    step_with_unit_gradients(rmsprop);
    reel_optim_group(rmsprop, only(b), .momentum = 0.5);
    assert_values(reel_optim_state(rmsprop, b, "square_avg"), 0, 1, 1);
    step_with_unit_gradients(rmsprop);
    step_with_unit_gradients(rmsprop);
    assert_values(a, 0, -2, -1);
    assert_values(b, 0, -0.5, 0.5);
}

TEST(centered_rmsprop_survives_a_steady_gradient) {
    reel_tensor w = reel_zeros(REEL_SHAPE(64), REEL_F32),
                gradient = reel_randn(REEL_SHAPE(64), REEL_F32);
    reel_optim rmsprop = reel_rmsprop(only(w), .alpha = 0.3, .centered = true);
    for (int step = 0; step < 40; step++) {
        reel_set_grad(w, gradient);
        reel_optim_step(rmsprop);
    }
    assert_true(isfinite(reel_item(reel_sum(w, REEL_ALL_AXES, false))));
}

TEST(asgds_average_can_replace_the_weights) {
    reel_params params = pair(REEL_F16);
    reel_optim asgd = reel_asgd(params, .lr = 1, .lambd = 0, .t0 = 0);
    for (int step = 0; step < 4; step++) {
        reel_backward(a, .gradient = VECTOR(1, 0));
        reel_optim_step(asgd);
    }
    reel_params_assign(params, reel_asgd_average(asgd));
    assert_values(a, 0, -2, 2); /* the mean of -1, -2 and -3 */
    assert_values(b, 0, 3, 4);
    reel_asgd_average(reel_sgd(params));
    assert_error(REEL_ERROR_ARGUMENT, "sgd, not asgd");
}

#define assert_refused(optim, ...) ((void)(optim), assert_error(REEL_ERROR_ARGUMENT, __VA_ARGS__))

TEST(bad_rules_are_named) {
    reel_params p = pair(REEL_F32);
    assert_refused(reel_optim_new(p, NULL), "needs a name and an update");
    assert_refused(reel_optim_new(p, &(reel_rule){0}), "reel_rule of 0 bytes");
    assert_refused(reel_optim_new(p, &recorder), "attrs");
    reel_rule rule = signum;
    rule.number[0] = "exp_avg";
    assert_refused(reel_optim_new(p, &rule), "two pieces of state", "b.exp_avg");
    rule.momentum = 9;
    assert_refused(reel_optim_new(p, &rule), "reel_momentum_use");
}

TEST(bad_options_are_named) {
    reel_params p = pair(REEL_F32);
    assert_refused(reel_asgd(p, .t0 = NAN), "t0");
    assert_refused(reel_rmsprop(p, .alpha = 2), "alpha");
    assert_refused(reel_adagrad(p, .initial_accumulator_value = -1), "initial_accumulator_value");
    assert_refused(reel_adadelta(p, .rho = 1.5), "rho");
    assert_refused(reel_adamax(p, .beta1 = 1), "beta1");
    assert_refused(reel_nadam(p, .momentum_decay = -1), "momentum_decay");
    assert_refused(reel_radam(p, .eps = -1), "eps");
    assert_refused(reel_lion(p, .beta2 = 1), "beta2");
    assert_refused(reel_adafactor(p, .beta2_decay = 0.8), "beta2_decay");
    assert_refused(reel_adafactor(p, .d = 0.5), "d must");
    assert_refused(reel_lamb(p, .max_trust_ratio = 0), "max_trust_ratio");
    assert_refused(reel_lars(p, .trust_coefficient = -1), "trust_coefficient");
    assert_refused(reel_muon(p, .ns_steps = -1), "ns_steps");
    assert_refused(reel_muon(p, .adjust_lr_fn = 7), "adjust_lr_fn");
    assert_refused(reel_optim_group(reel_adagrad(p), p, .momentum = 0.5),
                   "adagrad has no momentum");
    assert_refused(reel_one_cycle_lr(reel_adadelta(p), 10), "cycle_momentum");
    reel_muon(p, .ns_dtype = REEL_I8);
    assert_error(REEL_ERROR_DTYPE, "ns_dtype");
    reel_muon(p);
    assert_error(REEL_ERROR_SHAPE, "muon: w: ", "matrix, not [2]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_rule_gets_the_true_gradient_and_its_own_parameters_settings),
        CASE(a_rule_that_fails_half_way_changes_nothing),
        CASE(under_any_memory_limit_a_step_is_all_or_nothing),
        CASE(steady_steps_ask_the_system_for_no_memory),
        CASE(a_half_precision_weight_is_updated_in_f32_and_rounded_once),
        CASE(memory_order_and_emptiness_do_not_matter),
        CASE(a_frozen_parameters_state_takes_no_memory_until_it_thaws),
        CASE(a_rules_step_is_a_write_that_autocast_and_the_tape_see),
        CASE(a_group_can_turn_on_rmsprops_momentum),
        CASE(centered_rmsprop_survives_a_steady_gradient),
        CASE(asgds_average_can_replace_the_weights),
        CASE(bad_rules_are_named),
        CASE(bad_options_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
