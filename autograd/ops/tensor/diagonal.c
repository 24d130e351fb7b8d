/* Diagonals and triangles of matrices. */
#include "autograd/ops/tensor/axes.h"

typedef struct slant {
    int axis_a, axis_b;
    int64_t offset;
    reel_shape whole; /* for the gradient */
} slant;

/* A step along the diagonal is a step along both axes. */
static void diagonal_forward(reel_op_call *call) {
    const slant *self = call->attrs;
    rl_layout layout = rl_layout_of(call->in[0]);
    int a, b;
    if (!rl_resolve_real_axis(self->axis_a, layout.shape.rank, &a) ||
        !rl_resolve_real_axis(self->axis_b, layout.shape.rank, &b) ||
        !RL_REQUIRE(a != b, REEL_ERROR_ARGUMENT, "axis %d is given twice", a))
        return;
    int64_t rows = layout.shape.dim[a], columns = layout.shape.dim[b];
    int64_t row = self->offset < 0 ? -RL_MAX(self->offset, -rows) : 0,
            column = self->offset > 0 ? RL_MIN(self->offset, columns) : 0;
    int64_t first = row * layout.stride[a] + column * layout.stride[b],
            stride = layout.stride[a] + layout.stride[b];
    rl_remove_axis(&layout, RL_MAX(a, b));
    rl_remove_axis(&layout, RL_MIN(a, b));
    layout.stride[layout.shape.rank] = stride;
    layout.shape.dim[layout.shape.rank++] = RL_MIN(rows - row, columns - column);
    call->out[0] = rl_restride(call->in[0], layout, first);
}

static reel_tensor diagonal_of(reel_tensor x, const slant *which) {
    return reel_diagonal(x, which->axis_a, which->axis_b, which->offset);
}

/* The gradient of taking a diagonal puts it back among zeros, and the other way round. */
static void embed_forward(reel_op_call *call) {
    const slant *self = call->attrs;
    call->out[0] = reel_zeros(self->whole, reel_dtype_of(call->in[0]));
    reel_assign(diagonal_of(call->out[0], self), call->in[0]);
}

static void embed_backward(reel_op_call *call) {
    call->grad_in[0] = diagonal_of(call->grad_out[0], call->attrs);
}

static void diagonal_backward(reel_op_call *call) {
    static const reel_op embed = {sizeof(reel_op), "embed", embed_forward, embed_backward,
                                  .attrs_size = sizeof(slant)};
    call->grad_in[0] = reel_apply(&embed, call->attrs, call->grad_out, 1);
}

RL_OP(diagonal, RL_UNCAST, .forward = diagonal_forward, .backward = diagonal_backward,
      .attrs_size = sizeof(slant));

reel_tensor reel_diagonal(reel_tensor x, int axis_a, int axis_b, int64_t offset) {
    return RL_APPLY(diagonal, (&(slant){axis_a, axis_b, offset, reel_shape_of(x)}), 1, x);
}

/* column - row: which diagonal each element is on. */
static reel_tensor diagonal_numbers(int64_t rows, int64_t columns) {
    return reel_sub(reel_arange(columns, REEL_I64), reel_unsqueeze(reel_arange(rows, REEL_I64), 1));
}

static reel_tensor triangle(reel_tensor x, reel_tensor (*keeps)(reel_tensor, reel_tensor),
                            int64_t edge) {
    reel_shape shape = reel_shape_of(x);
    if (!RL_REQUIRE(shape.rank >= 2, REEL_ERROR_SHAPE,
                    "the input must have at least 2 axes, not shape %s", RL_SHAPE_TEXT(shape)))
        return rl_invalid;
    reel_tensor numbers = diagonal_numbers(reel_size(x, -2), reel_size(x, -1));
    return reel_where(keeps(numbers, reel_integer(edge)), x,
                      reel_zeros(REEL_NO_DIMS, reel_dtype_of(x)));
}

reel_tensor reel_tril(reel_tensor x, int64_t diagonal) {
    RL_COMPOSITE("tril", x, triangle(x, reel_le, diagonal));
}

reel_tensor reel_triu(reel_tensor x, int64_t diagonal) {
    RL_COMPOSITE("triu", x, triangle(x, reel_ge, diagonal));
}

reel_tensor reel_eye(int64_t rows, int64_t columns, reel_dtype dtype) {
    if (!RL_REQUIRE(rows >= 0 && columns >= 0, REEL_ERROR_SHAPE,
                    "eye: rows and columns must be at least 0, not %" PRId64 " and %" PRId64, rows,
                    columns))
        return rl_invalid;
    reel_scope scope = rl_scope_enter();
    reel_tensor eye = reel_zeros(REEL_SHAPE(rows, columns), dtype);
    reel_assign(reel_diagonal(eye, 0, 1, 0), reel_integer(1));
    return rl_scope_leave_returning(scope, eye);
}
