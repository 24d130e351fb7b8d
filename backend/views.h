/* Simplifying views before a kernel walks them. Every backend needs these. */
#ifndef RL_BACKEND_VIEWS_H
#define RL_BACKEND_VIEWS_H

#include "backend/backend.h"

/* The given axes of a layout, outermost first, with neighbours merged wherever memory allows.
 * Walking the result in row-major order visits the same places. It has at least one axis. */
rl_layout rl_walk_of(const rl_layout *layout, const int *axes, int count);

static inline int64_t rl_inner_stride(const rl_layout *walk) {
    return walk->stride[walk->shape.rank - 1];
}

/* For views of one shape: merges neighbouring axes wherever all of them allow it. */
void rl_merge_axes(rl_view *views, int count);

/* A reduction as three walks: over each result's first term, from there over its other terms, and
 * over the results in `out`. */
void rl_split_reduction(const rl_view *x, const rl_view *out, rl_view *firsts, rl_layout *terms,
                        rl_view *results);

#endif
