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

#endif
