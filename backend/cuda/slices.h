/* Cuts attention into slices, so that all that grows with queries times keys fits under a cap: the
 * repeatable backward pass's workspace, dropout's mask, and a bias that differs between queries. */
#ifndef RL_BACKEND_CUDA_SLICES_H
#define RL_BACKEND_CUDA_SLICES_H

#include "backend/backend.h"

typedef struct rl_slice_range {
    int64_t start, count;
} rl_slice_range;

typedef struct rl_slice {
    rl_slice_range batches, heads, groups, queries, keys;
} rl_slice;

/* Each is cut only when cutting those before it is not enough. */
enum { RL_BATCHES, RL_GROUPS, RL_HEADS_OF_GROUP, RL_QUERIES, RL_SLICE_AXES };

typedef struct rl_slicing {
    const rl_attention *attention;
    bool stores_scores;
    rl_slice whole; /* without the queries and keys that the band rules out */
    int64_t parts[RL_SLICE_AXES];
    int64_t count;
    int64_t sharing; /* slices come in runs of this many, which have the same batches and groups */
} rl_slicing;

/* It has no slices if there are too few queries, in all or under the cap, to be worth a plan. */
rl_slicing rl_slice_attention(const rl_attention *attention, bool stores_scores, int64_t cap);
rl_slice rl_slice_at(const rl_slicing *slicing, int64_t index);

/* Whether the mask or the bias changes along this axis of [B, H, T, S]. */
bool rl_bias_varies(const rl_attention *attention, int axis);

#endif
