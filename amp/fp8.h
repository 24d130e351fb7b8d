/* The scales of a model's fp8 layers. */
#ifndef RL_AMP_FP8_H
#define RL_AMP_FP8_H

#include "autograd/tensor.h"
#include "base/heap.h"

/* A matrix among a module's parameters. A tied weight is a layer in each of its modules. */
typedef struct rl_fp8_layer {
    char *name; /* the parameter's path */
    int place;
    reel_tensor weight; /* not held */
} rl_fp8_layer;

typedef struct rl_fp8 {
    RL_LIST(rl_fp8_layer) layers;
    rl_tensor *table; /* as in fp8_linear.h, and then the history; NULL if there are no layers */
} rl_fp8;

struct rl_amp;

/* Finds the layers of the places that are in fp8. */
void rl_fp8_start(struct rl_amp *amp);
void rl_fp8_free(rl_fp8 *self);
void rl_fp8_list_state(const rl_fp8 *self, reel_visitor *visitor);

/* Ends a step: its amaxes join the history unless it `overflowed`, and give the next scales. With
 * `among_ranks` it is a collective call. */
void rl_fp8_advance(rl_fp8 *self, bool overflowed, bool among_ranks);

/* rl_cast_policy's stand_in. */
bool rl_fp8_stand_in(const rl_cast_policy *hooks, const reel_op *op, const reel_op_call *call);

#endif
