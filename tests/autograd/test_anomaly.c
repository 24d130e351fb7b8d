#include "tests/support/support.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define HALF(...) TENSOR(REEL_F16, REEL_SHAPE(REEL_COUNT_(double, __VA_ARGS__)), __VA_ARGS__)

static reel_tensor leaf(reel_tensor x) { return reel_set_requires_grad(x, true); }
static reel_tensor total(reel_tensor x) { return reel_sum(x, REEL_ALL_AXES, false); }
static reel_tensor times(double factor, reel_tensor x) { return reel_mul(x, reel_scalar(factor)); }

static reel_module linear_of(double weight) {
    return reel_nn_linear(2, 2, .weight = reel_full(REEL_SHAPE(2, 2), weight, REEL_F32),
                          .bias = false);
}

static reel_tensor rows(double last) { return TENSOR(REEL_F32, REEL_SHAPE(2, 2), 0, 0, 1, last); }

TEST(forward_names_the_op_the_module_and_the_element) {
    reel_module net = reel_sequential(linear_of(1), reel_sequential(reel_nn_function(reel_sqrt)));
    reel_detect_anomalies(true);
    reel_forward(net, rows(-2));
    assert_error(REEL_ERROR_NUMERIC, "sqrt: forward: output 0 has NaN at [1, 0] of f32[2, 2]",
                 "from finite inputs", "(in module 1.0)");
}

TEST(backward_names_the_module_that_recorded_the_op) {
    for (int recomputes = 0; recomputes < 2; recomputes++) {
        reel_module inner = reel_sequential(reel_nn_function(reel_sqrt));
        reel_set_recompute(inner, recomputes);
        reel_detect_anomalies(true);
        reel_tensor loss = total(reel_forward(reel_sequential(linear_of(1), inner), rows(2)));
        assert_ok();
        reel_backward(loss);
        assert_error(REEL_ERROR_NUMERIC, "gradient of sqrt: backward", "input 0 (from linear)",
                     "+inf at [0, 0] of f32[2, 2], made from finite", "(in module 1.0)");
    }
}

TEST(bad_data_and_bad_weights_are_named_as_such) {
    reel_module sound = reel_sequential(linear_of(1)), broken = reel_sequential(linear_of(NAN));
    reel_detect_anomalies(true);
    reel_forward(sound, rows(NAN));
    assert_error(REEL_ERROR_NUMERIC, "input 0 (data", "already held NaN at [1, 1]");
    reel_forward(sound, rows(-INFINITY));
    assert_error(REEL_ERROR_NUMERIC, "input 0 (data", "already held -inf at [1, 1]");
    reel_forward(broken, rows(1));
    assert_error(REEL_ERROR_NUMERIC, "(the parameter 'weight') already held NaN", "(in module 0)");
    reel_add(VECTOR(1), leaf(VECTOR(INFINITY)));
    assert_error(REEL_ERROR_NUMERIC, "input 1 (a parameter", "already held +inf");
}

TEST(overflow_in_a_cast_or_a_product_is_found) {
    reel_module net = reel_sequential(linear_of(300));
    reel_autocast(reel_amp_new(.dtype = REEL_F16));
    reel_detect_anomalies(true);
    reel_forward(net, rows(65520));
    assert_error(REEL_ERROR_NUMERIC, "linear: forward: input 0", "autocast's cast to f16",
                 "65520 at [1, 1] of f32[2, 2]", "(in module 0)");
    reel_forward(net, rows(300));
    assert_error(REEL_ERROR_NUMERIC, "output 0 has +inf at [1, 0] of f16[2, 2], made from finite");
    reel_forward(reel_sequential(linear_of(1e5)), rows(1));
    assert_error(REEL_ERROR_NUMERIC, "(the parameter 'weight') overflowed in autocast's cast");
}

TEST(overflow_after_the_rule_is_found) {
    reel_tensor x = leaf(HALF(1, 1));
    reel_detect_anomalies(true);
    reel_backward(total(reel_mul(x, VECTOR(1, 1e5))));
    assert_error(REEL_ERROR_NUMERIC, "gradient of mul", "rounded", "+inf at [1] of f16[2]");
    reel_tensor small = leaf(HALF(0.25));
    reel_backward(reel_add(times(4e4, small), times(4e4, small)));
    assert_error(REEL_ERROR_NUMERIC, "other uses", "+inf at [0] of f16[1]");
    reel_backward(total(reel_mul(small, HALF(4e4, 4e4))));
    assert_error(REEL_ERROR_NUMERIC, "broadcast axes");
}

TEST(masks_and_statistics_raise_no_alarm) {
    reel_tensor x = leaf(reel_randn(REEL_SHAPE(1, 1, 2, 2), REEL_F32));
    reel_tensor hidden = reel_cast(TENSOR(REEL_F32, REEL_SHAPE(2, 2), 0, 1, 0, 0), REEL_BOOL);
    reel_detect_anomalies(true);
    reel_tensor mask = reel_triu(reel_full(REEL_SHAPE(2, 2), -INFINITY, REEL_F32), 1);
    reel_tensor filled = reel_transpose(reel_masked_fill(x, hidden, -INFINITY), 2, 3);
    reel_tensor blind_row = TENSOR(REEL_F32, REEL_SHAPE(2, 2), -INFINITY, -INFINITY, 0, 0);
    reel_tensor parts[] = {
        reel_softmax(reel_add(x, mask), -1),
        reel_softmax(times(0.5, filled), -1),
        reel_attention(x, x, x, .bias = blind_row),
        reel_min(reel_masked_fill(x, hidden, INFINITY), REEL_AXES(3), false),
        reel_max(reel_pad(x, REEL_AMOUNTS(1, 1), .value = -INFINITY), REEL_AXES(3), false),
        reel_cross_entropy(reel_add(reel_reshape(x, REEL_SHAPE(2, 2)), blind_row),
                           TENSOR(REEL_I64, REEL_SHAPE(2), -100, 1)),
        reel_binary_cross_entropy(leaf(VECTOR(0, 1)), VECTOR(0, 1))};
    for (size_t i = 0; i < sizeof parts / sizeof(reel_tensor); i++) reel_backward(total(parts[i]));
    assert_ok();
}

TEST(a_mask_hides_no_anomaly) {
    reel_detect_anomalies(true);
    reel_add(HALF(1, -6e4), HALF(-INFINITY, -6e4));
    assert_error(REEL_ERROR_NUMERIC, "-inf at [1] of f16[2], made from finite inputs");
    reel_softmax(VECTOR(-INFINITY, -INFINITY), 0);
    assert_error(REEL_ERROR_NUMERIC, "softmax: forward", "NaN", "already held -inf at [0]");
    reel_cross_entropy(TENSOR(REEL_F32, REEL_SHAPE(1, 2), -INFINITY, 0),
                       TENSOR(REEL_I64, REEL_SHAPE(1), 0));
    assert_error(REEL_ERROR_NUMERIC, "cross_entropy: forward", "+inf", "already held -inf");
}

TEST(overflow_under_a_loss_scale_only_skips_the_step) {
    reel_module net = reel_sequential(linear_of(1), reel_nn_layer_norm(2), linear_of(1));
    reel_optim adam = reel_adam(reel_parameters(net), .clip_norm = 1);
    reel_amp amp = reel_amp_new(.dtype = REEL_F16);
    reel_autocast(amp);
    reel_detect_anomalies(true);
    reel_amp_backward(amp, times(100, total(reel_forward(net, rows(1)))));
    assert_false(reel_amp_step(amp, adam));
    assert_ok();
    reel_amp_backward(amp, total(reel_sqrt(leaf(VECTOR(0)))));
    assert_error(REEL_ERROR_NUMERIC, "gradient of sqrt");
    reel_backward(times(1e5, total(reel_forward(net, rows(1)))));
    assert_error(REEL_ERROR_NUMERIC, "backward", "f16");
}

TEST(nor_is_it_blamed_on_a_norm_beside_it) {
    reel_amp amp = reel_amp_new(.dtype = REEL_F16);
    reel_autocast(amp);
    reel_detect_anomalies(true);
    reel_tensor x = reel_set_requires_grad(reel_randn(REEL_SHAPE(4, 8), REEL_F32), true);
    reel_tensor calm = reel_linear(reel_layer_norm(x, REEL_SHAPE(8)),
                                   reel_full(REEL_SHAPE(8, 8), 1e-3, REEL_F32), NULL);
    reel_tensor y = reel_add(calm, reel_linear(x, reel_full(REEL_SHAPE(8, 8), 10, REEL_F32), NULL));
    reel_amp_backward(amp, reel_mean(reel_cast(y, REEL_F32), REEL_ALL_AXES, false));
    reel_detect_anomalies(false);
    assert_values(reel_max(reel_grad(x), REEL_ALL_AXES, false), 0, INFINITY);
}

TEST(the_mode_ends_with_its_scope_and_can_be_paused) {
    reel_tensor x = VECTOR(-1);
    reel_scope on = reel_scope_open();
    reel_detect_anomalies(true);
    reel_scope paused = reel_scope_open();
    reel_detect_anomalies(false);
    reel_log(x);
    assert_int_equal(reel_scope_close(paused), REEL_OK);
    reel_log(x);
    assert_error(REEL_ERROR_NUMERIC, "log");
    reel_scope_close(on);
    assert_values(reel_log(x), 0, NAN);
}

static void *take_a_bad_log(void *status) {
    reel_log(reel_full(REEL_SHAPE(1), -1, REEL_F32));
    *(reel_status *)status = reel_error_status();
    return NULL;
}

TEST(the_environment_turns_it_on) {
    reel_status status = REEL_OK;
    pthread_t thread;
    setenv("REEL_ANOMALY", "1", true);
    assert_int_equal(pthread_create(&thread, NULL, take_a_bad_log, &status), 0);
    pthread_join(thread, NULL);
    unsetenv("REEL_ANOMALY");
    assert_int_equal(status, REEL_ERROR_NUMERIC);
}

static reel_tensor trained_weight(bool detects) {
    reel_scope scope = reel_scope_open();
    reel_seed(1);
    reel_detect_anomalies(detects);
    reel_module net = reel_sequential(reel_nn_linear(4, 8), reel_nn_batch_norm(8), reel_nn_gelu(),
                                      reel_nn_dropout(0.5), reel_nn_linear(8, 2));
    reel_optim adam = reel_adam(reel_parameters(net));
    reel_amp amp = reel_amp_new(.dtype = REEL_F16, .init_scale = 64);
    reel_autocast(amp);
    for (int step = 0; step < 3; step++) {
        reel_tensor y = reel_forward(net, reel_randn(REEL_SHAPE(4, 4), REEL_F32));
        reel_amp_backward(amp, total(reel_square(y)));
        assert_true(reel_amp_step(amp, adam));
    }
    return reel_scope_return(scope, reel_detach(reel_module_tensor(net, "0.weight")));
}

TEST(no_bit_of_a_run_changes) { assert_same_bits(trained_weight(true), trained_weight(false)); }

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(forward_names_the_op_the_module_and_the_element),
        CASE(backward_names_the_module_that_recorded_the_op),
        CASE(bad_data_and_bad_weights_are_named_as_such),
        CASE(overflow_in_a_cast_or_a_product_is_found),
        CASE(overflow_after_the_rule_is_found),
        CASE(masks_and_statistics_raise_no_alarm),
        CASE(a_mask_hides_no_anomaly),
        CASE(overflow_under_a_loss_scale_only_skips_the_step),
        CASE(nor_is_it_blamed_on_a_norm_beside_it),
        CASE(the_mode_ends_with_its_scope_and_can_be_paused),
        CASE(the_environment_turns_it_on),
        CASE(no_bit_of_a_run_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
