/* A projection is one weight's product with an input: all of a Linear, or a part of attention. Its
 * weight can be quantized and an adapter added in place, so no handle or name of a model changes.
 */
#ifndef RL_NN_PROJECTION_H
#define RL_NN_PROJECTION_H

#include "nn/module.h"

typedef struct rl_adapter {
    reel_tensor down, up; /* LoRA's A and B; NULL if there is no adapter */
    double alpha, dropout;
} rl_adapter;

/* It lies in its module's `self`, and its tensors are members of that module. */
struct rl_projection {
    reel_tensor weight, bias;
    int64_t in_features;
    const char *name; /* such as "in_proj"; NULL in a Linear */
    rl_adapter adapter;
};

/* Says that the module's `self` has this many projections, from `offset` bytes on. */
void rl_declare_projections(reel_module module, size_t offset, int count);

static inline bool rl_is_packed(const rl_projection *projection) {
    return reel_dtype_of(projection->weight) == REEL_U8;
}

/* For the running module. The second gives the bits of ReLU of the first. */
reel_tensor rl_project(const rl_projection *projection, reel_tensor x);
reel_tensor rl_project_with_relu(const rl_projection *projection, reel_tensor x);
/* Views of the projection's outputs as `count` runs of these sizes. */
void rl_split_projection(const rl_projection *whole, const int64_t *sizes, int count,
                         rl_projection *parts);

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
