/* The Linear module. */
#include "nn/layer.h"
#include "nn/projection.h"

static reel_tensor forward(void *self, reel_tensor x) { return rl_project(self, x); }

static reel_tensor forward_with_relu(void *self, reel_tensor x) {
    return rl_project_with_relu(self, x);
}

reel_module reel_nn_linear_with(int64_t in_features, int64_t out_features,
                                const reel_nn_linear_options *options) {
    RL_READ_OPTIONS(reel_nn_linear_options, chosen, REEL_NN_LINEAR_DEFAULTS_, options);
    rl_construction construction;
    rl_begin_layer(&construction, "Linear");
    reel_shape shape = REEL_SHAPE(out_features, in_features);
    rl_projection layer = {.in_features = in_features};
    layer.weight = chosen.weight ? rl_given_weight(chosen.weight, shape)
                                 : rl_default_weights(shape, (double)in_features);
    if (chosen.bias) layer.bias = rl_default_weights(REEL_SHAPE(out_features), (double)in_features);
    reel_module module = reel_module_new("Linear", &layer, sizeof layer, .forward = forward);
    rl_declare_projections(module, 0, 1);
    reel_add_parameter(module, "weight", layer.weight);
    reel_add_parameter(module, "bias", layer.bias);
    return rl_end_layer(&construction, module, forward_with_relu);
}

RL_DEFINE_DEFAULTS(reel_nn_linear_defaults, reel_nn_linear_options, REEL_NN_LINEAR_DEFAULTS_)
