#include "tests/reference/bindings/losses.h"

FUNCTION(mse_loss) {
    LOSS_OPTIONS(regression_loss);
    o.weight = c->in[2];
    c->out[0] = reel_mse_loss_with(c->in[0], c->in[1], &o);
}

FUNCTION(l1_loss) {
    LOSS_OPTIONS(regression_loss);
    o.weight = c->in[2];
    c->out[0] = reel_l1_loss_with(c->in[0], c->in[1], &o);
}

FUNCTION(mape_loss) {
    LOSS_OPTIONS(mape_loss);
    OPTION(eps);
    c->out[0] = reel_mape_loss_with(c->in[0], c->in[1], &o);
}

FUNCTION(huber_loss) {
    LOSS_OPTIONS(huber_loss);
    OPTION(delta);
    o.weight = c->in[2];
    c->out[0] = reel_huber_loss_with(c->in[0], c->in[1], &o);
}

FUNCTION(smooth_l1_loss) {
    LOSS_OPTIONS(smooth_l1_loss);
    OPTION(beta);
    c->out[0] = reel_smooth_l1_loss_with(c->in[0], c->in[1], &o);
}

FUNCTION(quantile_loss) {
    LOSS_OPTIONS(quantile_loss);
    OPTION(quantile);
    c->out[0] = reel_quantile_loss_with(c->in[0], c->in[1], &o);
}

FUNCTION(gaussian_nll_loss) {
    LOSS_OPTIONS(gaussian_nll_loss);
    OPTION(full);
    OPTION(eps);
    c->out[0] = reel_gaussian_nll_loss_with(c->in[0], c->in[1], c->in[2], &o);
}

FUNCTION(poisson_nll_loss) {
    LOSS_OPTIONS(poisson_nll_loss);
    OPTION(log_input);
    OPTION(full);
    OPTION(eps);
    c->out[0] = reel_poisson_nll_loss_with(c->in[0], c->in[1], &o);
}

FUNCTION(binary_cross_entropy) {
    LOSS_OPTIONS(binary_cross_entropy);
    o.weight = c->in[2];
    c->out[0] = reel_binary_cross_entropy_with(c->in[0], c->in[1], &o);
}

FUNCTION(binary_cross_entropy_with_logits) {
    LOSS_OPTIONS(binary_cross_entropy_with_logits);
    o.weight = c->in[2];
    o.pos_weight = c->in[3];
    c->out[0] = reel_binary_cross_entropy_with_logits_with(c->in[0], c->in[1], &o);
}

FUNCTION(sigmoid_focal_loss) {
    LOSS_OPTIONS(sigmoid_focal_loss);
    OPTION(alpha);
    OPTION(gamma);
    c->out[0] = reel_sigmoid_focal_loss_with(c->in[0], c->in[1], &o);
}

FUNCTION(hinge_loss) {
    LOSS_OPTIONS(hinge_loss);
    OPTION(margin);
    c->out[0] = reel_hinge_loss_with(c->in[0], c->in[1], &o);
}
