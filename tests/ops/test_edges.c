/* Small inputs at which frameworks have gone wrong, and what random inputs never reach. */
#include "tests/ops/numbers.h"
#include "tests/ops/place.h"

#define ROW_OF(...) TENSOR(REEL_F32, REEL_SHAPE(1, REEL_COUNT_(double, __VA_ARGS__)), __VA_ARGS__)
#define INDICES(...) TENSOR(REEL_I64, REEL_SHAPE(REEL_COUNT_(double, __VA_ARGS__)), __VA_ARGS__)

static reel_tensor leaf(reel_tensor x) { return reel_set_requires_grad(x, true); }

static reel_tensor total(reel_tensor x) { return reel_sum(x, REEL_ALL_AXES, false); }

/* The gradient of sum(y) for the leaf x, which is left without one. */
static reel_tensor gradient_of(reel_tensor y, reel_tensor x) {
    reel_backward(total(y));
    reel_tensor gradient = reel_grad(x);
    reel_set_grad(x, NULL);
    return gradient;
}

TEST(a_broadcast_operand_gets_the_sum) {
    reel_tensor m = leaf(TENSOR(REEL_F32, REEL_SHAPE(2, 1), 5, 7));
    reel_tensor gradient = gradient_of(reel_mul(reel_ones(REEL_SHAPE(2, 3), REEL_F32), m), m);
    assert_same_bits(gradient, TENSOR(REEL_F32, REEL_SHAPE(2, 1), 3, 3));
}

TEST(ties_share_the_gradient) {
    reel_tensor x = leaf(VECTOR(2, 2, 1)), other = VECTOR(2, 1, 3);
    assert_values(gradient_of(reel_max(x, REEL_ALL_AXES, false), x), 0, 0.5, 0.5, 0);
    assert_values(gradient_of(reel_min(reel_neg(x), REEL_AXES(0), true), x), 0, -0.5, -0.5, 0);
    assert_values(gradient_of(reel_maximum(x, other), x), 0, 0.5, 1, 0);
    assert_values(gradient_of(reel_minimum(other, x), x), 0, 0.5, 0, 1);
}

TEST(with_indices_the_first_tie_takes_all) {
    reel_tensor x = leaf(VECTOR(2, 2, 1));
    assert_values(gradient_of(reel_gather(x, 0, reel_argmax(x, 0, true)), x), 0, 1, 0, 0);
    reel_tensor image = leaf(TENSOR(REEL_F32, REEL_SHAPE(1, 1, 2, 2), 1, 2, 2, 2));
    assert_values(gradient_of(reel_max_pool2d(image, 2), image), 0, 0, 1, 0, 0);
}

TEST(a_product_with_zeros_has_a_gradient) {
    reel_tensor x = leaf(TENSOR(REEL_F32, REEL_SHAPE(3, 3), 2, 0, 3, 0, 5, 0, 1, 2, 4));
    assert_values(gradient_of(reel_prod(x, REEL_AXES(1), false), x), 0, 0, 6, 0, 0, 0, 0, 8, 4, 2);
}

TEST(powers_have_gradients_at_zero_and_below) {
    reel_tensor x = leaf(VECTOR(-3, 0)), exponent = leaf(VECTOR(2, 0));
    assert_values(gradient_of(reel_square(x), x), 0, -6, 0);
    assert_values(gradient_of(reel_pow(x, reel_scalar(2)), x), 0, -6, 0);
    assert_values(gradient_of(reel_pow(x, reel_scalar(0)), x), 0, 0, 0);
    assert_values(gradient_of(reel_pow(VECTOR(0, 0), exponent), exponent), 0, 0, 0);
}

TEST(kinks_have_the_slopes_that_pytorch_gives_them) {
    reel_tensor x = leaf(VECTOR(-1, 0, 1));
    assert_values(gradient_of(reel_relu(x), x), 0, 0, 0, 1);
    assert_values(gradient_of(reel_leaky_relu(x, 0.25), x), 0, 0.25, 0.25, 1);
    assert_values(gradient_of(reel_abs(x), x), 0, -1, 0, 1);
}

TEST(a_masked_gradient_is_zero_even_if_it_was_infinite) {
    reel_tensor x = leaf(VECTOR(-1, 4)), positive = reel_gt(x, reel_scalar(0));
    assert_values(gradient_of(reel_sqrt(reel_relu(x)), x), 0, 0, 0.25);
    assert_values(gradient_of(reel_sqrt(reel_where(positive, x, reel_scalar(0))), x), 0, 0, 0.25);
}

TEST(saturated_activations_have_finite_gradients) {
    FOR_EACH_FLOAT(dtype) {
        reel_tensor x = leaf(TENSOR(dtype, REEL_SHAPE(2), -6e4, 6e4));
        assert_values(gradient_of(reel_sigmoid(x), x), 0, 0, 0);
        assert_values(gradient_of(reel_tanh(x), x), 0, 0, 0);
        assert_values(gradient_of(reel_silu(x), x), 0, 0, 1);
        assert_values(gradient_of(reel_gelu(x), x), 0, 0, 1);
        assert_values(gradient_of(reel_gelu_tanh(x), x), 0, 0, 1);
    }
}

/* The squares of these operands overflow f16, though the gradients do not. */
TEST(f16_gradients_do_not_overflow_on_the_way) {
    reel_tensor b = leaf(TENSOR(REEL_F16, REEL_SHAPE(1), 512));
    reel_tensor a = TENSOR(REEL_F16, REEL_SHAPE(1), 1024);
    assert_values(gradient_of(reel_div(a, b), b), 0, -0x1p-8);
    reel_tensor many = leaf(reel_ones(REEL_SHAPE(1 << 17), REEL_F16));
    assert_values(total(gradient_of(reel_max(many, REEL_ALL_AXES, false), many)), 0, 1);
    assert_values(total(gradient_of(reel_mean(many, REEL_ALL_AXES, false), many)), 0, 1);
}

TEST(repeated_indices_add_their_gradients) {
    reel_tensor x = leaf(TENSOR(REEL_F64, REEL_SHAPE(2), 5, 7));
    reel_backward(reel_gather(x, 0, INDICES(0, 0)),
                  .gradient = TENSOR(REEL_F64, REEL_SHAPE(2), 0.2, 0.3));
    assert_values(reel_grad(x), 0, 0.5, 0);
}

TEST(cross_entropy_with_every_target_ignored_is_zero) {
    reel_tensor logits = leaf(TENSOR(REEL_F32, REEL_SHAPE(2, 2), 1, 2, 3, 4));
    reel_tensor loss = reel_cross_entropy(logits, INDICES(-100, -100));
    assert_values(loss, 0, 0);
    assert_values(gradient_of(loss, logits), 0, 0, 0, 0, 0);
}

TEST(cross_entropy_is_finite_wherever_the_mathematics_is) {
    double error = FUNCTION_ROUNDINGS * unit_roundoff(REEL_F32);
    reel_tensor large = leaf(ROW_OF(1e8, 1e8)), masked = leaf(ROW_OF(0, -INFINITY, 0));
    assert_values(reel_cross_entropy(large, INDICES(0)), error, M_LN2);
    assert_values(gradient_of(reel_cross_entropy(large, INDICES(0)), large), error, -0.5, 0.5);
    assert_values(reel_cross_entropy(masked, INDICES(2)), error, M_LN2);
    assert_values(gradient_of(reel_cross_entropy(masked, INDICES(2)), masked), error, 0.5, 0, -0.5);
    assert_values(reel_cross_entropy(masked, INDICES(1)), 0, INFINITY);
    assert_values(reel_cross_entropy(ROW_OF(-INFINITY, 0), INDICES(-100)), 0, 0);
}

TEST(cross_entropy_takes_any_integer_targets) {
    reel_tensor logits = TENSOR(REEL_F32, REEL_SHAPE(2, 2), 1, 2, 3, 5), target = INDICES(1, 0);
    for (reel_dtype dtype = REEL_I32; dtype <= REEL_U8; dtype++)
        assert_same_bits(reel_cross_entropy(logits, reel_cast(target, dtype)),
                         reel_cross_entropy(logits, target));
    /* -100 wraps to 156 in u8, which is a class like any other. */
    reel_tensor uniform = reel_zeros(REEL_SHAPE(1, 256), REEL_F64);
    assert_values(reel_cross_entropy(uniform, TENSOR(REEL_U8, REEL_SHAPE(1), 156)), 1e-14,
                  log(256));
}

TEST(batch_norm_keeps_a_small_variance_beside_a_large_mean) {
    reel_tensor x = TENSOR(REEL_F32, REEL_SHAPE(4, 1), 40000, 40001, 40002, 40003);
    assert_values(reel_batch_norm(x), 1e-4, -1.3416, -0.4472, 0.4472, 1.3416);
}

TEST(batch_norm_cannot_train_on_one_value_per_channel) {
    reel_tensor mean = VECTOR(1, 2), variance = VECTOR(3, 4);
    reel_batch_norm(ROW_OF(5, 6), .running_mean = mean, .running_var = variance);
    assert_error(REEL_ERROR_SHAPE, "batch_norm", "per channel");
    assert_values(mean, 0, 1, 2);
    assert_values(variance, 0, 3, 4);
}

TEST(an_overflow_leaves_running_statistics_finite) {
    reel_tensor mean = VECTOR(1, 1, 1), variance = VECTOR(4, 4, 4);
    reel_tensor x = TENSOR(REEL_F16, REEL_SHAPE(2, 3), INFINITY, NAN, 2, 0, 0, 4);
    reel_batch_norm(x, .running_mean = mean, .running_var = variance, .momentum = 0.5);
    assert_values(mean, 0, 1, 1, 2);
    assert_values(variance, 0, 4, 4, 3);
}

TEST(half_sums_accumulate_in_f32) {
    for (reel_dtype dtype = REEL_F16; dtype <= REEL_BF16; dtype++) {
        reel_tensor ones = reel_materialize(reel_ones(REEL_SHAPE(4096, 2), dtype));
        assert_values(reel_sum(ones, REEL_AXES(0), false), 0, 4096, 4096);
        assert_values(reel_matmul(reel_select(ones, 1, 0), ones), 0, 4096, 4096);
        assert_values(reel_mean(reel_ones(REEL_SHAPE(65520), dtype), REEL_ALL_AXES, false), 0, 1);
    }
}

TEST(fma_rounds_once) {
    FOR_EACH_FLOAT(dtype) {
        double step = 2 * unit_roundoff(dtype);
        reel_tensor above = reel_full(REEL_SHAPE(1), 1 + step, dtype);
        reel_tensor below = reel_full(REEL_SHAPE(1), 1 - step, dtype);
        assert_values(reel_fma(above, below, reel_scalar(-1)), 0, -step * step);
        assert_values(reel_add(reel_mul(above, below), reel_scalar(-1)), 0, 0);
    }
}

TEST(linear_relu_has_the_bits_of_its_parts) {
    FOR_EACH_FLOAT(dtype) {
        reel_tensor x = reel_randn(REEL_SHAPE(37, 531), dtype);
        reel_tensor weight = reel_randn(REEL_SHAPE(67, 531), dtype);
        reel_tensor bias = reel_randn(REEL_SHAPE(67), dtype);
        assert_same_bits(reel_linear_relu(x, weight, bias),
                         reel_relu(reel_linear(x, weight, bias)));
    }
}

/* Otherwise an overflow could vanish before the loss scaler saw it. */
TEST(a_fused_relu_passes_nan_on) {
    FOR_EACH_FLOAT(dtype) {
        reel_tensor x = TENSOR(dtype, REEL_SHAPE(2, 1), NAN, 1);
        assert_values(reel_linear_relu(x, reel_ones(REEL_SHAPE(1, 1), dtype), NULL), 0, NAN, 1);
        assert_values(reel_batch_norm(x, .relu = true), 0, NAN, NAN);
    }
}

TEST(one_number_serves_both_axes_and_images_come_out_channels_last) {
    reel_tensor x = reel_randn(REEL_SHAPE(2, 3, 9, 8), REEL_F32);
    reel_tensor weight = reel_randn(REEL_SHAPE(4, 3, 3, 3), REEL_F32);
    const reel_shape two = REEL_SHAPE(2, 2), three = REEL_SHAPE(3, 3);
    reel_tensor y = reel_conv2d(x, weight, NULL, .stride = 2, .padding = 3, .dilation = 2);
    assert_same_bits(
        y, reel_conv2d(x, weight, NULL, .strides = two, .paddings = three, .dilations = two));
    assert_same_bits(reel_max_pool2d(x, 3), reel_max_pool2d(x, 3, .strides = three));
    assert_same_bits(reel_avg_pool2d(x, 1, .kernel_shape = two),
                     reel_avg_pool2d(x, 2, .stride = 2));
    assert_int_equal(reel_stride(y, 1), 1);
    assert_int_equal(reel_stride(reel_max_pool2d(x, 2), 1), 1);
    assert_int_equal(reel_stride(reel_batch_norm(x), 1), 1);
}

TEST(views_share_memory_and_clones_do_not) {
    reel_tensor x = reel_zeros(REEL_SHAPE(1, 2), REEL_F32), copy = reel_clone(x);
    const reel_tensor views[] = {reel_cast(x, REEL_F32),    reel_to_device(x, test_device()),
                                 reel_contiguous(x),        reel_reshape(x, REEL_SHAPE(2)),
                                 reel_flatten(x, 0),        reel_unsqueeze(x, 0),
                                 reel_squeeze(x, 0),        reel_permute(x, REEL_AXES(1, 0)),
                                 reel_transpose(x, 0, 1),   reel_expand(x, REEL_SHAPE(1, 1, 2)),
                                 reel_slice(x, 1, 0, 2, 1), reel_select(x, 0, 0)};
    reel_assign(x, VECTOR(1, 2));
    for (int i = 0; i < LENGTH(views); i++) assert_values(views[i], 0, 1, 2);
    assert_values(copy, 0, 0, 0);
    reel_tensor columns = reel_transpose(reel_zeros(REEL_SHAPE(2, 3), REEL_F32), 0, 1);
    assert_int_equal(reel_stride(reel_contiguous(columns), 1), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DEVICE_CASE(a_broadcast_operand_gets_the_sum),
        DEVICE_CASE(ties_share_the_gradient),
        DEVICE_CASE(with_indices_the_first_tie_takes_all),
        DEVICE_CASE(a_product_with_zeros_has_a_gradient),
        DEVICE_CASE(powers_have_gradients_at_zero_and_below),
        DEVICE_CASE(kinks_have_the_slopes_that_pytorch_gives_them),
        DEVICE_CASE(a_masked_gradient_is_zero_even_if_it_was_infinite),
        DEVICE_CASE(saturated_activations_have_finite_gradients),
        DEVICE_CASE(f16_gradients_do_not_overflow_on_the_way),
        DEVICE_CASE(repeated_indices_add_their_gradients),
        DEVICE_CASE(cross_entropy_with_every_target_ignored_is_zero),
        DEVICE_CASE(cross_entropy_is_finite_wherever_the_mathematics_is),
        DEVICE_CASE(cross_entropy_takes_any_integer_targets),
        DEVICE_CASE(batch_norm_keeps_a_small_variance_beside_a_large_mean),
        DEVICE_CASE(batch_norm_cannot_train_on_one_value_per_channel),
        DEVICE_CASE(an_overflow_leaves_running_statistics_finite),
        DEVICE_CASE(half_sums_accumulate_in_f32),
        DEVICE_CASE(fma_rounds_once),
        DEVICE_CASE(linear_relu_has_the_bits_of_its_parts),
        DEVICE_CASE(a_fused_relu_passes_nan_on),
        DEVICE_CASE(one_number_serves_both_axes_and_images_come_out_channels_last),
        DEVICE_CASE(views_share_memory_and_clones_do_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
