#include "base/shape.h"

#include "base/heap.h"

#include <inttypes.h>
#include <stdio.h>

/* Leaves room for 8-byte elements, and for rounding sizes up, within 63 bits. */
#define MAX_ELEMENTS (INT64_C(1) << 56)

rl_shape_string rl_shape_format(const reel_shape *shape) {
    rl_shape_string string = {"["};
    size_t length = 1;
    for (int i = 0; i < RL_MIN(shape->rank, REEL_MAX_RANK); i++)
        length += (size_t)snprintf(string.text + length, sizeof string.text - length, "%s%" PRId64,
                                   i ? ", " : "", shape->dim[i]);
    string.text[length] = ']';
    return string;
}

bool rl_check_rank(int rank) {
    return RL_REQUIRE(rank >= 0 && rank <= REEL_MAX_RANK, REEL_ERROR_SHAPE,
                      "a tensor has 0 to %d axes, not %d", REEL_MAX_RANK, rank);
}

bool rl_check_shape(const reel_shape *shape) {
    if (!rl_check_rank(shape->rank)) return false;
    int64_t span = 1; /* empty axes count as 1, because the others still multiply into strides */
    for (int i = 0; i < shape->rank; i++) {
        if (!RL_REQUIRE(shape->dim[i] >= 0, REEL_ERROR_SHAPE, "shape %s has a negative size",
                        RL_SHAPE_TEXT(*shape)))
            return false;
        if (__builtin_mul_overflow(span, RL_MAX(shape->dim[i], 1), &span)) span = INT64_MAX;
    }
    return RL_REQUIRE(span <= MAX_ELEMENTS, REEL_ERROR_MEMORY,
                      "the size of shape %s overflows: a tensor has at most 2^56 elements",
                      RL_SHAPE_TEXT(*shape));
}

int64_t rl_numel(const reel_shape *shape) {
    int64_t count = 1;
    for (int i = 0; i < shape->rank; i++) count *= shape->dim[i];
    return count;
}

bool rl_same_shape(const reel_shape *a, const reel_shape *b) {
    if (a->rank != b->rank) return false;
    for (int i = 0; i < a->rank; i++)
        if (a->dim[i] != b->dim[i]) return false;
    return true;
}

static int64_t size_from_end(const reel_shape *shape, int place) {
    return place <= shape->rank ? shape->dim[shape->rank - place] : 1;
}

bool rl_broadcast_shapes(const reel_shape *a, const reel_shape *b, reel_shape *result) {
    reel_shape both = {.rank = RL_MAX(a->rank, b->rank)};
    for (int place = 1; place <= both.rank; place++) {
        int64_t x = size_from_end(a, place), y = size_from_end(b, place);
        if (x != y && x != 1 && y != 1) return false;
        both.dim[both.rank - place] = x == 1 ? y : x;
    }
    *result = both;
    return true;
}

bool rl_broadcasts_to(const reel_shape *from, const reel_shape *to) {
    reel_shape both;
    return rl_broadcast_shapes(from, to, &both) && rl_same_shape(&both, to);
}

bool rl_resolve_axis(int64_t axis, int rank, int *resolved) {
    int axes = RL_MAX(rank, 1);
    bool exists = axis >= -axes && axis < axes;
    *resolved = exists ? (int)(axis < 0 ? axis + axes : axis) : 0;
    return RL_REQUIRE(exists, REEL_ERROR_ARGUMENT,
                      "axis %" PRId64 " is out of range: it must be from %d to %d", axis, -axes,
                      axes - 1);
}

static rl_layout dense_in_order(const reel_shape *shape, const int *order) {
    rl_layout layout = {.shape = *shape};
    uint64_t stride = 1; /* unsigned, because a shape may come here before it is checked */
    for (int i = shape->rank - 1; i >= 0; i--) {
        layout.stride[order[i]] = (int64_t)stride;
        stride *= (uint64_t)RL_MAX(shape->dim[order[i]], 1);
    }
    return layout;
}

rl_layout rl_row_major(const reel_shape *shape) {
    static const int order[REEL_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    return dense_in_order(shape, order);
}

rl_layout rl_channels_last(const reel_shape *shape) {
    int order[REEL_MAX_RANK] = {0};
    for (int i = 1; i < shape->rank; i++) order[i] = i + 1 < shape->rank ? i + 1 : 1;
    return dense_in_order(shape, order);
}

void rl_memory_order(const rl_layout *layout, int order[REEL_MAX_RANK]) {
    for (int axis = 0; axis < layout->shape.rank; axis++) {
        int at = axis;
        for (; at > 0 && llabs(layout->stride[order[at - 1]]) < llabs(layout->stride[axis]); at--)
            order[at] = order[at - 1];
        order[at] = axis;
    }
}

rl_layout rl_dense_like(const reel_shape *shape, const rl_layout *model) {
    int order[REEL_MAX_RANK] = {0};
    rl_memory_order(model, order);
    return dense_in_order(shape, order);
}

bool rl_same_layout(const rl_layout *a, const rl_layout *b) {
    if (!rl_same_shape(&a->shape, &b->shape)) return false;
    for (int i = 0; i < a->shape.rank; i++)
        if (a->shape.dim[i] > 1 && a->stride[i] != b->stride[i]) return rl_numel(&a->shape) == 0;
    return true;
}

bool rl_is_dense(const rl_layout *layout) {
    rl_layout dense = rl_dense_like(&layout->shape, layout);
    return rl_same_layout(layout, &dense);
}

bool rl_has_repeats(const rl_layout *layout) {
    for (int i = 0; i < layout->shape.rank; i++)
        if (layout->shape.dim[i] > 1 && layout->stride[i] == 0) return rl_numel(&layout->shape) > 0;
    return false;
}

rl_layout rl_broadcast_layout(const rl_layout *layout, const reel_shape *shape) {
    rl_layout result = {.shape = *shape};
    int added = shape->rank - layout->shape.rank;
    for (int i = 0; i < layout->shape.rank; i++)
        if (layout->shape.dim[i] == shape->dim[added + i])
            result.stride[added + i] = layout->stride[i];
    return result;
}

/* Walks both shapes from the inside out. Old axes that follow each other in memory form a run,
 * and the new axes must divide each run exactly. */
bool rl_reshape_layout(const rl_layout *layout, const reel_shape *shape, rl_layout *result) {
    rl_layout view = rl_row_major(shape);
    int old = layout->shape.rank - 1;
    int64_t left = 1, stride = 1; /* what remains of the current run */
    for (int axis = shape->rank - 1; axis >= 0 && rl_numel(shape) > 0; axis--) {
        for (; left % shape->dim[axis] != 0; old--) {
            if (layout->shape.dim[old] == 1) continue;
            if (left == 1) stride = layout->stride[old];
            if (layout->stride[old] != stride * left) return false;
            left *= layout->shape.dim[old];
        }
        view.stride[axis] = stride;
        stride *= shape->dim[axis];
        left /= shape->dim[axis];
    }
    *result = view;
    return true;
}

void rl_swap_axes(rl_layout *layout, int a, int b) {
    int64_t dim = layout->shape.dim[a], stride = layout->stride[a];
    layout->shape.dim[a] = layout->shape.dim[b];
    layout->stride[a] = layout->stride[b];
    layout->shape.dim[b] = dim;
    layout->stride[b] = stride;
}

void rl_remove_axis(rl_layout *layout, int axis) {
    for (int i = axis + 1; i < layout->shape.rank; i++) rl_swap_axes(layout, i - 1, i);
    layout->shape.rank--;
}
