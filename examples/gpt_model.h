/* A GPT-2: learned positions, pre-norm blocks, and an output head that is the token embedding. */
#ifndef EXAMPLES_GPT_MODEL_H
#define EXAMPLES_GPT_MODEL_H

#include <reel/reel.h>

typedef struct gpt_config {
    int64_t vocabulary, context, width, heads, layers;
    double dropout, norm_eps;
    bool bias;
    bool recompute;       /* keep only each block's input for backward */
    reel_dtype quantized; /* the format of the blocks' linears; REEL_AUTO to keep them plain */
} gpt_config;

/* From tokens [B, T] to logits [B, T, vocabulary]. Under a KV cache, they follow those it holds. */
reel_module gpt_new(const gpt_config *config);
/* GPT-2's first weights, for training from nothing. */
void gpt_initialise(reel_module model, int64_t layers);

typedef struct gpt_sampling {
    double temperature; /* 0 always takes the likeliest token */
    int64_t top_k;
} gpt_sampling;

/* The `count` tokens that the model draws after the i64 vector `prompt`, which is not empty. */
reel_tensor gpt_generate(reel_module model, reel_tensor prompt, int64_t count, gpt_sampling how);

#endif
