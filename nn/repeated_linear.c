/* The tape itself gathers G and X. Before the loop, one op makes two tokens from the weight:
 * tensors [steps, rows, size] that have no memory, and whose values nobody reads. Each step takes a
 * slice of both, and its rule gives them g_t and x_t as their "gradients". Undoing the slicing
 * stacks those, so the first op's rule receives G and X. No state is kept beside the tape, so this
 * holds for repeated and partial backward passes, and for second derivatives.
 *
 * An addend's gradient is G too. So it passes through the first op as G's token, and G is stacked
 * once for both. */
#include "nn/repeated_linear.h"

#include "backend/flops.h"

typedef struct extent {
    int64_t steps, rows;
    reel_dtype dtype;
} extent;

enum { ADDEND = 2 }; /* after the weight and the bias */

static void tokens_forward(reel_op_call *call) {
    const extent *all = call->attrs;
    for (int i = 0; i < 2; i++)
        call->out[i] = reel_expand(reel_zeros(REEL_NO_DIMS, all->dtype),
                                   REEL_SHAPE(all->steps, all->rows, reel_size(call->in[0], i)));
    if (call->in[ADDEND]) call->out[0] = reel_detach(call->in[ADDEND]);
}

static rl_view as_matrix(reel_tensor x) { return rl_read(reel_unsqueeze(reel_contiguous(x), 0)); }

/* The kernel can write f32 from half-precision operands, and straight into the weight's gradient.
 * Ops serve when the rule is recorded, and for the empty and the one-column. */
static void weight_gradient(reel_op_call *call, reel_tensor g, reel_tensor x) {
    const reel_shape *shape = &call->in_shape[0];
    if (reel_is_grad_enabled() || reel_numel(g) == 0 || shape->dim[0] == 1 || shape->dim[1] == 1) {
        call->grad_in[0] = reel_matmul(reel_transpose(rl_widen(g), 0, 1), rl_widen(x));
        return;
    }
    rl_matmul product = {as_matrix(g), as_matrix(x),
                         rl_gradient_memory(call, 0, reel_dtype_of(g), rl_row_major(shape))};
    rl_swap_axes(&product.a.layout, 1, 2);
    product.out.layout = rl_row_major(&REEL_SHAPE(1, shape->dim[0], shape->dim[1]));
    product.tf32 = rl_settings_now()->units.tf32;
    RL_KERNEL(matmul, &product);
    rl_count_dot_products(&product.out, product.a.layout.shape.dim[2]);
}

/* dW = G^T X, and db is the sum of G's rows, which the engine takes. */
static void tokens_backward(reel_op_call *call) {
    const extent *all = call->attrs;
    const int64_t *size = call->in_shape[0].dim, rows = all->steps * all->rows;
    reel_tensor g = reel_reshape(call->grad_out[0], REEL_SHAPE(rows, size[0]));
    if (call->needs_grad[0])
        weight_gradient(call, g, reel_reshape(call->grad_out[1], REEL_SHAPE(rows, size[1])));
    call->grad_in[1] = rl_widen(g);
    call->grad_in[ADDEND] = call->grad_out[0];
}

static const reel_op tokens_op = {sizeof(reel_op),
                                  "repeated linear",
                                  tokens_forward,
                                  tokens_backward,
                                  .attrs_size = sizeof(extent),
                                  .optional = REEL_IN(1) | REEL_IN(ADDEND)};

/* A step takes the weight and the bias off the tape. Its attribute is the weight on the tape. */
enum { X, WEIGHT, BIAS, G_TOKEN, X_TOKEN };

static void step_forward(reel_op_call *call) {
    call->out[0] = reel_linear(call->in[X], call->in[WEIGHT], call->in[BIAS]);
    call->keep = call->attrs;
}

/* dx = g W, which a second derivative must follow back to W. */
static void step_backward(reel_op_call *call) {
    reel_tensor g = call->grad_out[0];
    reel_tensor weight = reel_is_grad_enabled() ? (reel_tensor)call->keep : call->in[WEIGHT];
    if (call->needs_grad[X]) call->grad_in[X] = reel_matmul(g, weight);
    call->grad_in[G_TOKEN] = g;
    call->grad_in[X_TOKEN] = call->in[X];
}

static const reel_op step_op = {sizeof(reel_op),
                                "repeated linear step",
                                step_forward,
                                step_backward,
                                .saves = {[X] = REEL_IN(WEIGHT), [X_TOKEN] = REEL_IN(X)},
                                .optional = REEL_IN(BIAS) | REEL_IN(G_TOKEN)};

rl_repeated_linear rl_begin_repeated_linear(reel_tensor weight, reel_tensor bias, int steps,
                                            int64_t rows, reel_dtype dtype, reel_tensor *addend) {
    rl_repeated_linear self = {weight, bias, dtype};
    if (!weight || steps < 2 || !reel_is_grad_enabled() || !reel_requires_grad(weight) ||
        rl_wants_plain_ops())
        return self;
    const rl_cast_policy *policy = rl_settings_now()->autocast;
    if (policy && policy->stand_in) return self; /* fp8 must see each step's linear op */
    self.g_tokens = rl_calloc(2 * (size_t)steps, sizeof(reel_tensor));
    if (!self.g_tokens) return self;
    self.x_tokens = self.g_tokens + steps;
    reel_tensor in[] = {weight, bias, addend ? *addend : NULL}, tokens[2];
    reel_apply_many(&tokens_op, &(extent){steps, rows, dtype}, in, RL_COUNT(in), tokens, 2);
    if (addend)
        *addend = tokens[0];
    else
        reel_unbind(tokens[0], 0, steps, self.g_tokens);
    reel_unbind(tokens[1], 0, steps, self.x_tokens);
    self.weight = rl_in_dtype(weight, dtype);
    if (bias) self.bias = reel_detach(rl_in_dtype(bias, dtype));
    return self;
}

reel_tensor rl_repeated_linear_at(const rl_repeated_linear *self, int step, reel_tensor x) {
    x = rl_in_dtype(x, self->dtype);
    if (!self->g_tokens) return reel_linear(x, self->weight, self->bias);
    return RL_APPLY(step, self->weight, 1, x, reel_detach(self->weight), self->bias,
                    self->g_tokens[step], self->x_tokens[step]);
}

void rl_end_repeated_linear(rl_repeated_linear *self) { free(self->g_tokens); }
