#include "autograd/ops/tensor/softmax.h"

#include "autograd/ops/op.h"

/* A layout in which each run along `axis` is a row in memory: the given one if it will do, as that
 * of an image does for its channels. */
static rl_layout in_rows(rl_layout layout, int axis) {
    int last = layout.shape.rank - 1;
    if (last < 0 || (rl_is_dense(&layout) && layout.stride[axis] == 1)) return layout;
    rl_swap_axes(&layout, axis, last);
    layout = rl_row_major(&layout.shape);
    rl_swap_axes(&layout, axis, last);
    return layout;
}

/* The rows of a padded product lie apart, and are read where they are. */
static rl_view read_rows(reel_tensor x, int axis, const rl_layout *dense, reel_shape matrix) {
    rl_layout own = rl_layout_of(x), rows;
    bool lie_apart = axis == own.shape.rank - 1 && !rl_is_dense(&own) &&
                     rl_reshape_layout(&own, &matrix, &rows) && rows.stride[1] == 1;
    rl_view view = rl_read(lie_apart ? x : rl_in_layout(x, *dense));
    view.layout = lie_apart ? rows : rl_row_major(&matrix);
    return view;
}

rl_softmax_stats rl_find_softmax_stats(reel_tensor x, int axis) {
    if (!rl_check_float(x, "the input") || !rl_resolve_axis(axis, reel_rank(x), &axis))
        return (rl_softmax_stats){rl_invalid, rl_invalid};
    rl_layout layout = in_rows(rl_layout_of(x), axis);
    reel_shape shape = layout.shape;
    int64_t length = shape.rank ? shape.dim[axis] : 1;
    if (shape.rank) shape.dim[axis] = 1;
    rl_view rows = read_rows(x, axis, &layout, REEL_SHAPE(rl_numel(&shape), length));
    reel_tensor max = rl_empty(rl_compute_dtype(rows.dtype), rl_dense_like(&shape, &layout));
    reel_tensor sum = rl_empty(rl_compute_dtype(rows.dtype), rl_dense_like(&shape, &layout));
    rl_view max_view = rl_read(max), sum_view = rl_read(sum);
    RL_KERNEL(softmax_stats, &rows, &max_view, &sum_view);
    return (rl_softmax_stats){max, sum};
}

static reel_tensor sum_along(const reel_op_call *call, reel_tensor x) {
    return reel_sum(x, REEL_AXES(*(const int *)call->attrs), true);
}

static void softmax_forward(reel_op_call *call) {
    reel_tensor x = call->in[0];
    rl_softmax_stats stats = rl_find_softmax_stats(x, *(const int *)call->attrs);
    call->out[0] = rl_in_dtype(reel_div(reel_exp(reel_sub(rl_widen(x), stats.max)), stats.sum),
                               reel_dtype_of(x));
}

static void softmax_backward(reel_op_call *call) {
    reel_tensor g = rl_widen(call->grad_out[0]), y = rl_widen(call->out[0]);
    call->grad_in[0] = reel_mul(y, reel_sub(g, sum_along(call, reel_mul(g, y))));
}

RL_OP(softmax, .forward = softmax_forward, .backward = softmax_backward, .cast = REEL_CAST_F32,
      .attrs_size = sizeof(int), .saves = {REEL_OUT(0)});

reel_tensor reel_softmax(reel_tensor x, int axis) { return RL_APPLY(softmax, &axis, 1, x); }

static void log_softmax_forward(reel_op_call *call) {
    reel_tensor x = call->in[0];
    rl_softmax_stats stats = rl_find_softmax_stats(x, *(const int *)call->attrs);
    call->out[0] = rl_in_dtype(reel_sub(reel_sub(rl_widen(x), stats.max), reel_log(stats.sum)),
                               reel_dtype_of(x));
}

static void log_softmax_backward(reel_op_call *call) {
    reel_tensor g = rl_widen(call->grad_out[0]), y = rl_widen(call->out[0]);
    call->grad_in[0] = reel_sub(g, reel_mul(reel_exp(y), sum_along(call, g)));
}

RL_OP(log_softmax, .forward = log_softmax_forward, .backward = log_softmax_backward,
      .cast = REEL_CAST_F32, .attrs_size = sizeof(int), .saves = {REEL_OUT(0)});

reel_tensor reel_log_softmax(reel_tensor x, int axis) { return RL_APPLY(log_softmax, &axis, 1, x); }
