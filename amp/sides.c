/* Each kind of product as one matrix product [m, k] x [k, n]. */
#include "amp/amp.h"
#include "autograd/ops/image/conv_pass.h"

/* The product of the sizes from axis `first` on, but for the last `but`. */
static int64_t count_axes(const reel_shape *shape, int first, int but) {
    int64_t count = 1;
    for (int axis = first; axis < shape->rank - but; axis++) count *= shape->dim[axis];
    return count;
}

/* Counted from the end, where a missing axis has size 1. */
static int64_t from_end(const reel_shape *shape, int axis) {
    return axis <= shape->rank ? shape->dim[shape->rank - axis] : 1;
}

static bool set_sides(int64_t *sides, int64_t m, int64_t n, int64_t k) {
    sides[0] = m;
    sides[1] = n;
    sides[2] = k;
    return true;
}

/* Patches times filters, for one group. */
static bool convolution_sides(const rl_convolution *conv, int64_t *sides) {
    const reel_shape *y = &conv->shape[RL_CONV_Y], *weight = &conv->shape[RL_CONV_WEIGHT];
    return set_sides(sides, y->dim[0] * count_axes(y, 2, 0), weight->dim[0] / conv->groups,
                     count_axes(weight, 1, 0));
}

bool rl_is_plain_linear(const reel_op *op) {
    return rl_is_op(op, "linear") || rl_is_op(op, "linear_relu") ||
           rl_is_op(op, "repeated linear step");
}

bool rl_is_fp8_linear(const reel_op *op) {
    return rl_is_op(op, "fp8_linear") || rl_is_op(op, "fp8_linear_relu");
}

bool rl_product_sides(const reel_op *op, const reel_op_call *call, int64_t sides[3]) {
    if (call->inputs < 2 || !call->in[0] || !call->in[1]) return false;
    if (rl_is_convolution(op)) return convolution_sides(call->attrs, sides);
    reel_shape a = reel_shape_of(call->in[0]), b = reel_shape_of(call->in[1]);
    if (rl_is_plain_linear(op) || rl_is_fp8_linear(op))
        return set_sides(sides, count_axes(&a, 0, 1), from_end(&b, 2), from_end(&a, 1));
    if (rl_is_op(op, "quantized_linear"))
        return set_sides(sides, count_axes(&a, 0, 1), from_end(&b, 3), from_end(&a, 1));
    if (rl_is_op(op, "attention"))
        return set_sides(sides, from_end(&a, 2), from_end(&b, 2), from_end(&a, 1));
    return rl_is_op(op, "matmul") &&
           set_sides(sides, b.rank > 2 ? from_end(&a, 2) : count_axes(&a, 0, 1),
                     b.rank > 1 ? from_end(&b, 1) : 1, from_end(&a, 1));
}
