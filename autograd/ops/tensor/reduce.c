/* Reductions over any set of axes. */
#include "autograd/ops/tensor/reduce.h"

typedef struct reduction {
    rl_reduction over;
    rl_reduce_op op;
} reduction;

/* The result's shape with keep_dims, and how many elements go into each of its own. */
static reel_shape kept_shape(reel_shape shape, unsigned bits, int64_t *terms) {
    *terms = 1;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (!(bits >> axis & 1)) continue;
        *terms *= shape.dim[axis];
        shape.dim[axis] = 1;
    }
    return shape;
}

static reel_dtype result_dtype(rl_reduce_op op, reel_dtype dtype) {
    if (op == RL_REDUCE_ARGMAX || op == RL_REDUCE_ARGMIN) return REEL_I64;
    if (op == RL_REDUCE_MAX || op == RL_REDUCE_MIN) return dtype;
    return reel_dtype_is_float(dtype) ? dtype : REEL_I64;
}

static void reduce_forward(reel_op_call *call) {
    const reduction *self = call->attrs;
    rl_view x = rl_read(call->in[0]);
    unsigned bits = rl_axis_bits(&self->over.axes, x.layout.shape.rank);
    int64_t terms;
    reel_shape shape = kept_shape(x.layout.shape, bits, &terms);
    if (self->op == RL_REDUCE_MEAN) rl_check_float(call->in[0], "the input");
    if (!RL_REQUIRE(terms > 0 || self->op < RL_REDUCE_MAX, REEL_ERROR_SHAPE,
                    "there is no extreme along an empty axis of shape %s",
                    RL_SHAPE_TEXT(x.layout.shape)))
        return;
    rl_view out = rl_output(call, 0, result_dtype(self->op, x.dtype), rl_row_major(&shape));
    RL_KERNEL(reduce, self->op, &x, &out);
    if (self->over.keep_dims || !reel_ok()) return;
    for (int axis = shape.rank - 1; axis >= 0; axis--)
        if (bits >> axis & 1) rl_remove_axis(&out.layout, axis);
    call->out[0] = rl_restride(call->out[0], out.layout, 0);
}

int64_t rl_count_terms(reel_shape shape, reel_axes axes) {
    int64_t terms;
    kept_shape(shape, rl_axis_bits(&axes, shape.rank), &terms);
    return terms;
}

reel_tensor rl_with_kept_dims(const reel_op_call *call, reel_tensor reduced) {
    reel_shape shape = call->in_shape[0];
    int64_t terms;
    unsigned bits = rl_axis_bits(rl_reduced_axes(call), shape.rank);
    return rl_widen(reel_reshape(reduced, kept_shape(shape, bits, &terms)));
}

static void sum_backward(reel_op_call *call) {
    reel_tensor g = rl_with_kept_dims(call, call->grad_out[0]);
    if (((const reduction *)call->attrs)->op == RL_REDUCE_MEAN)
        g = reel_div(g, reel_integer(rl_count_terms(call->in_shape[0], *rl_reduced_axes(call))));
    /* Rounded while it is small, so that the expansion stays a view. */
    call->grad_in[0] =
        reel_expand(rl_in_dtype(g, reel_dtype_of(call->grad_out[0])), call->in_shape[0]);
}

/* Each element's gradient is the product of the others. Dividing the whole product by it would
 * fail at a zero, so zeros are left out and counted. */
static void prod_backward(reel_op_call *call) {
    reel_axes axes = *rl_reduced_axes(call);
    reel_tensor g = rl_with_kept_dims(call, call->grad_out[0]), zero = reel_integer(0);
    reel_tensor is_zero = reel_eq(call->in[0], zero);
    reel_tensor nonzero = reel_where(is_zero, reel_integer(1), rl_widen(call->in[0]));
    reel_tensor no_other_zero = reel_eq(reel_sum(is_zero, axes, true), is_zero);
    reel_tensor others = reel_div(reel_prod(nonzero, axes, true), nonzero);
    call->grad_in[0] = reel_mul(g, reel_where(no_other_zero, others, zero));
}

/* Counting zeros has no derivative. Over two axes, the others are those in the element's own line,
 * and all the other lines. */
static void prod_twin(reel_op_call *call) {
    reel_tensor g = rl_with_kept_dims(call, call->grad_out[0]), x = rl_widen(call->in[0]);
    unsigned bits = rl_axis_bits(rl_reduced_axes(call), reel_rank(x));
    for (int axis = 0; axis < reel_rank(x); axis++) {
        if (!(bits >> axis & 1)) continue;
        g = reel_mul(g, rl_product_of_others(x, axis));
        x = reel_prod(x, REEL_AXES(axis), true);
    }
    call->grad_in[0] = g;
}

static void extreme_backward(reel_op_call *call) {
    reel_axes axes = *rl_reduced_axes(call);
    reel_tensor g = rl_with_kept_dims(call, call->grad_out[0]), x = rl_widen(call->in[0]);
    reel_tensor chosen = reel_add(reel_eq(x, rl_with_kept_dims(call, call->out[0])), reel_ne(x, x));
    call->grad_in[0] =
        reel_where(chosen, reel_div(g, reel_sum(chosen, axes, true)), reel_integer(0));
}

#define REDUCTION(NAME, OP, ...)                                                          \
    RL_OP(NAME, .forward = reduce_forward, .attrs_size = sizeof(reduction), __VA_ARGS__); \
    reel_tensor reel_##NAME(reel_tensor x, reel_axes axes, bool keep_dims) {              \
        reduction attrs = {{axes, keep_dims}, OP};                                        \
        return RL_APPLY(NAME, &attrs, 1, x);                                              \
    }

REDUCTION(sum, RL_REDUCE_SUM, .backward = sum_backward, .cast = REEL_CAST_F32)
REDUCTION(mean, RL_REDUCE_MEAN, .backward = sum_backward)
REDUCTION(prod, RL_REDUCE_PROD, .backward = prod_backward, .twin = prod_twin, .cast = REEL_CAST_F32,
          .saves = {REEL_IN(0)})
REDUCTION(max, RL_REDUCE_MAX, .backward = extreme_backward, .saves = {REEL_IN(0) | REEL_OUT(0)})
REDUCTION(min, RL_REDUCE_MIN, .backward = extreme_backward, .saves = {REEL_IN(0) | REEL_OUT(0)})

RL_OP(argmax, .forward = reduce_forward);
RL_OP(argmin, .forward = reduce_forward);

reel_tensor reel_argmax(reel_tensor x, int axis, bool keep_dims) {
    reduction attrs = {{REEL_AXES(axis), keep_dims}, RL_REDUCE_ARGMAX};
    return RL_APPLY(argmax, &attrs, 1, x);
}

reel_tensor reel_argmin(reel_tensor x, int axis, bool keep_dims) {
    reduction attrs = {{REEL_AXES(axis), keep_dims}, RL_REDUCE_ARGMIN};
    return RL_APPLY(argmin, &attrs, 1, x);
}

/* The reduced axes go to the end, and become one. */
static reel_tensor place_over(reel_tensor (*find)(reel_tensor, int, bool), reel_tensor x,
                              reel_axes axes, bool keep_dims) {
    reel_shape shape = reel_shape_of(x);
    unsigned bits = rl_axis_bits(&axes, shape.rank);
    reel_axes order = {0};
    for (int axis = 0; axis < shape.rank; axis++)
        if (!(bits >> axis & 1)) order.dim[order.rank++] = axis;
    int kept = order.rank;
    for (int axis = 0; axis < shape.rank; axis++)
        if (bits >> axis & 1) order.dim[order.rank++] = axis;
    reel_tensor places = find(reel_flatten(reel_permute(x, order), kept), -1, false);
    int64_t terms;
    return keep_dims ? reel_reshape(places, kept_shape(shape, bits, &terms)) : places;
}

reel_tensor reel_argmax_over(reel_tensor x, reel_axes axes, bool keep_dims) {
    RL_COMPOSITE("argmax_over", x, place_over(reel_argmax, x, axes, keep_dims));
}

reel_tensor reel_argmin_over(reel_tensor x, reel_axes axes, bool keep_dims) {
    RL_COMPOSITE("argmin_over", x, place_over(reel_argmin, x, axes, keep_dims));
}

/* These count, because an empty axis has a sum but no maximum. */
reel_tensor reel_any(reel_tensor x, reel_axes axes, bool keep_dims) {
    RL_COMPOSITE("any", x,
                 reel_ne(reel_sum(rl_in_dtype(x, REEL_BOOL), axes, keep_dims), reel_integer(0)));
}

reel_tensor reel_all(reel_tensor x, reel_axes axes, bool keep_dims) {
    RL_COMPOSITE("all", x,
                 reel_eq(reel_sum(reel_eq(x, reel_integer(0)), axes, keep_dims), reel_integer(0)));
}

reel_tensor reel_sum_all(reel_tensor x) { return reel_sum(x, REEL_ALL_AXES, false); }
reel_tensor reel_mean_all(reel_tensor x) { return reel_mean(x, REEL_ALL_AXES, false); }
