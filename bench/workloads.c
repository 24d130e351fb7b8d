#include "workloads.h"

#include "passes.h"

static reel_optim adamw(reel_params params) { return reel_adamw(params); }
static reel_optim clipped_adamw(reel_params params) { return reel_adamw(params, .clip_norm = 1); }
static reel_optim sgd(reel_params params) { return reel_sgd(params, .lr = 0.01, .momentum = 0.9); }

static reel_tensor mse(reel_tensor output, reel_tensor target) {
    return reel_mse_loss(output, target);
}

static reel_tensor cross_entropy(reel_tensor logits, reel_tensor target) {
    return reel_cross_entropy(logits, target);
}

static reel_tensor token_loss(reel_tensor logits, reel_tensor target) {
    return reel_cross_entropy(reel_reshape(logits, REEL_SHAPE(-1, reel_size(logits, 2))), target);
}

static reel_batch tiny_batch(workload_size size) {
    reel_batch batch = {.size = size.batch};
    batch.x = reel_randn(REEL_SHAPE(batch.size, TINY_INPUTS), REEL_F32);
    batch.y = reel_randn(REEL_SHAPE(batch.size, 1), REEL_F32);
    return batch;
}

static reel_batch labelled_noise(reel_shape shape, int64_t classes) {
    reel_batch batch = {.x = reel_randn(shape, REEL_F32), .size = shape.dim[0]};
    batch.y = reel_randint(REEL_SHAPE(batch.size), 0, classes);
    return batch;
}

static reel_batch flat_images(workload_size size) {
    return labelled_noise(REEL_SHAPE(size.batch, MLP_INPUTS), size.classes);
}

static reel_batch grey_images(workload_size size) {
    return labelled_noise(REEL_SHAPE(size.batch, 1, 28, 28), size.classes);
}

static reel_batch colour_images(workload_size size) {
    return labelled_noise(REEL_SHAPE(size.batch, 3, 64, 64), size.classes);
}

static reel_batch tokens(workload_size size) {
    reel_batch batch = {.x = reel_randint(REEL_SHAPE(size.batch, size.context), 0, size.classes),
                        .size = size.batch};
    batch.y = reel_randint(REEL_SHAPE(size.batch * size.context), 0, size.classes);
    return batch;
}

const workload workloads[] = {
    /* So little arithmetic that it measures the framework's own overhead. */
    {"tiny", tiny_model, adamw, tiny_batch, mse, .size = {.batch = 32, .layers = 2, .width = 64}},
    /* Matrix products, and the optimizer's pass over the weights. */
    {"mlp", mlp_model, adamw, flat_images, cross_entropy,
     .size = {.batch = 256, .layers = 2, .width = 512, .classes = 10}},
    {"resnet", resnet_model, sgd, grey_images, cross_entropy, .size = {.batch = 64, .classes = 10}},
    {"gpt", transformer_model, clipped_adamw, tokens, token_loss,
     .size = {.batch = 8, .layers = 4, .width = 256, .heads = 4, .context = 128, .classes = 4096}},
    {"gpt2", transformer_model, clipped_adamw, tokens, token_loss,
     .size =
         {.batch = 4, .layers = 12, .width = 768, .heads = 12, .context = 256, .classes = 50257},
     .on_gpu = {.batch = 16, .context = 1024}},
    {"llama", llama_model, clipped_adamw, tokens, token_loss,
     .size = {.batch = 8, .layers = 4, .width = 256, .heads = 4, .context = 128, .classes = 4096}},
    /* A vocabulary of bytes keeps the head small beside the recurrence. */
    {"lstm", lstm_model, clipped_adamw, tokens, token_loss,
     .size = {.batch = 32, .layers = 2, .width = 256, .context = 64, .classes = 256}},
    {"separable", separable_model, sgd, colour_images, cross_entropy,
     .size = {.batch = 32, .classes = 10}},
    /* Sizes that leave ragged tiles, and shares that threads cannot split evenly. */
    {"mlp-odd", mlp_model, adamw, flat_images, cross_entropy,
     .size = {.batch = 7, .layers = 2, .width = 200, .classes = 10}},
    {"gpt-odd", transformer_model, clipped_adamw, tokens, token_loss,
     .size = {.batch = 7, .layers = 4, .width = 200, .heads = 4, .context = 77, .classes = 5003}},
    {"chain", chain_model, .random_batch = chain_operands, .pass = forward_and_backward,
     .size = {.batch = 4096, .width = 4096}},
    {"tiny-inference", tiny_model, .pass = infer_one_sample,
     .size = {.batch = 1, .layers = 2, .width = 64}},
    {0},
};

workload_size size_of_workload(const workload *work, int batch_scale, int depth_scale) {
    workload_size size = work->size;
    if (work->on_gpu.batch && reel_default_device().kind == REEL_DEVICE_CUDA) {
        size.batch = work->on_gpu.batch;
        size.context = work->on_gpu.context;
    }
    size.batch *= batch_scale;
    size.layers *= depth_scale;
    return size;
}
