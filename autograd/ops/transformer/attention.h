/* What attention's op shares with its unfused form. */
#ifndef RL_AUTOGRAD_OPS_TRANSFORMER_ATTENTION_H
#define RL_AUTOGRAD_OPS_TRANSFORMER_ATTENTION_H

#include "autograd/ops/op.h"
#include "autograd/random.h"

/* The op's inputs and outputs. The tensors have all four axes; the rest is as in backend.h. */
enum { RL_ATTENTION_Q, RL_ATTENTION_K, RL_ATTENTION_V, RL_ATTENTION_BIAS, RL_ATTENTION_MASK };
enum { RL_OUT, RL_MAX_SCORE, RL_WEIGHT_SUM };

typedef struct rl_attending {
    double scale, dropout;
    int64_t first, last;
    rl_draws draws;
} rl_attending;

/* The op's rules as other ops, over blocks of queries that bound the memory. They serve whatever a
 * backend has no fused kernel for, and a bias that needs a gradient. */
void rl_attend_in_blocks(reel_op_call *call);
void rl_attention_gradients_in_blocks(reel_op_call *call);
/* The output, as one block that the tape can follow. */
reel_tensor rl_attend_at_once(const reel_op_call *call);

#endif
