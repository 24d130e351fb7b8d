/* Random choices that gradients pass through. */
#ifndef REEL_OPS_STOCHASTIC_H
#define REEL_OPS_STOCHASTIC_H

#include <reel/tensor.h>

REEL_BEGIN_DECLS

typedef struct reel_gumbel_softmax_options {
    size_t struct_size;
    double tau;        /* the temperature */
    bool hard;         /* one-hot values, with the gradient of the soft ones */
    reel_tensor noise; /* standard Gumbel values of the logits' shape, in place of a fresh draw */
} reel_gumbel_softmax_options;
#define REEL_GUMBEL_SOFTMAX_DEFAULTS_() .tau = 1,

/* softmax((logits + noise) / tau). Its largest element is a draw from softmax(logits). */
#define reel_gumbel_softmax(...)                                       \
    REEL_CALL2_(reel_gumbel_softmax_with, reel_gumbel_softmax_options, \
                REEL_GUMBEL_SOFTMAX_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_gumbel_softmax_with(reel_tensor logits, int axis,
                                              const reel_gumbel_softmax_options *options);
REEL_API void reel_gumbel_softmax_defaults(reel_gumbel_softmax_options *options, size_t size);

/* Stochastic depth: zeroes each sample of x [N, ...] with probability `p`, and divides the others
 * by 1 - p. */
REEL_API reel_tensor reel_drop_path(reel_tensor x, double p);

REEL_END_DECLS
#endif
