/* Plain fp64 arrays, in which the references are written. Nothing here calls an op. */
#ifndef TESTS_OPS_ARRAY_H
#define TESTS_OPS_ARRAY_H

#include <math.h>
#include <reel/types.h>

/* How often each term of an element may be rounded on its way: to the tensor's own dtype, and to
 * the dtype that its arithmetic is done in. With neither, the element is the nearest value. */
typedef struct roundings {
    double stored, computed;
} roundings;

/* A sum of terms of random sign is off by a few roundings of each, however long it is, since its
 * partial sums stay small. With terms of one sign, the error grows as the root of their count. */
enum { SUM_ROUNDINGS = 8 };
/* 4 ULP, the worst that SLEEF and CUDA document for the functions that Reel uses. */
enum { FUNCTION_ROUNDINGS = 8 };

/* Row-major. In a result, `terms` is the sum of the sizes of the terms that make up each element.
 * In an input it is the same for the gradient, given an incoming one that is nowhere above 1. */
typedef struct array {
    reel_shape shape;
    int64_t count;
    double *value, *terms;
    roundings roundings;
} array;

/* Zeros. They live until an earlier mark is passed to free_arrays. */
array new_array(reel_shape shape);
size_t mark_arrays(void);
void free_arrays(size_t mark);

/* y[j] += weight * x[i] */
static inline void add_term(array *y, int64_t j, array *x, int64_t i, double weight) {
    y->value[j] += weight * x->value[i];
    y->terms[j] += fabs(weight * x->value[i]);
    x->terms[i] += fabs(weight);
}

/* y[j] += a[i] * b[k] */
static inline void add_product(array *y, int64_t j, array *a, int64_t i, array *b, int64_t k) {
    add_term(y, j, a, i, b->value[k]);
    b->terms[k] += fabs(a->value[i]);
}

/* The coordinates of an element. */
typedef reel_shape position;

/* Visits the elements of an array in order, with `i` as the index and `at` as the position. */
#define FOR_EACH(i, at, x)                \
    for (int64_t i = 0; (i) < (x).count;) \
        for (position at = {(x).shape.rank}; (i) < (x).count; (i)++, advance(&(at), &(x).shape))

static inline void advance(position *at, const reel_shape *shape) {
    for (int axis = shape->rank - 1; axis >= 0 && ++at->dim[axis] == shape->dim[axis]; axis--)
        at->dim[axis] = 0;
}

/* The index of the element at `at`, or of the one that is broadcast there. */
static inline int64_t index_at(const reel_shape *shape, const position *at) {
    int64_t index = 0;
    for (int axis = 0, skipped = at->rank - shape->rank; axis < shape->rank; axis++)
        if (shape->dim[axis] != 1) index = index * shape->dim[axis] + at->dim[skipped + axis];
    return index;
}

/* An array seen as [outer, size, inner] around one axis. */
typedef struct lanes {
    int64_t outer, size, inner;
} lanes;

lanes lanes_along(reel_shape shape, int axis);
int64_t count_of(reel_shape shape);
int positive_axis(int axis, int rank);
reel_shape broadcast_shape(reel_shape a, reel_shape b);
reel_shape without_axis(reel_shape shape, int axis);
reel_shape with_axis(reel_shape shape, int axis, int64_t size);

#endif
