#include "backend/cuda/slices.h"

#include "backend/cuda/flash.h"

/* Generation has a query or a few, and one more key at each step. A plan for each would take far
 * longer than the step. */
enum { FEWEST_QUERIES = 16 };

static rl_slice_range clip(int64_t start, int64_t end, int64_t size) {
    start = RL_MAX(start, 0);
    return (rl_slice_range){start, RL_MIN(end, size) - start};
}

static bool has_window(const rl_attention *a) { return a->first > 1 - a->q.layout.shape.dim[2]; }

/* Without a window every slice takes all keys, so that they share their plans. */
static rl_slice_range keys_of(const rl_attention *a, rl_slice_range queries) {
    int64_t keys = a->k.layout.shape.dim[2];
    if (!has_window(a)) return (rl_slice_range){0, keys};
    return clip(queries.start + a->first, queries.start + queries.count + a->last, keys);
}

bool rl_bias_varies(const rl_attention *a, int axis) {
    return (a->mask.data && a->mask.layout.stride[axis]) ||
           (a->bias.data && a->bias.layout.stride[axis]);
}

static int64_t bytes_of(const rl_slicing *slicing, const int64_t *size) {
    const rl_attention *a = slicing->attention;
    int64_t batches = size[RL_BATCHES], heads = size[RL_GROUPS] * size[RL_HEADS_OF_GROUP];
    int64_t queries = size[RL_QUERIES], all_keys = a->k.layout.shape.dim[2], bytes = 0;
    int64_t keys = has_window(a) ? RL_MIN(all_keys, queries + a->last - a->first) : all_keys;
    if (slicing->stores_scores) bytes += batches * heads * rl_flash_score_bytes(queries, keys);
    if (a->dropout > 0) /* the f32 draw, and the mask made from it */
        bytes += batches * heads * queries * (4 * rl_round_up(all_keys, 4) + 2 * keys);
    if (rl_bias_varies(a, 2))
        bytes += (rl_bias_varies(a, 0) ? batches : 1) * (rl_bias_varies(a, 1) ? heads : 1) *
                 queries * keys * 4;
    return bytes;
}

/* Makes size[axis] the largest that fits, or 1, unless cutting it saves nothing. */
static void shrink(const rl_slicing *slicing, int64_t *size, int axis, int64_t cap) {
    int64_t fits = 1, too_large = size[axis], before = bytes_of(slicing, size);
    if (before <= cap) return;
    size[axis] = 1;
    if (axis != RL_QUERIES && bytes_of(slicing, size) == before) fits = too_large;
    while (too_large - fits > 1) {
        size[axis] = (fits + too_large) / 2;
        *(bytes_of(slicing, size) <= cap ? &fits : &too_large) = size[axis];
    }
    size[axis] = fits;
}

rl_slicing rl_slice_attention(const rl_attention *a, bool stores_scores, int64_t cap) {
    const int64_t *q = a->q.layout.shape.dim, *k = a->k.layout.shape.dim;
    rl_slice_range queries = clip(-a->last, k[2] - a->first, q[2]);
    rl_slicing slicing = {
        a, stores_scores, {{0, q[0]}, {0, q[1]}, {0, k[1]}, queries, keys_of(a, queries)}};
    if (a->first > a->last || queries.count < FEWEST_QUERIES) return slicing;
    const int64_t total[] = {q[0], k[1], q[1] / k[1], queries.count};
    int64_t size[] = {q[0], k[1], q[1] / k[1], q[2]}, *parts = slicing.parts;
    for (int axis = 0; axis < RL_SLICE_AXES; axis++) {
        shrink(&slicing, size, axis, cap);
        parts[axis] = rl_ceil_div(total[axis], size[axis]);
    }
    slicing.sharing = parts[RL_HEADS_OF_GROUP] * parts[RL_QUERIES];
    if (size[RL_QUERIES] >= FEWEST_QUERIES)
        slicing.count = parts[RL_BATCHES] * parts[RL_GROUPS] * slicing.sharing;
    return slicing;
}

/* Takes the next digit off a slice's index. The parts' sizes differ by at most one. */
static rl_slice_range take_part(rl_slice_range range, int64_t parts, int64_t *index) {
    int64_t part = *index % parts, start = range.count * part / parts;
    *index /= parts;
    return (rl_slice_range){range.start + start, range.count * (part + 1) / parts - start};
}

rl_slice rl_slice_at(const rl_slicing *slicing, int64_t index) {
    const rl_slice *whole = &slicing->whole;
    const int64_t *parts = slicing->parts, per_group = whole->heads.count / whole->groups.count;
    rl_slice slice = {.queries = take_part(whole->queries, parts[RL_QUERIES], &index)};
    rl_slice_range members =
        take_part((rl_slice_range){0, per_group}, parts[RL_HEADS_OF_GROUP], &index);
    slice.groups = take_part(whole->groups, parts[RL_GROUPS], &index);
    slice.batches = take_part(whole->batches, parts[RL_BATCHES], &index);
    slice.heads = (rl_slice_range){slice.groups.start * per_group + members.start,
                                   slice.groups.count * members.count};
    slice.keys = keys_of(slicing->attention, slice.queries);
    return slice;
}
