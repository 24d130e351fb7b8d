/* The model summary: what it prints, and that it leaves no trace. */
#include "nn/module.h"
#include "tests/support/support.h"

#include <string.h>

static char printed[2048];

static const char *summary_of(reel_module module, const reel_tensor *in, int inputs) {
    memset(printed, 0, sizeof printed);
    FILE *stream = fmemopen(printed, sizeof printed - 1, "w");
    assert_non_null(stream);
    if (inputs == 1)
        reel_summary(module, stream, in[0]);
    else
        reel_summary_many(module, stream, in, inputs);
    fclose(stream);
    return printed;
}

/* The counts are those of the same model in PyTorch. */
TEST(it_lists_paths_kinds_counts_and_shapes) {
    reel_module relu = reel_nn_relu(), conv = reel_nn_conv2d(1, 8, 3);
    reel_module net = reel_sequential(reel_sequential(conv, reel_nn_batch_norm(8), relu),
                                      reel_nn_flatten(), reel_nn_linear(128, 10), relu);
    reel_freeze(reel_parameters(conv));
    assert_string_equal(
        summary_of(net, (reel_tensor[]){reel_ones(REEL_SHAPE(2, 1, 6, 6), REEL_F32)}, 1),
        "Path     Kind        Parameters  Output\n"
        "(model)  Sequential           0  [2, 10]\n"
        "0        Sequential           0  [2, 8, 4, 4]\n"
        "0.0      Conv2d              80  [2, 8, 4, 4]\n"
        "0.1      BatchNorm           16  [2, 8, 4, 4]\n"
        "0.2      ReLU                 0  [2, 8, 4, 4]\n"
        "1        Flatten              0  [2, 128]\n"
        "2        Linear           1,290  [2, 10]\n"
        "3        ReLU                 0  [2, 10]\n"
        "\n"
        "Parameters: 1,386 (5,544 bytes)\n"
        "Trainable:  1,306 (5,224 bytes)\n"
        "Frozen:     80 (320 bytes)\n"
        "Buffers:    17 (72 bytes)\n");
}

TEST(a_tied_weight_counts_once) {
    reel_module fc = reel_nn_linear(3, 3), net = reel_sequential(fc, fc);
    reel_module_to_dtype(net, REEL_BF16);
    assert_string_equal(summary_of(net, (reel_tensor[]){NULL}, 1),
                        "Path     Kind        Parameters\n"
                        "(model)  Sequential           0\n"
                        "0        Linear              12\n"
                        "1        Linear               0  (tied)\n"
                        "\n"
                        "Parameters: 12 (24 bytes)\n"
                        "Trainable:  12 (24 bytes)\n"
                        "Frozen:     0 (0 bytes)\n"
                        "Buffers:    0 (0 bytes)\n");
    assert_non_null(strstr(summary_of(NULL, NULL, 0), "Parameters: 0 "));
}

TEST(it_takes_several_inputs_and_shows_every_output) {
    reel_module gru = reel_nn_gru(2, 3);
    reel_add_module(gru, "spare", reel_nn_relu());
    reel_tensor in[] = {reel_ones(REEL_SHAPE(5, 4, 2), REEL_F32),
                        reel_ones(REEL_SHAPE(1, 4, 3), REEL_F32)};
    assert_non_null(strstr(summary_of(gru, in, 2), "63  [5, 4, 3] [1, 4, 3]\n"));
    assert_non_null(strstr(printed, "0  not called\n"));
}

/* Even in eval mode it draws a number and writes to its buffer. */
static reel_tensor count_and_draw(void *calls, reel_tensor x) {
    reel_assign(*(reel_tensor *)calls, reel_add(*(reel_tensor *)calls, reel_integer(1)));
    return reel_add(x, reel_rand(reel_shape_of(x), REEL_F32));
}

TEST(it_changes_nothing) {
    reel_tensor calls = VECTOR(7), x = reel_ones(REEL_SHAPE(4, 2), REEL_F32);
    reel_module noisy = reel_module_new("Noisy", &calls, sizeof calls, .forward = count_and_draw);
    reel_add_buffer(noisy, "calls", calls);
    reel_module norm = reel_nn_batch_norm(2),
                net = reel_sequential(reel_nn_linear(2, 2), norm, noisy);
    reel_tensor pending = reel_forward(reel_submodule(net, "0"), reel_set_requires_grad(x, true));
    reel_eval(noisy);
    reel_seed(5);
    reel_tensor draw = reel_rand(REEL_SHAPE(3), REEL_F32);
    reel_seed(5);
    summary_of(net, &x, 1);
    assert_same_bits(reel_rand(REEL_SHAPE(3), REEL_F32), draw);
    assert_true(reel_is_training(norm) && !reel_is_training(noisy) && reel_is_grad_enabled());
    assert_values(calls, 0, 7);
    assert_values(reel_module_tensor(norm, "running_mean"), 0, 0, 0);
    assert_int_equal(rl_module_use(norm)->hooks.count, 0);
    assert_int_equal(reel_backward(pending, .gradient = x), REEL_OK);
}

TEST(a_failure_prints_nothing_and_leaves_the_model_usable) {
    reel_module net = reel_sequential(reel_nn_linear(2, 2));
    assert_string_equal(summary_of(net, (reel_tensor[]){VECTOR(1, 2, 3)}, 1), "");
    assert_error(REEL_ERROR_SHAPE, "[3]");
    assert_true(reel_is_training(net) && rl_module_use(net)->hooks.count == 0);
    reel_summary(net, NULL, NULL);
    assert_error(REEL_ERROR_ARGUMENT, "stream");
    FILE *read_only = fmemopen(printed, sizeof printed, "r");
    assert_non_null(read_only);
    reel_summary(net, read_only, NULL);
    fclose(read_only);
    assert_error(REEL_ERROR_IO, "cannot write");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(it_lists_paths_kinds_counts_and_shapes),
        CASE(a_tied_weight_counts_once),
        CASE(it_takes_several_inputs_and_shows_every_output),
        CASE(it_changes_nothing),
        CASE(a_failure_prints_nothing_and_leaves_the_model_usable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
