/* What the ops that take an index share. */
#ifndef RL_AUTOGRAD_OPS_TENSOR_INDEX_H
#define RL_AUTOGRAD_OPS_TENSOR_INDEX_H

#include "autograd/ops/op.h"

static inline bool rl_check_index_dtype(reel_tensor index) {
    return RL_REQUIRE(reel_dtype_of(index) == REEL_I64, REEL_ERROR_DTYPE,
                      "the index must be i64, not %s", reel_dtype_name(reel_dtype_of(index)));
}

#endif
