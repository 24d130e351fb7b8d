/* The ready-made layers. The ops that they call have tests of their own. */
#include "tests/support/support.h"

/* Of n uniform draws, none is in the outer 20 / n of the range with probability e^-20. */
static void check_uniform(reel_tensor x, double bound) {
    double n = (double)reel_numel(x), margin = 40 * bound / n;
    assert_values(reel_max(x, REEL_ALL_AXES, false), margin / 2, bound - margin / 2);
    assert_values(reel_min(x, REEL_ALL_AXES, false), margin / 2, margin / 2 - bound);
    assert_values(reel_mean(reel_abs(x), REEL_ALL_AXES, false), 5 * bound / sqrt(12 * n),
                  bound / 2);
}

TEST(weights_and_biases_start_within_one_over_root_fan_in) {
    reel_module linear = reel_nn_linear(16, 1000);
    reel_module conv = reel_nn_conv2d(12, 1000, 0, .kernel_shape = REEL_SHAPE(2, 3), .groups = 2);
    check_uniform(reel_module_tensor(linear, "weight"), 1.0 / 4);
    check_uniform(reel_module_tensor(linear, "bias"), 1.0 / 4);
    check_uniform(reel_module_tensor(conv, "weight"), 1.0 / 6);
    check_uniform(reel_module_tensor(conv, "bias"), 1.0 / 6);
}

TEST(layers_give_their_settings_to_their_ops) {
    reel_tensor x = reel_randn(REEL_SHAPE(2, 4, 9, 8), REEL_F32);
    reel_module conv = reel_nn_conv2d(4, 6, 3, .stride = 2, .paddings = REEL_SHAPE(1, 0),
                                      .dilation = 2, .groups = 2);
    assert_same_bits(reel_forward(conv, x),
                     reel_conv2d(x, reel_module_tensor(conv, "weight"),
                                 reel_module_tensor(conv, "bias"), .stride = 2,
                                 .paddings = REEL_SHAPE(1, 0), .dilation = 2, .groups = 2));
    assert_same_bits(reel_forward(reel_nn_max_pool2d(3, .stride = 1), x),
                     reel_max_pool2d(x, 3, .stride = 1));
    assert_same_bits(reel_forward(reel_nn_avg_pool2d(2), x), reel_avg_pool2d(x, 2));
    assert_same_bits(reel_forward(reel_nn_global_avg_pool2d(), x),
                     reel_mean(x, REEL_AXES(2, 3), false));
    assert_same_bits(reel_forward(reel_nn_flatten(), x), reel_reshape(x, REEL_SHAPE(2, -1)));
    assert_same_bits(reel_forward(reel_nn_leaky_relu(0.3), x), reel_leaky_relu(x, 0.3));
    assert_same_bits(reel_forward(reel_nn_gelu(), x), reel_gelu(x));
    assert_same_bits(reel_forward(reel_nn_silu(), x), reel_silu(x));
    assert_same_bits(reel_forward(reel_nn_sigmoid(), x), reel_sigmoid(x));
    assert_same_bits(reel_forward(reel_nn_tanh(), x), reel_tanh(x));
}

static reel_tensor one_and_five(void) { return TENSOR(REEL_F32, REEL_SHAPE(2, 1), 1, 5); }

static void check_statistics(reel_module norm, double mean, double variance, double batches) {
    assert_values(reel_module_tensor(norm, "running_mean"), 1e-6, mean);
    assert_values(reel_module_tensor(norm, "running_var"), 1e-6, variance);
    assert_values(reel_module_tensor(norm, "num_batches_tracked"), 0, batches);
}

/* The batch has mean 3, and variance 4, or 8 when unbiased. */
TEST(batch_norm_gathers_statistics_in_training_and_uses_them_in_eval) {
    reel_module norm = reel_nn_batch_norm(1, .eps = 0);
    assert_values(reel_forward(norm, one_and_five()), 1e-6, -1, 1);
    reel_forward(norm, TENSOR(REEL_F32, REEL_SHAPE(1, 1), 7));
    assert_error(REEL_ERROR_SHAPE, "more than one value per channel");
    reel_eval(norm);
    assert_values(reel_forward(norm, one_and_five()), 1e-6, 0.7 / sqrt(1.7), 4.7 / sqrt(1.7));
    check_statistics(norm, 0.3, 1.7, 1);
}

TEST(batch_norm_without_state_always_uses_the_batch) {
    reel_module norm =
        reel_nn_batch_norm(1, .eps = 0, .affine = false, .track_running_stats = false);
    reel_eval(norm);
    assert_values(reel_forward(norm, one_and_five()), 1e-6, -1, 1);
    assert_int_equal(
        reel_params_count(reel_parameters(norm)) + reel_params_count(reel_buffers(norm)), 0);
}

static reel_tensor separate_relu(reel_tensor x) { return reel_relu(x); }

/* Lists the output, every gradient and every buffer. */
static reel_params results_with(reel_module relu, bool training) {
    reel_seed(0);
    reel_module net = reel_sequential(reel_nn_linear(19, 37), relu, reel_nn_batch_norm(37), relu);
    if (!training) reel_eval(net);
    reel_tensor x = reel_set_requires_grad(reel_randn(REEL_SHAPE(23, 19), REEL_F32), true);
    reel_tensor y = reel_forward(net, x);
    reel_backward(y, .gradient = reel_randn(reel_shape_of(y), REEL_F32));
    reel_params results = reel_buffers(net), params = reel_parameters(net);
    reel_params_add(results, "y", y);
    reel_params_add(params, "x", x);
    for (int i = 0; i < reel_params_count(params); i++)
        reel_params_add(results, reel_params_name(params, i), reel_grad(reel_params_at(params, i)));
    return results;
}

TEST(a_fused_relu_changes_no_bit) {
    for (reel_dtype precision = REEL_F32; precision <= REEL_BF16; precision++) {
        reel_autocast(reel_amp_new(.dtype = precision));
        for (int training = 0; training < 2; training++) {
            reel_params fused = results_with(reel_nn_relu(), training);
            reel_params apart = results_with(reel_nn_function(separate_relu), training);
            assert_int_equal(reel_params_count(fused), 9);
            for (int i = 0; i < 9; i++)
                assert_same_bits(reel_params_at(fused, i), reel_params_at(apart, i));
        }
    }
}

TEST(bad_settings_fail_when_the_layer_is_made) {
    reel_nn_linear(-1, 2);
    assert_error(REEL_ERROR_SHAPE, "Linear: ", "negative");
    reel_nn_conv2d(3, 4, 3, .groups = 2);
    assert_error(REEL_ERROR_ARGUMENT, "Conv2d: ", "2 groups");
    reel_nn_conv2d(3, 4, 3, .stride = 0);
    assert_error(REEL_ERROR_ARGUMENT, "Conv2d: ", "stride");
    reel_nn_max_pool2d(0);
    assert_error(REEL_ERROR_ARGUMENT, "MaxPool2d: ", "kernel");
    reel_nn_dropout(1.5);
    assert_error(REEL_ERROR_ARGUMENT, "Dropout: ", "1.5");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(weights_and_biases_start_within_one_over_root_fan_in),
        CASE(layers_give_their_settings_to_their_ops),
        CASE(batch_norm_gathers_statistics_in_training_and_uses_them_in_eval),
        CASE(batch_norm_without_state_always_uses_the_batch),
        CASE(a_fused_relu_changes_no_bit),
        CASE(bad_settings_fail_when_the_layer_is_made),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
