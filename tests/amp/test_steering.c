/* What each setting of the matrix units does, and what the queries say of it. */
#include "autograd/scope.h"
#include "tests/io/scratch.h"

#include <string.h>

static bool on_gpu(void) { return test_device().kind == REEL_DEVICE_CUDA; }
static reel_tensor ones(reel_shape shape) { return reel_ones(shape, REEL_F32); }
static double largest(reel_tensor x) { return reel_item(reel_max(x, REEL_ALL_AXES, false)); }

static reel_amp traced(reel_amp amp) {
    reel_amp_trace(amp, true);
    reel_autocast(amp);
    return amp;
}

static reel_op_path last_path(reel_amp amp) {
    return reel_amp_path_at(amp, reel_amp_path_count(amp) - 1);
}

#define assert_path(path, in, why) assert_true((path).format == (in) && (path).reason == (why))

TEST(switched_off_it_is_plain_fp32) {
    reel_module layer = reel_nn_linear(3, 5);
    reel_tensor x = reel_randn(REEL_SHAPE(2, 3), REEL_F32), plain = reel_forward(layer, x);
    const reel_dtype formats[] = {REEL_F16, REEL_TF32, REEL_F8_E4M3, REEL_I4};
    for (int i = 0; i < 4; i++) {
        reel_amp amp = traced(reel_amp_new(.enabled = false, .dtype = formats[i], .model = layer,
                                           .tile = {8, 8, 8}, .scaling = REEL_SCALING_STATIC));
        assert_same_bits(reel_forward(layer, x), plain);
        assert_path(last_path(amp), REEL_F32, REEL_REASON_DISABLED);
        assert_false(last_path(amp).padded || last_path(amp).on_matrix_units);
        assert_true(reel_amp_scale(amp) == 1);
    }
    reel_tensor half = reel_full(REEL_SHAPE(1), 300, REEL_F16);
    assert_values(reel_matmul(half, half), 0, 90000);
}

/* TF32 keeps 10 bits of fraction, so it takes 1 + 2^-12 for 1. */
TEST(tf32_reaches_the_gradient_and_only_a_gpu_has_it) {
    if (!on_gpu()) {
        reel_amp_new(.dtype = REEL_TF32);
        assert_error(REEL_ERROR_DEVICE, "cpu cannot multiply in tf32", "tensor cores");
        return;
    }
    for (int small = 0; small < 2; small++) {
        double expected = small ? 256 * (1 + 0x1p-12) : 256;
        reel_tensor x = reel_full(REEL_SHAPE(256, 256), 1 + 0x1p-12, REEL_F32);
        reel_tensor w = reel_set_requires_grad(ones(REEL_SHAPE(256, 256)), true);
        reel_amp amp = traced(reel_amp_new(.dtype = REEL_TF32, .min_size = 256 + small));
        reel_tensor y = reel_linear(x, w, NULL);
        reel_autocast(NULL);
        reel_backward(y, .gradient = reel_full_like(y, 1));
        assert_true(largest(y) == expected && largest(reel_grad(w)) == expected);
        assert_int_equal(last_path(amp).format, small ? REEL_F32 : REEL_TF32);
        assert_int_equal(last_path(amp).on_matrix_units, !small);
    }
    reel_amp amp = traced(reel_amp_new(.dtype = REEL_TF32));
    reel_tensor host = reel_to_device(VECTOR(1), REEL_CPU);
    reel_matmul(host, host);
    assert_path(last_path(amp), REEL_F32, REEL_REASON_DEVICE);
}

/* 1 - 2^-26 is 1 in f32, so this sum keeps its middle term only if it is wider. */
TEST(f64_products_are_rounded_once_forward_and_back) {
    reel_tensor a = TENSOR(REEL_F32, REEL_SHAPE(1, 3), 1, 0x1p-13, -1), b = VECTOR(1, -0x1p-13, 1);
    reel_tensor w = reel_set_requires_grad(VECTOR(1), true);
    reel_autocast(reel_amp_new(.dtype = REEL_F64));
    reel_tensor y = reel_matmul(a, b);
    assert_int_equal(reel_dtype_of(y), REEL_F32);
    assert_true(reel_item(y) == -0x1p-26);
    reel_backward(reel_matmul(w, a), .gradient = b);
    assert_true(reel_item(reel_grad(w)) == -0x1p-26);
    assert_int_equal(reel_dtype_of(reel_matmul(reel_cast(a, REEL_F64), b)), REEL_F64);
}

static rl_units seen[2];

static void look_forward(reel_op_call *call) {
    seen[0] = rl_settings_now()->units;
    call->out[0] = call->in[0];
}

static void look_backward(reel_op_call *call) {
    seen[1] = rl_settings_now()->units;
    call->grad_in[0] = call->grad_out[0];
}

TEST(without_autocast_the_tile_and_the_loss_scale_still_apply) {
    static const reel_op look = {sizeof look, "look", look_forward, look_backward};
    reel_amp amp = traced(reel_amp_new(.dtype = REEL_F16, .autocast = false, .tile = {2, 4, 8}));
    reel_tensor x = reel_set_requires_grad(VECTOR(300), true);
    reel_tensor y = reel_matmul(reel_apply(&look, NULL, &x, 1), VECTOR(300));
    reel_autocast(NULL);
    assert_values(y, 0, 90000);
    reel_amp_backward(amp, y);
    assert_true(reel_amp_scale(amp) == 65536);
    for (int i = 0; i < 2; i++) assert_memory_equal(seen[i].tile, ((int32_t[]){2, 4, 8}), 12);
    assert_path(last_path(amp), REEL_F32, REEL_REASON_INPUTS);
    assert_true(last_path(amp).padded);
    reel_autocast(amp);
    reel_matmul(ones(REEL_SHAPE(2, 8)), ones(REEL_SHAPE(8, 4)));
    assert_false(last_path(amp).padded);
}

static reel_tensor product_of(int kind, int64_t m, int64_t n, int64_t k) {
    switch (kind) {
    case 0: return reel_linear(ones(REEL_SHAPE(m, 1, k)), ones(REEL_SHAPE(n, k)), NULL);
    case 1: return reel_matmul(ones(REEL_SHAPE(9, m, k)), ones(REEL_SHAPE(9, k, n)));
    case 2: return reel_einsum("mk,kn->mn", ones(REEL_SHAPE(m, k)), ones(REEL_SHAPE(k, n)));
    case 3:
        return reel_conv2d(ones(REEL_SHAPE(1, 2, m, k)), ones(REEL_SHAPE(2 * n, 1, 1, k)), NULL,
                           .groups = 2);
    default:
        return reel_attention(ones(REEL_SHAPE(m, k)), ones(REEL_SHAPE(n, k)),
                              ones(REEL_SHAPE(n, k)));
    }
}

TEST(a_product_with_a_side_below_min_size_stays_in_fp32) {
    reel_amp amp = traced(reel_amp_new(.dtype = REEL_BF16, .min_size = 4));
    for (int kind = 0; kind < 5; kind++) {
        for (int small = 0; small < 4; small++) {
            int64_t m = small == 1 ? 3 : 4, n = small == 2 ? 3 : 5, k = small == 3 ? 3 : 8;
            reel_dtype expected = small ? REEL_F32 : REEL_BF16;
            reel_amp_trace(amp, true);
            assert_int_equal(reel_dtype_of(product_of(kind, m, n, k)), expected);
            reel_op_path path = last_path(amp);
            assert_path(path, expected, small ? REEL_REASON_MIN_SIZE : REEL_REASON_DTYPE);
            assert_true(path.is_product && path.m == m && path.n == n && path.k == k);
        }
    }
}

TEST(a_trace_counts_each_forward_call_once) {
    reel_module net =
        reel_sequential(reel_nn_linear(4, 3), reel_nn_layer_norm(3), reel_nn_linear(3, 2));
    reel_set_recompute(net, true);
    reel_policy policy = reel_policy_new();
    reel_policy_set_module(policy, "2", REEL_F32);
    reel_amp amp = reel_amp_new(.dtype = REEL_F16, .model = net, .policy = policy);
    reel_autocast(amp);
    for (int i = 0; i < 4; i++) {
        if (i % 2) reel_amp_trace(amp, i == 1);
        reel_backward(reel_forward(net, ones(REEL_SHAPE(5, 4))),
                      .gradient = ones(REEL_SHAPE(5, 2)));
    }
    assert_int_equal(reel_amp_products(amp, REEL_AUTO), 4);
    assert_int_equal(reel_amp_products(amp, REEL_F16), 2);
    assert_int_equal(reel_amp_path_at(amp, 0).on_matrix_units, on_gpu());
    FILE *stream = fopen("paths", "w");
    reel_amp_print_paths(amp, stream);
    fclose(stream);
    assert_non_null(strstr((const char *)read_file("paths").data,
                           "2  .dtype\n"
                           "1       layer_norm                              fp32    no     no      "
                           "    2  the op needs fp32\n"
                           "2       linear            5 x 2 x 3             fp32    no     no      "
                           "    2  the module's override\n"
                           "4 products, 2 in fp32, 2 in fp16\n"));
    reel_amp_path_at(amp, 3);
    assert_error(REEL_ERROR_ARGUMENT, "no path 3");
}

TEST(a_trace_sees_the_steps_of_a_recurrent_layer) {
    reel_module rnn = reel_nn_lstm(2, 3);
    reel_amp amp = traced(reel_amp_new(.dtype = REEL_BF16, .model = rnn));
    reel_forward(rnn, ones(REEL_SHAPE(4, 4, 2)));
    assert_int_equal(reel_amp_products(amp, REEL_BF16), 1 + 4);
}

TEST(fp8_is_for_layers_and_other_products_are_bf16) {
    if (reel_device_support(test_device(), REEL_F8_E4M3).level == REEL_UNSUPPORTED) skip();
    reel_module layer = reel_nn_linear(16, 5);
    reel_amp amp = traced(reel_amp_new(.dtype = REEL_F8_E4M3, .model = layer));
    reel_matmul(reel_forward(layer, ones(REEL_SHAPE(16, 16))), ones(REEL_SHAPE(5)));
    assert_int_equal(reel_amp_path_count(amp), 2);
    reel_op_path first = reel_amp_path_at(amp, 0);
    assert_path(first, REEL_F8_E4M3, REEL_REASON_DTYPE);
    assert_true(first.padded && first.on_matrix_units == on_gpu());
    assert_string_equal(first.module, ".");
    assert_path(last_path(amp), REEL_BF16, REEL_REASON_NOT_A_LAYER);
}

static reel_module four_layers(void) {
    reel_seed(1);
    reel_module net = reel_sequential(reel_nn_linear(32, 32), reel_nn_linear(32, 32),
                                      reel_nn_linear(32, 32), reel_nn_linear(32, 2));
    reel_freeze(reel_params_matching(reel_parameters(net), "[012].*"));
    return net;
}

TEST(int_formats_quantize_the_frozen_linears_that_they_cover) {
    reel_module net = four_layers(), by_hand = four_layers();
    reel_quantize_linears(by_hand, .format = REEL_I4, .include = "0");
    reel_quantize_linears(by_hand, .format = REEL_I8, .include = "1");
    reel_tensor x = reel_randn(REEL_SHAPE(2, 32), REEL_F32), expected = reel_forward(by_hand, x);
    reel_policy policy = reel_policy_new();
    reel_policy_set_module(policy, "1", REEL_I8);
    reel_policy_set_module(policy, "2", REEL_F32);
    for (int again = 0; again < 2; again++) {
        reel_amp amp = traced(reel_amp_new(.dtype = REEL_I4, .model = net, .policy = policy));
        assert_same_bits(reel_forward(net, x), expected);
        assert_path(reel_amp_path_at(amp, 0), REEL_I4, REEL_REASON_DTYPE);
        assert_path(reel_amp_path_at(amp, 1), REEL_I8, REEL_REASON_MODULE_OVERRIDE);
        assert_path(reel_amp_path_at(amp, 3), REEL_F32, REEL_REASON_NOT_A_LAYER);
    }
    net = four_layers();
    reel_policy_set_module(policy, "3", REEL_I4);
    reel_amp_new(.model = net, .policy = policy);
    assert_error(REEL_ERROR_ARGUMENT, "int4 is for frozen linears", "reel_freeze");
    assert_int_equal(reel_dtype_of(reel_module_tensor(net, "1.weight")), REEL_F32);
}

TEST(a_device_says_what_it_supports) {
    const reel_dtype formats[] = {REEL_F32, REEL_F16, REEL_TF32, REEL_I4, REEL_I32};
    const reel_support_level levels[][5] = {
        {REEL_IN_HARDWARE, REEL_EMULATED, REEL_UNSUPPORTED, REEL_EMULATED, REEL_UNSUPPORTED},
        {REEL_IN_HARDWARE, REEL_ON_MATRIX_UNITS, REEL_ON_MATRIX_UNITS, REEL_EMULATED,
         REEL_UNSUPPORTED}};
    for (int i = 0; i < 5; i++) {
        reel_support support = reel_device_support(test_device(), formats[i]);
        assert_int_equal(support.level, levels[on_gpu()][i]);
        assert_true(strlen(support.why) > 0);
    }
    assert_int_equal(reel_device_support(test_device(), REEL_BF16).level,
                     reel_best_precision(test_device()) == REEL_BF16 ? REEL_ON_MATRIX_UNITS
                                                                     : REEL_EMULATED);
}

TEST(settings_that_cannot_be_are_named) {
    reel_amp_new(.dtype = REEL_F8_E5M2);
    assert_error(REEL_ERROR_DTYPE, "gradients alone");
    reel_amp_new(.dtype = REEL_I8);
    assert_error(REEL_ERROR_ARGUMENT, "int8", "needs .model");
    reel_amp_new(.tile = {8, -1, 8});
    assert_error(REEL_ERROR_ARGUMENT, "tile", "-1");
    reel_amp_new(.min_size = -1);
    assert_error(REEL_ERROR_ARGUMENT, "min_size");
    reel_amp_new(.dtype = REEL_F64, .autocast = false);
    assert_error(REEL_ERROR_ARGUMENT, "fp64", ".autocast = false");
    reel_amp_new(.dtype = REEL_F16, .min_size = 8, .autocast = false);
    assert_error(REEL_ERROR_ARGUMENT, "min_size", ".autocast = false");
    reel_policy policy = reel_policy_new();
    reel_policy_set_op(policy, "convolution", REEL_F32);
    reel_amp_new(.policy = policy, .autocast = false);
    assert_error(REEL_ERROR_ARGUMENT, "overrides", ".autocast = false");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(switched_off_it_is_plain_fp32),
        CASE(tf32_reaches_the_gradient_and_only_a_gpu_has_it),
        CASE(f64_products_are_rounded_once_forward_and_back),
        CASE(without_autocast_the_tile_and_the_loss_scale_still_apply),
        CASE(a_product_with_a_side_below_min_size_stays_in_fp32),
        FILE_CASE(a_trace_counts_each_forward_call_once),
        CASE(a_trace_sees_the_steps_of_a_recurrent_layer),
        CASE(fp8_is_for_layers_and_other_products_are_bf16),
        CASE(int_formats_quantize_the_frozen_linears_that_they_cover),
        CASE(a_device_says_what_it_supports),
        CASE(settings_that_cannot_be_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
