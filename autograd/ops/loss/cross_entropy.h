/* The fused cross-entropy, for the losses that are built on it. */
#ifndef RL_AUTOGRAD_OPS_LOSS_CROSS_ENTROPY_H
#define RL_AUTOGRAD_OPS_LOSS_CROSS_ENTROPY_H

#include <reel/tensor.h>

/* Scores are [C], [N, C] or [N, C, ...]. A row is the C scores of one sample. */
static inline int rl_class_axis(reel_tensor scores) { return reel_rank(scores) > 1; }

/* Each row's -sum(q log softmax(logits)), in at least f32, for q = peak * one_hot(class) + spread.
 * The result, the i64 `classes` and `peak` have the logits' shape with 1 for C. `spread` is a
 * single value, or has C values for each row or for all. A `peak` of NULL is 1; if `classes` or
 * `spread` is NULL, its term is left out. */
reel_tensor rl_cross_entropy(reel_tensor logits, reel_tensor classes, reel_tensor peak,
                             reel_tensor spread);
/* Whether each score of a row is that of its class. */
reel_tensor rl_is_class(reel_tensor scores, reel_tensor classes);

#endif
