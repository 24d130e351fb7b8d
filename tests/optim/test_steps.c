/* Which parameters a step updates, with which settings and which gradients. */
#include "tests/optim/bowl.h"

static reel_tensor a, b;

/* Two weights of 1. */
static reel_params pair(void) {
    reel_params params = only(a = VECTOR(1));
    reel_params_add(params, "b", reel_set_requires_grad(b = VECTOR(1), true));
    return params;
}

static void step_with_unit_gradients(reel_optim optim) {
    reel_backward(reel_add(a, b));
    assert_true(reel_optim_step(optim));
}

TEST(a_group_overrides_some_settings_and_inherits_the_rest) {
    reel_optim sgd = reel_sgd(pair(), .lr = 0.25, .weight_decay = 1);
    assert_int_equal(reel_optim_group(sgd, only(b), .weight_decay = 0, .momentum = 0.5), 1);
    step_with_unit_gradients(sgd);
    reel_optim_set_lr(sgd, 1, 1);
    step_with_unit_gradients(sgd);
    assert_values(a, 0, 1 - 0.25 * 2 - 0.25 * 1.5);
    assert_values(b, 0, 1 - 0.25 - 1.5);

    assert_int_equal(reel_optim_group(sgd, only(b)), -1);
    assert_error(REEL_ERROR_ARGUMENT, "in group 1 already");
    reel_optim_group(sgd, only(VECTOR(1)));
    assert_error(REEL_ERROR_ARGUMENT, "not one of this optimizer's");
    reel_optim_lr(sgd, 2);
    assert_error(REEL_ERROR_ARGUMENT, "no group 2");
}

TEST(parameters_can_be_chosen_by_rank) {
    reel_params all =
        reel_parameters(reel_sequential(reel_nn_conv2d(1, 1, 1), reel_nn_linear(1, 1)));
    reel_params vectors = reel_params_of_rank(all, 0, 1);
    assert_int_equal(reel_params_count(vectors), 2);
    assert_string_equal(reel_params_name(vectors, 1), "1.bias");
    assert_ptr_equal(reel_params_at(reel_params_of_rank(all, 2, 2), 0),
                     reel_params_get(all, "1.weight"));
    assert_int_equal(reel_params_count(reel_params_of_rank(all, 2, REEL_MAX_RANK)), 2);
    assert_int_equal(reel_params_count(reel_params_of_rank(all, 3, 3)), 0);
    reel_params_of_rank(all, 2, 1);
    assert_error(REEL_ERROR_ARGUMENT, "least rank (2)");
}

/* With a constant gradient Adam moves by its rate, but only if the step count is the weight's own.
 */
TEST(an_unused_parameter_waits_without_decay_or_steps) {
    reel_optim adamw = reel_adamw(pair(), .lr = 0.25, .weight_decay = 1);
    reel_backward(a);
    reel_optim_step(adamw);
    assert_values(b, 0, 1);
    step_with_unit_gradients(adamw);
    assert_values(b, 1e-6, 0.75 - 0.25);
    assert_int_equal(reel_optim_steps(adamw), 2);
}

TEST(parameters_can_be_frozen_before_and_after_the_optimizer_is_made) {
    reel_params params = pair();
    reel_set_requires_grad(b, false);
    reel_optim adam = reel_adam(params, .lr = 0.25);
    step_with_unit_gradients(adam);
    assert_values(b, 0, 1);
    reel_unfreeze(params);
    reel_backward(a);
    reel_set_requires_grad(a, false);
    step_with_unit_gradients(adam);
    assert_values(a, 1e-6, 0.75);
    assert_values(b, 1e-6, 0.75);
}

TEST(the_norm_spans_all_parameters_and_earlier_gradients) {
    reel_params params = pair();
    reel_backward(a, .gradient = VECTOR(3));
    reel_optim sgd = reel_sgd(params, .lr = 1, .clip_norm = 1);
    reel_backward(b, .gradient = VECTOR(4));
    assert_values(reel_optim_grad_norm(sgd), 0, 5);
    reel_optim_step(sgd);
    assert_values(a, 1e-6, 0.4);
    assert_values(b, 1e-6, 0.2);
    assert_values(reel_optim_grad_norm(sgd), 0, 0);
}

TEST(a_micro_batch_counts_for_a_parameter_that_it_did_not_reach) {
    reel_optim sgd = reel_sgd(pair(), .lr = 1);
    for (int step = 0; step < 2; step++) {
        reel_backward(reel_add(a, b), .count = 1);
        reel_backward(a, .count = 3);
        reel_optim_step(sgd);
    }
    assert_values(a, 0, -1);
    assert_values(b, 0, 0.5);
}

static reel_tensor trained_in_pieces(int64_t piece) {
    reel_seed(0);
    reel_module net = reel_nn_linear(3, 2);
    reel_optim sgd = reel_sgd(reel_parameters(net), .lr = 1);
    reel_tensor x = reel_randn(REEL_SHAPE(7, 3), REEL_F32), y = reel_randint(REEL_SHAPE(7), 0, 2);
    for (int64_t first = 0; first < 7; first += piece) {
        reel_tensor logits = reel_forward(net, reel_slice(x, 0, first, first + piece, 1));
        reel_backward(reel_cross_entropy(logits, reel_slice(y, 0, first, first + piece, 1)),
                      .count = reel_size(logits, 0));
    }
    reel_optim_step(sgd);
    return reel_module_tensor(net, "weight");
}

TEST(unequal_micro_batches_equal_the_whole_batch) {
    assert_values(reel_sub(trained_in_pieces(3), trained_in_pieces(7)), 1e-6, 0, 0, 0, 0, 0, 0);
}

TEST(a_step_is_a_write) {
    reel_optim sgd = reel_sgd(pair(), .lr = 1);
    reel_tensor before = reel_square(a);
    step_with_unit_gradients(sgd);
    assert_values(before, 0, 1);
    reel_backward(before);
    assert_error(REEL_ERROR_GRADIENT, "square", "changed in place");
}

TEST(while_an_error_stands_a_step_only_clears_gradients) {
    reel_optim adam = reel_adam(pair());
    reel_backward(a);
    reel_fail(REEL_ERROR_IO, "stop");
    assert_false(reel_optim_step(adam));
    reel_clear_error();
    assert_values(a, 0, 1);
    assert_null(reel_grad(a));
    assert_int_equal(reel_optim_steps(adam), 0);
}

TEST(bad_options_and_parameters_are_named) {
    reel_sgd(pair(), .lr = -1);
    assert_error(REEL_ERROR_ARGUMENT, "lr", "-1");
    reel_sgd(pair(), .nesterov = true);
    assert_error(REEL_ERROR_ARGUMENT, "nesterov");
    reel_sgd(pair(), .clip_norm = NAN);
    assert_error(REEL_ERROR_ARGUMENT, "clip_norm");
    reel_adam(pair(), .beta1 = 1);
    assert_error(REEL_ERROR_ARGUMENT, "beta1");
    reel_adamw(pair(), .beta2 = NAN);
    assert_error(REEL_ERROR_ARGUMENT, "beta2");
    reel_optim_set_lr(reel_sgd(pair()), 0, INFINITY);
    assert_error(REEL_ERROR_ARGUMENT, "lr");
    reel_sgd(reel_params_new());
    assert_error(REEL_ERROR_ARGUMENT, "at least one parameter");
    reel_sgd(only(reel_slice(VECTOR(1, 2, 3), 0, 0, 3, 2)));
    assert_error(REEL_ERROR_ARGUMENT, "'w' is a view with gaps");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_group_overrides_some_settings_and_inherits_the_rest),
        CASE(parameters_can_be_chosen_by_rank),
        CASE(an_unused_parameter_waits_without_decay_or_steps),
        CASE(parameters_can_be_frozen_before_and_after_the_optimizer_is_made),
        CASE(the_norm_spans_all_parameters_and_earlier_gradients),
        CASE(a_micro_batch_counts_for_a_parameter_that_it_did_not_reach),
        CASE(unequal_micro_batches_equal_the_whole_batch),
        CASE(a_step_is_a_write),
        CASE(while_an_error_stands_a_step_only_clears_gradients),
        CASE(bad_options_and_parameters_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
