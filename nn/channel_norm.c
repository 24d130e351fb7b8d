/* Batch, instance and group norm. */
#include "nn/channel_norm.h"

#include "autograd/ops/image/channel_norm.h"
#include "nn/layer.h"

/* What a layer lacks is NULL or 0. */
typedef struct norm {
    int64_t groups;
    double momentum, eps;
    reel_tensor weight, bias, running_mean, running_var, batches;
    bool synchronized;
} norm;

#define NORM_OPTIONS(layer)                                                                  \
    .weight = (layer)->weight, .bias = (layer)->bias, .running_mean = (layer)->running_mean, \
    .running_var = (layer)->running_var, .momentum = (layer)->momentum, .eps = (layer)->eps

static bool uses_input_statistics(const norm *layer) {
    return reel_is_training(reel_running_module()) || !layer->running_mean;
}

static reel_tensor normalise_batch(const norm *layer, reel_tensor x, bool relu) {
    bool training = uses_input_statistics(layer);
    reel_tensor y = reel_batch_norm(x, NORM_OPTIONS(layer), .training = training, .relu = relu,
                                    .synchronized = layer->synchronized);
    if (training && layer->batches && !rl_settings_now()->replaying)
        reel_assign(layer->batches, reel_add(layer->batches, reel_integer(1)));
    return y;
}

static reel_tensor batch_forward(void *self, reel_tensor x) {
    return normalise_batch(self, x, false);
}
static reel_tensor batch_forward_with_relu(void *self, reel_tensor x) {
    return normalise_batch(self, x, true);
}

static void for_batch_norms(rl_module *module, void (*visit)(norm *layer, void *context),
                            void *context) {
    if (module && module->options.forward == batch_forward) visit((norm *)module->self, context);
    for (int i = 0; module && i < module->members.count; i++)
        if (module->members.items[i].kind == RL_CHILD)
            for_batch_norms((rl_module *)module->members.items[i].object, visit, context);
}

static void set_synchronized(norm *layer, void *enabled) { layer->synchronized = *(bool *)enabled; }

void rl_sync_batch_norms(reel_module model, bool enabled) {
    for_batch_norms(rl_module_use(model), set_synchronized, &enabled);
}

static void list_running(norm *layer, void *list) {
    reel_tensor pair[] = {layer->running_mean, layer->running_var};
    for (int i = 0; layer->running_mean && i < 2; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", reel_params_count(list));
        reel_params_add(list, name, pair[i]);
    }
}

reel_params rl_running_statistics(reel_module model) {
    reel_params list = reel_params_new();
    for_batch_norms(rl_module_use(model), list_running, list);
    return list;
}

/* As in PyTorch, it has the buffer num_batches_tracked but leaves it at 0. */
static reel_tensor instance_forward(void *self, reel_tensor x) {
    const norm *layer = self;
    return reel_instance_norm(x, NORM_OPTIONS(layer),
                              .use_input_stats = uses_input_statistics(layer));
}

static reel_tensor group_forward(void *self, reel_tensor x) {
    const norm *layer = self;
    return reel_group_norm(x, layer->groups, .weight = layer->weight, .bias = layer->bias,
                           .eps = layer->eps);
}

static reel_module build(const char *kind, reel_tensor (*forward)(void *self, reel_tensor x),
                         int64_t groups, int64_t channels, const reel_nn_batch_norm_options *o) {
    reel_shape shape = REEL_SHAPE(channels);
    if (!rl_check_shape(&shape) || !rl_check_groups(groups, channels) || !rl_check_eps(o->eps) ||
        !rl_check_momentum(o->momentum))
        return rl_invalid;
    norm layer = {groups, o->momentum, o->eps};
    if (o->affine) layer.weight = reel_ones(shape, REEL_F32);
    if (o->affine && o->bias) layer.bias = reel_zeros(shape, REEL_F32);
    if (o->track_running_stats) {
        layer.running_mean = reel_zeros(shape, REEL_F32);
        layer.running_var = reel_ones(shape, REEL_F32);
        layer.batches = reel_zeros(REEL_NO_DIMS, REEL_I64);
    }
    reel_module module = reel_module_new(kind, &layer, sizeof layer, .forward = forward);
    reel_add_parameter(module, "weight", layer.weight);
    reel_add_parameter(module, "bias", layer.bias);
    reel_add_buffer(module, "running_mean", layer.running_mean);
    reel_add_buffer(module, "running_var", layer.running_var);
    reel_add_buffer(module, "num_batches_tracked", layer.batches);
    return module;
}

reel_module reel_nn_batch_norm_with(int64_t channels, const reel_nn_batch_norm_options *options) {
    RL_READ_OPTIONS(reel_nn_batch_norm_options, chosen, REEL_NN_BATCH_NORM_DEFAULTS_, options);
    rl_construction construction;
    rl_begin_layer(&construction, "BatchNorm");
    return rl_end_layer(&construction, build("BatchNorm", batch_forward, 1, channels, &chosen),
                        batch_forward_with_relu);
}

reel_module reel_nn_instance_norm_with(int64_t channels,
                                       const reel_nn_instance_norm_options *options) {
    RL_READ_OPTIONS(reel_nn_instance_norm_options, chosen, REEL_NN_INSTANCE_NORM_DEFAULTS_,
                    options);
    rl_construction construction;
    rl_begin_layer(&construction, "InstanceNorm");
    return rl_end_layer(&construction,
                        build("InstanceNorm", instance_forward, 1, channels, &chosen), NULL);
}

reel_module reel_nn_group_norm_with(int64_t groups, int64_t channels,
                                    const reel_nn_group_norm_options *options) {
    RL_READ_OPTIONS(reel_nn_group_norm_options, chosen, REEL_NN_GROUP_NORM_DEFAULTS_, options);
    reel_nn_batch_norm_options untracked = {
        .eps = chosen.eps, .affine = chosen.affine, .bias = chosen.bias};
    rl_construction construction;
    rl_begin_layer(&construction, "GroupNorm");
    return rl_end_layer(&construction,
                        build("GroupNorm", group_forward, groups, channels, &untracked), NULL);
}

RL_DEFINE_DEFAULTS(reel_nn_batch_norm_defaults, reel_nn_batch_norm_options,
                   REEL_NN_BATCH_NORM_DEFAULTS_)
RL_DEFINE_DEFAULTS(reel_nn_instance_norm_defaults, reel_nn_instance_norm_options,
                   REEL_NN_INSTANCE_NORM_DEFAULTS_)
RL_DEFINE_DEFAULTS(reel_nn_group_norm_defaults, reel_nn_group_norm_options,
                   REEL_NN_GROUP_NORM_DEFAULTS_)
