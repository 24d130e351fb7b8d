/* Losses for a yes or a no in each element. */
#include "autograd/ops/loss/loss.h"
#include "base/checks.h"

#include <math.h>

/* PyTorch's bounds, which keep a loss and its gradient finite at the probabilities 0 and 1. */
static const double least_log = -100, least_variance = 1e-12F;

static reel_tensor log_of_yes(reel_tensor p) {
    return reel_clamp(reel_log(p), least_log, INFINITY);
}
static reel_tensor log_of_no(reel_tensor p) {
    return reel_clamp(reel_log1p(reel_neg(p)), least_log, INFINITY);
}

static void binary_cross_entropy_forward(reel_op_call *call) {
    reel_tensor p = call->in[0], target = call->in[1];
    call->out[0] =
        reel_sub(reel_mul(plus(-1, target), log_of_no(p)), reel_mul(target, log_of_yes(p)));
}

/* (p - target) / (p (1 - p)), which unlike that of the bounded logarithms never vanishes. */
static void binary_cross_entropy_backward(reel_op_call *call) {
    reel_tensor g = call->grad_out[0], p = call->in[0], target = call->in[1];
    if (call->needs_grad[0]) {
        reel_tensor variance = reel_clamp(reel_mul(p, one_minus(p)), least_variance, INFINITY);
        call->grad_in[0] = reel_div(reel_mul(g, reel_sub(p, target)), variance);
    }
    if (call->needs_grad[1]) call->grad_in[1] = reel_mul(g, reel_sub(log_of_no(p), log_of_yes(p)));
}

RL_OP(binary_cross_entropy, .forward = binary_cross_entropy_forward,
      .backward = binary_cross_entropy_backward, .saves = {RL_A | RL_B, RL_A});

static reel_tensor of_probabilities(reel_tensor probabilities, reel_tensor target,
                                    const reel_binary_cross_entropy_options *o) {
    rl_pair_alike(&probabilities, "the input", &target, "the target");
    reel_tensor weight = rl_fit_to(probabilities, o->weight, ".weight");
    return rl_weigh(weight, RL_APPLY(binary_cross_entropy, NULL, 1, probabilities, target));
}

reel_tensor reel_binary_cross_entropy_with(reel_tensor probabilities, reel_tensor target,
                                           const reel_binary_cross_entropy_options *options) {
    RL_READ_OPTIONS(reel_binary_cross_entropy_options, o, REEL_NO_DEFAULTS_, options);
    RL_LOSS("binary_cross_entropy", probabilities, target,
            rl_reduce_losses(of_probabilities(probabilities, target, &o), o.reduction));
}

RL_DEFINE_DEFAULTS(reel_binary_cross_entropy_defaults, reel_binary_cross_entropy_options,
                   REEL_NO_DEFAULTS_)

/* -(yes log sigmoid(x) + no log sigmoid(-x)). The terms have one sign, so nothing cancels. */
static reel_tensor logistic_loss(reel_tensor x, reel_tensor yes, reel_tensor no) {
    return reel_add(rl_weigh(yes, reel_neg(reel_log_sigmoid(x))),
                    rl_weigh(no, reel_neg(reel_log_sigmoid(reel_neg(x)))));
}

static reel_tensor of_logits(reel_tensor logits, reel_tensor target,
                             const reel_binary_cross_entropy_with_logits_options *o) {
    rl_pair_alike(&logits, "the input", &target, "the target");
    reel_tensor yes = rl_weigh(rl_fit_to(logits, o->pos_weight, ".pos_weight"), target);
    return rl_weigh(rl_fit_to(logits, o->weight, ".weight"),
                    logistic_loss(logits, yes, one_minus(target)));
}

reel_tensor reel_binary_cross_entropy_with_logits_with(
    reel_tensor logits, reel_tensor target,
    const reel_binary_cross_entropy_with_logits_options *options) {
    RL_READ_OPTIONS(reel_binary_cross_entropy_with_logits_options, o, REEL_NO_DEFAULTS_, options);
    RL_LOSS("binary_cross_entropy_with_logits", logits, target,
            rl_reduce_losses(of_logits(logits, target, &o), o.reduction));
}

RL_DEFINE_DEFAULTS(reel_binary_cross_entropy_with_logits_defaults,
                   reel_binary_cross_entropy_with_logits_options, REEL_NO_DEFAULTS_)

static reel_tensor sigmoid_focal(reel_tensor logits, reel_tensor target,
                                 const reel_sigmoid_focal_loss_options *o) {
    if (!(o->alpha < 0)) rl_check_share(".alpha", o->alpha);
    rl_pair_alike(&logits, "the input", &target, "the target");
    reel_tensor no = one_minus(target);
    reel_tensor miss = reel_add(reel_mul(target, reel_sigmoid(reel_neg(logits))),
                                reel_mul(no, reel_sigmoid(logits)));
    reel_tensor losses = reel_mul(rl_focus(miss, o->gamma), logistic_loss(logits, target, no));
    if (o->alpha < 0) return losses;
    return rl_weigh(reel_add(times(o->alpha, target), times(1 - o->alpha, no)), losses);
}

reel_tensor reel_sigmoid_focal_loss_with(reel_tensor logits, reel_tensor target,
                                         const reel_sigmoid_focal_loss_options *options) {
    RL_READ_OPTIONS(reel_sigmoid_focal_loss_options, o, REEL_SIGMOID_FOCAL_LOSS_DEFAULTS_, options);
    RL_LOSS("sigmoid_focal_loss", logits, target,
            rl_reduce_losses(sigmoid_focal(logits, target, &o), o.reduction));
}

RL_DEFINE_DEFAULTS(reel_sigmoid_focal_loss_defaults, reel_sigmoid_focal_loss_options,
                   REEL_SIGMOID_FOCAL_LOSS_DEFAULTS_)

static reel_tensor hinge(reel_tensor scores, reel_tensor target, const reel_hinge_loss_options *o) {
    rl_pair_alike(&scores, "the input", &target, "the target");
    return rl_short_of(o->margin,
                       reel_where(reel_gt(target, reel_integer(0)), scores, reel_neg(scores)));
}

reel_tensor reel_hinge_loss_with(reel_tensor scores, reel_tensor target,
                                 const reel_hinge_loss_options *options) {
    RL_READ_OPTIONS(reel_hinge_loss_options, o, REEL_HINGE_LOSS_DEFAULTS_, options);
    RL_LOSS("hinge_loss", scores, target, rl_reduce_losses(hinge(scores, target, &o), o.reduction));
}

RL_DEFINE_DEFAULTS(reel_hinge_loss_defaults, reel_hinge_loss_options, REEL_HINGE_LOSS_DEFAULTS_)
