#include "models.h"

/* Perceptrons. */

static reel_module perceptron(int64_t inputs, workload_size size, reel_module (*activation)(void),
                              int64_t outputs) {
    reel_module parts[2 * MOST_LAYERS + 1];
    int count = 0;
    for (int i = 0; i < size.layers; i++) {
        parts[count++] = reel_nn_linear(i == 0 ? inputs : size.width, size.width);
        parts[count++] = activation();
    }
    parts[count++] = reel_nn_linear(size.width, outputs);
    return reel_sequential_of(parts, count);
}

reel_module tiny_model(workload_size size) {
    return perceptron(TINY_INPUTS, size, reel_nn_tanh, 1);
}

reel_module mlp_model(workload_size size) {
    return perceptron(MLP_INPUTS, size, reel_nn_relu, size.classes);
}

/* Convolutional nets. */

static reel_module conv(int64_t in, int64_t out, int64_t kernel, int64_t stride) {
    return reel_nn_conv2d(in, out, kernel, .stride = stride, .padding = kernel / 2, .bias = false);
}

typedef struct residual {
    reel_module body, shortcut; /* a NULL shortcut is the identity */
} residual;

static reel_tensor residual_forward(void *self, reel_tensor x) {
    const residual *block = self;
    reel_tensor change = reel_forward(block->body, x);
    return reel_relu(reel_add(change, reel_forward(block->shortcut, x)));
}

static reel_module residual_block(int64_t in, int64_t out, int64_t stride) {
    residual block = {.body = reel_sequential(conv(in, out, 3, stride), reel_nn_batch_norm(out),
                                              reel_nn_relu(), conv(out, out, 3, 1),
                                              reel_nn_batch_norm(out))};
    if (in != out || stride != 1)
        block.shortcut = reel_sequential(conv(in, out, 1, stride), reel_nn_batch_norm(out));
    reel_module module =
        reel_module_new("Residual", &block, sizeof block, .forward = residual_forward);
    reel_add_module(module, "body", block.body);
    reel_add_module(module, "shortcut", block.shortcut);
    return module;
}

reel_module resnet_model(workload_size size) {
    return reel_sequential(conv(1, 32, 3, 1), reel_nn_batch_norm(32), reel_nn_relu(),
                           residual_block(32, 32, 1), residual_block(32, 64, 2),
                           residual_block(64, 128, 2), reel_nn_global_avg_pool2d(),
                           reel_nn_linear(128, size.classes));
}

/* A filter for each channel, and then a mix of the channels. */
static reel_module separable_block(int64_t in, int64_t out, int64_t stride) {
    reel_module depthwise =
        reel_nn_conv2d(in, in, 3, .stride = stride, .padding = 1, .groups = in, .bias = false);
    return reel_sequential(depthwise, reel_nn_batch_norm(in), reel_nn_relu(), conv(in, out, 1, 1),
                           reel_nn_batch_norm(out), reel_nn_relu());
}

/* The stem and the first five blocks of MobileNet (Howard and others, 2017). */
reel_module separable_model(workload_size size) {
    return reel_sequential(conv(3, 32, 3, 2), reel_nn_batch_norm(32), reel_nn_relu(),
                           separable_block(32, 64, 1), separable_block(64, 128, 2),
                           separable_block(128, 128, 1), separable_block(128, 256, 2),
                           separable_block(256, 256, 1), reel_nn_global_avg_pool2d(),
                           reel_nn_linear(256, size.classes));
}

/* Language models. */

static reel_tensor small_noise(reel_tensor weight) { return reel_init_normal(weight, 0, 0.02); }

typedef struct embeddings {
    reel_module tokens;
    reel_tensor positions;
} embeddings;

static reel_tensor embed(void *self, reel_tensor tokens) {
    const embeddings *tables = self;
    return reel_add(reel_forward(tables->tokens, tokens), tables->positions);
}

/* GPT-2, with learned positions and a head that is the token embedding. */
reel_module transformer_model(workload_size size) {
    embeddings tables = {reel_nn_embedding(size.classes, size.width)};
    reel_tensor table = small_noise(reel_module_tensor(tables.tokens, "weight"));
    tables.positions = small_noise(reel_zeros(REEL_SHAPE(size.context, size.width), REEL_F32));
    reel_module parts[MOST_LAYERS + 3] = {
        reel_module_new("Embeddings", &tables, sizeof tables, .forward = embed)};
    reel_add_module(parts[0], "tokens", tables.tokens);
    reel_add_parameter(parts[0], "positions", tables.positions);
    for (int i = 1; i <= size.layers; i++)
        parts[i] = reel_nn_transformer_encoder_layer(
            size.width, size.heads, .dim_feedforward = 4 * size.width, .activation = reel_gelu_tanh,
            .dropout = 0, .norm_first = true, .batch_first = true, .causal = true);
    parts[size.layers + 1] = reel_nn_layer_norm(size.width);
    parts[size.layers + 2] =
        reel_nn_linear(size.width, size.classes, .weight = table, .bias = false);
    return reel_sequential_of(parts, size.layers + 3);
}

/* Two query heads share each key head, and the output head has weights of its own. */
reel_module llama_model(workload_size size) {
    reel_module parts[MOST_LAYERS + 3] = {reel_nn_embedding(size.classes, size.width)};
    small_noise(reel_module_tensor(parts[0], "weight"));
    for (int i = 1; i <= size.layers; i++)
        parts[i] = reel_nn_transformer_encoder_layer(
            size.width, size.heads, .dim_feedforward = 3 * size.width, .activation = reel_silu,
            .gated = true, .rms_norm = true, .rope_base = 10000, .kv_heads = size.heads / 2,
            .bias = false, .dropout = 0, .norm_first = true, .batch_first = true, .causal = true);
    parts[size.layers + 1] = reel_nn_rms_norm(size.width, .eps = 1e-5);
    parts[size.layers + 2] = reel_nn_linear(size.width, size.classes, .bias = false);
    return reel_sequential_of(parts, size.layers + 3);
}

reel_module lstm_model(workload_size size) {
    return reel_sequential(
        reel_nn_embedding(size.classes, size.width),
        reel_nn_lstm(size.width, size.width, .num_layers = size.layers, .batch_first = true),
        reel_nn_linear(size.width, size.classes));
}
