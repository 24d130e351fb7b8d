#include "tests/ops/place.h"

#include <stdlib.h>

static int default_threads;

int device_begin(void **state) {
    default_threads = reel_threads();
    return test_begin(state);
}

int device_end(void **state) {
    free_arrays(0);
    reel_set_threads(default_threads);
    reel_set_fusion(true);
    return test_end(state);
}

/* The axes from the outermost in memory to the innermost. */
static reel_axes memory_order(int rank, layout how) {
    reel_axes order = {rank};
    for (int i = 0; i < rank; i++) order.dim[i] = how == REVERSED ? rank - 1 - i : i;
    if (rank < 2 || (how != TRANSPOSED && how != CHANNELS_LAST)) return order;
    int innermost = how == TRANSPOSED ? rank - 2 : 1;
    return with_axis(without_axis(order, innermost), rank - 1, innermost);
}

static reel_tensor permuted(reel_shape shape, reel_dtype dtype, layout how) {
    reel_axes order = memory_order(shape.rank, how), inverse = order;
    reel_shape stored = shape;
    for (int i = 0; i < shape.rank; i++) {
        stored.dim[i] = shape.dim[order.dim[i]];
        inverse.dim[order.dim[i]] = i;
    }
    return reel_permute(reel_materialize(reel_zeros(stored, dtype)), inverse);
}

static reel_tensor inside_larger(reel_shape shape, reel_dtype dtype, int64_t last_step) {
    double filler = reel_dtype_is_float(dtype) ? NAN : 99;
    if (shape.rank == 0)
        return reel_select(reel_materialize(reel_full(REEL_SHAPE(3), filler, dtype)), 0, 1);
    int last = shape.rank - 1;
    reel_shape larger = shape;
    larger.dim[last] *= last_step;
    for (int i = 0; i <= last; i++) larger.dim[i] += i == last ? 3 : 1;
    reel_tensor x = reel_materialize(reel_full(larger, filler, dtype));
    for (int i = 0; i < last; i++) x = reel_slice(x, i, 1, INT64_MAX, 1);
    return reel_slice(x, last, 1, -2, last_step);
}

reel_tensor place(const array *x, reel_dtype dtype, layout how) {
    reel_shape shape = x->shape;
    bool repeats = how == REPEATED && shape.rank > 0 && x->count > 0;
    if (repeats) shape.dim[0] = 1;
    reel_tensor placed = how == PADDED || how == STRIDED
                             ? inside_larger(shape, dtype, how == STRIDED ? 2 : 1)
                             : permuted(shape, dtype, how);
    reel_copy_in(placed, x->value, REEL_F64, NULL);
    return repeats ? reel_expand(placed, x->shape) : placed;
}

array fetch(reel_tensor x) {
    array copy = new_array(reel_shape_of(x));
    reel_copy_out(x, copy.value, REEL_F64, NULL);
    return copy;
}
