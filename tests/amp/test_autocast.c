/* Which ops autocast casts, and the half-precision copies of weights. */
#include "tests/support/support.h"

#define LEAF(...) reel_set_requires_grad(VECTOR(__VA_ARGS__), true)
#define assert_dtype(x, dtype) assert_int_equal(reel_dtype_of(x), dtype)

TEST(the_policy_is_by_op) {
    for (reel_dtype low = REEL_F16; low <= REEL_BF16; low++) {
        reel_autocast(reel_amp_new(.dtype = low));
        reel_tensor x = reel_ones(REEL_SHAPE(2, 2), REEL_F32), half = reel_matmul(x, x);
        reel_tensor image = reel_ones(REEL_SHAPE(1, 1, 2, 2), REEL_F32);
        reel_tensor lows[] = {half,
                              reel_linear(half, x, VECTOR(1, 2)),
                              reel_conv2d(image, image, NULL),
                              reel_relu(half),
                              reel_add(half, half),
                              reel_forward(reel_nn_batch_norm(2), half)};
        reel_tensor singles[] = {reel_relu(x),
                                 reel_add(half, x),
                                 reel_exp(half),
                                 reel_log(half),
                                 reel_softmax(half, 1),
                                 reel_log_softmax(half, 1),
                                 reel_sum(half, REEL_ALL_AXES, false),
                                 reel_mse_loss(half, half),
                                 reel_cross_entropy(half, reel_arange(2, REEL_I64))};
        for (size_t i = 0; i < sizeof lows / sizeof *lows; i++) assert_dtype(lows[i], low);
        for (size_t i = 0; i < sizeof singles / sizeof *singles; i++)
            assert_dtype(singles[i], REEL_F32);
        assert_dtype(reel_matmul(reel_cast(x, REEL_F64), reel_cast(x, REEL_F64)), REEL_F64);
        assert_dtype(reel_sum(reel_arange(2, REEL_I32), REEL_ALL_AXES, false), REEL_I64);
    }
}

TEST(null_and_f32_cast_nothing) {
    reel_tensor x = VECTOR(1), half = reel_cast(x, REEL_F16);
    reel_autocast(reel_amp_new(.dtype = REEL_F16));
    reel_scope scope = reel_scope_open();
    reel_autocast(NULL);
    assert_dtype(reel_matmul(x, x), REEL_F32);
    reel_autocast(reel_amp_new(.dtype = REEL_F32));
    assert_dtype(reel_exp(half), REEL_F16);
    reel_scope_close(scope);
    assert_dtype(reel_matmul(x, x), REEL_F16);
}

TEST(precisions_are_parsed) {
    assert_int_equal(reel_parse_precision("fp32", NULL), REEL_F32);
    assert_int_equal(reel_parse_precision("fp16", NULL), REEL_F16);
    assert_int_equal(reel_parse_precision("bf16", NULL), REEL_BF16);
    assert_int_equal(reel_amp_dtype(reel_amp_new(.dtype = reel_parse_precision("auto", NULL))),
                     reel_best_precision(REEL_CPU));
    static const char *const names[] = {"tf32", "fp8", "pure-bf16", "fp64", "int8", "int4"};
    const reel_dtype formats[] = {REEL_TF32, REEL_F8_E4M3, REEL_BF16, REEL_F64, REEL_I8, REEL_I4};
    bool master_weights = false;
    for (int i = 0; i < 6; i++) {
        assert_int_equal(reel_parse_precision(names[i], &master_weights), formats[i]);
        assert_int_equal(master_weights, formats[i] != REEL_BF16);
        assert_string_equal(reel_precision_name(formats[i], master_weights), names[i]);
    }
    reel_parse_precision("pure-bf16", NULL);
    assert_error(REEL_ERROR_ARGUMENT, "'pure-bf16'");
    reel_parse_precision("fp12", NULL);
    assert_error(REEL_ERROR_ARGUMENT, "unknown precision 'fp12'");
}

TEST(f16_rounds_and_overflows_but_accumulates_in_f32) {
    reel_autocast(reel_amp_new(.dtype = REEL_F16));
    reel_tensor ones = reel_ones(REEL_SHAPE(4096), REEL_F32);
    assert_values(reel_matmul(ones, ones), 0, 4096);
    assert_values(reel_matmul(VECTOR(2049), VECTOR(1)), 0, 2048);
    assert_values(reel_matmul(VECTOR(256), VECTOR(256)), 0, INFINITY);
}

TEST(an_f32_weight_gets_a_gradient_that_was_never_rounded) {
    for (reel_dtype low = REEL_F16; low <= REEL_BF16; low++) {
        reel_autocast(reel_amp_new(.dtype = low));
        reel_module layer = reel_nn_linear(1, 1);
        reel_tensor y = reel_forward(layer, reel_ones(REEL_SHAPE(2049, 1), REEL_F32));
        reel_backward(reel_sum(y, REEL_ALL_AXES, false));
        reel_tensor exact = VECTOR(2049); /* which neither half type holds */
        assert_same_bits(reel_grad(reel_module_tensor(layer, "bias")), exact);
        assert_same_bits(reel_grad(reel_module_tensor(layer, "weight")), reel_unsqueeze(exact, 0));
    }
}

static reel_tensor as_cast(reel_tensor w) { return reel_matmul(w, VECTOR(1)); }

static reel_optim sgd_for(reel_tensor w, double lr) {
    reel_params params = reel_params_new();
    reel_params_add(params, "w", w);
    return reel_sgd(params, .lr = lr);
}

TEST(the_next_forward_sees_a_weight_however_it_changed) {
    reel_tensor w = LEAF(1);
    reel_optim sgd = sgd_for(w, 1);
    reel_autocast(reel_amp_new(.dtype = REEL_F16));
    reel_backward(as_cast(w));
    reel_optim_step(sgd);
    assert_values(as_cast(w), 0, 0);
    reel_assign(reel_select(reel_detach(w), 0, 0), reel_scalar(5));
    assert_values(as_cast(w), 0, 5);
    reel_backward(w);
    reel_copy_in(w, &(float){258}, REEL_F32, NULL);
    reel_optim_step(sgd);
    assert_values(as_cast(w), 0, 257);
    reel_autocast(reel_amp_new(.dtype = REEL_BF16));
    assert_values(as_cast(w), 0, 256);
}

TEST(updates_too_small_for_the_copy_add_up_in_the_weight) {
    reel_tensor w = LEAF(1);
    reel_optim sgd = sgd_for(w, 0x1p-12);
    reel_autocast(reel_amp_new(.dtype = REEL_BF16));
    for (int step = 0; step < 16; step++) {
        reel_backward(as_cast(w));
        reel_optim_step(sgd);
    }
    assert_values(as_cast(w), 0, 1 - 0x1p-8);
}

static void identity(reel_op_call *call) { call->out[0] = call->in[0]; }

TEST(an_op_that_returns_its_input_does_not_expose_the_copy) {
    static const reel_op op = {sizeof op, "lower", identity, .cast = REEL_CAST_LOW};
    reel_tensor w = LEAF(1);
    reel_autocast(reel_amp_new(.dtype = REEL_F16));
    reel_no_grad();
    reel_tensor earlier = reel_apply(&op, NULL, &w, 1);
    reel_assign(reel_apply(&op, NULL, &w, 1), reel_scalar(5));
    assert_values(as_cast(w), 0, 1);
    reel_set_grad(w, VECTOR(1));
    reel_optim_step(sgd_for(w, 1));
    assert_values(earlier, 0, 1);
}

TEST(an_overflowing_forward_leaves_running_statistics_finite) {
    reel_module net = reel_sequential(reel_nn_linear(1, 1), reel_nn_batch_norm(1));
    reel_amp amp = reel_amp_new(.dtype = REEL_F16);
    reel_autocast(amp);
    reel_tensor y = reel_forward(net, TENSOR(REEL_F32, REEL_SHAPE(2, 1), 1, 1e6));
    reel_amp_backward(amp, reel_sum(y, REEL_ALL_AXES, false));
    assert_false(reel_amp_step(amp, reel_sgd(reel_parameters(net))));
    assert_values(reel_module_tensor(net, "1.running_mean"), 0, 0);
    assert_values(reel_module_tensor(net, "1.running_var"), 0, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(the_policy_is_by_op),
        CASE(null_and_f32_cast_nothing),
        CASE(precisions_are_parsed),
        CASE(f16_rounds_and_overflows_but_accumulates_in_f32),
        CASE(an_f32_weight_gets_a_gradient_that_was_never_rounded),
        CASE(the_next_forward_sees_a_weight_however_it_changed),
        CASE(updates_too_small_for_the_copy_add_up_in_the_weight),
        CASE(an_op_that_returns_its_input_does_not_expose_the_copy),
        CASE(an_overflowing_forward_leaves_running_statistics_finite),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
