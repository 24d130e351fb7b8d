#include "workloads.h"

enum { CLASSES = 10 };

static reel_optim adamw(reel_params params) { return reel_adamw(params); }
static reel_optim sgd(reel_params params) { return reel_sgd(params, .lr = 0.01, .momentum = 0.9); }

static reel_tensor mse(reel_tensor output, reel_tensor target) {
    return reel_mse_loss(output, target);
}

static reel_tensor cross_entropy(reel_tensor logits, reel_tensor target) {
    return reel_cross_entropy(logits, target);
}

static reel_batch labelled_noise(reel_shape shape) {
    reel_batch batch = {.x = reel_randn(shape, REEL_F32), .size = shape.dim[0]};
    batch.y = reel_randint(REEL_SHAPE(batch.size), 0, CLASSES);
    return batch;
}

/* tiny: so little arithmetic that it measures the framework's own overhead. */

static reel_module tiny(void) {
    return reel_sequential(reel_nn_linear(16, 64), reel_nn_tanh(), reel_nn_linear(64, 64),
                           reel_nn_tanh(), reel_nn_linear(64, 1));
}

static reel_batch tiny_batch(void) {
    reel_batch batch = {.size = 32};
    batch.x = reel_randn(REEL_SHAPE(batch.size, 16), REEL_F32);
    batch.y = reel_randn(REEL_SHAPE(batch.size, 1), REEL_F32);
    return batch;
}

/* mlp: matrix products and the optimizer's pass over the weights. */

static reel_module mlp(void) {
    return reel_sequential(reel_nn_linear(784, 512), reel_nn_relu(), reel_nn_linear(512, 512),
                           reel_nn_relu(), reel_nn_linear(512, CLASSES));
}

static reel_batch mlp_batch(void) { return labelled_noise(REEL_SHAPE(256, 784)); }

/* resnet: convolutions and batch norms. */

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

static reel_module resnet(void) {
    return reel_sequential(conv(1, 32, 3, 1), reel_nn_batch_norm(32), reel_nn_relu(),
                           residual_block(32, 32, 1), residual_block(32, 64, 2),
                           residual_block(64, 128, 2), reel_nn_global_avg_pool2d(),
                           reel_nn_linear(128, CLASSES));
}

static reel_batch resnet_batch(void) { return labelled_noise(REEL_SHAPE(64, 1, 28, 28)); }

/* gpt and gpt2: a transformer, with learned positions and a head that is the token embedding. */

typedef struct gpt_size {
    int layers;
    int64_t width, heads, vocabulary, batch, context;
} gpt_size;

enum { MOST_LAYERS = 12 };
static const gpt_size small = {4, 256, 4, 4096, 8, 128};

static gpt_size gpt2_size(void) {
    bool on_gpu = reel_default_device().kind == REEL_DEVICE_CUDA;
    return (gpt_size){MOST_LAYERS, 768, 12, 50257, on_gpu ? 16 : 4, on_gpu ? 1024 : 256};
}

typedef struct embeddings {
    reel_module tokens;
    reel_tensor positions;
} embeddings;

static reel_tensor embed(void *self, reel_tensor tokens) {
    const embeddings *tables = self;
    return reel_add(reel_forward(tables->tokens, tokens), tables->positions);
}

static reel_module transformer(gpt_size size) {
    embeddings tables = {reel_nn_embedding(size.vocabulary, size.width)};
    reel_tensor table = reel_init_normal(reel_module_tensor(tables.tokens, "weight"), 0, 0.02);
    tables.positions =
        reel_init_normal(reel_zeros(REEL_SHAPE(size.context, size.width), REEL_F32), 0, 0.02);
    reel_module parts[MOST_LAYERS + 3] = {
        reel_module_new("Embeddings", &tables, sizeof tables, .forward = embed)};
    reel_add_module(parts[0], "tokens", tables.tokens);
    reel_add_parameter(parts[0], "positions", tables.positions);
    for (int i = 1; i <= size.layers; i++)
        parts[i] = reel_nn_transformer_layer(
            size.width, size.heads, .dim_feedforward = 4 * size.width, .activation = reel_gelu_tanh,
            .dropout = 0, .norm_first = true, .batch_first = true, .causal = true);
    parts[size.layers + 1] = reel_nn_layer_norm(size.width);
    parts[size.layers + 2] =
        reel_nn_linear(size.width, size.vocabulary, .weight = table, .bias = false);
    return reel_sequential_of(parts, size.layers + 3);
}

static reel_batch random_tokens(gpt_size size) {
    reel_batch batch = {.x = reel_randint(REEL_SHAPE(size.batch, size.context), 0, size.vocabulary),
                        .size = size.batch};
    batch.y = reel_randint(REEL_SHAPE(size.batch * size.context), 0, size.vocabulary);
    return batch;
}

static reel_module gpt(void) { return transformer(small); }
static reel_batch gpt_batch(void) { return random_tokens(small); }
static reel_module gpt2(void) { return transformer(gpt2_size()); }
static reel_batch gpt2_batch(void) { return random_tokens(gpt2_size()); }

static reel_optim clipped_adamw(reel_params params) { return reel_adamw(params, .clip_norm = 1); }

static reel_tensor token_loss(reel_tensor logits, reel_tensor target) {
    return reel_cross_entropy(reel_reshape(logits, REEL_SHAPE(-1, reel_size(logits, 2))), target);
}

const workload workloads[] = {
    {"tiny", tiny, adamw, tiny_batch, mse},
    {"mlp", mlp, adamw, mlp_batch, cross_entropy},
    {"resnet", resnet, sgd, resnet_batch, cross_entropy},
    {"gpt", gpt, clipped_adamw, gpt_batch, token_loss},
    {"gpt2", gpt2, clipped_adamw, gpt2_batch, token_loss},
    {0},
};
