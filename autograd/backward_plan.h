/* Which nodes a backward pass runs, and in what order. Nothing is written into the nodes, so
 * passes may nest, and share parts of a graph. */
#ifndef RL_AUTOGRAD_BACKWARD_PLAN_H
#define RL_AUTOGRAD_BACKWARD_PLAN_H

#include "autograd/tape.h"
#include "base/index_map.h"

typedef struct rl_visit {
    rl_node *node;
    bool needed;       /* it leads to a leaf whose gradient is wanted */
    int uses_left;     /* edges from needed nodes that have not run yet */
    rl_tensor **grads; /* the sum so far for each output, or NULL */
} rl_visit;

typedef struct rl_backward_plan {
    RL_LIST(rl_visit) visits; /* leaves, then ops from the oldest to the root */
    rl_index_map places;
    rl_tensor **grads;
    int grad_count;
} rl_backward_plan;

/* Also checks that every needed node can run, so that most failures change no gradient. `only` may
 * be NULL. Call rl_backward_plan_free whatever the outcome. */
bool rl_plan_backward(rl_node *root, reel_params only, rl_backward_plan *plan);
void rl_backward_plan_free(rl_backward_plan *plan);

/* NULL if the node is NULL or not needed. */
rl_visit *rl_needed_visit(const rl_backward_plan *plan, const rl_node *node);

/* Fails if the node has no rule, or what it saved is gone or changed. */
bool rl_check_runnable(const rl_node *node);

#endif
