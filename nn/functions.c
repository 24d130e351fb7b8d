/* Layers with no parameters: each is a function, and perhaps its settings. */
#include "autograd/ops/window.h"
#include "nn/module.h"

#include <reel/nn.h>

typedef struct wrapper {
    reel_tensor (*call)(reel_tensor x);
} wrapper;

static reel_tensor function_forward(void *self, reel_tensor x) {
    return ((wrapper *)self)->call(x);
}

static reel_module named_function(const char *kind, reel_tensor (*call)(reel_tensor)) {
    if (!RL_REQUIRE(call, REEL_ERROR_ARGUMENT, "the function for a module is NULL"))
        return rl_invalid;
    rl_module *module = rl_module_use(
        reel_module_new(kind, &(wrapper){call}, sizeof(wrapper), .forward = function_forward));
    if (module) module->is_relu = call == reel_relu;
    return rl_handle_of(module);
}

reel_module reel_nn_function(reel_tensor (*function)(reel_tensor x)) {
    return named_function("Function", function);
}
reel_module reel_nn_relu(void) { return named_function("ReLU", reel_relu); }
reel_module reel_nn_gelu(void) { return named_function("GELU", reel_gelu); }
reel_module reel_nn_silu(void) { return named_function("SiLU", reel_silu); }
reel_module reel_nn_sigmoid(void) { return named_function("Sigmoid", reel_sigmoid); }
reel_module reel_nn_tanh(void) { return named_function("Tanh", reel_tanh); }

static reel_tensor flatten_samples(reel_tensor x) { return reel_flatten(x, 1); }
reel_module reel_nn_flatten(void) { return named_function("Flatten", flatten_samples); }

static reel_tensor average_images(reel_tensor x) {
    return rl_check_images(x) ? reel_mean(x, REEL_AXES(2, 3), false) : rl_invalid;
}
reel_module reel_nn_global_avg_pool2d(void) {
    return named_function("GlobalAvgPool2d", average_images);
}

static reel_tensor leaky_relu_forward(void *self, reel_tensor x) {
    return reel_leaky_relu(x, *(double *)self);
}

reel_module reel_nn_leaky_relu(double negative_slope) {
    return reel_module_new("LeakyReLU", &negative_slope, sizeof negative_slope,
                           .forward = leaky_relu_forward);
}

static reel_tensor dropout_forward(void *self, reel_tensor x) {
    return reel_is_training(reel_running_module()) ? reel_dropout(x, *(double *)self) : x;
}

reel_module reel_nn_dropout(double p) {
    if (!RL_REQUIRE(p >= 0 && p <= 1, REEL_ERROR_ARGUMENT, "Dropout: p must be from 0 to 1, not %g",
                    p))
        return rl_invalid;
    return reel_module_new("Dropout", &p, sizeof p, .forward = dropout_forward);
}

typedef struct pool {
    reel_tensor (*call)(reel_tensor x, int64_t kernel, const reel_pool_options *options);
    int64_t kernel;
    reel_pool_options options;
} pool;

static reel_tensor pool_forward(void *self, reel_tensor x) {
    const pool *layer = self;
    return layer->call(x, layer->kernel, &layer->options);
}

static reel_module pool_layer(const char *kind, pool layer, const reel_pool_options *options) {
    RL_READ_OPTIONS(reel_pool_options, chosen, REEL_POOL_DEFAULTS_, options);
    layer.options = chosen;
    rl_frame frame;
    rl_frame_enter(&frame, RL_FRAME_OP, kind);
    rl_read_pool_window(layer.kernel, &chosen, &(rl_window){0});
    rl_frame_leave(&frame);
    return reel_module_new(kind, &layer, sizeof layer, .forward = pool_forward);
}

reel_module reel_nn_max_pool2d_with(int64_t kernel, const reel_pool_options *options) {
    return pool_layer("MaxPool2d", (pool){reel_max_pool2d_with, kernel}, options);
}

reel_module reel_nn_avg_pool2d_with(int64_t kernel, const reel_pool_options *options) {
    return pool_layer("AvgPool2d", (pool){reel_avg_pool2d_with, kernel}, options);
}
