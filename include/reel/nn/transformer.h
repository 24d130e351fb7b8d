/* The layers of a transformer. */
#ifndef REEL_NN_TRANSFORMER_H
#define REEL_NN_TRANSFORMER_H

#include <reel/module.h>
#include <reel/ops/transformer.h>

REEL_BEGIN_DECLS

typedef struct reel_nn_embedding_options {
    size_t struct_size;
    int64_t padding_idx; /* a new weight's row there is zeros */
    reel_tensor weight;  /* to use, or to share with another layer, in place of a new one */
} reel_nn_embedding_options;

/* Integers [...] below `count` to [..., width], with "weight" [count, width]. */
#define reel_nn_embedding(...)                                                               \
    REEL_CALL2_(reel_nn_embedding_with, reel_nn_embedding_options, REEL_EMBEDDING_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_module reel_nn_embedding_with(int64_t count, int64_t width,
                                            const reel_nn_embedding_options *options);
REEL_API void reel_nn_embedding_defaults(reel_nn_embedding_options *options, size_t size);

typedef struct reel_nn_layer_norm_options {
    size_t struct_size;
    reel_shape shape; /* when given, replaces `width`: the sizes of several last axes */
    double eps;
    bool elementwise_affine, bias;
} reel_nn_layer_norm_options;
#define REEL_NN_LAYER_NORM_DEFAULTS_() \
    REEL_LAYER_NORM_DEFAULTS_().elementwise_affine = true, .bias = true,

typedef struct reel_nn_rms_norm_options {
    size_t struct_size;
    reel_shape shape;
    double eps;
    bool elementwise_affine;
} reel_nn_rms_norm_options;
#define REEL_NN_RMS_NORM_DEFAULTS_() REEL_RMS_NORM_DEFAULTS_().elementwise_affine = true,

/* Over the last axis of [..., width], with "weight" and, in layer norm, "bias". */
#define reel_nn_layer_norm(...)                                                                    \
    REEL_CALL1_(reel_nn_layer_norm_with, reel_nn_layer_norm_options, REEL_NN_LAYER_NORM_DEFAULTS_, \
                __VA_ARGS__, )
#define reel_nn_rms_norm(...)                                                                \
    REEL_CALL1_(reel_nn_rms_norm_with, reel_nn_rms_norm_options, REEL_NN_RMS_NORM_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_module reel_nn_layer_norm_with(int64_t width,
                                             const reel_nn_layer_norm_options *options);
REEL_API reel_module reel_nn_rms_norm_with(int64_t width, const reel_nn_rms_norm_options *options);
REEL_API void reel_nn_layer_norm_defaults(reel_nn_layer_norm_options *options, size_t size);
REEL_API void reel_nn_rms_norm_defaults(reel_nn_rms_norm_options *options, size_t size);

enum { REEL_SAME_AS_QUERY = -1 }; /* as many as the queries have */

/* What a layer's attention to its own input can do beyond PyTorch's. */
#define REEL_SELF_ATTENTION_FIELDS_                                        \
    int64_t kv_heads; /* fewer than `heads` for grouped-query attention */ \
    int64_t window;   /* this and `causal` are as in reel_attention */     \
    double rope_base; /* rotary positions with this base, or 0 for none */ \
    bool rope_interleaved;                                                 \
    bool causal
#define REEL_SELF_ATTENTION_DEFAULTS_() .kv_heads = REEL_SAME_AS_QUERY, .window = REEL_NO_WINDOW,

typedef struct reel_nn_attention_options {
    size_t struct_size;
    int64_t kdim, vdim; /* the widths of key and value */
    double dropout;
    REEL_SELF_ATTENTION_FIELDS_;
    bool bias, batch_first;
} reel_nn_attention_options;
#define REEL_NN_ATTENTION_DEFAULTS_()                                                      \
    REEL_SELF_ATTENTION_DEFAULTS_().kdim = REEL_SAME_AS_QUERY, .vdim = REEL_SAME_AS_QUERY, \
    .bias = true,

/* Takes query [T, B, width], or [B, T, width] with batch_first, or [T, width].
 * Optional inputs follow:
 *   key, value        likewise, of length S; by default the query, and the key
 *   key_padding_mask  [B, S]
 *   attn_mask         [T, S] or [B * heads, T, S]
 * As in PyTorch's layer, a mask is added to the scores, or is bool and true where a key is hidden.
 * The one output has the query's shape. It holds "in_proj_weight" (or if kdim or vdim differs,
 * "q_proj_weight" and so on), "in_proj_bias" and "out_proj". */
#define reel_nn_multihead_attention(...)                                     \
    REEL_CALL2_(reel_nn_multihead_attention_with, reel_nn_attention_options, \
                REEL_NN_ATTENTION_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_module reel_nn_multihead_attention_with(int64_t width, int64_t heads,
                                                      const reel_nn_attention_options *options);
REEL_API void reel_nn_attention_defaults(reel_nn_attention_options *options, size_t size);

typedef struct reel_nn_transformer_options {
    size_t struct_size;
    int64_t dim_feedforward;
    reel_tensor (*activation)(reel_tensor x); /* NULL for ReLU */
    double dropout, layer_norm_eps;
    REEL_SELF_ATTENTION_FIELDS_;
    bool bias, batch_first, norm_first;
    bool rms_norm; /* in place of layer norm */
    bool gated;    /* linear1 gives two halves a, b, and linear2 takes activation(a) * b */
} reel_nn_transformer_options;
#define REEL_NN_TRANSFORMER_DEFAULTS_()                                     \
    REEL_SELF_ATTENTION_DEFAULTS_().dim_feedforward = 2048, .dropout = 0.1, \
    .layer_norm_eps = 1e-5, .bias = true,

/* PyTorch's TransformerEncoderLayer, which with .causal is the block of a GPT. Its inputs are (x,
 * attn_mask, key_padding_mask), with NULL for one that you skip. */
#define reel_nn_transformer_encoder_layer(...)                                       \
    REEL_CALL2_(reel_nn_transformer_encoder_layer_with, reel_nn_transformer_options, \
                REEL_NN_TRANSFORMER_DEFAULTS_, __VA_ARGS__, )
/* TransformerDecoderLayer, which also attends to an encoder's output. Its inputs are (x, memory,
 * attn_mask, memory_mask, key_padding_mask, memory_key_padding_mask). */
#define reel_nn_transformer_decoder_layer(...)                                       \
    REEL_CALL2_(reel_nn_transformer_decoder_layer_with, reel_nn_transformer_options, \
                REEL_NN_TRANSFORMER_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_module reel_nn_transformer_encoder_layer_with(
    int64_t width, int64_t heads, const reel_nn_transformer_options *options);
REEL_API reel_module reel_nn_transformer_decoder_layer_with(
    int64_t width, int64_t heads, const reel_nn_transformer_options *options);
REEL_API void reel_nn_transformer_defaults(reel_nn_transformer_options *options, size_t size);

/* For generation. While a cache is in use, each layer that attends to its own input adds its keys
 * and values to it, and attends to all that it holds; so a model is given only the new tokens.
 * So run an encoder before the cache is in use. Gradients must be off, and a layer must run only
 * once in the model. A failure may leave the layers at different lengths: clear the error, and
 * truncate to the length before it. Functions that read a cache take NULL as an empty one. */
REEL_HANDLE(reel_kv_cache);

REEL_API reel_kv_cache reel_kv_cache_new(void);
/* Until the current scope closes. NULL for none. */
REEL_API void reel_use_kv_cache(reel_kv_cache cache);
REEL_API reel_kv_cache reel_current_kv_cache(void);
/* How many positions `layer`, such as a "self_attn", has added. For NULL: the fewest that any layer
 * has. */
REEL_API int64_t reel_kv_cache_length(reel_kv_cache cache, reel_object layer);
/* For attention of your own: appends *k [B, G, T, D] and *v [B, G, T, E] to what the cache holds
 * for `layer`, which is any handle, and replaces them with views of all of it. A layer that runs
 * twice in a model needs a handle for each time. */
REEL_API reel_status reel_kv_cache_extend(reel_kv_cache cache, reel_object layer, reel_tensor *k,
                                          reel_tensor *v);
/* Forgets all but the first `length` positions. */
REEL_API void reel_kv_cache_truncate(reel_kv_cache cache, int64_t length);
/* Makes the batch those of its sequences that the i64 vector `index` names, as beam search needs.
 */
REEL_API reel_status reel_kv_cache_select(reel_kv_cache cache, reel_tensor index);

REEL_END_DECLS
#endif
