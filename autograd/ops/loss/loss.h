/* What the losses share. */
#ifndef RL_AUTOGRAD_OPS_LOSS_LOSS_H
#define RL_AUTOGRAD_OPS_LOSS_LOSS_H

#include "autograd/ops/pointwise/formula.h"

/* RL_COMPOSITE for a loss between `a` and `b`. VALUE is computed with autocast off, and rounded to
 * the dtype that the two promote to; under autocast, to at least f32. */
#define RL_LOSS(name, a, b, VALUE) RL_COMPOSITE(name, a, RL_ROUNDED_LOSS_(a, b, VALUE))
#define RL_ROUNDED_LOSS_(a, b, VALUE)            \
    __extension__({                              \
        reel_dtype dtype_ = rl_begin_loss(a, b); \
        rl_in_dtype(VALUE, dtype_);              \
    })
reel_dtype rl_begin_loss(reel_tensor a, reel_tensor b);

reel_tensor rl_reduce_losses(reel_tensor losses, reel_reduction reduction);
/* The same, but a mean divides by the sum of `shares`, which broadcast to the losses. If that sum
 * is 0, so are the mean and its gradient. */
reel_tensor rl_reduce_by_shares(reel_tensor losses, reel_reduction reduction, reel_tensor shares);

/* Checks that name the argument at fault. `a` must be floating point, and `b` have its shape, or
 * broadcast with it. Then both are put in the dtype that the pair computes in. */
bool rl_pair_alike(reel_tensor *a, const char *a_name, reel_tensor *b, const char *b_name);
bool rl_pair_broadcast(reel_tensor *a, const char *a_name, reel_tensor *b, const char *b_name);
/* `other` in x's dtype; it must broadcast to x's shape. NULL stays NULL. */
reel_tensor rl_fit_to(reel_tensor x, reel_tensor other, const char *what);
/* For options. NaN fails them all. */
bool rl_check_above_zero(double value, const char *what);
bool rl_check_zero_or_more(double value, const char *what);

/* weight * x, where 0 times an infinity is 0. A weight of NULL is 1. */
reel_tensor rl_weigh(reel_tensor weight, reel_tensor x);
/* weight * log(x), which is 0, with finite gradients, where both are 0. */
reel_tensor rl_weigh_log(reel_tensor weight, reel_tensor x);
/* max(x, least), whose gradient passes to x even where x is the smaller. */
reel_tensor rl_at_least(reel_tensor x, double least);
/* The factor miss^gamma of a focal loss, where `miss` is the probability of a wrong answer. */
reel_tensor rl_focus(reel_tensor miss, double gamma);

/* max(0, margin - x) */
static inline reel_tensor rl_short_of(double margin, reel_tensor x) {
    return reel_relu(reel_sub(reel_scalar(margin), x));
}

#endif
