/* Losses for one class out of many, and between distributions. */
#ifndef REEL_OPS_LOSS_CLASSES_H
#define REEL_OPS_LOSS_CLASSES_H

#include <reel/ops/loss_reduction.h>

REEL_BEGIN_DECLS

typedef struct reel_cross_entropy_options {
    size_t struct_size;
    reel_reduction reduction;
    int64_t ignore_index;   /* classes with this value add nothing, and the mean leaves them out */
    reel_tensor weight;     /* [C]; with classes, the mean divides by the sum of their weights */
    double label_smoothing; /* the share of each target that is spread evenly over the classes */
} reel_cross_entropy_options;
#define REEL_CROSS_ENTROPY_DEFAULTS_() .ignore_index = -100,

/* Logits [C], [N, C] or [N, C, ...] against integer classes, shaped as the logits without C, or
 * against probabilities of the logits' shape. The mean over no targets, or no weight, is 0. */
#define reel_cross_entropy(...)                                                                    \
    REEL_CALL2_(reel_cross_entropy_with, reel_cross_entropy_options, REEL_CROSS_ENTROPY_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_tensor reel_cross_entropy_with(reel_tensor logits, reel_tensor target,
                                             const reel_cross_entropy_options *options);
REEL_API void reel_cross_entropy_defaults(reel_cross_entropy_options *options, size_t size);

typedef struct reel_nll_loss_options {
    size_t struct_size;
    reel_reduction reduction;
    int64_t ignore_index; /* these two are as in reel_cross_entropy */
    reel_tensor weight;
} reel_nll_loss_options;
#define REEL_NLL_LOSS_DEFAULTS_() .ignore_index = -100,

/* Minus the log-probability of each integer class, with reel_cross_entropy's shapes. */
#define reel_nll_loss(...) \
    REEL_CALL2_(reel_nll_loss_with, reel_nll_loss_options, REEL_NLL_LOSS_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_nll_loss_with(reel_tensor log_probs, reel_tensor target,
                                        const reel_nll_loss_options *options);
REEL_API void reel_nll_loss_defaults(reel_nll_loss_options *options, size_t size);

typedef struct reel_softmax_focal_loss_options {
    size_t struct_size;
    reel_reduction reduction;
    int64_t ignore_index; /* these two are as in reel_cross_entropy */
    reel_tensor weight;
    double gamma;
} reel_softmax_focal_loss_options;
#define REEL_SOFTMAX_FOCAL_LOSS_DEFAULTS_() .ignore_index = -100, .gamma = 2,

/* reel_cross_entropy of integer classes, times (1 - p)^gamma where a class has probability p. */
#define reel_softmax_focal_loss(...)                                           \
    REEL_CALL2_(reel_softmax_focal_loss_with, reel_softmax_focal_loss_options, \
                REEL_SOFTMAX_FOCAL_LOSS_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_softmax_focal_loss_with(reel_tensor logits, reel_tensor target,
                                                  const reel_softmax_focal_loss_options *options);
REEL_API void reel_softmax_focal_loss_defaults(reel_softmax_focal_loss_options *options,
                                               size_t size);

typedef struct reel_multi_margin_loss_options {
    size_t struct_size;
    reel_reduction reduction;
    int p; /* 1 or 2 */
    double margin;
    reel_tensor weight; /* [C]: that of its class multiplies a sample's loss */
} reel_multi_margin_loss_options;
#define REEL_MULTI_MARGIN_LOSS_DEFAULTS_() .p = 1, .margin = 1,

/* The hinge loss of many classes, with reel_cross_entropy's shapes: the sum over the wrong classes
 * c of max(0, margin - scores[target] + scores[c])^p, divided by C. */
#define reel_multi_margin_loss(...)                                          \
    REEL_CALL2_(reel_multi_margin_loss_with, reel_multi_margin_loss_options, \
                REEL_MULTI_MARGIN_LOSS_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_multi_margin_loss_with(reel_tensor scores, reel_tensor target,
                                                 const reel_multi_margin_loss_options *options);
REEL_API void reel_multi_margin_loss_defaults(reel_multi_margin_loss_options *options, size_t size);

typedef struct reel_kl_div_options {
    size_t struct_size;
    reel_reduction reduction;
    bool log_target; /* the target holds log-probabilities too */
} reel_kl_div_options;

/* target * (log(target) - log_probs), element by element. The divergence of an average sample is
 * REEL_BATCH_MEAN, which is not the default. */
#define reel_kl_div(...) \
    REEL_CALL2_(reel_kl_div_with, reel_kl_div_options, REEL_NO_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_kl_div_with(reel_tensor log_probs, reel_tensor target,
                                      const reel_kl_div_options *options);
REEL_API void reel_kl_div_defaults(reel_kl_div_options *options, size_t size);

REEL_END_DECLS
#endif
