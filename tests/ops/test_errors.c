/* A wrong shape, dtype, axis, index or option gives an error that names the op and the cause. */
#include "tests/ops/place.h"

#define ONES(...) reel_ones(REEL_SHAPE(__VA_ARGS__), REEL_F32)
#define HALVES(...) reel_ones(REEL_SHAPE(__VA_ARGS__), REEL_F16)
#define INDICES(value, ...) reel_full(REEL_SHAPE(__VA_ARGS__), value, REEL_I64)
#define SINGLE reel_ones(REEL_NO_DIMS, REEL_F32)

/* The call itself gives an invalid handle, which is not NULL. */
#define REFUSED(call, kind, ...)                      \
    do {                                              \
        reel_tensor result = (call);                  \
        assert_error(REEL_ERROR_##kind, __VA_ARGS__); \
        assert_true(result && !reel_is_live(result)); \
    } while (0)

/* A device may report a bad index only when the result is read. */
#define REFUSED_BY_READ(call, ...)                      \
    do {                                                \
        fetch(call);                                    \
        assert_error(REEL_ERROR_ARGUMENT, __VA_ARGS__); \
    } while (0)

TEST(pointwise) {
    REFUSED(reel_add(ONES(2, 3), ONES(4)), SHAPE, "add", "[2, 3]", "[4]", "broadcast");
    REFUSED(reel_lt(ONES(0), ONES(2)), SHAPE, "lt", "[0]", "[2]");
    REFUSED(reel_fma(ONES(2), ONES(2), ONES(3)), SHAPE, "fma", "[2]", "[3]");
    REFUSED(reel_where(ONES(2), ONES(2), ONES(2)), DTYPE, "where", "bool", "f32");
    REFUSED(reel_mul(ONES(2), NULL), HANDLE, "mul: input 1", "NULL");
    REFUSED(reel_cast(ONES(2), REEL_AUTO), DTYPE, "cast", "auto");
    REFUSED(reel_cast(ONES(2), (reel_dtype)77), DTYPE, "cast", "77");
    REFUSED(reel_to_device(ONES(2), REEL_CUDA(999)), DEVICE, "to_device", "999");
    REFUSED(reel_dropout(ONES(2), 1.5), ARGUMENT, "dropout", "1.5");
    REFUSED(reel_dropout(ONES(2), -0.1), ARGUMENT, "dropout", "-0.1");
    REFUSED(reel_dropout(ONES(2), NAN), ARGUMENT, "dropout", "nan");
}

TEST(sizes_that_overflow) {
    const int64_t huge = INT64_C(1) << 40;
    reel_tensor column = reel_expand(SINGLE, REEL_SHAPE(huge, 1));
    reel_tensor row = reel_transpose(column, 0, 1);
    REFUSED(reel_add(column, row), MEMORY, "add", "overflows");
    REFUSED(reel_matmul(column, row), MEMORY, "matmul", "overflows");
    REFUSED(reel_linear(column, column, NULL), MEMORY, "linear", "overflows");
    REFUSED(reel_expand(column, REEL_SHAPE(huge, huge)), MEMORY, "expand", "overflows");
    REFUSED(reel_reshape(ONES(0), REEL_SHAPE(huge, huge, 0)), MEMORY, "reshape", "overflows");
    REFUSED(reel_index_select(column, 1, reel_expand(INDICES(0, 1), REEL_SHAPE(huge))), MEMORY,
            "index_select", "overflows");
    REFUSED(reel_conv2d(ONES(1, 1, 1, 1), ONES(1, 1, 1, 1), NULL, .padding = INT32_MAX), MEMORY,
            "conv2d", "overflows");
}

TEST(views) {
    reel_tensor x = ONES(2, 3);
    REFUSED(reel_reshape(x, REEL_SHAPE(4, -1)), SHAPE, "reshape", "[4, -1]", "[2, 3]");
    REFUSED(reel_reshape(x, REEL_SHAPE(-1, -1)), SHAPE, "reshape", "[-1, -1]");
    REFUSED(reel_reshape(x, REEL_SHAPE(-2, -3)), SHAPE, "reshape", "[-2, -3]");
    REFUSED(reel_reshape(ONES(0), REEL_SHAPE(0, -1)), SHAPE, "reshape", "[0, -1]");
    REFUSED(reel_reshape(x, (reel_shape){9}), SHAPE, "reshape", "9");
    REFUSED(reel_flatten(x, 2), ARGUMENT, "flatten", "axis 2");
    REFUSED(reel_unsqueeze(x, -4), ARGUMENT, "unsqueeze", "axis -4");
    REFUSED(reel_unsqueeze(ONES(1, 1, 1, 1, 1, 1, 1, 1), 0), SHAPE, "unsqueeze", "8 axes");
    REFUSED(reel_squeeze(x, 2), ARGUMENT, "squeeze", "axis 2");
    REFUSED(reel_permute(x, REEL_AXES(0)), ARGUMENT, "permute", "[0]", "[2, 3]");
    REFUSED(reel_permute(x, REEL_AXES(1, -1)), ARGUMENT, "permute", "[1, -1]", "once");
    REFUSED(reel_permute(x, REEL_AXES(0, 2)), ARGUMENT, "permute", "axis 2");
    REFUSED(reel_transpose(x, 0, -3), ARGUMENT, "transpose", "axis -3");
    REFUSED(reel_expand(x, REEL_SHAPE(2, 6)), SHAPE, "expand", "[2, 3]", "[2, 6]");
    REFUSED(reel_expand(x, REEL_SHAPE(3)), SHAPE, "expand", "[2, 3]", "[3]");
    REFUSED(reel_expand(x, REEL_SHAPE(-1, 2, 3)), SHAPE, "expand", "[-1, 2, 3]");
    REFUSED(reel_slice(x, 0, 0, 2, 0), ARGUMENT, "slice", "step", "0");
    REFUSED(reel_slice(x, 0, 2, 0, -1), ARGUMENT, "slice", "step", "-1");
    REFUSED(reel_slice(SINGLE, 0, 0, 1, 1), SHAPE, "slice", "no axes");
    REFUSED(reel_select(x, 1, 3), ARGUMENT, "select", "index 3", "size 3");
    REFUSED(reel_select(x, 0, -3), ARGUMENT, "select", "index -3", "size 2");
}

TEST(reductions) {
    reel_tensor x = ONES(2, 3);
    REFUSED(reel_sum(x, REEL_AXES(2), false), ARGUMENT, "sum", "axis 2", "-2 to 1");
    REFUSED(reel_mean(x, REEL_AXES(1, -1), false), ARGUMENT, "mean", "axis 1", "twice");
    REFUSED(reel_prod(x, (reel_axes){-1}, false), SHAPE, "prod", "-1");
    REFUSED(reel_max(ONES(2, 0), REEL_AXES(1), false), SHAPE, "max", "empty", "[2, 0]");
    REFUSED(reel_min(ONES(2, 0), REEL_ALL_AXES, false), SHAPE, "min", "empty", "[2, 0]");
    REFUSED(reel_argmax(ONES(0), 0, false), SHAPE, "argmax", "empty", "[0]");
    REFUSED(reel_argmin(SINGLE, 1, false), ARGUMENT, "argmin", "axis 1");
    REFUSED(reel_softmax(x, 2), ARGUMENT, "softmax", "axis 2");
    REFUSED(reel_log_softmax(x, -3), ARGUMENT, "log_softmax", "axis -3");
}

TEST(indexing) {
    reel_tensor x = ONES(2, 3), index = INDICES(0, 2, 3);
    REFUSED(reel_gather(x, 0, x), DTYPE, "gather", "i64", "f32");
    REFUSED(reel_gather(x, 2, index), ARGUMENT, "gather", "axis 2");
    REFUSED(reel_gather(x, 0, INDICES(0, 2)), SHAPE, "gather", "[2]", "[2, 3]");
    REFUSED(reel_gather(x, 0, INDICES(0, 2, 4)), SHAPE, "gather", "[2, 4]", "[2, 3]");
    REFUSED(reel_scatter_add(x, 0, index, HALVES(2, 3)), DTYPE, "scatter_add", "f32", "f16");
    REFUSED(reel_scatter_add(x, 0, index, ONES(1, 3)), SHAPE, "scatter_add", "source", "[1, 3]");
    REFUSED(reel_scatter_add(x, -3, index, x), ARGUMENT, "scatter_add", "axis -3");
    REFUSED(reel_index_select(x, 0, index), SHAPE, "index_select", "[2, 3]", "vector");
    REFUSED(reel_index_select(x, 0, ONES(2)), DTYPE, "index_select", "i64", "f32");
}

TEST(indices_out_of_range) {
    reel_tensor x = ONES(2, 3);
    REFUSED_BY_READ(reel_gather(x, 1, INDICES(3, 2, 1)), "gather", "index 3", "out of range");
    REFUSED_BY_READ(reel_gather(x, 1, INDICES(-1, 2, 1)), "gather", "index -1");
    REFUSED_BY_READ(reel_gather(x, 1, INDICES(0x1p32, 2, 1)), "gather", "index 4294967296");
    REFUSED_BY_READ(reel_gather(ONES(0), 0, INDICES(0, 1)), "gather", "index 0");
    REFUSED_BY_READ(reel_scatter_add(x, 0, INDICES(2, 2, 3), x), "scatter_add", "index 2");
    REFUSED_BY_READ(reel_index_select(x, 0, INDICES(7, 1)), "index_select", "index 7");
    REFUSED_BY_READ(reel_cross_entropy(x, INDICES(3, 2)), "cross_entropy", "3", "out of range");
    REFUSED_BY_READ(reel_cross_entropy(x, INDICES(-1, 2)), "cross_entropy", "-1", "out of range");
    assert_values(x, 0, 1, 1, 1, 1, 1, 1);

    /* Errors belong to a thread, and this index falls to one that is not the caller. */
    reel_set_threads(3);
    reel_tensor many = INDICES(0, 400, 400);
    reel_assign(reel_select(reel_select(many, 0, -1), 0, -1), reel_integer(400));
    REFUSED_BY_READ(reel_gather(ONES(400, 400), 1, many), "gather", "index 400");
    REFUSED_BY_READ(reel_scatter_add(many, 1, many, many), "scatter_add", "index 400");
}

TEST(matrix_products) {
    reel_tensor x = ONES(2, 3), weight = ONES(4, 3);
    REFUSED(reel_matmul(x, weight), SHAPE, "matmul", "[2, 3]", "[4, 3]");
    REFUSED(reel_matmul(ONES(2), ONES(3)), SHAPE, "matmul", "[2]", "[3]");
    REFUSED(reel_matmul(ONES(2, 1, 1), ONES(3, 1, 1)), SHAPE, "matmul", "[2, 1, 1]", "[3, 1, 1]");
    REFUSED(reel_matmul(SINGLE, ONES(1)), SHAPE, "matmul", "[]");
    REFUSED(reel_matmul(x, HALVES(3, 2)), DTYPE, "matmul", "f32", "f16");
    REFUSED(reel_linear(x, ONES(3, 4), NULL), SHAPE, "linear", "[2, 3]", "[3, 4]");
    REFUSED(reel_linear(x, ONES(3), NULL), SHAPE, "linear", "weight", "[3]");
    REFUSED(reel_linear(SINGLE, weight, NULL), SHAPE, "linear", "[]");
    REFUSED(reel_linear(x, NULL, NULL), HANDLE, "linear", "NULL");
    REFUSED(reel_linear_relu(x, weight, ONES(3)), SHAPE, "linear_relu", "bias", "[4]", "[3]");
    REFUSED(reel_linear_relu(x, weight, HALVES(4)), DTYPE, "linear_relu", "bias", "f16");
}

TEST(convolution) {
    reel_tensor x = ONES(1, 4, 5, 5), weight = ONES(6, 4, 3, 3);
    REFUSED(reel_conv2d(ONES(5, 5), weight, NULL), SHAPE, "conv2d", "[N, C, H, W]", "[5, 5]");
    REFUSED(reel_conv2d(x, ONES(6, 4), NULL), SHAPE, "conv2d", "weight", "[6, 4]");
    REFUSED(reel_conv2d(x, ONES(6, 3, 3, 3), NULL), SHAPE, "conv2d", "4 channels", "[6, 3, 3, 3]");
    REFUSED(reel_conv2d(x, ONES(6, 4, 0, 3), NULL), ARGUMENT, "conv2d", "kernel size", "not 0");
    REFUSED(reel_conv2d(x, weight, ONES(4)), SHAPE, "conv2d", "bias", "[6]", "[4]");
    REFUSED(reel_conv2d(x, HALVES(6, 4, 3, 3), NULL), DTYPE, "conv2d", "weight", "f16");
    REFUSED(reel_conv2d(x, weight, NULL, .groups = 4), ARGUMENT, "conv2d", "4 groups", "6");
    REFUSED(reel_conv2d(x, weight, NULL, .groups = 0), ARGUMENT, "conv2d", "0 groups");
    REFUSED(reel_conv2d(x, weight, NULL, .stride = 0), ARGUMENT, "conv2d", "stride", "not 0");
    REFUSED(reel_conv2d(x, weight, NULL, .padding = -1), ARGUMENT, "conv2d", "padding", "not -1");
    REFUSED(reel_conv2d(x, weight, NULL, .dilation = 0), ARGUMENT, "conv2d", "dilation", "not 0");
    REFUSED(reel_conv2d(x, weight, NULL, .dilation = 3), SHAPE, "conv2d", "7 pixels", "only 5");
    REFUSED(reel_conv2d(x, weight, NULL, .strides = REEL_SHAPE(1)), ARGUMENT, "conv2d", "stride");
    REFUSED(reel_conv2d_with(x, weight, NULL, &(reel_conv_options){0}), ARGUMENT,
            "reel_conv_options", "0 bytes");
}

TEST(pooling) {
    reel_tensor x = ONES(1, 2, 4, 4);
    REFUSED(reel_max_pool2d(ONES(4, 4), 2), SHAPE, "max_pool2d", "[N, C, H, W]", "[4, 4]");
    REFUSED(reel_max_pool2d(ONES(1, 2, 0, 4), 2), SHAPE, "max_pool2d", "[1, 2, 0, 4]");
    REFUSED(reel_max_pool2d(x, 0), ARGUMENT, "max_pool2d", "kernel size", "not 0");
    REFUSED(reel_max_pool2d(x, 3, .padding = 2), ARGUMENT, "max_pool2d", "padding", "half");
    REFUSED(reel_avg_pool2d(x, 5), SHAPE, "avg_pool2d", "5 pixels", "only 4");
    REFUSED(reel_avg_pool2d(x, 2, .stride = 0), ARGUMENT, "avg_pool2d", "stride", "not 0");
}

TEST(batch_norm) {
    reel_tensor x = ONES(2, 3), mean = VECTOR(4, 5, 6), variance = ONES(3);
    REFUSED(reel_batch_norm(ONES(3)), SHAPE, "batch_norm", "[N, C, ...]", "[3]");
    REFUSED(reel_batch_norm(x, .weight = ONES(2)), SHAPE, "batch_norm", "weight", "[3]", "[2]");
    REFUSED(reel_batch_norm(x, .bias = INDICES(0, 3)), DTYPE, "batch_norm", "bias", "i64");
    REFUSED(reel_batch_norm(x, .training = false), ARGUMENT, "batch_norm", "running_mean");
    REFUSED(reel_batch_norm(x, .running_mean = mean), ARGUMENT, "batch_norm", "running_var");
    REFUSED(reel_batch_norm(x, .running_mean = mean, .running_var = ONES(1, 3)), SHAPE,
            "batch_norm", "running_var", "[1, 3]");
    REFUSED(reel_batch_norm(x, .running_mean = mean, .running_var = variance, .eps = -1), ARGUMENT,
            "batch_norm", "eps (-1)");
    REFUSED(reel_batch_norm(x, .momentum = 2), ARGUMENT, "batch_norm", "momentum (2)");
    reel_set_requires_grad(variance, true);
    REFUSED(reel_batch_norm(x, .running_mean = mean, .running_var = variance), GRADIENT,
            "batch_norm", "running_var", "gradients");
    assert_values(mean, 0, 4, 5, 6);
}

TEST(losses) {
    reel_tensor x = ONES(2, 3), target = INDICES(0, 2);
    REFUSED(reel_mse_loss(x, ONES(3)), SHAPE, "mse_loss", "[2, 3]", "[3]");
    REFUSED(reel_mse_loss(x, x, .reduction = (reel_reduction)7), ARGUMENT, "mse_loss",
            "reduction 7");
    REFUSED(reel_cross_entropy(x, INDICES(0, 3)), SHAPE, "cross_entropy", "[2, 3]", "[3]");
    REFUSED(reel_cross_entropy(x, INDICES(0, 2, 1)), SHAPE, "cross_entropy", "[2, 1]");
    REFUSED(reel_cross_entropy(SINGLE, target), SHAPE, "cross_entropy", "[]");
    REFUSED(reel_cross_entropy(x, ONES(2)), DTYPE, "cross_entropy", "target", "f32");
    REFUSED(reel_cross_entropy(x, target, .reduction = (reel_reduction)7), ARGUMENT,
            "cross_entropy", "reduction 7");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DEVICE_CASE(pointwise),       DEVICE_CASE(sizes_that_overflow),
        DEVICE_CASE(views),           DEVICE_CASE(reductions),
        DEVICE_CASE(indexing),        DEVICE_CASE(indices_out_of_range),
        DEVICE_CASE(matrix_products), DEVICE_CASE(convolution),
        DEVICE_CASE(pooling),         DEVICE_CASE(batch_norm),
        DEVICE_CASE(losses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
