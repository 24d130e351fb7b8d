/* Losses. They compute in at least f32, and round once. */
#include "autograd/ops/op.h"
#include "autograd/ops/pointwise.h"
#include "autograd/ops/softmax.h"

static bool check_reduction(reel_reduction reduction) {
    return RL_REQUIRE((unsigned)reduction <= REEL_NO_REDUCTION, REEL_ERROR_ARGUMENT,
                      "the reduction %d is not a reel_reduction", (int)reduction);
}

/* A mean divides by `count`. */
static reel_tensor reduce_losses(reel_tensor losses, reel_reduction reduction, reel_tensor count) {
    if (reduction == REEL_NO_REDUCTION) return losses;
    reel_tensor total = reel_sum(losses, REEL_ALL_AXES, false);
    return reduction == REEL_MEAN ? reel_div(total, count) : total;
}

/* The gradient of each loss, from that of their reduction. */
static reel_tensor gradient_of_each(reel_tensor g, reel_reduction reduction, reel_tensor count) {
    return reduction == REEL_MEAN ? reel_div(rl_widen(g), count) : rl_widen(g);
}

static void mse_loss_forward(reel_op_call *call) {
    reel_reduction reduction = *(const reel_reduction *)call->attrs;
    reel_tensor x = call->in[0], target = call->in[1];
    reel_shape shape = reel_shape_of(x), target_shape = reel_shape_of(target);
    if (!check_reduction(reduction) || !rl_check_float(x, "the prediction") ||
        !RL_REQUIRE(rl_same_shape(&shape, &target_shape), REEL_ERROR_SHAPE,
                    "the prediction has shape %s, but the target %s", RL_SHAPE_TEXT(shape),
                    RL_SHAPE_TEXT(target_shape)))
        return;
    reel_tensor squares = reel_square(reel_sub(rl_widen(x), rl_widen(target)));
    call->out[0] = rl_in_dtype(reduce_losses(squares, reduction, reel_integer(rl_numel(&shape))),
                               rl_result_dtype(x, target, NULL));
}

static void mse_loss_backward(reel_op_call *call) {
    reel_tensor g = gradient_of_each(call->grad_out[0], *(const reel_reduction *)call->attrs,
                                     reel_integer(rl_numel(&call->in_shape[0])));
    reel_tensor difference = reel_sub(rl_widen(call->in[0]), rl_widen(call->in[1]));
    call->grad_in[0] = reel_mul(reel_add(difference, difference), g);
    if (call->needs_grad[1]) call->grad_in[1] = reel_neg(call->grad_in[0]);
}

RL_OP(mse_loss, .forward = mse_loss_forward, .backward = mse_loss_backward, .cast = REEL_CAST_F32,
      .attrs_size = sizeof(reel_reduction), .saves = {RL_A | RL_B, RL_A | RL_B});

reel_tensor reel_mse_loss_with(reel_tensor prediction, reel_tensor target,
                               const reel_loss_options *options) {
    RL_READ_OPTIONS(reel_loss_options, chosen, REEL_NO_DEFAULTS_, options);
    return RL_APPLY(mse_loss, &chosen.reduction, 1, prediction, target);
}

RL_DEFINE_DEFAULTS(reel_loss_defaults, reel_loss_options, REEL_NO_DEFAULTS_)

/* Cross-entropy's outputs. All but the loss and the count keep the class axis, with size 1. */
enum { LOSS, MAX, SUM, COUNTED, CLASS, COUNT, OUTPUTS };
enum {
    FOR_BACKWARD =
        REEL_OUT(MAX) | REEL_OUT(SUM) | REEL_OUT(COUNTED) | REEL_OUT(CLASS) | REEL_OUT(COUNT)
};

static int class_axis(const reel_shape *logits) { return logits->rank > 1; }

static bool check_targets(reel_tensor logits, reel_tensor target) {
    rl_layout wanted = rl_layout_of(logits);
    reel_shape shape = wanted.shape, target_shape = reel_shape_of(target);
    reel_dtype dtype = reel_dtype_of(target);
    if (shape.rank > 0) rl_remove_axis(&wanted, class_axis(&shape));
    return rl_check_float(logits, "the logits") &&
           RL_REQUIRE(!reel_dtype_is_float(dtype) && dtype != REEL_BOOL, REEL_ERROR_DTYPE,
                      "the target must hold integer classes, not %s", reel_dtype_name(dtype)) &&
           RL_REQUIRE(shape.rank > 0 && rl_same_shape(&wanted.shape, &target_shape),
                      REEL_ERROR_SHAPE,
                      "logits [N, C, ...] of shape %s do not fit a target [N, ...] of shape %s",
                      RL_SHAPE_TEXT(shape), RL_SHAPE_TEXT(target_shape));
}

/* -log softmax(x)[class] = (max - x[class]) + log(sum). */
static void cross_entropy_forward(reel_op_call *call) {
    const reel_cross_entropy_options *options = call->attrs;
    reel_tensor logits = call->in[0], zero = reel_integer(0), *out = call->out;
    if (!check_reduction(options->reduction) || !check_targets(logits, call->in[1])) return;
    int axis = class_axis(&rl_array_of(logits)->layout.shape);
    reel_tensor target = reel_unsqueeze(rl_in_dtype(call->in[1], REEL_I64), axis);
    rl_softmax_stats stats = rl_find_softmax_stats(logits, axis);
    out[MAX] = stats.max;
    out[SUM] = stats.sum;
    out[COUNTED] = reel_ne(target, reel_integer(options->ignore_index));
    out[CLASS] = reel_where(out[COUNTED], target, zero);
    out[COUNT] = reel_maximum(reel_sum(out[COUNTED], REEL_ALL_AXES, false), reel_integer(1));
    reel_tensor losses =
        reel_add(reel_sub(stats.max, reel_gather(logits, axis, out[CLASS])), reel_log(stats.sum));
    losses = reel_squeeze(reel_where(out[COUNTED], losses, zero), axis);
    out[LOSS] =
        rl_in_dtype(reduce_losses(losses, options->reduction, out[COUNT]), reel_dtype_of(logits));
}

/* g * softmax(x), less g at the target's class. */
static void cross_entropy_backward(reel_op_call *call) {
    reel_reduction reduction = ((const reel_cross_entropy_options *)call->attrs)->reduction;
    int axis = class_axis(&call->in_shape[0]);
    reel_tensor zero = reel_integer(0), *out = call->out;
    reel_tensor g = gradient_of_each(call->grad_out[LOSS], reduction, out[COUNT]);
    g = reel_where(out[COUNTED], reduction == REEL_NO_REDUCTION ? reel_unsqueeze(g, axis) : g,
                   zero);
    reel_tensor spread =
        reel_mul(reel_exp(reel_sub(rl_widen(call->in[0]), out[MAX])), reel_div(g, out[SUM]));
    call->grad_in[0] =
        reel_scatter_add(reel_where(out[COUNTED], spread, zero), axis, out[CLASS], reel_neg(g));
}

RL_OP(cross_entropy, .forward = cross_entropy_forward, .backward = cross_entropy_backward,
      .cast = REEL_CAST_F32, .attrs_size = sizeof(reel_cross_entropy_options),
      .saves = {REEL_IN(0) | FOR_BACKWARD}, .no_grad = FOR_BACKWARD);

reel_tensor reel_cross_entropy_with(reel_tensor logits, reel_tensor target,
                                    const reel_cross_entropy_options *options) {
    RL_READ_OPTIONS(reel_cross_entropy_options, chosen, REEL_CROSS_ENTROPY_DEFAULTS_, options);
    return RL_APPLY(cross_entropy, &chosen, OUTPUTS, logits, target);
}

RL_DEFINE_DEFAULTS(reel_cross_entropy_defaults, reel_cross_entropy_options,
                   REEL_CROSS_ENTROPY_DEFAULTS_)
