/* bf16 weights with no master, and the stochastic rounding of their updates. */
#include "base/philox.h"
#include "tests/io/scratch.h"
#include "tests/optim/kinds.h"

#include <math.h>

static reel_tensor weight_of(reel_module layer) { return reel_module_tensor(layer, "weight"); }

static reel_module pure_layer(reel_tensor weight) {
    reel_module layer =
        reel_nn_linear(reel_size(weight, 1), reel_size(weight, 0), .weight = weight, .bias = false);
    reel_amp_new(.model = layer, .master_weights = false);
    return layer;
}

static void descend(reel_optim optim, double gradient) {
    reel_params all = reel_optim_params(optim);
    for (int i = 0; i < reel_params_count(all); i++)
        reel_set_grad(reel_params_at(all, i), reel_full_like(reel_params_at(all, i), gradient));
    assert_true(reel_optim_step(optim));
}

/* Both take lr * gradient off a weight: the first in the backend, and the second as a rule. */
static reel_optim plain_descent(bool by_rule, reel_params params, double lr) {
    return by_rule ? reel_lion(params, .lr = lr) : reel_sgd(params, .lr = lr);
}

static double mean_of(reel_tensor x) {
    return reel_item(reel_mean(reel_cast(x, REEL_F64), REEL_ALL_AXES, false));
}

/* Below 1, bf16 values are 2^-8 apart. So rounding to nearest would lose every one of these steps.
 */
TEST(small_steps_are_kept_on_average) {
    enum { COUNT = 64 * 128, STEPS = 16 };
    for (int kind = 0; kind < 4; kind++) {
        double sign = kind & 2 ? -1 : 1, lr = 0x1p-11;
        reel_module layer = pure_layer(reel_full(REEL_SHAPE(64, 128), sign, REEL_F32));
        reel_optim optim = plain_descent(kind & 1, reel_parameters(layer), lr);
        for (int step = 0; step < STEPS; step++) descend(optim, sign);
        /* Each element moves Binomial(STEPS, 1/8) places, if the steps' noise is independent. */
        reel_tensor moves =
            reel_mul(reel_sub(reel_cast(weight_of(layer), REEL_F64), reel_scalar(sign)),
                     reel_scalar(-sign * 0x1p8));
        double mean = mean_of(moves), variance = STEPS * (1.0 / 8) * (7.0 / 8);
        assert_true(fabs(mean - STEPS / 8.0) < 4 * sqrt(variance / COUNT));
        assert_true(fabs(mean_of(reel_square(moves)) - mean * mean - variance) < 0.1 * variance);
    }
}

/* 1 + 2^-9 has 0x4000 below bf16's bits, so it rounds up with noise of 0xC000 or more. */
static bool rounds_up(int parameter, int64_t element) {
    uint32_t word = rl_philox(0x5EEDB16F00000000 + (uint64_t)parameter, 1, (uint64_t)element / 8)
                        .word[element % 8 / 2];
    return (element % 2 ? word >> 16 : word & 0xFFFF) >= 0xC000;
}

TEST(every_device_and_thread_count_gives_an_element_the_same_noise) {
    enum { ROWS = 173, COLUMNS = 211 };
    static float weights[ROWS * COLUMNS];
    int threads = reel_threads();
    for (int kind = 0; kind < 4; kind++) {
        reel_set_threads(kind & 2 ? 3 : 1);
        reel_module net =
            reel_sequential(pure_layer(reel_ones(REEL_SHAPE(1, 5), REEL_F32)),
                            pure_layer(reel_ones(REEL_SHAPE(ROWS, COLUMNS), REEL_F32)));
        descend(plain_descent(kind & 1, reel_parameters(net), 0x1p-9), -1);
        reel_copy_out(reel_module_tensor(net, "1.weight"), weights, REEL_F32, NULL);
        for (int i = 0; i < ROWS * COLUMNS; i++)
            assert_true(weights[i] == (rounds_up(1, i) ? 1 + 0x1p-7 : 1));
    }
    reel_set_threads(threads);
}

TEST(what_bf16_holds_exactly_stays_and_so_do_infinity_and_nan) {
    for (int by_rule = 0; by_rule < 2; by_rule++) {
        reel_module layer = pure_layer(TENSOR(REEL_F32, REEL_SHAPE(1, 7), INFINITY, -INFINITY, NAN,
                                              0x1.FEp127, -0x1.FEp127, 0, 0x1.02p-3));
        reel_optim optim = plain_descent(by_rule, reel_parameters(layer), 0);
        for (int step = 0; step < 8; step++) descend(optim, 1);
        assert_values(weight_of(layer), 0, INFINITY, -INFINITY, NAN, 0x1.FEp127, -0x1.FEp127, 0,
                      0x1.02p-3);
    }
}

/* One step in f32 from the same bf16 values gives what is to be rounded. */
TEST(every_optimizer_rounds_to_one_of_the_two_neighbours) {
    for (int kind = 0; kind < KINDS; kind++) {
        reel_module layer = pure_layer(reel_randn(REEL_SHAPE(16, 16), REEL_F32));
        reel_module twin = reel_nn_linear(
            16, 16, .weight = reel_detach(reel_cast(weight_of(layer), REEL_F32)), .bias = false);
        descend(optimizer_of_kind(kind, reel_parameters(layer)), 0.375);
        descend(optimizer_of_kind(kind, reel_parameters(twin)), 0.375);
        reel_tensor got = reel_cast(weight_of(layer), REEL_F32), exact = weight_of(twin);
        reel_tensor error = reel_abs(reel_div(reel_sub(got, exact), exact));
        assert_true(reel_item(reel_max(error, REEL_ALL_AXES, false)) < 0x1p-7);
        assert_true(mean_of(reel_ne(weight_of(layer), reel_cast(exact, REEL_BF16))) > 0);
    }
}

typedef struct training {
    reel_module net;
    reel_amp amp;
    reel_optim optim;
} training;

static training new_training(bool by_rule, uint64_t seed) {
    reel_seed(seed);
    training run = {reel_sequential(reel_nn_conv2d(2, 4, 3), reel_nn_batch_norm(4), reel_nn_relu(),
                                    reel_nn_flatten(), reel_nn_layer_norm(16),
                                    reel_nn_linear(16, 1))};
    run.amp = reel_amp_new(.model = run.net, .master_weights = false);
    reel_params all = reel_parameters(run.net);
    run.optim = by_rule ? reel_nadam(all, .lr = 0.01) : reel_adamw(all, .lr = 0.01);
    return run;
}

static double train(const training *run, int steps) {
    double loss = NAN;
    for (int step = 0; step < steps; step++) {
        reel_scope scope = reel_scope_open();
        reel_tensor x =
            reel_reshape(reel_sin(reel_linspace(0, 99, 128, REEL_F32)), REEL_SHAPE(4, 2, 4, 4));
        reel_autocast(run->amp);
        reel_tensor error =
            reel_mse_loss(reel_forward(run->net, x), reel_ones(REEL_SHAPE(4, 1), REEL_F32));
        reel_amp_backward(run->amp, error);
        reel_amp_step(run->amp, run->optim);
        loss = reel_item(error);
        reel_scope_close(scope);
    }
    return loss;
}

static reel_checkpoint checkpoint_of(const training *run) {
    return reel_checkpoint_new("pure.h5", .model = run->net, .optim = run->optim, .amp = run->amp);
}

TEST(a_run_learns_and_resumes_bit_for_bit) {
    for (int by_rule = 0; by_rule < 2; by_rule++) {
        training whole = new_training(by_rule, 1), resumed = new_training(by_rule, 2);
        double first = train(&whole, 1);
        reel_checkpoint_save(checkpoint_of(&whole));
        assert_true(train(&whole, 4) < first);
        assert_true(reel_checkpoint_resume(checkpoint_of(&resumed)));
        train(&resumed, 4);
        assert_same_state(whole.net, resumed.net);
        assert_same_state(whole.optim, resumed.optim);
    }
}

TEST(a_run_goes_on_with_master_weights_by_loading_its_weights) {
    training pure = new_training(false, 1), mixed = new_training(false, 2);
    double first = train(&pure, 1);
    reel_checkpoint_save(checkpoint_of(&pure));
    reel_module_to_dtype(mixed.net, REEL_F32);
    mixed.amp = reel_amp_new(.dtype = REEL_BF16);
    mixed.optim = reel_adamw(reel_parameters(mixed.net), .lr = 0.01);
    reel_checkpoint_load(checkpoint_of(&mixed));
    assert_error(REEL_ERROR_FORMAT, "model/0.weight", "bf16");
    reel_load_weights(mixed.net, "pure.h5");
    assert_int_equal(reel_checkpoint_load_only(checkpoint_of(&mixed), "optim", "amp"), REEL_OK);
    assert_same_state(pure.optim, mixed.optim);
    assert_same_bits(reel_module_tensor(mixed.net, "0.weight"),
                     reel_cast(reel_module_tensor(pure.net, "0.weight"), REEL_F32));
    assert_true(train(&mixed, 4) < first);
}

TEST(a_module_of_another_format_keeps_its_master_and_so_does_a_tie_to_it) {
    reel_module first = reel_nn_linear(4, 4);
    reel_module net = reel_sequential(first, reel_nn_batch_norm(4),
                                      reel_nn_linear(4, 4, .weight = weight_of(first)));
    reel_policy policy = reel_policy_new();
    reel_policy_set_module(policy, "2", REEL_F32);
    reel_amp amp = reel_amp_new(.model = net, .policy = policy, .master_weights = false);
    assert_int_equal(reel_amp_dtype(amp), REEL_BF16);
    static const char *const narrow[] = {"0.bias", "1.weight", "1.bias"};
    static const char *const wide[] = {"0.weight", "1.running_var", "2.bias"};
    for (int i = 0; i < 3; i++) {
        assert_int_equal(reel_dtype_of(reel_module_tensor(net, narrow[i])), REEL_BF16);
        assert_int_equal(reel_dtype_of(reel_module_tensor(net, wide[i])), REEL_F32);
    }
}

TEST(the_rounding_outlasts_a_move_and_is_not_that_of_other_bf16_weights) {
    reel_module pure = pure_layer(reel_ones(REEL_SHAPE(8, 8), REEL_F32));
    reel_module plain =
        reel_nn_linear(8, 8, .weight = reel_ones(REEL_SHAPE(8, 8), REEL_BF16), .bias = false);
    reel_module_to_dtype(pure, REEL_F32);
    reel_module_to_dtype(pure, REEL_BF16);
    descend(reel_sgd(reel_parameters(reel_sequential(pure, plain)), .lr = 0x1p-10), 1);
    assert_true(mean_of(weight_of(pure)) < 1);
    assert_true(mean_of(weight_of(plain)) == 1);
}

TEST(what_cannot_be_pure_is_refused_and_leaves_the_model) {
    reel_module layer = reel_nn_linear(2, 2);
    reel_amp_new(.master_weights = false);
    assert_error(REEL_ERROR_ARGUMENT, "needs .model");
    reel_amp_new(.model = layer, .dtype = REEL_F16, .master_weights = false);
    assert_error(REEL_ERROR_DTYPE, "only bf16", "fp16");
    reel_amp_new(.model = layer, .enabled = false, .master_weights = false);
    assert_int_equal(reel_dtype_of(weight_of(layer)), REEL_F32);
    reel_optim early = reel_sgd(reel_parameters(layer));
    reel_amp_new(.model = layer, .master_weights = false);
    reel_optim_step(early);
    assert_error(REEL_ERROR_ARGUMENT, "make the optimizer last");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(small_steps_are_kept_on_average),
        CASE(every_device_and_thread_count_gives_an_element_the_same_noise),
        CASE(what_bf16_holds_exactly_stays_and_so_do_infinity_and_nan),
        CASE(every_optimizer_rounds_to_one_of_the_two_neighbours),
        FILE_CASE(a_run_learns_and_resumes_bit_for_bit),
        FILE_CASE(a_run_goes_on_with_master_weights_by_loading_its_weights),
        CASE(a_module_of_another_format_keeps_its_master_and_so_does_a_tie_to_it),
        CASE(the_rounding_outlasts_a_move_and_is_not_that_of_other_bf16_weights),
        CASE(what_cannot_be_pure_is_refused_and_leaves_the_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
