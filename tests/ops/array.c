#include "tests/ops/array.h"

#include "tests/support/support.h"

#include <string.h>

/* One stack for all arrays, so that a failed assertion leaks nothing. */
static double arena[1 << 24];
static size_t used;

static double *zeros(int64_t count) {
    double *values = arena + used;
    used += (size_t)count;
    assert_in_range(used, 0, sizeof arena / sizeof *arena);
    return memset(values, 0, (size_t)count * sizeof *values);
}

array new_array(reel_shape shape) {
    array x = {.shape = shape, .count = count_of(shape)};
    x.value = zeros(x.count);
    x.terms = zeros(x.count);
    return x;
}

size_t mark_arrays(void) { return used; }

void free_arrays(size_t mark) { used = mark; }

lanes lanes_along(reel_shape shape, int axis) {
    lanes around = {1, 1, 1};
    axis = positive_axis(axis, shape.rank);
    for (int i = 0; i < shape.rank; i++) {
        if (i < axis) around.outer *= shape.dim[i];
        if (i == axis) around.size = shape.dim[i];
        if (i > axis) around.inner *= shape.dim[i];
    }
    return around;
}

int64_t count_of(reel_shape shape) {
    int64_t count = 1;
    for (int i = 0; i < shape.rank; i++) count *= shape.dim[i];
    return count;
}

/* A single value has an axis 0, or -1, of size 1. */
int positive_axis(int axis, int rank) { return axis >= 0 ? axis : axis + (rank ? rank : 1); }

reel_shape broadcast_shape(reel_shape a, reel_shape b) {
    reel_shape longer = a.rank >= b.rank ? a : b, shorter = a.rank >= b.rank ? b : a;
    for (int i = 0; i < shorter.rank; i++)
        if (shorter.dim[i] != 1) longer.dim[longer.rank - shorter.rank + i] = shorter.dim[i];
    return longer;
}

reel_shape without_axis(reel_shape shape, int axis) {
    reel_shape rest = {0};
    for (int i = 0; i < shape.rank; i++)
        if (i != axis) rest.dim[rest.rank++] = shape.dim[i];
    return rest;
}

reel_shape with_axis(reel_shape shape, int axis, int64_t size) {
    for (int i = shape.rank++; i > axis; i--) shape.dim[i] = shape.dim[i - 1];
    shape.dim[axis] = size;
    return shape;
}
