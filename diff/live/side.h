/* A live model as one side of a comparison: it runs a step, and traces it into memory. */
#ifndef RL_DIFF_LIVE_SIDE_H
#define RL_DIFF_LIVE_SIDE_H

#include "diff/live/reference.h"

#include <reel/diff/models.h>

typedef struct rl_side {
    reel_module model;
    reel_optim optim;
    reel_amp amp;
    bool unfused;
    const reel_diff_models_options *options;
} rl_side;

/* `reference` is NULL for side A. The current scope holds the traces, which are NULL on failure. */
rl_diff_side rl_side_step(const rl_side *side, int64_t step, const rl_reference *reference);

/* These run forward and backward, under the side's settings. */

void rl_side_backward(const rl_side *side, reel_tensor loss);
/* On .input, with a random gradient. */
void rl_side_probe(const rl_side *side, int64_t step);
/* The calls and passes that the reference's model had, with its inputs and output gradients. */
void rl_side_replay(const rl_side *side, const rl_trace *reference);

#endif
