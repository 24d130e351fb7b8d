/* Cross-entropy, fused. The logits are the largest tensor of a language model, so they stay in
 * their own dtype, and their gradient is the only other tensor of that size. */
#include "autograd/ops/loss/cross_entropy.h"

#include "autograd/ops/loss/loss.h"
#include "autograd/ops/tensor/softmax.h"

#include <math.h>

enum { LOGITS, CLASSES, PEAK, SPREAD };
/* Each has a value for a row. SURPRISE is -log softmax(x)[class], and MASS is the sum of q. */
enum { LOSS, MAX, SUM, SURPRISE, MASS, OUTPUTS };
enum {
    STATISTICS = REEL_OUT(MAX) | REEL_OUT(SUM) | REEL_OUT(SURPRISE) | REEL_OUT(MASS),
    EVERYTHING = REEL_IN(LOGITS) | REEL_IN(CLASSES) | REEL_IN(PEAK) | REEL_IN(SPREAD) | STATISTICS,
};

/* -log softmax(x) = (max - x) + log(sum), for any of the logits. */
static reel_tensor surprise_of(const reel_op_call *call, reel_tensor x) {
    return reel_add(reel_sub(call->out[MAX], rl_widen(x)), reel_log(call->out[SUM]));
}

static void add_to_rows(reel_op_call *call, reel_tensor loss, reel_tensor mass) {
    reel_dtype dtype = reel_dtype_of(call->out[MAX]);
    call->out[LOSS] = reel_add(call->out[LOSS], rl_in_dtype(loss, dtype));
    call->out[MASS] = reel_add(call->out[MASS], rl_in_dtype(mass, dtype));
}

/* An even spread needs only the mean logit. That is f64, as it may be large and near the maximum.
 */
static void add_even_spread(reel_op_call *call, int axis) {
    reel_shape shape = reel_shape_of(call->out[MAX]);
    reel_tensor mean = rl_empty(REEL_F64, rl_row_major(&shape));
    rl_view logits = rl_read(call->in[LOGITS]), means = rl_read(mean);
    RL_KERNEL(reduce, RL_REDUCE_MEAN, &logits, &means);
    reel_tensor mass = reel_mul(call->in[SPREAD], reel_integer(logits.layout.shape.dim[axis]));
    add_to_rows(call, reel_mul(mass, surprise_of(call, mean)), mass);
}

/* A copy: a view would count as pinning all its storage, and cut the programs that read it short.
 */
static reel_tensor piece_of(reel_tensor x, int axis, int64_t first, int64_t width) {
    return reel_materialize(rl_copy(reel_slice(x, axis, first, first + width, 1)));
}

/* The terms of a sum are stored in f32, so many logits are taken a few classes at a time. */
static void add_uneven_spread(reel_op_call *call, int axis) {
    enum { PIECES = 16, FEW_LOGITS = 1 << 16 };
    reel_tensor logits = call->in[LOGITS];
    int64_t classes = reel_size(logits, axis);
    int64_t width = reel_numel(logits) > FEW_LOGITS ? rl_ceil_div(classes, PIECES) : classes;
    for (int64_t first = 0; first < classes && reel_ok(); first += width) {
        reel_scope scope = rl_scope_enter();
        reel_tensor x = piece_of(logits, axis, first, width);
        reel_tensor q = rl_widen(piece_of(call->in[SPREAD], axis, first, width));
        reel_tensor sums[] = {reel_sum(rl_weigh(q, surprise_of(call, x)), REEL_AXES(axis), true),
                              reel_sum(q, REEL_AXES(axis), true)};
        rl_scope_leave_with(scope, sums, RL_COUNT(sums));
        add_to_rows(call, sums[0], sums[1]);
    }
}

static void cross_entropy_forward(reel_op_call *call) {
    const reel_tensor *in = call->in;
    reel_tensor *out = call->out;
    int axis = rl_class_axis(in[LOGITS]);
    rl_softmax_stats stats = rl_find_softmax_stats(in[LOGITS], axis);
    out[MAX] = stats.max;
    out[SUM] = stats.sum;
    if (in[CLASSES]) {
        out[SURPRISE] = surprise_of(call, reel_gather(in[LOGITS], axis, in[CLASSES]));
        out[LOSS] = rl_weigh(in[PEAK], out[SURPRISE]);
        out[MASS] = in[PEAK] ? in[PEAK] : reel_full_like(stats.max, 1);
    } else {
        out[SURPRISE] = out[LOSS] = out[MASS] = reel_full_like(stats.max, 0);
    }
    if (in[SPREAD]) (reel_rank(in[SPREAD]) ? add_uneven_spread : add_even_spread)(call, axis);
}

/* In i32 where that is enough, which has twice the lanes. */
reel_tensor rl_is_class(reel_tensor scores, reel_tensor classes) {
    int axis = rl_class_axis(scores);
    reel_shape along = {reel_rank(scores) - axis, {reel_size(scores, axis)}};
    for (int i = 1; i < along.rank; i++) along.dim[i] = 1;
    reel_dtype dtype = along.dim[0] <= INT32_MAX ? REEL_I32 : REEL_I64;
    return reel_eq(reel_reshape(reel_arange(along.dim[0], dtype), along),
                   rl_in_dtype(classes, dtype));
}

/* g (mass softmax(x) - q), as one program. All that can be is worked out for a whole row first,
 * the value at its class too. An ignored row has g = 0, and may hold only minus infinity: a max of
 * infinity makes its exponentials 0. */
static reel_tensor logits_gradient(const reel_op_call *call, reel_tensor g) {
    const reel_tensor *in = call->in, *out = call->out;
    reel_tensor ignored = reel_eq(g, zero());
    reel_tensor max = reel_where(ignored, reel_scalar(INFINITY), out[MAX]);
    reel_tensor scale = reel_where(ignored, zero(), reel_div(reel_mul(g, out[MASS]), out[SUM]));
    reel_tensor gradient = reel_mul(reel_exp(reel_sub(rl_widen(in[LOGITS]), max)), scale);
    if (in[CLASSES]) {
        reel_tensor excess = reel_sub(reel_mul(out[MASS], reel_exp(reel_neg(out[SURPRISE]))),
                                      in[PEAK] ? in[PEAK] : reel_integer(1));
        gradient = reel_where(rl_is_class(in[LOGITS], in[CLASSES]),
                              reel_where(ignored, zero(), reel_mul(g, excess)), gradient);
    }
    return in[SPREAD] ? reel_sub(gradient, reel_mul(g, in[SPREAD])) : gradient;
}

static void cross_entropy_backward(reel_op_call *call) {
    reel_tensor g = call->grad_out[LOSS];
    if (call->needs_grad[LOGITS]) call->grad_in[LOGITS] = logits_gradient(call, g);
    if (call->needs_grad[PEAK]) call->grad_in[PEAK] = rl_weigh(g, call->out[SURPRISE]);
    if (call->needs_grad[SPREAD])
        call->grad_in[SPREAD] = rl_weigh(g, surprise_of(call, call->in[LOGITS]));
}

/* The definition. A row of only minus infinity is made finite, in case it is an ignored one. */
static reel_tensor unfused(const reel_op_call *call) {
    const reel_tensor *in = call->in;
    int axis = rl_class_axis(in[LOGITS]);
    reel_tensor x = reel_where(reel_eq(call->out[MAX], reel_scalar(-INFINITY)), reel_integer(0),
                               rl_widen(in[LOGITS]));
    reel_tensor surprises = reel_neg(reel_log_softmax(x, axis)), loss = reel_integer(0);
    if (in[CLASSES]) loss = rl_weigh(in[PEAK], reel_gather(surprises, axis, in[CLASSES]));
    if (!in[SPREAD]) return loss;
    return reel_add(loss, reel_sum(rl_weigh(in[SPREAD], surprises), REEL_AXES(axis), true));
}

static void cross_entropy_twin(reel_op_call *call) { rl_differentiate(call, unfused); }

RL_OP(cross_entropy, .forward = cross_entropy_forward, .backward = cross_entropy_backward,
      .twin = cross_entropy_twin, .saves = {EVERYTHING, 0, EVERYTHING, EVERYTHING},
      .optional = REEL_IN(CLASSES) | REEL_IN(PEAK) | REEL_IN(SPREAD), .no_grad = STATISTICS);

reel_tensor rl_cross_entropy(reel_tensor logits, reel_tensor classes, reel_tensor peak,
                             reel_tensor spread) {
    return RL_APPLY(cross_entropy, NULL, OUTPUTS, logits, classes, peak, spread);
}
