/* Matrix products, with batches and vectors. */
#include "autograd/ops/tensor/product.h"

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

static reel_shape matrices(reel_shape batch, int64_t rows, int64_t columns) {
    return appended(appended(batch, rows), columns);
}

static rl_view batched(reel_tensor x, reel_shape batch, int64_t rows, int64_t columns) {
    reel_tensor all = batch.rank ? reel_expand(x, matrices(batch, rows, columns)) : x;
    return reel_ok() ? rl_as_matrices(all, rl_numel(&batch), rows, columns) : (rl_view){0};
}

static reel_tensor multiply(reel_tensor a, reel_tensor b, sizes s, reel_shape shape) {
    reel_tensor out = rl_empty(reel_dtype_of(a), rl_row_major(&shape));
    rl_multiply(batched(a, s.batch, s.m, s.k), batched(b, s.batch, s.k, s.n), NULL, false, out);
    return out;
}

/* An operand is padded before it is broadcast, so that it is copied only once. */
static reel_tensor multiply_padded(reel_tensor a, reel_tensor b, sizes s, rl_product_size to) {
    reel_shape left = leading(reel_shape_of(a), s.batch.rank ? 2 : REEL_MAX_RANK),
               right = leading(reel_shape_of(b), 2);
    a = rl_zero_padded(reel_reshape(a, matrices(left, s.m, s.k)), matrices(left, to.m, to.k));
    b = rl_zero_padded(reel_reshape(b, matrices(right, s.k, s.n)), matrices(right, to.k, to.n));
    reel_tensor out =
        multiply(a, b, (sizes){s.batch, to.m, to.k, to.n}, matrices(s.batch, to.m, to.n));
    return rl_corner(out, matrices(s.batch, s.m, s.n));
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
    if (right.rank <= 2) /* one tall product is faster than many that share b */
        s = (sizes){REEL_NO_DIMS, leading_count(left, 1), s.k, s.n};
    rl_product_size size = {s.m, s.n, s.k};
    call->out[0] = rl_fit_to_tile(&size, reel_dtype_of(a))
                       ? reel_reshape(multiply_padded(a, b, s, size), shape)
                       : multiply(a, b, s, shape);
}

static rl_view padded_rows(reel_tensor x, reel_shape own, int64_t rows, int64_t columns) {
    return rl_as_matrices(rl_zero_padded(reel_reshape(x, own), REEL_SHAPE(rows, columns)), 1, rows,
                          columns);
}

/* For one b that every row shares, as a weight is: its gradient is not rounded to half precision.
 */
static void write_shared_gradient(reel_op_call *call, reel_tensor g, rl_product_size own) {
    reel_dtype dtype = reel_dtype_of(g);
    rl_product_size to = own;
    if (!rl_fit_to_tile(&to, dtype)) {
        rl_gradient_memory(call, 1, dtype, rl_row_major(&call->in_shape[1]));
        rl_multiply(rl_transposed(rl_as_matrices(call->in[0], 1, own.k, own.m)),
                    rl_as_matrices(g, 1, own.k, own.n), NULL, false, call->grad_in[1]);
        return;
    }
    reel_tensor padded = rl_empty(rl_compute_dtype(dtype), rl_row_major(&REEL_SHAPE(to.m, to.n)));
    rl_multiply(rl_transposed(padded_rows(call->in[0], REEL_SHAPE(own.k, own.m), to.k, to.m)),
                padded_rows(g, REEL_SHAPE(own.k, own.n), to.k, to.n), NULL, false, padded);
    call->grad_in[1] = reel_reshape(rl_corner(padded, REEL_SHAPE(own.m, own.n)), call->in_shape[1]);
}

/* da = g b^T and db = a^T g. */
static void matmul_backward(reel_op_call *call) {
    const reel_shape *left = &call->in_shape[0], *right = &call->in_shape[1];
    sizes s = {0};
    product_sizes(left, right, &s);
    reel_tensor a = call->in[0], b = call->in[1];
    reel_tensor g = reel_reshape(call->grad_out[0], matrices(s.batch, s.m, s.n));
    if (call->needs_grad[0])
        call->grad_in[0] =
            reel_matmul(g, right->rank > 1 ? reel_transpose(b, -1, -2) : reel_unsqueeze(b, 0));
    if (!call->needs_grad[1]) return;
    if (right->rank > 2) {
        call->grad_in[1] =
            reel_matmul(left->rank > 1 ? reel_transpose(a, -1, -2) : reel_unsqueeze(a, 1), g);
        return;
    }
    rl_product_size size = {s.k, s.n, leading_count(*left, 1)};
    if (reel_is_grad_enabled())
        call->grad_in[1] = reel_reshape(rl_summed_product(a, g, size), *right);
    else
        write_shared_gradient(call, g, size);
}

RL_OP(matmul, .forward = matmul_forward, .backward = matmul_backward, .cast = REEL_CAST_LOW,
      .saves = {REEL_IN(1), REEL_IN(0)});

reel_tensor reel_matmul(reel_tensor a, reel_tensor b) { return RL_APPLY(matmul, NULL, 1, a, b); }

static reel_tensor outer(reel_tensor a, reel_tensor b) {
    reel_shape left = reel_shape_of(a), right = reel_shape_of(b);
    if (!RL_REQUIRE(left.rank == 1 && right.rank == 1, REEL_ERROR_SHAPE,
                    "the inputs must be vectors, not of shapes %s and %s", RL_SHAPE_TEXT(left),
                    RL_SHAPE_TEXT(right)))
        return rl_invalid;
    return reel_mul(reel_unsqueeze(a, 1), b);
}

reel_tensor reel_outer(reel_tensor a, reel_tensor b) { RL_COMPOSITE("outer", a, outer(a, b)); }
