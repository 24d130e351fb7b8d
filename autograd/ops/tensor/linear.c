/* The linear layer's product. The attribute of both ops says whether ReLU follows. */
#include "autograd/ops/pointwise/activation.h"
#include "autograd/ops/tensor/axes.h"
#include "autograd/ops/tensor/product.h"

enum { X, WEIGHT, BIAS };

/* The size is that of the product that runs, with any padding. */
typedef struct product {
    rl_product_size size;
    bool is_padded;
} product;

static int64_t rows_of(const reel_shape *x) { return rl_size_between(x, 0, x->rank - 1); }

static product product_for(const reel_shape *x, const reel_shape *weight, reel_dtype dtype) {
    product self = {{rows_of(x), weight->dim[0], weight->dim[1]}};
    self.is_padded = rl_fit_to_tile(&self.size, dtype);
    return self;
}

static rl_view operand(const product *self, reel_tensor x, int64_t rows, int64_t columns) {
    if (self->is_padded)
        x = rl_zero_padded(reel_reshape(x, REEL_SHAPE(-1, reel_size(x, -1))),
                           REEL_SHAPE(rows, columns));
    return rl_as_matrices(x, 1, rows, columns);
}

/* Sets `result` to a tensor of `shape`, and returns the memory of which that is the corner. So the
 * logits of an odd vocabulary are never copied: their rows just lie further apart. */
static reel_tensor result_memory(const product *self, reel_tensor *result, reel_dtype dtype,
                                 reel_shape shape, int64_t rows, int64_t columns) {
    if (!self->is_padded) return *result = rl_empty(dtype, rl_row_major(&shape));
    reel_tensor memory = rl_empty(dtype, rl_row_major(&REEL_SHAPE(rows, columns)));
    *result = reel_reshape(
        rl_corner(memory, REEL_SHAPE(rows_of(&shape), shape.dim[shape.rank - 1])), shape);
    return memory;
}

static bool check_inputs(const reel_tensor *in) {
    reel_shape shape = reel_shape_of(in[X]), matrix = reel_shape_of(in[WEIGHT]);
    return rl_check_float(in[X], "the input") &&
           rl_check_same_dtype(in[X], in[WEIGHT], "the weight") &&
           rl_check_same_dtype(in[X], in[BIAS], "the bias") &&
           RL_REQUIRE(
               shape.rank > 0 && matrix.rank == 2 && shape.dim[shape.rank - 1] == matrix.dim[1],
               REEL_ERROR_SHAPE, "an input of shape %s does not fit a weight [out, in] of shape %s",
               RL_SHAPE_TEXT(shape), RL_SHAPE_TEXT(matrix)) &&
           rl_check_vector(in[BIAS], matrix.dim[0], "the bias");
}

static void linear_forward(reel_op_call *call) {
    const reel_tensor *in = call->in;
    if (!check_inputs(in)) return;
    reel_shape shape = reel_shape_of(in[X]), matrix = reel_shape_of(in[WEIGHT]);
    reel_dtype dtype = reel_dtype_of(in[X]);
    product p = product_for(&shape, &matrix, dtype);
    shape.dim[shape.rank - 1] = matrix.dim[0];
    reel_tensor y = result_memory(&p, call->out, dtype, shape, p.size.m, p.size.n);
    rl_multiply(operand(&p, in[X], p.size.m, p.size.k),
                rl_transposed(operand(&p, in[WEIGHT], p.size.n, p.size.k)),
                p.is_padded ? rl_zero_padded(in[BIAS], REEL_SHAPE(p.size.n)) : in[BIAS],
                *(const bool *)call->attrs, y);
}

static reel_tensor parameter_gradient(const product *self, reel_op_call *call, int input,
                                      reel_dtype dtype, int64_t rows, int64_t columns) {
    if (self->is_padded)
        return result_memory(self, &call->grad_in[input], rl_compute_dtype(dtype),
                             call->in_shape[input], rows, columns);
    rl_gradient_memory(call, input, dtype, rl_row_major(&call->in_shape[input]));
    return call->grad_in[input];
}

static reel_tensor gradient_before_relu(const reel_op_call *call) {
    reel_tensor g = call->grad_out[0];
    return *(const bool *)call->attrs ? rl_relu_gradient(g, call->out[0]) : g;
}

static void linear_backward(reel_op_call *call) {
    reel_tensor incoming = gradient_before_relu(call);
    product p = product_for(&call->in_shape[X], &call->in_shape[WEIGHT], reel_dtype_of(incoming));
    int64_t m = p.size.m, n = p.size.n, k = p.size.k;
    rl_view g = operand(&p, incoming, m, n);
    if (call->needs_grad[BIAS]) {
        rl_view sums = rl_read(parameter_gradient(&p, call, BIAS, g.dtype, 1, n));
        sums.layout = rl_row_major(&REEL_SHAPE(1, 1, n));
        RL_KERNEL(reduce, RL_REDUCE_SUM, &g, &sums);
    }
    if (call->needs_grad[WEIGHT]) {
        reel_tensor d_weight = parameter_gradient(&p, call, WEIGHT, g.dtype, n, k);
        rl_multiply(rl_transposed(g), operand(&p, call->in[X], m, k), NULL, false, d_weight);
    }
    if (call->needs_grad[X]) {
        reel_tensor dx = result_memory(&p, &call->grad_in[X], g.dtype, call->in_shape[X], m, k);
        rl_multiply(g, operand(&p, call->in[WEIGHT], n, k), NULL, false, dx);
    }
}

static void linear_twin(reel_op_call *call) {
    reel_tensor g = gradient_before_relu(call);
    const int64_t *weight = call->in_shape[WEIGHT].dim;
    if (call->needs_grad[X]) call->grad_in[X] = reel_matmul(g, call->in[WEIGHT]);
    if (call->needs_grad[WEIGHT])
        call->grad_in[WEIGHT] = rl_summed_product(
            g, call->in[X], (rl_product_size){weight[0], weight[1], rows_of(&call->in_shape[X])});
    call->grad_in[BIAS] = g;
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
