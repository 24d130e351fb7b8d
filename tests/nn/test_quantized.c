/* Quantized weights and their products, on any device. PyTorch's cases are in tests/reference/. */
#include "tests/support/support.h"

#include <float.h>

static const reel_dtype formats[] = {REEL_I8, REEL_I4};

static double largest(reel_tensor x) {
    return reel_item(reel_max(reel_abs(x), REEL_ALL_AXES, false));
}

static reel_tensor on_cpu(reel_tensor x) { return reel_to_device(reel_detach(x), REEL_CPU); }

static reel_tensor round_trip(reel_tensor weight, reel_dtype format) {
    return reel_dequantize(reel_quantize(weight, format), reel_size(weight, 1), REEL_F32);
}

/* Drawn and packed on the host, which is quicker than a simulated device. */
static reel_tensor drawn(reel_shape shape, reel_dtype dtype) {
    reel_scope scope = reel_scope_open();
    reel_use_device(REEL_CPU);
    reel_tensor x = reel_cast(reel_randn(shape, REEL_F32), dtype);
    return reel_scope_return(scope, reel_to_device(x, test_device()));
}

/* The format, read by other code than the kernels': f64 [out, in] on the host. */
static reel_tensor decoded(reel_tensor packed, int64_t in) {
    int64_t out = reel_size(packed, 0), blocks = reel_size(packed, 1), size = reel_size(packed, 2);
    uint8_t *bytes = test_malloc((size_t)reel_numel(packed));
    double *weights = test_malloc((size_t)(out * in) * sizeof(double));
    reel_copy_out(packed, bytes, REEL_U8, NULL);
    for (int64_t i = 0; i < out * in; i++) {
        const uint8_t *block = bytes + (i / in * blocks + i % in / 32) * size;
        int at = (int)(i % in % 32), exponent = block[1] >> 2 & 31;
        int fraction = (block[1] & 3) << 8 | block[0];
        double scale = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
        int code = size == 34 ? (block[2 + at] ^ 128) - 128
                              : (block[2 + at % 16] >> (at / 16 * 4) & 15) - 8;
        weights[i] = (block[1] & 128 ? -scale : scale) * code;
    }
    reel_scope scope = reel_scope_open();
    reel_use_device(REEL_CPU);
    reel_tensor matrix = reel_from_array(weights, REEL_SHAPE(out, in), REEL_F64);
    test_free(bytes);
    test_free(weights);
    return reel_scope_return(scope, matrix);
}

TEST(a_block_is_a_scale_and_its_codes) {
    reel_tensor weight = TENSOR(REEL_F32, REEL_SHAPE(1, 18), -4, 3.5, 0.5, 0, 0, 0, 0, 0, 0, 0, 0,
                                0, 0, 0, 0, 0, 1, -1.5);
    assert_values(reel_quantize(weight, REEL_I4), 0, 0x00, 0x38, 0xA0, 0x5F, 0x89, 0x88, 0x88, 0x88,
                  0x88, 0x88, 0x88, 0x88, 0x88, 0x88, 0x88, 0x88, 0x88, 0x88);
    reel_tensor wide = reel_quantize(drawn(REEL_SHAPE(3, 65), REEL_BF16), REEL_I8);
    assert_int_equal(reel_size(wide, 1), 3);
    assert_int_equal(reel_size(wide, 2), 34);
}

TEST(unpacking_rounds_once_into_any_dtype) {
    for (int f = 0; f < 2; f++) {
        reel_tensor packed = reel_quantize(drawn(REEL_SHAPE(7, 83), REEL_F32), formats[f]);
        for (reel_dtype dtype = REEL_F64; dtype <= REEL_BF16; dtype++)
            assert_same_bits(on_cpu(reel_dequantize(packed, 83, dtype)),
                             reel_cast(decoded(packed, 83), dtype));
    }
}

static reel_tensor block_errors(reel_tensor a, reel_tensor b) {
    reel_tensor error = reel_cast(reel_sub(a, b), REEL_F64);
    return reel_sum(reel_mul(error, error), REEL_AXES(1), false);
}

TEST(the_chosen_scale_beats_that_of_the_largest_weight) {
    reel_use_device(REEL_CPU);
    reel_tensor weight = reel_randn(REEL_SHAPE(2000, 32), REEL_F32);
    for (int f = 0; f < 2; f++) {
        reel_tensor scale = reel_div(reel_max(reel_abs(weight), REEL_AXES(1), true),
                                     reel_scalar(formats[f] == REEL_I4 ? 7 : 127));
        reel_tensor plain = reel_mul(reel_round(reel_div(weight, scale)), scale);
        double ours = reel_item(reel_sum(block_errors(round_trip(weight, formats[f]), weight),
                                         REEL_ALL_AXES, false)),
               theirs = reel_item(reel_sum(block_errors(plain, weight), REEL_ALL_AXES, false));
        print_message("%s: %.3f of the plain squared error\n", reel_dtype_name(formats[f]),
                      ours / theirs);
        assert_true(ours < 0.8 * theirs);
    }
}

TEST(blocks_survive_at_both_ends_of_the_range) {
    reel_tensor weight =
        TENSOR(REEL_F32, REEL_SHAPE(6, 3), 0, 0, 0, 65504, -65504, 65504, -65504, 60000, 1, 1e-30,
               FLT_TRUE_MIN, 0, 0x1p-24, -0x3p-24, 0, 0x9p-24, 0x82p-24, 0x1p-24);
    for (int f = 0; f < 2; f++) {
        reel_tensor back = reel_dequantize(reel_quantize(weight, formats[f]), 3, REEL_F16);
        double step = formats[f] == REEL_I4 ? 1 / 7.0 : 1 / 127.0;
        for (int row = 0; row < 6; row++) {
            reel_tensor wanted = reel_select(weight, 0, row);
            assert_true(largest(reel_sub(reel_select(back, 0, row), wanted)) <=
                        step * largest(wanted) + 0x1p-24);
        }
        assert_values(reel_select(back, 0, 0), 0, 0, 0, 0);
    }
}

/* Within `roundings` of the dtype, and a few of f32's, of the sum of the terms' sizes. */
static void assert_product(reel_tensor actual, reel_tensor a, reel_tensor b, reel_tensor bias,
                           double roundings) {
    static const double units[] = {
        [REEL_F64] = 0x1p-53, [REEL_F32] = 0x1p-24, [REEL_F16] = 0x1p-11, [REEL_BF16] = 0x1p-8};
    reel_dtype dtype = reel_dtype_of(actual);
    double unit = roundings * units[dtype] + 8 * units[dtype == REEL_F64 ? dtype : REEL_F32];
    a = reel_cast(on_cpu(a), REEL_F64);
    bias = bias ? reel_cast(on_cpu(bias), REEL_F64) : reel_full_like(reel_select(b, 0, 0), 0);
    reel_tensor error = reel_sub(on_cpu(actual), reel_add(reel_matmul(a, b), bias));
    reel_tensor terms = reel_add(reel_matmul(reel_abs(a), reel_abs(b)), reel_abs(bias));
    assert_true(largest(reel_div(error, terms)) <= unit);
}

static void check_product(reel_tensor packed, int64_t rows, int64_t in, reel_dtype dtype) {
    reel_scope scope = reel_scope_open();
    int64_t out = reel_size(packed, 0);
    reel_tensor x = reel_set_requires_grad(drawn(REEL_SHAPE(rows, in), dtype), true),
                bias = rows % 2 ? drawn(REEL_SHAPE(out), dtype) : NULL,
                incoming = drawn(REEL_SHAPE(rows, out), dtype), weight = decoded(packed, in);
    reel_tensor y = reel_quantized_linear(x, packed, bias);
    assert_int_equal(reel_dtype_of(y), dtype);
    assert_product(y, x, reel_transpose(weight, 0, 1), bias, rows <= 8 ? 1 : 3);
    assert_product(reel_gradient(y, x, .gradient = incoming), incoming, weight, NULL, 3);
    reel_scope_close(scope);
}

/* Up to 8 rows read the packed bytes. On a GPU, a long row takes a whole block of threads. */
TEST(products_and_gradients_agree_with_the_decoded_weight) {
    static const int64_t sizes[][3] = {{1, 1, 1},  {1, 96, 37}, {2, 33, 70}, {5, 47, 18},
                                       {8, 64, 5}, {9, 77, 35}, {3, 1100, 6}};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        for (int f = 0; f < 2; f++) {
            reel_tensor weight = drawn(REEL_SHAPE(sizes[i][2], sizes[i][1]), REEL_F32);
            for (reel_dtype dtype = REEL_F64; dtype <= REEL_BF16; dtype++)
                check_product(reel_quantize(weight, formats[f]), sizes[i][0], sizes[i][1], dtype);
        }
    }
}

TEST(the_threads_change_no_bit) {
    reel_use_device(REEL_CPU);
    int before = reel_threads();
    reel_tensor weight = reel_randn(REEL_SHAPE(531, 523), REEL_F32),
                x = reel_randn(REEL_SHAPE(7, 523), REEL_F32), packed[2], y[2], plain[2];
    for (int i = 0; i < 2; i++) {
        reel_set_threads(1 + 2 * i);
        packed[i] = reel_quantize(weight, REEL_I4);
        plain[i] = reel_dequantize(packed[i], 523, REEL_F32);
        y[i] = reel_quantized_linear(x, packed[i], NULL);
    }
    reel_set_threads(before);
    assert_same_bits(packed[0], packed[1]);
    assert_same_bits(plain[0], plain[1]);
    assert_same_bits(y[0], y[1]);
}

/* Just over one panel in each direction, with a ragged last block. Each row of x and of the
 * gradient picks one line of the weight, so the results are exact. */
TEST(a_large_weight_is_unpacked_in_panels) {
    enum { OUT = 2081, IN = 2071, ROWS = 9 };
    reel_tensor packed = reel_quantize(drawn(REEL_SHAPE(OUT, IN), REEL_F32), REEL_I4);
    reel_tensor picks =
        TENSOR(REEL_I64, REEL_SHAPE(ROWS), 0, 1, 31, 32, 999, 2015, 2016, 2048, 2070);
    reel_tensor column = reel_unsqueeze(picks, 1), bias = drawn(REEL_SHAPE(OUT), REEL_F32);
    reel_tensor x = reel_cast(reel_eq(column, reel_arange(IN, REEL_I64)), REEL_F32),
                incoming = reel_cast(reel_eq(column, reel_arange(OUT, REEL_I64)), REEL_F32);
    reel_tensor y = reel_quantized_linear(reel_set_requires_grad(x, true), packed, bias);
    reel_tensor dx = reel_gradient(y, x, .gradient = incoming);
    reel_tensor weight = reel_dequantize(on_cpu(packed), IN, REEL_F32);
    reel_tensor columns = reel_transpose(reel_index_select(weight, 1, on_cpu(picks)), 0, 1);
    assert_true(largest(reel_sub(on_cpu(dx), reel_index_select(weight, 0, on_cpu(picks)))) == 0);
    assert_true(largest(reel_sub(on_cpu(y), reel_add(columns, on_cpu(bias)))) == 0);
}

static size_t live(void) { return reel_memory(reel_default_device(), REEL_MEMORY_LIVE); }
static size_t peak(void) { return reel_memory(reel_default_device(), REEL_MEMORY_PEAK); }

TEST(no_whole_weight_is_unpacked_or_saved) {
    enum { SIDE = 4096, MIB = 1 << 20 }; /* 64 MiB in f32 */
    reel_use_device(REEL_CPU);
    reel_tensor packed = reel_materialize(reel_zeros(REEL_SHAPE(SIDE, SIDE / 32, 18), REEL_U8));
    reel_tensor x = reel_set_requires_grad(reel_randn(REEL_SHAPE(9, SIDE), REEL_F32), true);
    size_t before = live();
    reel_reset_peak_memory(REEL_CPU);
    reel_quantized_linear(reel_slice(x, 0, 0, 8, 1), packed, NULL);
    assert_true(peak() - before < MIB);
    reel_tensor y = reel_quantized_linear(x, packed, NULL);
    assert_true(live() - before < MIB);
    reel_gradient(y, x, .gradient = y);
    assert_true(peak() - before < (size_t)32 * MIB);
}

TEST(any_view_of_the_packed_bytes_will_do) {
    reel_tensor packed = reel_quantize(drawn(REEL_SHAPE(6, 64), REEL_F32), REEL_I4),
                x = reel_transpose(drawn(REEL_SHAPE(64, 2), REEL_F32), 0, 1);
    reel_tensor y = reel_quantized_linear(reel_contiguous(x), packed, NULL);
    reel_tensor shifted = reel_slice(reel_pad(reel_flatten(packed, 0), REEL_AMOUNTS(1, 0)), 0, 1,
                                     1 + reel_numel(packed), 1);
    assert_same_bits(reel_quantized_linear(x, reel_reshape(shifted, reel_shape_of(packed)), NULL),
                     y);
    assert_same_bits(reel_quantized_linear(x, reel_slice(packed, 0, 1, 6, 2), NULL),
                     reel_slice(y, 1, 1, 6, 2));
}

TEST(empty_sizes_work) {
    reel_tensor none = reel_quantize(reel_zeros(REEL_SHAPE(2, 0), REEL_F32), REEL_I8);
    assert_values(reel_quantized_linear(reel_zeros(REEL_SHAPE(1, 0), REEL_F32), none, VECTOR(3, 4)),
                  0, 3, 4);
    reel_tensor x = reel_set_requires_grad(VECTOR(1, 2), true);
    reel_tensor y = reel_quantized_linear(
        x, reel_quantize(reel_zeros(REEL_SHAPE(0, 2), REEL_F32), REEL_I4), NULL);
    assert_values(reel_gradient(y, x, .gradient = y), 0, 0, 0);
}

TEST(bad_weights_and_operands_are_refused) {
    reel_tensor good = reel_ones(REEL_SHAPE(2, 40), REEL_F32),
                packed = reel_quantize(good, REEL_I4);
    reel_quantize(TENSOR(REEL_F32, REEL_SHAPE(1, 2), 1, -65505), REEL_I8);
    assert_error(REEL_ERROR_NUMERIC, "-65505", "f16's range");
    reel_quantize(TENSOR(REEL_F32, REEL_SHAPE(1, 2), NAN, 1), REEL_I4);
    assert_error(REEL_ERROR_NUMERIC, "nan", "finite");
    reel_quantize(good, REEL_F16);
    assert_error(REEL_ERROR_DTYPE, "REEL_I8 or REEL_I4, not f16");
    reel_quantize(VECTOR(1), REEL_I8);
    assert_error(REEL_ERROR_SHAPE, "matrix");
    reel_dequantize(packed, 65, REEL_F32);
    assert_error(REEL_ERROR_SHAPE, "65 inputs", "2 blocks");
    reel_dequantize(packed, 40, REEL_I32);
    assert_error(REEL_ERROR_DTYPE, "not i32");
    reel_quantized_linear(good, good, NULL);
    assert_error(REEL_ERROR_DTYPE, "quantized_linear", "reel_quantize");
    reel_quantized_linear(good, packed, VECTOR(1));
    assert_error(REEL_ERROR_SHAPE, "the bias");
    reel_quantized_linear(reel_scalar(1), packed, NULL);
    assert_error(REEL_ERROR_SHAPE, "one axis");
}

/* The step takes many rows, and the result a single one. */
TEST(a_quantized_and_adapted_layer_trains_as_on_the_host) {
    reel_tensor results[2][2];
    for (int moved = 0; moved < 2; moved++) {
        reel_use_device(REEL_CPU);
        reel_seed(1);
        reel_module layer =
            reel_nn_transformer_encoder_layer(40, 2, .dim_feedforward = 24, .dropout = 0);
        reel_quantize_linears(layer, .format = REEL_I4);
        reel_params adapters = reel_add_lora(layer, .rank = 2);
        reel_tensor x = reel_randn(REEL_SHAPE(12, 40), REEL_F32);
        if (moved) reel_module_to_device(layer, test_device());
        if (moved) x = reel_to_device(x, test_device());
        reel_optim sgd = reel_sgd(adapters, .lr = 1);
        reel_backward(reel_mse_loss(reel_forward(layer, x), x));
        reel_optim_step(sgd);
        results[moved][0] = on_cpu(reel_forward(layer, reel_slice(x, 0, 0, 1, 1)));
        results[moved][1] = on_cpu(reel_module_tensor(layer, "self_attn.in_proj_lora_B"));
    }
    for (int i = 0; i < 2; i++)
        assert_true(largest(reel_sub(results[0][i], results[1][i])) <
                    1e-4 * largest(results[0][i]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_block_is_a_scale_and_its_codes),
        CASE(unpacking_rounds_once_into_any_dtype),
        CASE(the_chosen_scale_beats_that_of_the_largest_weight),
        CASE(blocks_survive_at_both_ends_of_the_range),
        CASE(products_and_gradients_agree_with_the_decoded_weight),
        CASE(the_threads_change_no_bit),
        CASE(a_large_weight_is_unpacked_in_panels),
        CASE(no_whole_weight_is_unpacked_or_saved),
        CASE(any_view_of_the_packed_bytes_will_do),
        CASE(empty_sizes_work),
        CASE(bad_weights_and_operands_are_refused),
        CASE(a_quantized_and_adapted_layer_trains_as_on_the_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
