/* A list of named tensors, and changing all of them at once. */
#ifndef RL_AUTOGRAD_PARAMS_H
#define RL_AUTOGRAD_PARAMS_H

#include "autograd/tensor.h"
#include "base/index_map.h"

typedef struct rl_param {
    char *name;
    rl_tensor *tensor;
} rl_param;

typedef struct rl_params {
    rl_object object;
    RL_LIST(rl_param) list;
    rl_index_map places;          /* of each tensor */
    rl_index_map first_with_hash; /* where the search for a name begins */
} rl_params;

extern const rl_class rl_params_class;

/* NULL, with no error, if there is none. */
const rl_param *rl_params_named(const rl_params *self, const char *name);

/* Changing many tensors, all or none, in two phases. rl_stage gives `value` in memory of its own,
 * with the dtype, device and memory order of `like`, whose shape it must have. rl_commit then
 * writes staged[i] into each of the first `count` parameters, wherever it is not NULL. */
reel_tensor rl_stage(const rl_array *like, reel_tensor value, const char *what);
void rl_commit(const rl_params *params, const reel_tensor *staged, int count);

#endif
