/* The Embedding module. */
#include "nn/layer.h"

#include <reel/random.h>

typedef struct embedding {
    reel_tensor weight;
    int64_t padding_idx;
} embedding;

static reel_tensor forward(void *self, reel_tensor index) {
    const embedding *layer = self;
    return reel_embedding(index, layer->weight, .padding_idx = layer->padding_idx);
}

reel_module reel_nn_embedding_with(int64_t count, int64_t width,
                                   const reel_nn_embedding_options *options) {
    RL_READ_OPTIONS(reel_nn_embedding_options, chosen, REEL_EMBEDDING_DEFAULTS_, options);
    rl_construction construction;
    rl_begin_layer(&construction, "Embedding");
    reel_shape shape = REEL_SHAPE(count, width);
    embedding layer = {chosen.weight ? rl_given_weight(chosen.weight, shape)
                                     : reel_randn(shape, REEL_F32),
                       chosen.padding_idx};
    if (reel_ok() && layer.padding_idx != REEL_NO_PADDING_IDX &&
        RL_REQUIRE(layer.padding_idx >= -count && layer.padding_idx < count, REEL_ERROR_ARGUMENT,
                   "padding_idx %" PRId64 " is out of range for %" PRId64 " rows",
                   layer.padding_idx, count) &&
        !chosen.weight)
        reel_assign(reel_select(layer.weight, 0, layer.padding_idx), reel_scalar(0));
    reel_module module = reel_module_new("Embedding", &layer, sizeof layer, .forward = forward);
    reel_add_parameter(module, "weight", layer.weight);
    return rl_end_layer(&construction, module, NULL);
}

RL_DEFINE_DEFAULTS(reel_nn_embedding_defaults, reel_nn_embedding_options, REEL_EMBEDDING_DEFAULTS_)
