/* Matrix products, and the linear layer's. */
#include "autograd/ops/op.h"
#include "autograd/ops/pointwise/activation.h"

static bool is_blas_matrix(const rl_layout *layout) {
    int64_t rows = layout->shape.dim[1], columns = layout->shape.dim[2];
    return (layout->stride[2] == 1 && layout->stride[1] >= columns) ||
           (layout->stride[1] == 1 && layout->stride[2] >= rows);
}

/* `x` as [batch, rows, columns] in a layout that a backend takes; copied only if it must be. */
static rl_view as_matrices(reel_tensor x, int64_t batch, int64_t rows, int64_t columns) {
    reel_shape shape = REEL_SHAPE(batch, rows, columns), whole = reel_shape_of(x);
    rl_view view = rl_read(x);
    if (reel_ok() && rl_reshape_layout(&view.layout, &shape, &view.layout)) {
        /* An axis of size 1 can have any stride. */
        if (rows == 1) view.layout.stride[1] = view.layout.stride[2] == 1 ? columns : 1;
        if (columns == 1) view.layout.stride[2] = view.layout.stride[1] == 1 ? rows : 1;
        if (is_blas_matrix(&view.layout)) return view;
    }
    view = rl_read(rl_in_layout(x, rl_row_major(&whole)));
    view.layout = rl_row_major(&shape);
    return view;
}

static rl_view transposed(rl_view matrices) {
    rl_swap_axes(&matrices.layout, 1, 2);
    return matrices;
}

/* Fills `result`, which is row-major memory of the product's size. */
static void multiply(rl_view a, rl_view b, reel_tensor bias, bool relu, reel_tensor result) {
    const int64_t *left = a.layout.shape.dim, *right = b.layout.shape.dim;
    if (!reel_ok() || reel_numel(result) == 0) return;
    if (left[2] == 0) {
        reel_tensor value = bias ? bias : reel_integer(0);
        reel_assign(result, relu ? reel_relu(value) : value);
        return;
    }
    rl_matmul product = {a, b, rl_read(result), rl_read(bias ? reel_contiguous(bias) : NULL), relu};
    product.out.layout = rl_row_major(&REEL_SHAPE(left[0], left[1], right[2]));
    product.tf32 = rl_settings_now()->units.tf32;
    RL_KERNEL(matmul, &product);
}

/* All but the last `axes` sizes. */
static reel_shape leading(reel_shape shape, int axes) {
    shape.rank = RL_MAX(shape.rank - axes, 0);
    return shape;
}

static int64_t leading_count(reel_shape shape, int axes) {
    shape = leading(shape, axes);
    return rl_numel(&shape);
}

static reel_shape appended(reel_shape shape, int64_t size) {
    shape.dim[shape.rank++] = size;
    return shape;
}

/* The sizes of a product, with a vector taken as a row on the left or a column on the right. */
typedef struct sizes {
    reel_shape batch;
    int64_t m, k, n;
} sizes;

static bool product_sizes(const reel_shape *a, const reel_shape *b, sizes *result) {
    if (a->rank == 0 || b->rank == 0) return false;
    reel_shape batch_a = leading(*a, 2), batch_b = leading(*b, 2);
    result->m = a->rank > 1 ? a->dim[a->rank - 2] : 1;
    result->k = a->dim[a->rank - 1];
    result->n = b->rank > 1 ? b->dim[b->rank - 1] : 1;
    return b->dim[batch_b.rank] == result->k &&
           rl_broadcast_shapes(&batch_a, &batch_b, &result->batch);
}

static rl_view batched(reel_tensor x, reel_shape batch, int64_t rows, int64_t columns) {
    reel_tensor all = reel_expand(x, appended(appended(batch, rows), columns));
    return reel_ok() ? as_matrices(all, rl_numel(&batch), rows, columns) : (rl_view){0};
}

static void matmul_forward(reel_op_call *call) {
    reel_tensor a = call->in[0], b = call->in[1];
    reel_shape left = reel_shape_of(a), right = reel_shape_of(b);
    sizes s;
    if (!rl_check_float(a, "the input") || !rl_check_same_dtype(a, b, "the other") ||
        !RL_REQUIRE(product_sizes(&left, &right, &s), REEL_ERROR_SHAPE,
                    "cannot multiply shapes %s and %s", RL_SHAPE_TEXT(left), RL_SHAPE_TEXT(right)))
        return;
    reel_shape shape = left.rank > 1 ? appended(s.batch, s.m) : s.batch;
    if (right.rank > 1) shape = appended(shape, s.n);
    reel_tensor out = call->out[0] = rl_empty(reel_dtype_of(a), rl_row_major(&shape));
    if (right.rank <= 2) /* one tall product is faster than many that share b */
        multiply(as_matrices(a, 1, leading_count(left, 1), s.k), as_matrices(b, 1, s.k, s.n), NULL,
                 false, out);
    else
        multiply(batched(a, s.batch, s.m, s.k), batched(b, s.batch, s.k, s.n), NULL, false, out);
}

/* a^T g over all leading axes at once, as ops. */
static reel_tensor summed_product(reel_tensor a, reel_tensor g, int64_t rows, int64_t k,
                                  int64_t n) {
    return reel_matmul(reel_transpose(reel_reshape(a, REEL_SHAPE(rows, k)), 0, 1),
                       reel_reshape(g, REEL_SHAPE(rows, n)));
}

/* da = g b^T and db = a^T g. */
static void matmul_backward(reel_op_call *call) {
    const reel_shape *left = &call->in_shape[0], *right = &call->in_shape[1];
    sizes s = {0};
    product_sizes(left, right, &s);
    reel_tensor a = call->in[0], b = call->in[1];
    reel_tensor g = reel_reshape(call->grad_out[0], appended(appended(s.batch, s.m), s.n));
    if (call->needs_grad[0])
        call->grad_in[0] =
            reel_matmul(g, right->rank > 1 ? reel_transpose(b, -1, -2) : reel_unsqueeze(b, 0));
    if (!call->needs_grad[1]) return;
    if (right->rank > 2) {
        call->grad_in[1] =
            reel_matmul(left->rank > 1 ? reel_transpose(a, -1, -2) : reel_unsqueeze(a, 1), g);
        return;
    }
    int64_t rows = leading_count(*left, 1);
    if (reel_grad_enabled()) {
        call->grad_in[1] = reel_reshape(summed_product(a, g, rows, s.k, s.n), *right);
        return;
    }
    rl_gradient_memory(call, 1, reel_dtype_of(g), rl_row_major(right));
    multiply(transposed(as_matrices(a, 1, rows, s.k)), as_matrices(g, 1, rows, s.n), NULL, false,
             call->grad_in[1]);
}

RL_OP(matmul, .forward = matmul_forward, .backward = matmul_backward, .cast = REEL_CAST_LOW,
      .saves = {REEL_IN(1), REEL_IN(0)});

reel_tensor reel_matmul(reel_tensor a, reel_tensor b) { return RL_APPLY(matmul, NULL, 1, a, b); }

/* The attribute of both linear ops says whether ReLU follows. */
static void linear_forward(reel_op_call *call) {
    reel_tensor x = call->in[0], weight = call->in[1], bias = call->in[2];
    reel_shape shape = reel_shape_of(x), matrix = reel_shape_of(weight);
    if (!rl_check_float(x, "the input") || !rl_check_same_dtype(x, weight, "the weight") ||
        !rl_check_same_dtype(x, bias, "the bias") ||
        !RL_REQUIRE(
            shape.rank > 0 && matrix.rank == 2 && shape.dim[shape.rank - 1] == matrix.dim[1],
            REEL_ERROR_SHAPE, "an input of shape %s does not fit a weight [out, in] of shape %s",
            RL_SHAPE_TEXT(shape), RL_SHAPE_TEXT(matrix)) ||
        !rl_check_vector(bias, matrix.dim[0], "the bias"))
        return;
    int64_t rows = leading_count(shape, 1), out = matrix.dim[0], in = matrix.dim[1];
    shape.dim[shape.rank - 1] = out;
    call->out[0] = rl_empty(reel_dtype_of(x), rl_row_major(&shape));
    multiply(as_matrices(x, 1, rows, in), transposed(as_matrices(weight, 1, out, in)), bias,
             *(const bool *)call->attrs, call->out[0]);
}

static void linear_backward(reel_op_call *call) {
    reel_tensor incoming = call->grad_out[0];
    if (*(const bool *)call->attrs) incoming = rl_relu_gradient(incoming, call->out[0]);
    int64_t rows = leading_count(call->in_shape[0], 1), out = call->in_shape[1].dim[0],
            in = call->in_shape[1].dim[1];
    rl_view g = as_matrices(incoming, 1, rows, out);
    if (call->needs_grad[2]) {
        rl_view sums = rl_gradient_memory(call, 2, g.dtype, rl_row_major(&call->in_shape[2]));
        sums.layout = rl_row_major(&REEL_SHAPE(1, 1, out));
        RL_KERNEL(reduce, RL_REDUCE_SUM, &g, &sums);
    }
    if (call->needs_grad[1]) {
        rl_gradient_memory(call, 1, g.dtype, rl_row_major(&call->in_shape[1]));
        multiply(transposed(g), as_matrices(call->in[0], 1, rows, in), NULL, false,
                 call->grad_in[1]);
    }
    if (call->needs_grad[0]) {
        call->grad_in[0] = rl_empty(g.dtype, rl_row_major(&call->in_shape[0]));
        multiply(g, as_matrices(call->in[1], 1, out, in), NULL, false, call->grad_in[0]);
    }
}

static void linear_twin(reel_op_call *call) {
    reel_tensor g = call->grad_out[0];
    if (*(const bool *)call->attrs) g = rl_relu_gradient(g, call->out[0]);
    const int64_t *weight = call->in_shape[1].dim;
    if (call->needs_grad[0]) call->grad_in[0] = reel_matmul(g, call->in[1]);
    if (call->needs_grad[1])
        call->grad_in[1] = summed_product(g, call->in[0], leading_count(call->in_shape[0], 1),
                                          weight[0], weight[1]);
    call->grad_in[2] = g;
}

RL_OP(linear, .forward = linear_forward, .backward = linear_backward, .twin = linear_twin,
      .cast = REEL_CAST_LOW, .attrs_size = sizeof(bool), .saves = {REEL_IN(1), REEL_IN(0)},
      .optional = REEL_IN(2));

RL_OP(linear_relu, .forward = linear_forward, .backward = linear_backward, .twin = linear_twin,
      .cast = REEL_CAST_LOW, .attrs_size = sizeof(bool),
      .saves = {REEL_IN(1) | REEL_OUT(0), REEL_IN(0) | REEL_OUT(0), REEL_OUT(0)},
      .optional = REEL_IN(2));

reel_tensor reel_linear(reel_tensor x, reel_tensor weight, reel_tensor bias) {
    return RL_APPLY(linear, &(bool){false}, 1, x, weight, bias);
}

reel_tensor reel_linear_relu(reel_tensor x, reel_tensor weight, reel_tensor bias) {
    return RL_APPLY(linear_relu, &(bool){true}, 1, x, weight, bias);
}

static reel_tensor outer(reel_tensor a, reel_tensor b) {
    reel_shape left = reel_shape_of(a), right = reel_shape_of(b);
    if (!RL_REQUIRE(left.rank == 1 && right.rank == 1, REEL_ERROR_SHAPE,
                    "the inputs must be vectors, not of shapes %s and %s", RL_SHAPE_TEXT(left),
                    RL_SHAPE_TEXT(right)))
        return rl_invalid;
    return reel_mul(reel_unsqueeze(a, 1), b);
}

reel_tensor reel_outer(reel_tensor a, reel_tensor b) { RL_COMPOSITE("outer", a, outer(a, b)); }
