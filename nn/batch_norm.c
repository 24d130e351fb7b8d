#include "nn/layer.h"

typedef struct batch_norm {
    reel_batch_norm_options options; /* with the layer's tensors */
    reel_tensor batches;
} batch_norm;

static reel_tensor normalise(const batch_norm *layer, reel_tensor x, bool relu) {
    reel_batch_norm_options options = layer->options;
    options.training = reel_is_training(reel_running_module()) || !options.running_mean;
    options.relu = relu;
    reel_tensor y = reel_batch_norm_with(x, &options);
    if (options.training && layer->batches)
        reel_assign(layer->batches, reel_add(layer->batches, reel_integer(1)));
    return y;
}

static reel_tensor forward(void *self, reel_tensor x) { return normalise(self, x, false); }
static reel_tensor forward_with_relu(void *self, reel_tensor x) { return normalise(self, x, true); }

reel_module reel_nn_batch_norm_with(int64_t channels, const reel_nn_batch_norm_options *options) {
    RL_READ_OPTIONS(reel_nn_batch_norm_options, chosen, REEL_NN_BATCH_NORM_DEFAULTS_, options);
    rl_construction construction;
    rl_begin_layer(&construction, "BatchNorm");
    batch_norm layer = {
        {sizeof(reel_batch_norm_options), .momentum = chosen.momentum, .eps = chosen.eps}};
    if (chosen.affine) {
        layer.options.weight = reel_ones(REEL_SHAPE(channels), REEL_F32);
        layer.options.bias = reel_zeros(REEL_SHAPE(channels), REEL_F32);
    }
    if (chosen.track_running_stats) {
        layer.options.running_mean = reel_zeros(REEL_SHAPE(channels), REEL_F32);
        layer.options.running_var = reel_ones(REEL_SHAPE(channels), REEL_F32);
        layer.batches = reel_zeros(REEL_NO_DIMS, REEL_I64);
    }
    reel_module module = reel_module_new("BatchNorm", &layer, sizeof layer, .forward = forward);
    reel_add_parameter(module, "weight", layer.options.weight);
    reel_add_parameter(module, "bias", layer.options.bias);
    reel_add_buffer(module, "running_mean", layer.options.running_mean);
    reel_add_buffer(module, "running_var", layer.options.running_var);
    reel_add_buffer(module, "num_batches_tracked", layer.batches);
    return rl_end_layer(&construction, module, forward_with_relu);
}

RL_DEFINE_DEFAULTS(reel_nn_batch_norm_defaults, reel_nn_batch_norm_options,
                   REEL_NN_BATCH_NORM_DEFAULTS_)
