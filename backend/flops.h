/* Each thread's count of the arithmetic in its products, convolutions and attention. It is always
 * kept, at a few instructions for each such kernel. reel/profile.h says what counts. */
#ifndef RL_BACKEND_FLOPS_H
#define RL_BACKEND_FLOPS_H

#include "backend/backend.h"

extern _Thread_local double rl_flops;

/* After a kernel that made each element of `out` from `terms` multiply-adds, unless it failed. */
void rl_count_dot_products(const rl_view *out, int64_t terms);

/* The pairs of a query and a key within rl_attention's `first` and `last`, for one head. */
double rl_pairs_in_window(int64_t queries, int64_t keys, int64_t first, int64_t last);

#endif
