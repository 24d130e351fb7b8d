/* Rows for the losses. */
#include "tests/api/random_calls/table.h"

#define LOSS(name, arguments, ...) CALL_WITH(1, name, arguments, reduction, __VA_ARGS__)
#define SCORES_AND_CLASSES RANK(2), any_indices(1)

OPTIONS(regression_loss, reduction, weight);
CALLS_WITH(1, regression_loss, (T, T), mse_loss, l1_loss);
LOSS(mape_loss, (T, T), eps);
LOSS(huber_loss, (T, T), delta, weight);
LOSS(smooth_l1_loss, (T, T), beta);
LOSS(quantile_loss, (T, T), quantile);

LOSS(binary_cross_entropy, (T, T), weight);
LOSS(binary_cross_entropy_with_logits, (T, T), weight, pos_weight);
LOSS(sigmoid_focal_loss, (T, T), alpha, gamma);
LOSS(hinge_loss, (T, T), margin);

CALL_WITH(3, cross_entropy, (RANK(2), one_in(4) ? T : any_indices(1)), reduction, ignore_index,
          weight, label_smoothing);
LOSS(nll_loss, (SCORES_AND_CLASSES), ignore_index, weight);
LOSS(softmax_focal_loss, (SCORES_AND_CLASSES), ignore_index, weight, gamma);
LOSS(multi_margin_loss, (SCORES_AND_CLASSES), p, margin, weight);
LOSS(kl_div, (T, T), log_target);
LOSS(ctc_loss, (RANK(3), any_indices(2), any_indices(1), any_indices(1)), blank, zero_infinity);

OPTIONS(distribution_loss, reduction, eps);
CALLS_WITH(1, distribution_loss, (T, T, T), laplace_nll_loss, gamma_nll_loss);
CALLS_WITH(1, distribution_loss, (T, T, T), negative_binomial_nll_loss);
CALLS_WITH(1, distribution_loss, (T, T, T, T), student_t_nll_loss);
LOSS(gaussian_nll_loss, (T, T, T), full, eps);
LOSS(poisson_nll_loss, (T, T), log_input, full, eps);
LOSS(tweedie_loss, (T, T), power, eps);
LOSS(power_loss, (T, T), exponent, level);

LOSS(cosine_embedding_loss, (RANK(2), RANK(2), RANK(1)), margin);
LOSS(contrastive_loss, (RANK(2), RANK(2), RANK(1)), margin);
LOSS(hinge_embedding_loss, (T, T), margin);
LOSS(margin_ranking_loss, (T, T, T), margin);
LOSS(triplet_margin_loss, (T, T, T), margin, p, eps, swap);
LOSS(info_nce_loss, (T, T), temperature, normalize, negatives);
LOSS(listnet_loss, (T, T), mask, temperature, target_temperature);

OPTIONS(box_loss, reduction, eps);
CALLS_WITH(1, box_loss, (T, T), box_iou_loss, generalized_box_iou_loss, distance_box_iou_loss);
CALLS_WITH(1, box_loss, (T, T), complete_box_iou_loss);
LOSS(dice_loss, (T, T, AXES), smooth);
LOSS(tversky_loss, (T, T, AXES), alpha, beta, smooth, gamma);

OPTIONS(gan_loss, reduction, kind);
CALLS_WITH(1, gan_loss, (T), generator_loss);
CALLS_WITH(1, gan_loss, (T, T), discriminator_loss);
LOSS(gradient_penalty, (T, T), target_norm);
