/* A module's backward hooks, as two ops that change nothing: one where its inputs go in and one
 * where its outputs come out. The second notes the outputs' gradients, and the first, which the
 * backward pass reaches later, calls the hooks. */
#ifndef RL_NN_BACKWARD_HOOKS_H
#define RL_NN_BACKWARD_HOOKS_H

#include "nn/module.h"

typedef struct rl_watch rl_watch;

/* Both replace the tensors that need a gradient. The watch is NULL if there is nothing to do. */
rl_watch *rl_watch_inputs(rl_module *module, reel_tensor *in);
void rl_watch_outputs(rl_watch *watch, reel_tensor *out);

#endif
