/* One backward pass, as gradients.c sets it up and backward.c runs it. */
#ifndef RL_AUTOGRAD_PASS_H
#define RL_AUTOGRAD_PASS_H

#include "autograd/backward_plan.h"
#include "autograd/leaf.h"

typedef struct rl_pass {
    rl_wanted wanted;
    /* Gets a held gradient for each wanted tensor that the pass reaches. If it is NULL, the
     * gradients go to the leaves. */
    rl_tensor **results;
    rl_weighting weighting;
    bool retain_graph, create_graph;
    bool is_tapped; /* see tap.h */
    rl_backward_plan plan;
    RL_LIST(rl_object *) held;
} rl_pass;

/* `from` requires a gradient. `gradient` is its own, or NULL for 1. */
void rl_run_pass(rl_pass *self, const rl_tensor *from, reel_tensor gradient);

#endif
