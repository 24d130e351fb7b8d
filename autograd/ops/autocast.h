/* Asking what autocast would do, without running an op. */
#ifndef RL_AUTOGRAD_OPS_AUTOCAST_H
#define RL_AUTOGRAD_OPS_AUTOCAST_H

#include "autograd/scope.h"

/* For a composite: the dtype that autocast would now give the result of an op of this class, or
 * REEL_AUTO. */
static inline reel_dtype rl_autocast_dtype(reel_cast_class cast) {
    const rl_cast_policy *policy = rl_settings_now()->autocast;
    if (!policy) return REEL_AUTO;
    reel_op op = {.name = cast == REEL_CAST_LOW ? "matmul" : NULL, .cast = cast};
    reel_dtype dtype = policy->plan(policy, &op, NULL).cast;
    return dtype == REEL_F64 ? REEL_F32 : dtype;
}

#endif
