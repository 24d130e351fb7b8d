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
    rl_index_map places; /* of each tensor */
} rl_params;

extern const rl_class rl_params_class;

#endif
