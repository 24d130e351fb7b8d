/* The workloads' models, built as a user would build them. */
#ifndef BENCH_MODELS_H
#define BENCH_MODELS_H

#include <reel/reel.h>

enum { TINY_INPUTS = 16, MLP_INPUTS = 784, MOST_LAYERS = 1024 };

/* What a model has no use for is 0. */
typedef struct workload_size {
    int64_t batch;
    int layers; /* of those that repeat: hidden layers, or blocks */
    int64_t width, heads, context;
    int64_t classes; /* for a language model, its vocabulary */
} workload_size;

reel_module tiny_model(workload_size size);
reel_module mlp_model(workload_size size);
reel_module resnet_model(workload_size size);
reel_module separable_model(workload_size size);
reel_module transformer_model(workload_size size);
reel_module llama_model(workload_size size);
reel_module lstm_model(workload_size size);

#endif
