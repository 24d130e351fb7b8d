/* fp8 units take both operands with the summed axis last. So y = x W^T uses x and W as they are,
 * while dx = g (W^T)^T and dW = g^T (x^T)^T need transposed copies. Each cast writes both forms in
 * one pass, and the tape saves the transposed ones alone: a byte for each element. */
#include "amp/fp8_linear.h"

#include "autograd/ops/op.h"
#include "autograd/ops/pointwise/activation.h"
#include "backend/flops.h"

enum { X, WEIGHT, BIAS };
enum { Y, X_TRANSPOSED, WEIGHT_TRANSPOSED, OUTPUTS };

typedef struct layer {
    rl_fp8_use use;
    int64_t rows, in, out;
    bool x_needs_grad, weight_needs_grad;
} layer;

typedef struct fp8_pair {
    reel_tensor plain, transposed; /* empty if unwanted */
} fp8_pair;

/* Copied only if its last axis is not dense, or its other axes do not merge. */
static rl_view as_matrix(reel_tensor x, int64_t rows, int64_t columns) {
    reel_shape shape = REEL_SHAPE(rows, columns), whole = reel_shape_of(x);
    rl_view view = rl_read(x);
    if (reel_ok() && rl_reshape_layout(&view.layout, &shape, &view.layout) &&
        view.layout.stride[1] == 1)
        return view;
    view = rl_read(rl_in_layout(x, rl_row_major(&whole)));
    view.layout = rl_row_major(&shape);
    return view;
}

static reel_tensor fp8_memory(bool wanted, int64_t rows, int64_t columns) {
    return rl_empty(REEL_U8, rl_row_major(&REEL_SHAPE(wanted ? rl_fp8_bytes(rows, columns) : 0)));
}

static fp8_pair to_fp8(const layer *self, int role, const rl_view *x, bool plain, bool transposed) {
    const int64_t *dim = x->layout.shape.dim;
    fp8_pair pair = {fp8_memory(plain, dim[0], dim[1]), fp8_memory(transposed, dim[1], dim[0])};
    rl_view table =
        self->use.records ? rl_array_write(rl_array_of(self->use.table)) : rl_read(self->use.table);
    if (!reel_ok() || !(plain || transposed)) return pair;
    const int64_t *stride = table.layout.stride;
    float *column = (float *)table.data + self->use.layer * stride[1] + role;
    rl_fp8_cast cast = {*x,
                        rl_fp8_format_of(role),
                        column + RL_FP8_SCALES * stride[0],
                        self->use.records ? column + RL_FP8_AMAX * stride[0] : NULL,
                        plain ? rl_read(pair.plain).data : NULL,
                        transposed ? rl_read(pair.transposed).data : NULL};
    RL_KERNEL(fp8_cast, &cast);
    return pair;
}

/* a b^T, where b is E4M3. `out` is row-major memory for m by n elements. */
static rl_fp8_matmul product_of(reel_tensor a, int a_role, reel_tensor b, rl_view out, int64_t m,
                                int64_t n, int64_t k) {
    out.layout = rl_row_major(&REEL_SHAPE(m, n));
    return (rl_fp8_matmul){
        {rl_read(a).data, rl_fp8_format_of(a_role)}, {rl_read(b).data, REEL_F8_E4M3}, k, out};
}

static void multiply(const rl_fp8_matmul *product) {
    RL_KERNEL(fp8_matmul, product);
    rl_count_dot_products(&product->out, product->k);
}

static void forward(reel_op_call *call) {
    const layer *self = call->attrs;
    rl_view input = as_matrix(call->in[X], self->rows, self->in),
            matrix = as_matrix(call->in[WEIGHT], self->out, self->in);
    fp8_pair x = to_fp8(self, RL_FP8_INPUT, &input, true, self->weight_needs_grad),
             weight = to_fp8(self, RL_FP8_WEIGHT, &matrix, true, self->x_needs_grad);
    if (!reel_ok()) return;
    reel_shape shape = reel_shape_of(call->in[X]);
    shape.dim[shape.rank - 1] = self->out;
    rl_fp8_matmul y = product_of(x.plain, RL_FP8_INPUT, weight.plain,
                                 rl_output(call, Y, REEL_BF16, rl_row_major(&shape)), self->rows,
                                 self->out, self->in);
    if (call->in[BIAS]) y.bias = rl_read(reel_contiguous(rl_in_dtype(call->in[BIAS], REEL_BF16)));
    y.relu = self->use.relu;
    multiply(&y);
    call->out[X_TRANSPOSED] = x.transposed;
    call->out[WEIGHT_TRANSPOSED] = weight.transposed;
    call->keep = self->use.table; /* not saved as an input, since a step may rewrite it meanwhile */
}

/* The bias's gradient is summed before g is rounded. */
static void backward(reel_op_call *call) {
    const layer *self = call->attrs;
    reel_tensor incoming = call->grad_out[Y];
    if (self->use.relu) incoming = rl_relu_gradient(incoming, call->out[Y]);
    rl_view matrix = as_matrix(incoming, self->rows, self->out);
    fp8_pair g =
        to_fp8(self, RL_FP8_GRADIENT, &matrix, call->needs_grad[X], call->needs_grad[WEIGHT]);
    if (call->needs_grad[BIAS]) {
        rl_view sums =
            rl_gradient_memory(call, BIAS, REEL_BF16, rl_row_major(&call->in_shape[BIAS]));
        sums.layout = rl_row_major(&REEL_SHAPE(1, self->out));
        RL_KERNEL(reduce, RL_REDUCE_SUM, &matrix, &sums);
    }
    if (call->needs_grad[WEIGHT]) {
        rl_view memory =
            rl_gradient_memory(call, WEIGHT, REEL_BF16, rl_row_major(&call->in_shape[WEIGHT]));
        rl_fp8_matmul d_weight = product_of(g.transposed, RL_FP8_GRADIENT, call->out[X_TRANSPOSED],
                                            memory, self->out, self->in, self->rows);
        multiply(&d_weight);
    }
    if (call->needs_grad[X]) {
        call->grad_in[X] = rl_empty(REEL_BF16, rl_row_major(&call->in_shape[X]));
        rl_fp8_matmul dx = product_of(g.plain, RL_FP8_GRADIENT, call->out[WEIGHT_TRANSPOSED],
                                      rl_read(call->grad_in[X]), self->rows, self->in, self->out);
        multiply(&dx);
    }
}

static void refuse_second_derivative(reel_op_call *call) {
    (void)call;
    reel_fail(REEL_ERROR_GRADIENT, "fp8 has no second derivative, which .create_graph asks for: "
                                   "give this module bf16 in the amp's policy");
}

/* x and the weight go to fp8 straight from their own dtypes. */
#define FP8_OP(NAME, ALSO_SAVED)                                                \
    {                                                                           \
        sizeof(reel_op), NAME, forward, backward, sizeof(layer), REEL_CAST_LOW, \
            .saves = {REEL_OUT(WEIGHT_TRANSPOSED) | (ALSO_SAVED),               \
                      REEL_OUT(X_TRANSPOSED) | (ALSO_SAVED), (ALSO_SAVED)},     \
            .optional = REEL_IN(BIAS), .uncast = REEL_IN(X) | REEL_IN(WEIGHT),  \
            .twin = refuse_second_derivative                                    \
    }
static const reel_op plain_op = FP8_OP("fp8_linear", 0),
                     relu_op = FP8_OP("fp8_linear_relu", REEL_OUT(Y));

reel_tensor rl_fp8_linear(reel_tensor x, reel_tensor weight, reel_tensor bias, rl_fp8_use use) {
    int64_t in = reel_size(weight, 1);
    layer self = {use,
                  reel_numel(x) / in,
                  in,
                  reel_size(weight, 0),
                  reel_is_grad_enabled() && reel_requires_grad(x),
                  reel_is_grad_enabled() && reel_requires_grad(weight)};
    return rl_apply_first(use.relu ? &relu_op : &plain_op, &self, (reel_tensor[]){x, weight, bias},
                          3, OUTPUTS);
}
