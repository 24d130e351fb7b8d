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

const workload workloads[] = {
    {"tiny", tiny, adamw, tiny_batch, mse},
    {"mlp", mlp, adamw, mlp_batch, cross_entropy},
    {"resnet", resnet, sgd, resnet_batch, cross_entropy},
    {0},
};
