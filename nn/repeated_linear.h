/* A linear map that is applied once at each step of a loop. With reel_linear, every step's gradient
 * rule would write a whole matrix g_t^T x_t, for the tape to add up. Here the weight's gradient is
 * the one product G^T X, over the rows of all the steps. */
#ifndef RL_NN_REPEATED_LINEAR_H
#define RL_NN_REPEATED_LINEAR_H

#include "autograd/ops/op.h"

typedef struct rl_repeated_linear {
    reel_tensor weight, bias;
    reel_dtype dtype;
    reel_tensor *x_tokens; /* one for each step; NULL where reel_linear will do */
    reel_tensor *g_tokens; /* the same, but each is NULL if there is an addend */
} rl_repeated_linear;

/* For `steps` inputs of `rows` rows each, multiplied in `dtype`. `bias` may be NULL. It serves
 * until the current scope closes, and must be ended.
 *
 * If each step's result is only ever added to that step's slice of a tensor [steps, rows, size] in
 * `dtype`, give that as `addend`, and else NULL. It is replaced by one of the same values. */
rl_repeated_linear rl_begin_repeated_linear(reel_tensor weight, reel_tensor bias, int steps,
                                            int64_t rows, reel_dtype dtype, reel_tensor *addend);
/* x weight^T + bias. Each step may be taken once. */
reel_tensor rl_repeated_linear_at(const rl_repeated_linear *self, int step, reel_tensor x);
void rl_end_repeated_linear(rl_repeated_linear *self);

#endif
