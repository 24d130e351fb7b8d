/* Linear layers whose frozen weights are int8 or int4 (reel/ops/quantized.h).
 *
 * A model's linears are its Linear modules, named by their paths ("blocks.3.linear1"), and the
 * input projections of its attention ("blocks.3.self_attn.in_proj", or "q_proj", "k_proj" and
 * "v_proj"). */
#ifndef REEL_NN_QUANTIZED_H
#define REEL_NN_QUANTIZED_H

#include <reel/module.h>

REEL_BEGIN_DECLS

typedef struct reel_nn_quantized_linear_options {
    size_t struct_size;
    reel_dtype format;  /* REEL_I8 or REEL_I4 */
    reel_tensor weight; /* [out, in]: the values to quantize, in place of random ones */
    bool bias;
} reel_nn_quantized_linear_options;
#define REEL_NN_QUANTIZED_LINEAR_DEFAULTS_() .format = REEL_I8, .bias = true,

/* Its "weight" is a packed buffer, and its "bias" an ordinary parameter. */
#define reel_nn_quantized_linear(...)                                            \
    REEL_CALL2_(reel_nn_quantized_linear_with, reel_nn_quantized_linear_options, \
                REEL_NN_QUANTIZED_LINEAR_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_module reel_nn_quantized_linear_with(int64_t in_features, int64_t out_features,
                                                   const reel_nn_quantized_linear_options *options);
REEL_API void reel_nn_quantized_linear_defaults(reel_nn_quantized_linear_options *options,
                                                size_t size);

typedef struct reel_quantize_options {
    size_t struct_size;
    reel_dtype format; /* REEL_I8 or REEL_I4 */
    /* Shell patterns, separated by spaces. Each must match a linear, or a module around some, and
     * then covers them all. Without .include, all are taken but those whose weight is tied to
     * another kind of layer, such as an embedding. */
    const char *include, *exclude;
    bool frozen_only; /* leave those whose weights require a gradient */
} reel_quantize_options;
#define REEL_QUANTIZE_DEFAULTS_() .format = REEL_I8,

/* Turns each linear's weight into a packed buffer, with the same name and handle, and frees it
 * before the next. reel_load_weights quantizes what it loads into them. It fails, with nothing
 * changed, if there is none to take, or one has a value that does not fit, another format already,
 * or a tie to a layer that stays plain. Only running out of memory can leave some done. */
#define reel_quantize_linears(...)                                                          \
    REEL_CALL1_(reel_quantize_linears_with, reel_quantize_options, REEL_QUANTIZE_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_status reel_quantize_linears_with(reel_module model,
                                                const reel_quantize_options *options);
REEL_API void reel_quantize_defaults(reel_quantize_options *options, size_t size);

/* Makes all quantized linears plain again, with frozen weights of this dtype; or on failure none.
 */
REEL_API reel_status reel_dequantize_linears(reel_module model, reel_dtype dtype);

REEL_END_DECLS
#endif
