/* Losses that pull similar things together, and push others apart. */
#ifndef REEL_OPS_LOSS_EMBEDDING_H
#define REEL_OPS_LOSS_EMBEDDING_H

#include <reel/ops/loss_reduction.h>

REEL_BEGIN_DECLS

typedef struct reel_cosine_similarity_options {
    size_t struct_size;
    double eps; /* a shorter vector is divided by this, and not by its length */
} reel_cosine_similarity_options;
#define REEL_COSINE_SIMILARITY_DEFAULTS_() .eps = 1e-8,

/* The cosine of the angle between vectors along `axis`, after broadcasting. It drops that axis. */
#define reel_cosine_similarity(...)                                          \
    REEL_CALL3_(reel_cosine_similarity_with, reel_cosine_similarity_options, \
                REEL_COSINE_SIMILARITY_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_cosine_similarity_with(reel_tensor a, reel_tensor b, int axis,
                                                 const reel_cosine_similarity_options *options);
REEL_API void reel_cosine_similarity_defaults(reel_cosine_similarity_options *options, size_t size);

typedef struct reel_cosine_embedding_loss_options {
    size_t struct_size;
    reel_reduction reduction;
    double margin;
} reel_cosine_embedding_loss_options;

/* For vectors [..., D] and a target [...]: 1 - cosine where the target is 1, and
 * max(0, cosine - margin) where it is -1. */
#define reel_cosine_embedding_loss(...)                                              \
    REEL_CALL3_(reel_cosine_embedding_loss_with, reel_cosine_embedding_loss_options, \
                REEL_NO_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor
reel_cosine_embedding_loss_with(reel_tensor a, reel_tensor b, reel_tensor target,
                                const reel_cosine_embedding_loss_options *options);
REEL_API void reel_cosine_embedding_loss_defaults(reel_cosine_embedding_loss_options *options,
                                                  size_t size);

typedef struct reel_contrastive_loss_options {
    size_t struct_size;
    reel_reduction reduction;
    double margin;
} reel_contrastive_loss_options;
#define REEL_CONTRASTIVE_LOSS_DEFAULTS_() .margin = 1,

/* For vectors [..., D] at a Euclidean distance d, and a target [...]: d^2 / 2 where the target is
 * above 0, which means similar, and max(0, margin - d)^2 / 2 elsewhere. */
#define reel_contrastive_loss(...)                                         \
    REEL_CALL3_(reel_contrastive_loss_with, reel_contrastive_loss_options, \
                REEL_CONTRASTIVE_LOSS_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_contrastive_loss_with(reel_tensor a, reel_tensor b, reel_tensor target,
                                                const reel_contrastive_loss_options *options);
REEL_API void reel_contrastive_loss_defaults(reel_contrastive_loss_options *options, size_t size);

typedef struct reel_hinge_embedding_loss_options {
    size_t struct_size;
    reel_reduction reduction;
    double margin;
} reel_hinge_embedding_loss_options;
#define REEL_HINGE_EMBEDDING_LOSS_DEFAULTS_() .margin = 1,

/* The distance where the target is 1, and max(0, margin - distance) where it is -1. */
#define reel_hinge_embedding_loss(...)                                             \
    REEL_CALL2_(reel_hinge_embedding_loss_with, reel_hinge_embedding_loss_options, \
                REEL_HINGE_EMBEDDING_LOSS_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_hinge_embedding_loss_with(
    reel_tensor distance, reel_tensor target, const reel_hinge_embedding_loss_options *options);
REEL_API void reel_hinge_embedding_loss_defaults(reel_hinge_embedding_loss_options *options,
                                                 size_t size);

typedef struct reel_margin_ranking_loss_options {
    size_t struct_size;
    reel_reduction reduction;
    double margin;
} reel_margin_ranking_loss_options;

/* max(0, margin - target * (a - b)), for a target of 1 or -1. All three have one rank, and
 * broadcast. */
#define reel_margin_ranking_loss(...)                                            \
    REEL_CALL3_(reel_margin_ranking_loss_with, reel_margin_ranking_loss_options, \
                REEL_NO_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_margin_ranking_loss_with(reel_tensor a, reel_tensor b, reel_tensor target,
                                                   const reel_margin_ranking_loss_options *options);
REEL_API void reel_margin_ranking_loss_defaults(reel_margin_ranking_loss_options *options,
                                                size_t size);

typedef struct reel_triplet_margin_loss_options {
    size_t struct_size;
    reel_reduction reduction;
    double margin;
    double p, eps; /* d(a, b) is the p-norm of a - b + eps, along the last axis */
    bool swap;     /* uses d(positive, negative) where that is the smaller */
} reel_triplet_margin_loss_options;
#define REEL_TRIPLET_MARGIN_LOSS_DEFAULTS_() .margin = 1, .p = 2, .eps = 1e-6,

/* max(0, margin + d(anchor, positive) - d(anchor, negative)). All three have one rank, and
 * broadcast. */
#define reel_triplet_margin_loss(...)                                            \
    REEL_CALL3_(reel_triplet_margin_loss_with, reel_triplet_margin_loss_options, \
                REEL_TRIPLET_MARGIN_LOSS_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_triplet_margin_loss_with(reel_tensor anchor, reel_tensor positive,
                                                   reel_tensor negative,
                                                   const reel_triplet_margin_loss_options *options);
REEL_API void reel_triplet_margin_loss_defaults(reel_triplet_margin_loss_options *options,
                                                size_t size);

typedef struct reel_info_nce_loss_options {
    size_t struct_size;
    reel_reduction reduction;
    double temperature;
    bool normalize;        /* compares by cosine, and not by dot product */
    reel_tensor negatives; /* [M, D] for all queries, or [N, M, D]; if NULL, the other keys */
} reel_info_nce_loss_options;
#define REEL_INFO_NCE_LOSS_DEFAULTS_() .temperature = 0.1, .normalize = true,

/* The cross-entropy with which each of queries [N, D] picks its own row of keys [N, D] from among
 * the negatives, by similarity / temperature. */
#define reel_info_nce_loss(...)                                                                    \
    REEL_CALL2_(reel_info_nce_loss_with, reel_info_nce_loss_options, REEL_INFO_NCE_LOSS_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_tensor reel_info_nce_loss_with(reel_tensor queries, reel_tensor keys,
                                             const reel_info_nce_loss_options *options);
REEL_API void reel_info_nce_loss_defaults(reel_info_nce_loss_options *options, size_t size);

REEL_END_DECLS
#endif
