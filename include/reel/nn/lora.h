/* LoRA: low-rank adapters over a model's linears (reel/nn/quantized.h says which those are), plain
 * or quantized. An adapted linear gives x W^T + bias + alpha / rank * dropout(x) A^T B^T. */
#ifndef REEL_NN_LORA_H
#define REEL_NN_LORA_H

#include <reel/module.h>
#include <reel/state.h>

REEL_BEGIN_DECLS

typedef struct reel_lora_options {
    size_t struct_size;
    int64_t rank;
    double alpha, dropout;
    const char *include, *exclude; /* as in reel_quantize_options */
} reel_lora_options;
#define REEL_LORA_DEFAULTS_() .rank = 8, .alpha = 8,

/* Gives each linear the parameters "lora_A" [rank, in] and "lora_B" [out, rank], which in attention
 * are "in_proj_lora_A" and so on. B is zero, so no output changes yet. It freezes all else, and
 * returns all the model's adapters, for an optimizer. On failure nothing has changed. */
#define reel_add_lora(...) \
    REEL_CALL1_(reel_add_lora_with, reel_lora_options, REEL_LORA_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_params reel_add_lora_with(reel_module model, const reel_lora_options *options);
REEL_API void reel_lora_defaults(reel_lora_options *options, size_t size);

/* An object whose state is the model's adapters alone, each with its "lora_alpha": for
 * reel_write_tensors, or as a checkpoint's .model. It holds the model, which must have adapters. */
REEL_API reel_stateful reel_lora_state(reel_module model);
/* Loads such a file or checkpoint, and returns as reel_add_lora does. A linear that lacks its
 * adapter gets one, of the file's rank and with no dropout. On failure nothing has changed. */
REEL_API reel_params reel_load_lora(reel_module model, const char *path);

typedef struct reel_merge_lora_options {
    size_t struct_size;
    /* What a quantized weight is rounded to afterwards. An adapter's changes are mostly under half
     * of an int4 step, so REEL_I4 keeps an int4 model's size but loses most of what it learnt. */
    reel_dtype format;
} reel_merge_lora_options;
#define REEL_MERGE_LORA_DEFAULTS_() .format = REEL_I8,

/* Adds each adapter's product to its weight, and removes the adapter. To round nothing, call
 * reel_dequantize_linears first. It fails, with nothing changed, for a tied weight or a sum that is
 * not finite. The weights stay frozen. */
#define reel_merge_lora(...)                                                              \
    REEL_CALL1_(reel_merge_lora_with, reel_merge_lora_options, REEL_MERGE_LORA_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_status reel_merge_lora_with(reel_module model,
                                          const reel_merge_lora_options *options);
REEL_API void reel_merge_lora_defaults(reel_merge_lora_options *options, size_t size);

REEL_END_DECLS
#endif
