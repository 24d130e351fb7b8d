/* What transformers are made of: attention, positions, embeddings, and norms of the last axes. */
#ifndef REEL_OPS_TRANSFORMER_H
#define REEL_OPS_TRANSFORMER_H

#include <math.h>
#include <reel/tensor.h>

REEL_BEGIN_DECLS

#define REEL_NO_WINDOW INT64_MAX

typedef struct reel_attention_options {
    size_t struct_size;
    /* Each broadcasts to [B, H, T, S]. A padding mask is [B, 1, 1, S]. */
    reel_tensor mask; /* bool: true where a query may see a key */
    reel_tensor bias; /* added to the scores; it may have a gradient */
    double scale;     /* NAN for 1 / sqrt(D) */
    double dropout;   /* of the weights; applied whenever it is not 0 */
    /* Query t has the position query_offset + t, and key s the position s. */
    int64_t query_offset;
    int64_t window; /* a query sees keys that are fewer than this many positions away */
    bool causal;    /* and none that come after it */
} reel_attention_options;
#define REEL_ATTENTION_DEFAULTS_() .scale = NAN, .window = REEL_NO_WINDOW,

/* softmax(scale * q k^T + bias) v, for q [B, H, T, D], k [B, G, S, D] and v [B, G, S, E], where G
 * divides H: neighbouring heads share keys and values. All three may lack B, or B and the heads.
 * A query that sees no key gives zeros. Memory grows with T + S, except under .create_graph. */
#define reel_attention(...)                                                            \
    REEL_CALL3_(reel_attention_with, reel_attention_options, REEL_ATTENTION_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_tensor reel_attention_with(reel_tensor q, reel_tensor k, reel_tensor v,
                                         const reel_attention_options *options);
REEL_API void reel_attention_defaults(reel_attention_options *options, size_t size);

/* ALiBi (Press, Smith and Lewis, 2022) for causal attention, as an f32 bias [heads, 1, keys]. It
 * differs from -slope * distance by a constant in each row, which softmax ignores. */
REEL_API reel_tensor reel_alibi(int64_t heads, int64_t keys);

#define REEL_ALL_FEATURES (-1)

typedef struct reel_rope_options {
    size_t struct_size;
    double base;
    int64_t offset;          /* is added to every position */
    int64_t features;        /* only the first this many are turned */
    reel_tensor positions;   /* broadcasts to x's shape without D; NULL for 0, 1, ... along T */
    reel_tensor frequencies; /* [features / 2], in place of base^(-2i / features) */
    bool interleaved;        /* pairs are neighbours, and not one from each half */
} reel_rope_options;
#define REEL_ROPE_DEFAULTS_() .base = 10000, .features = REEL_ALL_FEATURES,

/* Rotary positions (Su and others, 2021): turns pair i of x [..., T, D] by position * frequency i.
 */
#define reel_rope(...) \
    REEL_CALL1_(reel_rope_with, reel_rope_options, REEL_ROPE_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_rope_with(reel_tensor x, const reel_rope_options *options);
REEL_API void reel_rope_defaults(reel_rope_options *options, size_t size);

/* f32 [length, width]: features 2i and 2i + 1 are the sine and cosine of t / 10000^(2i / width). */
REEL_API reel_tensor reel_sinusoidal_positions(int64_t length, int64_t width);

#define REEL_NO_PADDING_IDX INT64_MAX

typedef struct reel_embedding_options {
    size_t struct_size;
    int64_t padding_idx; /* this row gets no gradient; a negative one counts from the end */
} reel_embedding_options;
#define REEL_EMBEDDING_DEFAULTS_() .padding_idx = REEL_NO_PADDING_IDX,

/* The rows of weight [V, D] that the integers in `index` [...] name: [..., D]. */
#define reel_embedding(...)                                                            \
    REEL_CALL2_(reel_embedding_with, reel_embedding_options, REEL_EMBEDDING_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_tensor reel_embedding_with(reel_tensor index, reel_tensor weight,
                                         const reel_embedding_options *options);
REEL_API void reel_embedding_defaults(reel_embedding_options *options, size_t size);

typedef struct reel_layer_norm_options {
    size_t struct_size;
    reel_tensor weight, bias; /* of the normalised shape, or NULL */
    double eps;
} reel_layer_norm_options;
#define REEL_LAYER_NORM_DEFAULTS_() .eps = 1e-5,

typedef struct reel_rms_norm_options {
    size_t struct_size;
    reel_tensor weight;
    double eps; /* NAN for the epsilon of f32, or of f64 */
} reel_rms_norm_options;
#define REEL_RMS_NORM_DEFAULTS_() .eps = NAN,

/* Normalise over x's last axes, whose sizes are `shape`. RMS norm does not subtract the mean. */
#define reel_layer_norm(...)                                                              \
    REEL_CALL2_(reel_layer_norm_with, reel_layer_norm_options, REEL_LAYER_NORM_DEFAULTS_, \
                __VA_ARGS__, )
#define reel_rms_norm(...) \
    REEL_CALL2_(reel_rms_norm_with, reel_rms_norm_options, REEL_RMS_NORM_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_layer_norm_with(reel_tensor x, reel_shape shape,
                                          const reel_layer_norm_options *options);
REEL_API reel_tensor reel_rms_norm_with(reel_tensor x, reel_shape shape,
                                        const reel_rms_norm_options *options);
REEL_API void reel_layer_norm_defaults(reel_layer_norm_options *options, size_t size);
REEL_API void reel_rms_norm_defaults(reel_rms_norm_options *options, size_t size);

/* Layer norm over the last axis of x [N, ..., C], with a weight and a bias [N, C] for each sample.
 * The bias may be NULL. A diffusion transformer passes 1 + its scale as the weight. */
REEL_API reel_tensor reel_adaptive_layer_norm(reel_tensor x, reel_tensor weight, reel_tensor bias,
                                              double eps);

REEL_END_DECLS
#endif
