/* Losses for one class out of many. Values for each row keep the class axis, with size 1. */
#include "autograd/ops/loss/cross_entropy.h"
#include "autograd/ops/loss/loss.h"
#include "base/checks.h"

typedef struct labels {
    int axis;
    reel_tensor counted;       /* false for an ignored row */
    reel_tensor classes;       /* i64, and 0 for an ignored row */
    reel_tensor class_weights; /* NULL if there are none */
    reel_tensor weight;        /* of each row's class, or NULL */
} labels;

/* [C] weights in the dtype that the scores compute in, shaped to broadcast to them. */
static reel_tensor along_classes(reel_tensor weight, reel_tensor scores) {
    int axis = rl_class_axis(scores);
    if (!weight || !rl_check_vector(weight, reel_size(scores, axis), ".weight")) return weight;
    reel_shape shape = reel_shape_of(scores);
    for (int i = 0; i < shape.rank; i++)
        if (i != axis) shape.dim[i] = 1;
    return reel_reshape(rl_in_dtype(weight, rl_compute_dtype(reel_dtype_of(scores))), shape);
}

static bool check_classes(reel_tensor scores, reel_tensor target) {
    rl_layout rows = rl_layout_of(scores);
    reel_shape shape = rows.shape, target_shape = reel_shape_of(target);
    reel_dtype dtype = reel_dtype_of(target);
    if (shape.rank > 0) rl_remove_axis(&rows, rl_class_axis(scores));
    return rl_check_float(scores, "the input") &&
           RL_REQUIRE(!reel_dtype_is_float(dtype) && dtype != REEL_BOOL, REEL_ERROR_DTYPE,
                      "a target of shape %s for an input of shape %s must hold integer classes, "
                      "not %s",
                      RL_SHAPE_TEXT(target_shape), RL_SHAPE_TEXT(shape), reel_dtype_name(dtype)) &&
           RL_REQUIRE(shape.rank > 0 && rl_same_shape(&rows.shape, &target_shape), REEL_ERROR_SHAPE,
                      "an input [N, C, ...] of shape %s does not fit a target [N, ...] of shape %s",
                      RL_SHAPE_TEXT(shape), RL_SHAPE_TEXT(target_shape));
}

static reel_tensor classes_for(reel_tensor scores, reel_tensor target) {
    check_classes(scores, target);
    return reel_unsqueeze(rl_in_dtype(target, REEL_I64), rl_class_axis(scores));
}

static reel_tensor weight_of(reel_tensor classes, reel_tensor class_weights) {
    if (!class_weights) return NULL;
    reel_tensor weights =
        reel_index_select(reel_flatten(class_weights, 0), 0, reel_flatten(classes, 0));
    return reel_reshape(weights, reel_shape_of(classes));
}

static labels read_labels(reel_tensor scores, reel_tensor target, reel_tensor weight,
                          int64_t ignore_index) {
    labels self = {rl_class_axis(scores)};
    target = classes_for(scores, target);
    self.counted = reel_ne(target, reel_integer(ignore_index));
    self.classes = reel_where(self.counted, target, reel_integer(0));
    self.class_weights = along_classes(weight, scores);
    self.weight = weight_of(self.classes, self.class_weights);
    return self;
}

static reel_tensor if_counted(const labels *self, reel_tensor x) {
    return reel_where(self->counted, x, reel_integer(0));
}

/* The losses of ignored rows must be 0. */
static reel_tensor reduce_rows(const labels *self, reel_tensor losses, reel_reduction reduction) {
    if (reduction == REEL_NO_REDUCTION) return reel_squeeze(losses, self->axis);
    return rl_reduce_by_shares(losses, reduction,
                               self->weight ? if_counted(self, self->weight) : self->counted);
}

/* With smoothing e, a class c has the weight w[c] ((1 - e) target[c] + e / C). */
static reel_tensor against_classes(reel_tensor logits, reel_tensor target,
                                   const reel_cross_entropy_options *o) {
    labels self = read_labels(logits, target, o->weight, o->ignore_index);
    reel_tensor peak = self.weight, spread = NULL;
    if (o->label_smoothing > 0) {
        double kept = 1 - o->label_smoothing;
        double each = o->label_smoothing / (double)reel_size(logits, self.axis);
        spread = peak ? times(each, self.class_weights) : reel_scalar(each);
        peak = peak ? times(kept, peak)
                    : reel_full(reel_shape_of(self.classes), kept,
                                rl_compute_dtype(reel_dtype_of(logits)));
    }
    reel_tensor losses = rl_cross_entropy(logits, self.classes, peak, spread);
    return reduce_rows(&self, if_counted(&self, losses), o->reduction);
}

static reel_tensor against_probabilities(reel_tensor logits, reel_tensor target,
                                         const reel_cross_entropy_options *o) {
    int axis = rl_class_axis(logits);
    if (!rl_check_float(logits, "the input") ||
        !RL_REQUIRE(o->ignore_index < 0, REEL_ERROR_ARGUMENT,
                    ".ignore_index is for classes, but the target holds probabilities"))
        return rl_invalid;
    if (reel_dtype_of(target) == REEL_F64) logits = rl_in_dtype(logits, REEL_F64);
    if (o->label_smoothing > 0)
        target = reel_add(times(1 - o->label_smoothing,
                                rl_in_dtype(target, rl_compute_dtype(reel_dtype_of(logits)))),
                          reel_scalar(o->label_smoothing / (double)reel_size(logits, axis)));
    if (o->weight) target = reel_mul(target, along_classes(o->weight, logits));
    reel_tensor losses = reel_squeeze(rl_cross_entropy(logits, NULL, NULL, target), axis);
    return rl_reduce_by_shares(losses, o->reduction, reel_integer(1));
}

static reel_tensor cross_entropy(reel_tensor logits, reel_tensor target,
                                 const reel_cross_entropy_options *o) {
    reel_shape shape = reel_shape_of(logits), target_shape = reel_shape_of(target);
    if (!rl_check_share(".label_smoothing", o->label_smoothing)) return rl_invalid;
    bool soft = reel_dtype_is_float(reel_dtype_of(target)) && shape.rank > 0 &&
                rl_same_shape(&shape, &target_shape);
    return (soft ? against_probabilities : against_classes)(logits, target, o);
}

reel_tensor reel_cross_entropy_with(reel_tensor logits, reel_tensor target,
                                    const reel_cross_entropy_options *options) {
    RL_READ_OPTIONS(reel_cross_entropy_options, o, REEL_CROSS_ENTROPY_DEFAULTS_, options);
    RL_LOSS("cross_entropy", logits, target, cross_entropy(logits, target, &o));
}

RL_DEFINE_DEFAULTS(reel_cross_entropy_defaults, reel_cross_entropy_options,
                   REEL_CROSS_ENTROPY_DEFAULTS_)

static reel_tensor nll(reel_tensor log_probs, reel_tensor target, const reel_nll_loss_options *o) {
    labels self = read_labels(log_probs, target, o->weight, o->ignore_index);
    reel_tensor surprise = reel_neg(rl_widen(reel_gather(log_probs, self.axis, self.classes)));
    return reduce_rows(&self, rl_weigh(self.weight, if_counted(&self, surprise)), o->reduction);
}

reel_tensor reel_nll_loss_with(reel_tensor log_probs, reel_tensor target,
                               const reel_nll_loss_options *options) {
    RL_READ_OPTIONS(reel_nll_loss_options, o, REEL_NLL_LOSS_DEFAULTS_, options);
    RL_LOSS("nll_loss", log_probs, target, nll(log_probs, target, &o));
}

RL_DEFINE_DEFAULTS(reel_nll_loss_defaults, reel_nll_loss_options, REEL_NLL_LOSS_DEFAULTS_)

/* The class has the probability exp(-surprise). */
static reel_tensor softmax_focal(reel_tensor logits, reel_tensor target,
                                 const reel_softmax_focal_loss_options *o) {
    labels self = read_labels(logits, target, o->weight, o->ignore_index);
    reel_tensor surprise = if_counted(&self, rl_cross_entropy(logits, self.classes, NULL, NULL));
    reel_tensor miss = reel_neg(reel_expm1(reel_neg(surprise)));
    reel_tensor losses = reel_mul(rl_focus(miss, o->gamma), surprise);
    return reduce_rows(&self, rl_weigh(self.weight, losses), o->reduction);
}

reel_tensor reel_softmax_focal_loss_with(reel_tensor logits, reel_tensor target,
                                         const reel_softmax_focal_loss_options *options) {
    RL_READ_OPTIONS(reel_softmax_focal_loss_options, o, REEL_SOFTMAX_FOCAL_LOSS_DEFAULTS_, options);
    RL_LOSS("softmax_focal_loss", logits, target, softmax_focal(logits, target, &o));
}

RL_DEFINE_DEFAULTS(reel_softmax_focal_loss_defaults, reel_softmax_focal_loss_options,
                   REEL_SOFTMAX_FOCAL_LOSS_DEFAULTS_)

static reel_tensor multi_margin(reel_tensor scores, reel_tensor target,
                                const reel_multi_margin_loss_options *o) {
    if (!RL_REQUIRE(o->p == 1 || o->p == 2, REEL_ERROR_ARGUMENT, ".p must be 1 or 2, not %d", o->p))
        return rl_invalid;
    int axis = rl_class_axis(scores);
    reel_tensor classes = classes_for(scores, target), x = rl_widen(scores);
    reel_tensor lead = reel_sub(reel_gather(x, axis, classes), x);
    reel_tensor terms = reel_masked_fill(rl_short_of(o->margin, lead), rl_is_class(x, classes), 0);
    reel_tensor losses = reel_mean(o->p == 2 ? reel_square(terms) : terms, REEL_AXES(axis), true);
    return reel_squeeze(rl_weigh(weight_of(classes, along_classes(o->weight, x)), losses), axis);
}

reel_tensor reel_multi_margin_loss_with(reel_tensor scores, reel_tensor target,
                                        const reel_multi_margin_loss_options *options) {
    RL_READ_OPTIONS(reel_multi_margin_loss_options, o, REEL_MULTI_MARGIN_LOSS_DEFAULTS_, options);
    RL_LOSS("multi_margin_loss", scores, target,
            rl_reduce_losses(multi_margin(scores, target, &o), o.reduction));
}

RL_DEFINE_DEFAULTS(reel_multi_margin_loss_defaults, reel_multi_margin_loss_options,
                   REEL_MULTI_MARGIN_LOSS_DEFAULTS_)
