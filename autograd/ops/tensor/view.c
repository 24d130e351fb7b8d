/* Views: the same storage under another shape and other strides. */
#include "autograd/ops/tensor/axes.h"

static reel_tensor reshaped(reel_tensor x, reel_shape shape) {
    rl_layout layout = rl_layout_of(x), view;
    if (rl_reshape_layout(&layout, &shape, &view)) return rl_restride(x, view, 0);
    return rl_restride(rl_in_layout(x, rl_row_major(&layout.shape)), rl_row_major(&shape), 0);
}

static void reshape_backward(reel_op_call *call) {
    call->grad_in[0] = reel_reshape(call->grad_out[0], call->in_shape[0]);
}

static void reshape_forward(reel_op_call *call) {
    const reel_shape *asked = call->attrs;
    reel_shape from = reel_shape_of(call->in[0]), shape = *asked;
    int open_axis = -1;
    for (int i = 0; i < RL_MIN(shape.rank, REEL_MAX_RANK) && open_axis < 0; i++)
        if (shape.dim[i] == -1) shape.dim[open_axis = i] = 1;
    bool others_given = true;
    for (int i = 0; i < RL_MIN(shape.rank, REEL_MAX_RANK); i++) others_given &= shape.dim[i] >= 0;
    if (!RL_REQUIRE(others_given, REEL_ERROR_SHAPE,
                    "shape %s may have one size of -1, and no other that is negative",
                    RL_SHAPE_TEXT(*asked)) ||
        !rl_check_shape(&shape))
        return;
    bool determined = open_axis < 0 || rl_numel(&shape) > 0;
    if (open_axis >= 0 && determined) shape.dim[open_axis] = rl_numel(&from) / rl_numel(&shape);
    if (RL_REQUIRE(determined && rl_numel(&shape) == rl_numel(&from), REEL_ERROR_SHAPE,
                   "cannot make shape %s from shape %s", RL_SHAPE_TEXT(*asked),
                   RL_SHAPE_TEXT(from)))
        call->out[0] = reshaped(call->in[0], shape);
}

RL_OP(reshape, RL_UNCAST, .forward = reshape_forward, .backward = reshape_backward);

reel_tensor reel_reshape(reel_tensor x, reel_shape shape) {
    return RL_APPLY(reshape, &shape, 1, x);
}

static void flatten_forward(reel_op_call *call) {
    reel_shape shape = reel_shape_of(call->in[0]);
    int first;
    if (!rl_resolve_axis(*(const int *)call->attrs, shape.rank, &first)) return;
    int64_t merged = 1;
    for (int i = first; i < shape.rank; i++) merged *= shape.dim[i];
    shape.dim[first] = merged;
    shape.rank = first + 1;
    call->out[0] = reshaped(call->in[0], shape);
}

RL_OP(flatten, RL_UNCAST, .forward = flatten_forward, .backward = reshape_backward);

reel_tensor reel_flatten(reel_tensor x, int first_axis) {
    return RL_APPLY(flatten, &first_axis, 1, x);
}

static void unsqueeze_forward(reel_op_call *call) {
    reel_shape shape = reel_shape_of(call->in[0]);
    int axis;
    if (rl_check_rank(shape.rank + 1) &&
        rl_resolve_axis(*(const int *)call->attrs, shape.rank + 1, &axis))
        call->out[0] = reshaped(call->in[0], rl_with_axis(shape, axis, 1));
}

RL_OP(unsqueeze, RL_UNCAST, .forward = unsqueeze_forward, .backward = reshape_backward);

reel_tensor reel_unsqueeze(reel_tensor x, int axis) { return RL_APPLY(unsqueeze, &axis, 1, x); }

static void squeeze_forward(reel_op_call *call) {
    rl_layout layout = rl_layout_of(call->in[0]);
    int axis;
    if (!rl_resolve_axis(*(const int *)call->attrs, layout.shape.rank, &axis)) return;
    if (layout.shape.rank > 0 && layout.shape.dim[axis] == 1) rl_remove_axis(&layout, axis);
    call->out[0] = rl_restride(call->in[0], layout, 0);
}

RL_OP(squeeze, RL_UNCAST, .forward = squeeze_forward, .backward = reshape_backward);

reel_tensor reel_squeeze(reel_tensor x, int axis) { return RL_APPLY(squeeze, &axis, 1, x); }

static void permute_forward(reel_op_call *call) {
    const reel_axes *order = call->attrs;
    rl_layout from = rl_layout_of(call->in[0]), layout = from;
    unsigned seen = 0;
    for (int i = 0, axis; i < RL_MIN(order->rank, from.shape.rank); i++) {
        if (!rl_resolve_axis(order->dim[i], from.shape.rank, &axis)) return;
        seen |= 1U << axis;
        layout.shape.dim[i] = from.shape.dim[axis];
        layout.stride[i] = from.stride[axis];
    }
    if (RL_REQUIRE(order->rank == from.shape.rank && seen + 1 == 1U << from.shape.rank,
                   REEL_ERROR_ARGUMENT, "the order %s must name each axis of shape %s once",
                   RL_SHAPE_TEXT(*order), RL_SHAPE_TEXT(from.shape)))
        call->out[0] = rl_restride(call->in[0], layout, 0);
}

static void permute_backward(reel_op_call *call) {
    const reel_axes *order = call->attrs;
    reel_axes inverse = {order->rank};
    for (int i = 0; i < order->rank; i++)
        inverse.dim[(order->dim[i] + order->rank) % order->rank] = i;
    call->grad_in[0] = reel_permute(call->grad_out[0], inverse);
}

RL_OP(permute, RL_UNCAST, .forward = permute_forward, .backward = permute_backward,
      .attrs_size = sizeof(reel_axes));

reel_tensor reel_permute(reel_tensor x, reel_axes order) { return RL_APPLY(permute, &order, 1, x); }

static void transpose_forward(reel_op_call *call) {
    const int *axes = call->attrs;
    rl_layout layout = rl_layout_of(call->in[0]);
    int a, b;
    if (!rl_resolve_axis(axes[0], layout.shape.rank, &a) ||
        !rl_resolve_axis(axes[1], layout.shape.rank, &b))
        return;
    rl_swap_axes(&layout, a, b);
    call->out[0] = rl_restride(call->in[0], layout, 0);
}

static void transpose_backward(reel_op_call *call) {
    const int *axes = call->attrs;
    call->grad_in[0] = reel_transpose(call->grad_out[0], axes[0], axes[1]);
}

RL_OP(transpose, RL_UNCAST, .forward = transpose_forward, .backward = transpose_backward,
      .attrs_size = sizeof(int[2]));

reel_tensor reel_transpose(reel_tensor x, int axis_a, int axis_b) {
    int axes[] = {axis_a, axis_b};
    return RL_APPLY(transpose, axes, 1, x);
}

static void expand_forward(reel_op_call *call) {
    reel_shape shape = *(const reel_shape *)call->attrs;
    rl_layout from = rl_layout_of(call->in[0]);
    if (!rl_check_rank(shape.rank)) return;
    for (int i = 1; i <= RL_MIN(shape.rank, from.shape.rank); i++)
        if (shape.dim[shape.rank - i] == -1)
            shape.dim[shape.rank - i] = from.shape.dim[from.shape.rank - i];
    if (rl_check_shape(&shape) && RL_REQUIRE(rl_broadcasts_to(&from.shape, &shape),
                                             REEL_ERROR_SHAPE, "shape %s does not broadcast to %s",
                                             RL_SHAPE_TEXT(from.shape), RL_SHAPE_TEXT(shape)))
        call->out[0] = rl_restride(call->in[0], rl_broadcast_layout(&from, &shape), 0);
}

/* The engine does the summing. */
static void expand_backward(reel_op_call *call) { call->grad_in[0] = call->grad_out[0]; }

RL_OP(expand, RL_UNCAST, .forward = expand_forward, .backward = expand_backward);

reel_tensor reel_expand(reel_tensor x, reel_shape shape) { return RL_APPLY(expand, &shape, 1, x); }

typedef struct part {
    int axis;
    int64_t start, stop, step;
    bool single; /* select: the element `start`, without its axis */
} part;

static int64_t clamp_bound(int64_t bound, int64_t size) {
    return bound < 0 ? RL_MAX(bound + size, 0) : RL_MIN(bound, size);
}

static reel_tensor part_of(reel_tensor x, const part *wanted) {
    rl_layout layout = rl_layout_of(x);
    int axis;
    if (!rl_resolve_real_axis(wanted->axis, layout.shape.rank, &axis)) return rl_invalid;
    int64_t size = layout.shape.dim[axis], start = clamp_bound(wanted->start, size);
    int64_t offset = start * layout.stride[axis];
    if (wanted->single) {
        if (wanted->start < -size || wanted->start >= size)
            reel_fail(REEL_ERROR_ARGUMENT, "index %" PRId64 " is out of range for size %" PRId64,
                      wanted->start, size);
        rl_remove_axis(&layout, axis);
    } else if (RL_REQUIRE(wanted->step > 0, REEL_ERROR_ARGUMENT,
                          "the step must be positive, not %" PRId64, wanted->step)) {
        int64_t span = RL_MAX(clamp_bound(wanted->stop, size) - start, 0);
        int64_t step = RL_MIN(wanted->step, RL_MAX(span, 1));
        layout.shape.dim[axis] = rl_ceil_div(span, step);
        layout.stride[axis] *= step;
    }
    return rl_restride(x, layout, offset);
}

static void part_forward(reel_op_call *call) { call->out[0] = part_of(call->in[0], call->attrs); }

/* The gradient of taking a part puts it back among zeros, and the other way round. */
typedef struct placement {
    part part;
    reel_shape whole;
} placement;

static void place_forward(reel_op_call *call) {
    const placement *self = call->attrs;
    call->out[0] = reel_zeros(self->whole, reel_dtype_of(call->in[0]));
    reel_assign(part_of(call->out[0], &self->part), call->in[0]);
}

static void place_backward(reel_op_call *call) {
    const part *wanted = &((const placement *)call->attrs)->part;
    reel_tensor g = call->grad_out[0];
    call->grad_in[0] = wanted->single
                           ? reel_select(g, wanted->axis, wanted->start)
                           : reel_slice(g, wanted->axis, wanted->start, wanted->stop, wanted->step);
}

static void part_backward(reel_op_call *call) {
    static const reel_op place = {sizeof(reel_op), "place", place_forward, place_backward,
                                  .attrs_size = sizeof(placement)};
    placement attrs = {*(const part *)call->attrs, call->in_shape[0]};
    call->grad_in[0] = reel_apply(&place, &attrs, call->grad_out, 1);
}

RL_OP(slice, RL_UNCAST, .forward = part_forward, .backward = part_backward,
      .attrs_size = sizeof(part));
RL_OP(select, RL_UNCAST, .forward = part_forward, .backward = part_backward,
      .attrs_size = sizeof(part));

reel_tensor reel_slice(reel_tensor x, int axis, int64_t start, int64_t stop, int64_t step) {
    part wanted = {axis, start, stop, step};
    return RL_APPLY(slice, &wanted, 1, x);
}

reel_tensor reel_select(reel_tensor x, int axis, int64_t index) {
    part wanted = {axis, index, .single = true};
    return RL_APPLY(select, &wanted, 1, x);
}
