/* Softmax, and the two statistics that it is made from. */
#ifndef RL_AUTOGRAD_OPS_TENSOR_SOFTMAX_H
#define RL_AUTOGRAD_OPS_TENSOR_SOFTMAX_H

#include <reel/tensor.h>

/* softmax(x) = exp(x - max) / sum. Both have x's shape, with size 1 along the axis, and are at
 * least f32. They stay apart because max + log(sum) would lose the second beside a large first. */
typedef struct rl_softmax_stats {
    reel_tensor max, sum;
} rl_softmax_stats;

rl_softmax_stats rl_find_softmax_stats(reel_tensor x, int axis);

#endif
