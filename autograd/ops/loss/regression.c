/* Losses of the difference between a prediction and its target. */
#include "autograd/ops/loss/loss.h"
#include "base/checks.h"

#include <math.h>

static reel_tensor difference(reel_tensor prediction, reel_tensor target) {
    rl_pair_alike(&prediction, "the prediction", &target, "the target");
    return reel_sub(prediction, target);
}

static reel_tensor weighted(reel_tensor losses, const reel_regression_loss_options *o) {
    if (!o->weight) return rl_reduce_losses(losses, o->reduction);
    reel_tensor weight = rl_fit_to(losses, o->weight, ".weight");
    return rl_reduce_by_shares(rl_weigh(weight, losses), o->reduction, weight);
}

/* An op of its own, so that the tape holds the inputs and no difference is stored. */
static void mse_loss_forward(reel_op_call *call) {
    call->out[0] = reel_square(difference(call->in[0], call->in[1]));
}

static void mse_loss_backward(reel_op_call *call) {
    reel_tensor error = difference(call->in[0], call->in[1]);
    call->grad_in[0] = reel_mul(reel_add(error, error), call->grad_out[0]);
    if (call->needs_grad[1]) call->grad_in[1] = reel_neg(call->grad_in[0]);
}

RL_OP(mse_loss, .forward = mse_loss_forward, .backward = mse_loss_backward,
      .saves = {RL_A | RL_B, RL_A | RL_B});

reel_tensor reel_mse_loss_with(reel_tensor prediction, reel_tensor target,
                               const reel_regression_loss_options *options) {
    RL_READ_OPTIONS(reel_regression_loss_options, o, REEL_NO_DEFAULTS_, options);
    RL_LOSS("mse_loss", prediction, target,
            weighted(RL_APPLY(mse_loss, NULL, 1, prediction, target), &o));
}

reel_tensor reel_l1_loss_with(reel_tensor prediction, reel_tensor target,
                              const reel_regression_loss_options *options) {
    RL_READ_OPTIONS(reel_regression_loss_options, o, REEL_NO_DEFAULTS_, options);
    RL_LOSS("l1_loss", prediction, target, weighted(reel_abs(difference(prediction, target)), &o));
}

RL_DEFINE_DEFAULTS(reel_regression_loss_defaults, reel_regression_loss_options, REEL_NO_DEFAULTS_)

static reel_tensor mape(reel_tensor prediction, reel_tensor target,
                        const reel_mape_loss_options *o) {
    rl_check_zero_or_more(o->eps, ".eps");
    reel_tensor error = difference(prediction, target);
    reel_tensor size = reel_abs(rl_fit_to(error, target, "the target"));
    return reel_div(reel_abs(error), reel_clamp(size, o->eps, INFINITY));
}

reel_tensor reel_mape_loss_with(reel_tensor prediction, reel_tensor target,
                                const reel_mape_loss_options *options) {
    RL_READ_OPTIONS(reel_mape_loss_options, o, REEL_MAPE_LOSS_DEFAULTS_, options);
    RL_LOSS("mape_loss", prediction, target,
            rl_reduce_losses(mape(prediction, target, &o), o.reduction));
}

RL_DEFINE_DEFAULTS(reel_mape_loss_defaults, reel_mape_loss_options, REEL_MAPE_LOSS_DEFAULTS_)

/* The square sees no large error, whose overflow would make the gradient NaN. */
static reel_tensor huber(reel_tensor error, double delta) {
    reel_tensor size = reel_abs(error), large = reel_ge(size, reel_scalar(delta));
    return reel_where(large, times(delta, plus(-0.5 * delta, size)),
                      times(0.5, reel_square(reel_masked_fill(error, large, 0))));
}

static reel_tensor weighted_huber(reel_tensor prediction, reel_tensor target,
                                  const reel_huber_loss_options *o) {
    rl_check_above_zero(o->delta, ".delta");
    reel_tensor losses = huber(difference(prediction, target), o->delta);
    return rl_weigh(rl_fit_to(losses, o->weight, ".weight"), losses);
}

reel_tensor reel_huber_loss_with(reel_tensor prediction, reel_tensor target,
                                 const reel_huber_loss_options *options) {
    RL_READ_OPTIONS(reel_huber_loss_options, o, REEL_HUBER_LOSS_DEFAULTS_, options);
    RL_LOSS("huber_loss", prediction, target,
            rl_reduce_losses(weighted_huber(prediction, target, &o), o.reduction));
}

RL_DEFINE_DEFAULTS(reel_huber_loss_defaults, reel_huber_loss_options, REEL_HUBER_LOSS_DEFAULTS_)

static reel_tensor smooth_l1(reel_tensor prediction, reel_tensor target,
                             const reel_smooth_l1_loss_options *o) {
    rl_check_zero_or_more(o->beta, ".beta");
    reel_tensor error = difference(prediction, target);
    return o->beta == 0 ? reel_abs(error) : reel_div(huber(error, o->beta), reel_scalar(o->beta));
}

reel_tensor reel_smooth_l1_loss_with(reel_tensor prediction, reel_tensor target,
                                     const reel_smooth_l1_loss_options *options) {
    RL_READ_OPTIONS(reel_smooth_l1_loss_options, o, REEL_SMOOTH_L1_LOSS_DEFAULTS_, options);
    RL_LOSS("smooth_l1_loss", prediction, target,
            rl_reduce_losses(smooth_l1(prediction, target, &o), o.reduction));
}

RL_DEFINE_DEFAULTS(reel_smooth_l1_loss_defaults, reel_smooth_l1_loss_options,
                   REEL_SMOOTH_L1_LOSS_DEFAULTS_)

static reel_tensor pinball(reel_tensor prediction, reel_tensor target,
                           const reel_quantile_loss_options *o) {
    rl_check_share(".quantile", o->quantile);
    reel_tensor excess = difference(prediction, target);
    return reel_maximum(times(1 - o->quantile, excess), times(-o->quantile, excess));
}

reel_tensor reel_quantile_loss_with(reel_tensor prediction, reel_tensor target,
                                    const reel_quantile_loss_options *options) {
    RL_READ_OPTIONS(reel_quantile_loss_options, o, REEL_QUANTILE_LOSS_DEFAULTS_, options);
    RL_LOSS("quantile_loss", prediction, target,
            rl_reduce_losses(pinball(prediction, target, &o), o.reduction));
}

RL_DEFINE_DEFAULTS(reel_quantile_loss_defaults, reel_quantile_loss_options,
                   REEL_QUANTILE_LOSS_DEFAULTS_)
