/* Reductions. */
#include "tests/ops/table.h"

/* x's shape with size 1 along the reduced axes, and the result's shape. */
typedef struct reduced {
    reel_shape kept, shape;
    double length;
} reduced;

static reduced reduce_shape(reel_shape shape, reel_axes axes, bool keep_dims) {
    reduced r = {.kept = shape, .length = 1};
    for (int i = 0; i < shape.rank; i++) {
        bool listed = axes.rank == 0;
        for (int k = 0; k < axes.rank; k++)
            listed |= positive_axis((int)axes.dim[k], shape.rank) == i;
        if (listed) r.length *= (double)shape.dim[i];
        if (listed) r.kept.dim[i] = 1;
        if (!listed || keep_dims) r.shape.dim[r.shape.rank++] = r.kept.dim[i];
    }
    return r;
}

static array sum(const op_case *c, array *in) {
    reduced r = reduce_shape(in->shape, c->dims, c->keep_dims);
    array y = new_array(r.shape);
    FOR_EACH(i, at, *in) add_term(&y, index_at(&r.kept, &at), in, i, 1);
    y.roundings.computed = SUM_ROUNDINGS;
    return y;
}

static array mean(const op_case *c, array *in) {
    double length = reduce_shape(in->shape, c->dims, c->keep_dims).length;
    array y = sum(c, in);
    for (int64_t j = 0; j < y.count; j++) {
        y.value[j] /= length;
        y.terms[j] /= length;
    }
    for (int64_t i = 0; i < in->count; i++) in->terms[i] /= length;
    in->roundings.computed = 2;
    return y;
}

static array prod(const op_case *c, array *in) {
    reduced r = reduce_shape(in->shape, c->dims, c->keep_dims);
    array y = new_array(r.shape);
    for (int64_t j = 0; j < y.count; j++) y.value[j] = 1;
    FOR_EACH(i, at, *in) y.value[index_at(&r.kept, &at)] *= in->value[i];
    for (int64_t j = 0; j < y.count; j++) y.terms[j] = fabs(y.value[j]);
    FOR_EACH(i, at, *in) in->terms[i] = fabs(y.value[index_at(&r.kept, &at)] / in->value[i]);
    y.roundings.computed = r.length;
    in->roundings = (roundings){0, r.length + 2}; /* incoming * product / x */
    return y;
}

/* The row's detail is 1 for the largest, and -1 for the smallest. NaN beats every number. */
static bool beats(const op_case *c, double x, double best) {
    double sign = *(const double *)c->row->detail;
    return !isnan(best) && (isnan(x) || sign * x > sign * best);
}

static array extreme(const op_case *c, array *in) {
    reduced r = reduce_shape(in->shape, c->dims, c->keep_dims);
    array y = new_array(r.shape), seen = new_array(r.shape);
    FOR_EACH(i, at, *in) {
        int64_t j = index_at(&r.kept, &at);
        if (seen.value[j]++ == 0 || beats(c, in->value[i], y.value[j])) y.value[j] = in->value[i];
    }
    FOR_EACH(i, at, *in) in->terms[i] = in->value[i] == y.value[index_at(&r.kept, &at)];
    in->roundings.computed = 2; /* incoming / ties */
    return y;
}

static array place_of_extreme(const op_case *c, array *in) {
    lanes around = lanes_along(in->shape, c->axis);
    array y = new_array(reduce_shape(in->shape, REEL_AXES(c->axis), c->keep_dims).shape);
    for (int64_t j = 0; j < y.count; j++) {
        const double *x =
            in->value + j / around.inner * around.size * around.inner + j % around.inner;
        int64_t best = 0;
        for (int64_t i = 1; i < around.size; i++)
            if (beats(c, x[i * around.inner], x[best * around.inner])) best = i;
        y.value[j] = (double)best;
    }
    return y;
}

static void check_reduction(const op_row *row, reel_shape shape, reel_axes axes, bool keep_dims) {
    operand x = {DATA, shape};
    if (row->family.reference == prod) {
        /* Factors so near 1 or -1 that their product stays in f16's range, even if they repeat. */
        double spread = fmin(0.75, 4 / reduce_shape(shape, axes, false).length);
        x.domain = (domain){1 / (1 + spread), 1 + spread, true};
    }
    CHECK(row, .in = {x}, .dims = axes, .axis = (int)axes.dim[0], .keep_dims = keep_dims);
}

/* NaN and infinities must get through every lane of a vector, and through its tail. */
static void check_special_values(const op_row *row) {
    enum { SIDE = 37 };
    const double specials[] = {NAN, INFINITY, -INFINITY};
    double values[SIDE * SIDE];
    for (int i = 0; i < SIDE * SIDE; i++) values[i] = i % 5 ? 1 : -1;
    for (int k = 0; k < LENGTH(specials); k++) {
        for (int i = 0; i < SIDE * SIDE; i += SIDE + 1) values[i] = specials[k];
        op_case c = {row, {{DATA, REEL_SHAPE(SIDE, SIDE), .values = values}}, 1};
        c.dims = REEL_AXES(1);
        FOR_EACH_FLOAT(dtype) check_case_in(&c, dtype);
    }
}

static void one_axis_cases(const op_row *row) {
    for (int axis = -3; axis < 3; axis++)
        check_reduction(row, REEL_SHAPE(3, 19, 37), REEL_AXES(axis), axis < 0);
    check_reduction(row, REEL_NO_DIMS, REEL_AXES(0), true);
    check_reduction(row, REEL_NO_DIMS, REEL_AXES(-1), false);
    check_reduction(row, REEL_SHAPE(4, 1), REEL_AXES(1), false);
    check_reduction(row, REEL_SHAPE(0, 3), REEL_AXES(1), false);
    check_reduction(row, REEL_SHAPE(LARGE), REEL_AXES(0), false);
    check_reduction(row, REEL_SHAPE(LARGE / 3, 3), REEL_AXES(0), false);
    check_reduction(row, REEL_SHAPE(LARGE / 3, 3), REEL_AXES(1), false);
    check_reduction(row, REEL_SHAPE(3, LARGE / 3), REEL_AXES(1), true);
    check_reduction(row, REEL_SHAPE(97, 1031), REEL_AXES(0), true);
    check_special_values(row);
}

static void axes_cases(const op_row *row) {
    one_axis_cases(row);
    for (int subset = 0; subset < 16; subset++) {
        reel_axes axes = {0};
        for (int i = 3; i >= 0; i--)
            if (subset >> i & 1) axes.dim[axes.rank++] = i;
        check_reduction(row, REEL_SHAPE(3, 4, 2, 5), axes, subset % 3 == 0);
    }
    check_reduction(row, REEL_NO_DIMS, REEL_ALL_AXES, false);
    check_reduction(row, REEL_SHAPE(7, 19, 23, 33), REEL_AXES(0, 2, 3), false);
}

/* For the reductions that give a value for no elements. */
static void total_cases(const op_row *row) {
    axes_cases(row);
    check_reduction(row, REEL_SHAPE(2, 0, 3), REEL_AXES(1), false);
    check_reduction(row, REEL_SHAPE(0), REEL_ALL_AXES, true);
}

RUN(sum, reel_sum(in[0], c->dims, c->keep_dims))
RUN(mean, reel_mean(in[0], c->dims, c->keep_dims))
RUN(prod, reel_prod(in[0], c->dims, c->keep_dims))
RUN(max, reel_max(in[0], c->dims, c->keep_dims))
RUN(min, reel_min(in[0], c->dims, c->keep_dims))
RUN(argmax, reel_argmax(in[0], c->axis, c->keep_dims))
RUN(argmin, reel_argmin(in[0], c->axis, c->keep_dims))

static const double largest = 1, smallest = -1;

const op_row reduction_rows[] = {
    {"sum", {total_cases, run_sum, sum}, ANY_DTYPE, WIDENS_INTEGER},
    {"mean", {total_cases, run_mean, mean}, FLOATS},
    {"prod", {total_cases, run_prod, prod}, ANY_DTYPE, WIDENS_INTEGER},
    {"max", {axes_cases, run_max, extreme}, ANY_DTYPE, KEEPS_DTYPE, &largest},
    {"min", {axes_cases, run_min, extreme}, ANY_DTYPE, KEEPS_DTYPE, &smallest},
    {"argmax", {one_axis_cases, run_argmax, place_of_extreme}, ANY_DTYPE, GIVES_INDEX, &largest},
    {"argmin", {one_axis_cases, run_argmin, place_of_extreme}, ANY_DTYPE, GIVES_INDEX, &smallest},
    {0},
};
