/* A transformer's layer: attention and a feed-forward net, each on a residual branch with a norm.
 */
#include "nn/layer.h"

typedef struct transformer {
    reel_nn_transformer_options options;
    reel_module self_attn, multihead_attn; /* the second in a decoder alone */
    reel_module linear1, linear2, norms[3];
} transformer;

static reel_tensor drop(const transformer *layer, reel_tensor x) {
    double p = layer->options.dropout;
    return p > 0 && reel_is_training(reel_running_module()) ? reel_dropout(x, p) : x;
}

static reel_tensor branch_input(const transformer *layer, int branch, reel_tensor x) {
    return layer->options.norm_first ? reel_forward(layer->norms[branch], x) : x;
}

static reel_tensor join_branch(const transformer *layer, int branch, reel_tensor x,
                               reel_tensor change) {
    x = reel_add(x, drop(layer, change));
    return layer->options.norm_first ? x : reel_forward(layer->norms[branch], x);
}

/* Branch 0 attends to x itself, and branch 1 of a decoder to the memory. */
static reel_tensor attend(const transformer *layer, reel_tensor x, reel_tensor memory,
                          reel_tensor mask, reel_tensor padding) {
    int branch = memory != NULL;
    reel_tensor in[] = {branch_input(layer, branch, x), memory, memory, padding, mask}, change;
    reel_forward_many(memory ? layer->multihead_attn : layer->self_attn, in, RL_COUNT(in), &change,
                      1);
    return join_branch(layer, branch, x, change);
}

static reel_tensor feed_forward(const transformer *layer, int branch, reel_tensor x) {
    reel_tensor halves[2] = {reel_forward(layer->linear1, branch_input(layer, branch, x))};
    if (layer->options.gated) reel_chunk(halves[0], -1, 2, halves);
    reel_tensor hidden = layer->options.activation(halves[0]);
    if (layer->options.gated) hidden = reel_mul(hidden, halves[1]);
    return join_branch(layer, branch, x, reel_forward(layer->linear2, drop(layer, hidden)));
}

static void encoder_forward(void *self, const reel_tensor *in, reel_tensor *out) {
    out[0] = feed_forward(self, 1, attend(self, in[0], NULL, in[1], in[2]));
}

static void decoder_forward(void *self, const reel_tensor *in, reel_tensor *out) {
    reel_tensor x = attend(self, in[0], NULL, in[2], in[4]);
    out[0] = feed_forward(self, 2, attend(self, x, in[1], in[3], in[5]));
}

static void make_parts(transformer *layer, int64_t width, int64_t heads, bool decodes) {
    const reel_nn_transformer_options *o = &layer->options;
    layer->self_attn = reel_nn_multihead_attention(
        width, heads, .dropout = o->dropout, .bias = o->bias, .batch_first = o->batch_first,
        .kv_heads = o->kv_heads, .window = o->window, .causal = o->causal,
        .rope_base = o->rope_base, .rope_interleaved = o->rope_interleaved);
    if (decodes)
        layer->multihead_attn =
            reel_nn_multihead_attention(width, heads, .dropout = o->dropout, .bias = o->bias,
                                        .batch_first = o->batch_first, .kv_heads = o->kv_heads);
    layer->linear1 =
        reel_nn_linear(width, (o->gated ? 2 : 1) * o->dim_feedforward, .bias = o->bias);
    layer->linear2 = reel_nn_linear(o->dim_feedforward, width, .bias = o->bias);
    for (int i = 0; i < 2 + decodes; i++)
        layer->norms[i] =
            o->rms_norm ? reel_nn_rms_norm(width, .eps = o->layer_norm_eps)
                        : reel_nn_layer_norm(width, .eps = o->layer_norm_eps, .bias = o->bias);
}

static reel_module make_layer(int64_t width, int64_t heads,
                              const reel_nn_transformer_options *options, bool decodes) {
    static const char *const norm_names[] = {"norm1", "norm2", "norm3"};
    const char *kind = decodes ? "TransformerDecoderLayer" : "TransformerLayer";
    RL_READ_OPTIONS(reel_nn_transformer_options, chosen, REEL_NN_TRANSFORMER_DEFAULTS_, options);
    if (!chosen.activation) chosen.activation = reel_relu;
    rl_construction construction;
    rl_begin_layer(&construction, kind);
    transformer layer = {chosen};
    if (RL_REQUIRE(chosen.dim_feedforward > 0, REEL_ERROR_ARGUMENT,
                   "dim_feedforward must be positive, not %" PRId64, chosen.dim_feedforward) &&
        rl_check_shape(&REEL_SHAPE(2, chosen.dim_feedforward)))
        make_parts(&layer, width, heads, decodes);
    reel_module module = reel_module_new(
        kind, &layer, sizeof layer, .forward_many = decodes ? decoder_forward : encoder_forward,
        .inputs = decodes ? 6 : 3, .required_inputs = 1 + decodes);
    reel_add_module(module, "self_attn", layer.self_attn);
    reel_add_module(module, "multihead_attn", layer.multihead_attn);
    reel_add_module(module, "linear1", layer.linear1);
    reel_add_module(module, "linear2", layer.linear2);
    for (int i = 0; i < 3; i++) reel_add_module(module, norm_names[i], layer.norms[i]);
    return rl_end_layer(&construction, module, NULL);
}

reel_module reel_nn_transformer_encoder_layer_with(int64_t width, int64_t heads,
                                                   const reel_nn_transformer_options *options) {
    return make_layer(width, heads, options, false);
}

reel_module reel_nn_transformer_decoder_layer_with(int64_t width, int64_t heads,
                                                   const reel_nn_transformer_options *options) {
    return make_layer(width, heads, options, true);
}

RL_DEFINE_DEFAULTS(reel_nn_transformer_defaults, reel_nn_transformer_options,
                   REEL_NN_TRANSFORMER_DEFAULTS_)
