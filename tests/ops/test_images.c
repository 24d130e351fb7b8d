/* Convolution, pooling, resizing and channel norms: what PyTorch's recorded results cannot show. */
#include "tests/support/support.h"

#define ONES(...) reel_ones(REEL_SHAPE(__VA_ARGS__), REEL_F32)
#define RANDOM(dtype, ...) reel_set_requires_grad(reel_randn(REEL_SHAPE(__VA_ARGS__), dtype), true)
#define REFUSED(call, kind, ...) ((void)(call), assert_error(REEL_ERROR_##kind, __VA_ARGS__))

static reel_tensor total(reel_tensor x) { return reel_sum(x, REEL_ALL_AXES, false); }

static void check_close(reel_tensor actual, reel_tensor expected, double tolerance) {
    reel_tensor size = reel_max(reel_abs(expected), REEL_ALL_AXES, false);
    reel_tensor error = reel_max(reel_abs(reel_sub(actual, expected)), REEL_ALL_AXES, false);
    assert_values(reel_div(error, size), tolerance, 0);
}

TEST(results_are_channels_last) {
    reel_tensor line = ONES(2, 4, 6), image = ONES(2, 4, 6, 6), volume = ONES(2, 4, 3, 3, 3);
    reel_tensor results[] = {
        reel_conv1d(line, ONES(3, 4, 2), ONES(3), .padding = REEL_SAME_PADDING),
        reel_conv3d(volume, ONES(3, 4, 2, 2, 2), ONES(3)),
        reel_conv_transpose2d(image, ONES(4, 3, 2, 2), ONES(3), .stride = 2),
        reel_max_pool3d(volume, 2, .stride = 1),
        reel_avg_pool1d(line, 4, .ceil_mode = true),
        reel_adaptive_avg_pool2d(image, 4, 5),
        reel_interpolate(image, .scale_factor = 2),
        reel_interpolate(volume, .scale_factor = 2, .mode = REEL_INTERPOLATE_LINEAR),
        reel_pixel_shuffle(ONES(2, 8, 3, 3), 2),
        reel_pixel_unshuffle(image, 2),
        reel_group_norm(image, 2),
        reel_instance_norm(line)};
    for (size_t i = 0; i < sizeof results / sizeof *results; i++) {
        assert_int_equal(reel_stride(results[i], 1), 1);
        assert_int_equal(reel_stride(results[i], -1), reel_size(results[i], 1));
    }
}

TEST(autocast_treats_them_as_pytorch_does) {
    reel_tensor x = ONES(1, 2, 4), half = reel_cast(x, REEL_BF16);
    reel_autocast(reel_amp_new(.dtype = REEL_BF16));
    assert_int_equal(reel_dtype_of(reel_conv1d(x, x, NULL)), REEL_BF16);
    assert_int_equal(reel_dtype_of(reel_conv_transpose1d(x, ONES(2, 1, 1), NULL)), REEL_BF16);
    assert_int_equal(reel_dtype_of(reel_adaptive_avg_pool1d(half, 3)), REEL_BF16);
    assert_int_equal(reel_dtype_of(reel_instance_norm(half)), REEL_BF16);
    assert_int_equal(reel_dtype_of(reel_group_norm(half, 1)), REEL_F32);
    assert_int_equal(reel_dtype_of(reel_interpolate(half, .scale_factor = 2)), REEL_F32);
}

/* The result and both gradients, flattened and joined. */
static reel_tensor volume_results(reel_tensor x, reel_tensor weight, bool transposed,
                                  reel_dtype dtype) {
    reel_tensor in[] = {reel_cast(x, dtype), reel_cast(weight, dtype)}, parts[3];
    parts[2] = transposed ? reel_conv_transpose3d(in[0], in[1], NULL, .stride = 2, .padding = 1,
                                                  .output_padding = 1)
                          : reel_conv3d(in[0], in[1], NULL, .padding = 1);
    reel_gradients(parts[2], in, 2, parts, .gradient = reel_detach(parts[2]));
    for (int i = 0; i < 3; i++) parts[i] = reel_flatten(parts[i], 0);
    return reel_cat(parts, 3, 0);
}

/* With this many channels the fast kernels run, which f64 never uses. */
TEST(wide_volumes_agree_with_f64) {
    reel_tensor x = RANDOM(REEL_BF16, 2, 32, 3, 4, 3), weight = RANDOM(REEL_BF16, 32, 32, 3, 3, 3);
    for (int transposed = 0; transposed < 2; transposed++) {
        reel_tensor exact = volume_results(x, weight, transposed, REEL_F64);
        check_close(volume_results(x, weight, transposed, REEL_F32), exact, 32 * 0x1p-24);
        check_close(volume_results(x, weight, transposed, REEL_BF16), exact, 4 * 0x1p-8);
    }
}

/* For one pixel and one tap, sum(y^3) is x^3 w^3. Its derivative by x, w, x and w is 36 x w. */
TEST(a_convolution_has_derivatives_of_any_order) {
    reel_tensor x = reel_set_requires_grad(TENSOR(REEL_F64, REEL_SHAPE(1, 1, 1), 2), true);
    reel_tensor w = reel_set_requires_grad(TENSOR(REEL_F64, REEL_SHAPE(1, 1, 1), 5), true);
    for (int transposed = 0; transposed < 2; transposed++) {
        reel_tensor y = transposed ? reel_conv_transpose1d(x, w, NULL) : reel_conv1d(x, w, NULL);
        reel_tensor derivative = reel_mul(reel_square(y), y);
        for (int order = 0; order < 4; order++)
            derivative = reel_gradient(derivative, order % 2 ? w : x, .create_graph = true);
        assert_values(derivative, 0, 360);
    }
}

/* The taps are at -1 and 1, on either side of the only pixel. */
TEST(a_window_that_misses_the_image_has_no_derivatives) {
    reel_tensor x = RANDOM(REEL_F32, 1, 1, 1), g = RANDOM(REEL_F32, 1, 1, 1);
    reel_tensor y = reel_max_pool1d(x, 2, .padding = 1, .dilation = 2);
    reel_tensor first = reel_gradient(y, x, .gradient = g, .create_graph = true);
    assert_values(y, 0, -INFINITY);
    assert_values(first, 0, 0);
    assert_values(reel_gradient(first, g), 0, 0);
}

TEST(half_precision_averages_do_not_overflow) {
    reel_tensor x = reel_full(REEL_SHAPE(1, 1, 3), 60000, REEL_F16);
    assert_values(reel_adaptive_avg_pool1d(x, 2), 0, 60000, 60000);
    assert_values(reel_avg_pool1d(x, 2, .ceil_mode = true), 0, 60000, 60000);
}

TEST(resizing_to_the_same_size_is_a_copy) {
    reel_tensor x = TENSOR(REEL_F32, REEL_SHAPE(1, 1, 3), 1, 2, 3);
    reel_tensor y = reel_interpolate(x, .scale_factor = 1.3);
    reel_assign(x, reel_integer(0));
    assert_values(y, 0, 1, 2, 3);
}

TEST(norms_keep_a_small_variance_beside_a_large_mean) {
    reel_tensor x = TENSOR(REEL_F32, REEL_SHAPE(1, 1, 4), 40000, 40001, 40002, 40003);
    assert_values(reel_instance_norm(x), 1e-4, -1.3416, -0.4472, 0.4472, 1.3416);
    assert_values(reel_group_norm(reel_reshape(x, REEL_SHAPE(1, 2, 2)), 1), 1e-4, -1.3416, -0.4472,
                  0.4472, 1.3416);
    /* f32 holds this mean to 2^-9. */
    x = reel_add(reel_randn(REEL_SHAPE(2, 8, 64, 64), REEL_F32), reel_integer(40000));
    check_close(reel_group_norm(x, 2), reel_group_norm(reel_cast(x, REEL_F64), 2), 0x1p-8);
}

TEST(instance_norm_keeps_its_running_statistics_finite) {
    reel_tensor mean = VECTOR(0, 0), variance = VECTOR(1, 1);
    reel_instance_norm(TENSOR(REEL_F32, REEL_SHAPE(1, 2, 2), 1, 5, 1, INFINITY),
                       .running_mean = mean, .running_var = variance, .momentum = 0.5);
    reel_instance_norm(ONES(0, 2, 2), .running_mean = mean, .running_var = variance);
    assert_values(mean, 0, 1.5, 0);
    assert_values(variance, 0, 4.5, 1);
}

TEST(a_norm_of_no_pixels_gives_its_weight_no_gradient) {
    reel_tensor weight = RANDOM(REEL_F32, 2);
    assert_values(reel_gradient(total(reel_group_norm(ONES(3, 2, 0), 1, .weight = weight)), weight),
                  0, 0, 0);
}

/* Each of these would take seconds, or hours, if it were looped over. */
TEST(pooling_takes_no_time_over_sizes_that_hold_nothing) {
    reel_tensor none = RANDOM(REEL_F32, INT64_C(1) << 40, 0, 4, 4);
    reel_backward(total(reel_max_pool2d(none, 2)));
    assert_int_equal(reel_size(reel_grad(none), 0), INT64_C(1) << 40);
    assert_values(reel_avg_pool1d(ONES(1, 1, 4), INT32_MAX, .ceil_mode = true), 1e-6, 1);
}

TEST(bad_convolutions) {
    reel_tensor x = ONES(1, 4, 5), weight = ONES(4, 4, 3);
    REFUSED(reel_conv1d(ONES(4, 5), weight, NULL), SHAPE, "conv1d", "[N, C, L]", "[4, 5]");
    REFUSED(reel_conv3d(x, weight, NULL), SHAPE, "conv3d", "[N, C, D, H, W]");
    REFUSED(reel_conv1d(x, NULL, NULL), HANDLE, "conv1d", "NULL");
    REFUSED(reel_conv1d(x, weight, NULL, .strides = REEL_SHAPE(1, 1)), ARGUMENT, "stride",
            "not of 2");
    REFUSED(reel_conv1d(x, weight, NULL, .padding = REEL_SAME_PADDING, .stride = 2), ARGUMENT,
            "REEL_SAME_PADDING", "not 2");
    REFUSED(reel_conv1d(x, weight, NULL, .padding_mode = 9), ARGUMENT, "padding_mode 9");
    REFUSED(reel_conv1d(x, weight, NULL, .padding = 5, .padding_mode = REEL_PAD_REFLECT), SHAPE,
            "conv1d: pad");
    REFUSED(reel_conv_transpose1d(x, ONES(3, 4, 3), NULL), SHAPE, "conv_transpose1d", "4 channels",
            "[3, 4, 3]");
    REFUSED(reel_conv_transpose1d(x, weight, NULL, .groups = 3), ARGUMENT, "3 groups", "4 input");
    REFUSED(reel_conv_transpose1d(x, weight, ONES(4), .groups = 2), SHAPE, "bias", "[8]");
    REFUSED(reel_conv_transpose1d(x, weight, NULL, .output_padding = 1), ARGUMENT,
            "output_padding (1)");
    REFUSED(reel_conv_transpose1d(x, weight, NULL, .padding = 4), SHAPE, "padding (4)",
            "no pixels");
    REFUSED(reel_conv_transpose1d(x, weight, NULL, .padding = REEL_SAME_PADDING), ARGUMENT,
            "padding");
    REFUSED(reel_conv_transpose1d(ONES(1, 4, INT64_C(1) << 40), weight, NULL, .stride = INT32_MAX),
            MEMORY, "overflows");
}

TEST(bad_pooling) {
    reel_tensor x = ONES(1, 2, 4);
    REFUSED(reel_max_pool3d(x, 2), SHAPE, "max_pool3d", "[N, C, D, H, W]", "[1, 2, 4]");
    REFUSED(reel_max_pool1d(x, 2, .count_include_pad = false), ARGUMENT, "count_include_pad");
    REFUSED(reel_max_pool1d(x, 2, .divisor_override = 2), ARGUMENT, "divisor_override");
    REFUSED(reel_avg_pool1d(x, 6, .stride = 2, .ceil_mode = true), SHAPE, "6 pixels", "only 4");
    REFUSED(reel_avg_pool1d(x, 2, .kernel_shape = REEL_SHAPE(2, 2)), ARGUMENT, "kernel size");
    REFUSED(reel_adaptive_avg_pool1d(x, 0), ARGUMENT, "adaptive_avg_pool1d", "output size",
            "not 0");
    REFUSED(reel_adaptive_max_pool2d(x, 1, 1), SHAPE, "adaptive_max_pool2d", "[N, C, H, W]");
    REFUSED(reel_adaptive_max_pool1d(reel_cast(x, REEL_I32), 2), DTYPE, "i32");
}

TEST(bad_resizing) {
    reel_tensor x = ONES(1, 2, 4, 4);
    reel_shape size = REEL_SHAPE(2, 2);
    REFUSED(reel_interpolate(x), ARGUMENT, "interpolate", "exactly one");
    REFUSED(reel_interpolate(x, .output_size = size, .scale_factor = 2), ARGUMENT, "exactly one");
    REFUSED(reel_interpolate(x, .output_size = REEL_SHAPE(2)), ARGUMENT, "output_size", "not of 1");
    REFUSED(reel_interpolate(x, .output_size = REEL_SHAPE(2, 0)), ARGUMENT, "output_size [2, 0]");
    REFUSED(reel_interpolate(x, .scale_factors = {2}), ARGUMENT, "scale_factors", "not of 1");
    REFUSED(reel_interpolate(x, .scale_factor = NAN), ARGUMENT, "scale factor", "nan");
    REFUSED(reel_interpolate(x, .scale_factor = 0.1), SHAPE, "4 pixels would get 0");
    REFUSED(reel_interpolate(x, .scale_factor = 1e30), SHAPE, "4e+30");
    REFUSED(reel_interpolate(x, .output_size = size, .align_corners = true), ARGUMENT,
            "align_corners");
    REFUSED(reel_interpolate(x, .output_size = size, .recompute_scale_factor = true), ARGUMENT,
            "recompute_scale_factor");
    REFUSED(reel_interpolate(x, .output_size = size, .mode = 7), ARGUMENT, "mode 7");
    REFUSED(reel_interpolate(ONES(4, 4), .scale_factor = 2), SHAPE, "[4, 4]");
    REFUSED(
        reel_interpolate(reel_cast(x, REEL_U8), .scale_factor = 2, .mode = REEL_INTERPOLATE_LINEAR),
        DTYPE, "u8");
    REFUSED(reel_pixel_shuffle(x, 2), SHAPE, "pixel_shuffle", "factor 2", "[1, 2, 4, 4]");
    REFUSED(reel_pixel_shuffle(x, 0), ARGUMENT, "factor", "not 0");
    REFUSED(reel_pixel_unshuffle(x, 3), SHAPE, "pixel_unshuffle", "factor 3");
    REFUSED(reel_pixel_unshuffle(ONES(4, 4), 2), SHAPE, "[..., C, H, W]");
}

TEST(bad_norms) {
    reel_tensor x = ONES(2, 4, 3);
    REFUSED(reel_group_norm(x, 3), ARGUMENT, "group_norm", "3 groups", "4 channels");
    REFUSED(reel_group_norm(x, 0), ARGUMENT, "0 groups");
    REFUSED(reel_group_norm(ONES(4), 1), SHAPE, "[N, C, ...]");
    REFUSED(reel_group_norm(x, 2, .weight = ONES(2)), SHAPE, "weight", "[4]");
    REFUSED(reel_group_norm(x, 2, .eps = -1), ARGUMENT, "eps (-1)");
    REFUSED(reel_instance_norm(ONES(2, 4, 1)), SHAPE, "instance_norm", "more than one pixel");
    REFUSED(reel_instance_norm(x, .running_mean = ONES(4)), ARGUMENT, "running_var");
    REFUSED(reel_instance_norm(x, .use_input_stats = false), ARGUMENT, "instance_norm",
            "running_mean");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(results_are_channels_last),
        CASE(autocast_treats_them_as_pytorch_does),
        CASE(wide_volumes_agree_with_f64),
        CASE(a_convolution_has_derivatives_of_any_order),
        CASE(a_window_that_misses_the_image_has_no_derivatives),
        CASE(half_precision_averages_do_not_overflow),
        CASE(resizing_to_the_same_size_is_a_copy),
        CASE(norms_keep_a_small_variance_beside_a_large_mean),
        CASE(instance_norm_keeps_its_running_statistics_finite),
        CASE(a_norm_of_no_pixels_gives_its_weight_no_gradient),
        CASE(pooling_takes_no_time_over_sizes_that_hold_nothing),
        CASE(bad_convolutions),
        CASE(bad_pooling),
        CASE(bad_resizing),
        CASE(bad_norms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
