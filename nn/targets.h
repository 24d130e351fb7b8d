/* Finding a model's projections, choosing among them, and quantizing those chosen. */
#ifndef RL_NN_TARGETS_H
#define RL_NN_TARGETS_H

#include "nn/projection.h"

/* A projection, as a walk over a model finds it. */
typedef struct rl_target {
    rl_module *module;
    rl_projection *projection;
    char *path;    /* by which patterns know it */
    char *prefix;  /* of its tensors' paths: "blocks.3.linear1." or "self_attn.in_proj_" */
    char *tied_to; /* the path of the same weight in a layer of another kind, or NULL */
    bool is_chosen;
} rl_target;

typedef RL_LIST(rl_target) rl_targets;

/* Each projection once, in the order of the modules. Call rl_targets_free whatever the outcome. */
bool rl_find_targets(reel_module model, rl_targets *targets);
void rl_targets_free(rl_targets *targets);
/* Sets is_chosen, by the rules of reel_quantize_options. It fails if that leaves none. */
bool rl_choose_targets(rl_targets *targets, const char *include, const char *exclude);
/* Another target with the same weight whose is_chosen is `chosen`, or NULL. */
const rl_target *rl_target_sharing(const rl_targets *targets, const rl_target *target, bool chosen);

/* The two halves of reel_quantize_linears. The second can fail only for want of memory. */
void rl_check_chosen_quantizable(const rl_targets *targets, reel_dtype format);
void rl_quantize_chosen(const rl_targets *targets, reel_dtype format);

#endif
