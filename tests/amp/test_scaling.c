/* Loss scaling, and steps that overflow. */
#include "tests/optim/kinds.h"
#include "tests/support/support.h"

static reel_params only(reel_tensor w) {
    reel_params params = reel_params_new();
    reel_params_add(params, "w", reel_set_requires_grad(w, true));
    return params;
}

static reel_optim new_sgd(void) { return reel_sgd(only(VECTOR(0)), .lr = 1); }
static reel_tensor weight_of(reel_optim optim) {
    return reel_params_at(reel_optim_params(optim), 0);
}

static void give(reel_amp amp, reel_optim optim, double gradient) {
    reel_amp_backward(amp, reel_mul(weight_of(optim), reel_scalar(gradient)));
}

static bool step_with(reel_amp amp, reel_optim optim, double gradient) {
    give(amp, optim, gradient);
    return reel_amp_step(amp, optim);
}

#define assert_scale(amp, scale) assert_values(reel_scalar(reel_amp_scale(amp)), 0, scale)

TEST(only_f16_is_scaled_by_default) {
    assert_scale(reel_amp_new(.dtype = REEL_F16), 65536);
    assert_scale(reel_amp_new(.dtype = REEL_BF16), 1);
    assert_scale(reel_amp_new(.dtype = REEL_F32), 1);
    assert_true(
        step_with(reel_amp_new(.dtype = REEL_F16, .scaling = REEL_SCALING_OFF), new_sgd(), NAN));
}

TEST(gradients_are_unscaled_before_they_are_clipped) {
    reel_amp amp = reel_amp_new(.dtype = REEL_F16, .init_scale = 1024);
    reel_tensor w = VECTOR(0, 0);
    reel_optim sgd = reel_sgd(only(w), .lr = 1, .clip_norm = 1);
    reel_amp_backward(amp, w, .gradient = VECTOR(3, 4));
    assert_values(reel_grad(w), 0, 3, 4);
    assert_values(reel_optim_grad_norm(sgd), 0, 5);
    reel_amp_step(amp, sgd);
    assert_values(w, 1e-6, -0.6, -0.8);
}

TEST(micro_batches_are_unscaled_and_clipped_once) {
    reel_amp amp = reel_amp_new(.dtype = REEL_F16);
    reel_optim sgd = reel_sgd(only(VECTOR(0)), .lr = 1, .clip_norm = 1);
    give(amp, sgd, 10);
    step_with(amp, sgd, -9);
    assert_values(weight_of(sgd), 2e-6, -1); /* the norm has 1e-6 added, as in PyTorch */
}

static reel_tensor tiny_gradient(reel_scaling scaling) {
    reel_amp amp = reel_amp_new(.dtype = REEL_F16, .scaling = scaling);
    reel_tensor w = reel_set_requires_grad(VECTOR(1), true);
    reel_autocast(amp);
    reel_amp_backward(amp, reel_mul(reel_matmul(w, VECTOR(1)), VECTOR(0x1p-30)));
    return reel_grad(w);
}

TEST(scaling_rescues_a_gradient_that_f16_would_lose) {
    assert_values(tiny_gradient(REEL_SCALING_OFF), 0, 0);
    assert_values(tiny_gradient(REEL_SCALING_DYNAMIC), 0, 0x1p-30);
}

TEST(the_scale_falls_until_the_gradient_fits_in_f16) {
    reel_amp amp = reel_amp_new(.dtype = REEL_F16);
    reel_optim sgd = new_sgd();
    reel_autocast(amp);
    for (int step = 0; step < 4; step++) {
        reel_amp_backward(amp, reel_mul(reel_matmul(weight_of(sgd), VECTOR(1)), VECTOR(4)));
        assert_int_equal(reel_amp_step(amp, sgd),
                         step == 3); /* 4 * 8192 is the first below 65504 */
    }
    assert_scale(amp, 8192);
    assert_values(weight_of(sgd), 0, -4);
}

static reel_tensor trained(bool with_overflows) {
    reel_amp amp = reel_amp_new(.dtype = REEL_F16);
    reel_optim adamw = reel_adamw(only(VECTOR(1)), .lr = 0.1);
    reel_one_cycle_lr(adamw, 10);
    for (int step = 1; step <= 3; step++) {
        if (with_overflows) assert_false(step_with(amp, adamw, step % 2 ? INFINITY : NAN));
        assert_null(reel_grad(weight_of(adamw)));
        assert_true(step_with(amp, adamw, step));
    }
    assert_int_equal(reel_optim_steps(adamw), 3);
    assert_int_equal(reel_amp_skipped(amp), with_overflows ? 3 : 0);
    return weight_of(adamw);
}

TEST(a_skipped_step_leaves_no_trace_in_weights_moments_or_schedule) {
    assert_same_bits(trained(true), trained(false));
}

TEST(the_scale_grows_after_enough_good_steps_in_a_row) {
    reel_amp amp = reel_amp_new(.dtype = REEL_F16, .init_scale = 16, .growth_interval = 2,
                                .growth_factor = 8, .backoff_factor = 0.25);
    reel_optim sgd = new_sgd();
    const double gradients[] = {1, INFINITY, 1, 1, 1, 1}, scales[] = {16, 4, 4, 32, 32, 256};
    for (int i = 0; i < 6; i++) {
        step_with(amp, sgd, gradients[i]);
        assert_scale(amp, scales[i]);
    }
    assert_values(weight_of(sgd), 0, -5);
    amp = reel_amp_new(.dtype = REEL_F16, .init_scale = 0x1p127, .growth_interval = 1);
    assert_true(step_with(amp, sgd, 0));
    assert_scale(amp, 0x1p127); /* the next is not an f32 */
}

TEST(a_static_scale_stays_and_gives_up_after_max_skips) {
    reel_amp amp = reel_amp_new(.dtype = REEL_F16, .scaling = REEL_SCALING_STATIC, .init_scale = 8,
                                .growth_interval = 1, .max_skips = 2);
    reel_optim sgd = new_sgd();
    for (int i = 0; i < 5; i++) assert_int_equal(step_with(amp, sgd, i == 2 ? 1 : NAN), i == 2);
    assert_scale(amp, 8);
    step_with(amp, sgd, NAN);
    assert_error(REEL_ERROR_NUMERIC, "'w'", "3 skipped steps");
    assert_values(weight_of(sgd), 0, -1);
}

TEST(gradients_that_are_never_finite_stop_at_the_floor_and_are_named) {
    reel_amp amp = reel_amp_new(.dtype = REEL_F16);
    reel_module layer = reel_nn_linear(1, 1);
    reel_optim sgd = reel_sgd(reel_parameters(layer));
    for (int step = 0; step < 1000 && reel_ok(); step++) {
        reel_amp_backward(amp, reel_fma(reel_module_tensor(layer, "bias"), VECTOR(NAN),
                                        reel_module_tensor(layer, "weight")));
        reel_amp_step(amp, sgd);
    }
    assert_error(REEL_ERROR_NUMERIC, "'bias'", "not finite");
    assert_scale(amp, 0x1p-14);
    assert_int_equal(reel_amp_skipped(amp), 31);
}

TEST(two_optimizers_skip_apart_and_back_off_once) {
    for (int overflows = 1; overflows < 4; overflows++) {
        reel_amp amp = reel_amp_new(.dtype = REEL_F16, .init_scale = 64);
        reel_optim optims[] = {new_sgd(), new_sgd()};
        for (int i = 0; i < 2; i++) give(amp, optims[i], overflows >> i & 1 ? INFINITY : 3);
        for (int i = 0; i < 2; i++) {
            bool applied = !(overflows >> i & 1);
            assert_int_equal(reel_amp_step(amp, optims[i]), applied);
            assert_values(weight_of(optims[i]), 0, applied ? -3 : 0);
        }
        assert_scale(amp, 32);
    }
}

TEST(gradients_accumulate_across_a_change_of_scale) {
    reel_amp amp = reel_amp_new(.dtype = REEL_F16, .init_scale = 64);
    reel_optim sgd = new_sgd();
    reel_amp_backward(amp, weight_of(sgd), .gradient = VECTOR(8), .count = 1);
    step_with(amp, new_sgd(), INFINITY);
    assert_scale(amp, 32);
    reel_amp_backward(amp, weight_of(sgd), .gradient = VECTOR(4), .count = 3);
    reel_amp_step(amp, sgd);
    assert_values(weight_of(sgd), 0, -5);
}

TEST(an_overflow_is_blamed_on_the_largest_scale_in_the_sum) {
    reel_amp amp = reel_amp_new(.dtype = REEL_F16, .init_scale = 64);
    reel_optim sgd = new_sgd();
    give(amp, sgd, INFINITY);
    reel_backward(reel_square(weight_of(sgd))); /* a penalty, which needs no scale */
    assert_false(reel_amp_step(amp, sgd));
    assert_scale(amp, 32);
    step_with(amp, sgd, INFINITY);
    assert_scale(amp, 16);
}

TEST(bad_options_are_named) {
    reel_amp_new(.dtype = REEL_I32);
    assert_error(REEL_ERROR_DTYPE, "or int4, not i32");
    reel_amp_new(.init_scale = 0);
    assert_error(REEL_ERROR_ARGUMENT, "init_scale");
    reel_amp_new(.backoff_factor = 1);
    assert_error(REEL_ERROR_ARGUMENT, "backoff_factor");
    reel_amp_new(.growth_interval = 0);
    assert_error(REEL_ERROR_ARGUMENT, "growth_interval");
}

TEST(every_optimizer_skips_without_a_trace) {
    for (int kind = 0; kind < KINDS; kind++) {
        reel_amp amp = reel_amp_new(.dtype = REEL_F16), unscaled = reel_amp_new(.dtype = REEL_F32);
        reel_optim optim = new_problem(kind, REEL_F32, 0), twin = new_problem(kind, REEL_F32, 0);
        for (int step = 0; step < 3; step++) {
            give_gradients(amp, optim, step, step % 2 ? NAN : INFINITY);
            assert_false(reel_amp_step(amp, optim));
            give_gradients(amp, optim, step, 1);
            assert_true(reel_amp_step(amp, optim));
            give_gradients(unscaled, twin, step, 1);
            assert_true(reel_amp_step(unscaled, twin));
        }
        assert_scale(amp, 65536.0 / 8);
        assert_same_problem(optim, twin);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(only_f16_is_scaled_by_default),
        CASE(gradients_are_unscaled_before_they_are_clipped),
        CASE(micro_batches_are_unscaled_and_clipped_once),
        CASE(scaling_rescues_a_gradient_that_f16_would_lose),
        CASE(the_scale_falls_until_the_gradient_fits_in_f16),
        CASE(a_skipped_step_leaves_no_trace_in_weights_moments_or_schedule),
        CASE(the_scale_grows_after_enough_good_steps_in_a_row),
        CASE(a_static_scale_stays_and_gives_up_after_max_skips),
        CASE(gradients_that_are_never_finite_stop_at_the_floor_and_are_named),
        CASE(two_optimizers_skip_apart_and_back_off_once),
        CASE(gradients_accumulate_across_a_change_of_scale),
        CASE(an_overflow_is_blamed_on_the_largest_scale_in_the_sum),
        CASE(bad_options_are_named),
        CASE(every_optimizer_skips_without_a_trace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
