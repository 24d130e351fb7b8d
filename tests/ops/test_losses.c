/* What the recorded cases cannot show of the losses: extremes, dtypes and errors. */
#include "tests/support/support.h"

#include <math.h>

#define INDICES(...) TENSOR(REEL_I64, REEL_SHAPE(REEL_COUNT_(double, __VA_ARGS__)), __VA_ARGS__)
#define ROW(...) reel_unsqueeze(VECTOR(__VA_ARGS__), 0)
#define LEAF(...) reel_set_requires_grad(VECTOR(__VA_ARGS__), true)
#define ONES(...) reel_ones(REEL_SHAPE(__VA_ARGS__), REEL_F32)
#define EACH .reduction = REEL_NO_REDUCTION

#define REFUSED(call, kind, ...)                         \
    do {                                                 \
        reel_item(reel_sum(call, REEL_ALL_AXES, false)); \
        assert_error(REEL_ERROR_##kind, __VA_ARGS__);    \
    } while (0)

static reel_tensor slope(reel_tensor losses, reel_tensor x) {
    return reel_gradient(reel_sum(losses, REEL_ALL_AXES, false), x);
}

TEST(binary_cross_entropy_of_extreme_logits) {
    reel_tensor x = LEAF(100, 100, INFINITY, -INFINITY);
    reel_tensor losses = reel_binary_cross_entropy_with_logits(x, VECTOR(0, 1, 1, 0), EACH);
    assert_values(losses, 1e-30, 100, 0, 0, 0);
    assert_values(slope(losses, x), 1e-30, 1, 0, 0, 0);
    assert_values(reel_binary_cross_entropy_with_logits(VECTOR(20), VECTOR(1)), 1e-15, exp(-20));
}

TEST(binary_cross_entropy_at_and_beyond_its_bounds) {
    reel_tensor p = LEAF(0, 1, 0, 1), target = LEAF(1, 0, 0, 1);
    reel_tensor losses = reel_binary_cross_entropy(p, target, EACH);
    assert_values(losses, 0, 100, 100, 0, 0);
    assert_values(slope(losses, p), 1e6, -1e12, 1e12, 0, 0);
    assert_values(slope(reel_binary_cross_entropy(p, target, EACH), target), 0, 100, -100, 100,
                  -100);
    assert_values(reel_binary_cross_entropy(VECTOR(-0.5, 1.5), VECTOR(0, 1), EACH), 0, NAN, NAN);
}

TEST(focal_losses_of_a_certain_answer_have_gradient_zero) {
    reel_tensor x = LEAF(200, -200);
    assert_values(slope(reel_sigmoid_focal_loss(x, VECTOR(1, 0), .gamma = 0.5), x), 0, 0, 0);
    reel_tensor right = reel_zeros(REEL_NO_DIMS, REEL_I64);
    assert_values(slope(reel_softmax_focal_loss(x, right, .gamma = 0.5), x), 0, 0, 0);
}

TEST(what_both_distributions_rule_out_adds_nothing) {
    reel_tensor log_probs = LEAF(0, -INFINITY), target = LEAF(1, 0);
    assert_values(reel_kl_div(log_probs, target, EACH), 0, 0, 0);
    assert_values(slope(reel_kl_div(log_probs, target, EACH), log_probs), 0, -1, 0);
    assert_values(slope(reel_kl_div(log_probs, target, EACH), target), 0, 1, 0);
    reel_tensor of_logs = reel_kl_div(log_probs, log_probs, .log_target = true, EACH);
    assert_values(of_logs, 0, 0, 0);
    assert_values(slope(of_logs, log_probs), 0, 0, 0);
    assert_values(reel_nll_loss(ROW(-INFINITY, 0), INDICES(-100)), 0, 0);
}

TEST(a_poisson_rate_of_zero_gives_no_events) {
    reel_tensor rate = LEAF(0);
    reel_tensor loss = reel_poisson_nll_loss(rate, VECTOR(0), .log_input = false, .eps = 0);
    assert_values(loss, 0, 0);
    assert_values(slope(loss, rate), 0, 1);
    assert_values(reel_poisson_nll_loss(VECTOR(-INFINITY), VECTOR(0), .full = true), 0, 0);
}

TEST(a_variance_may_be_a_number_but_not_negative) {
    assert_values(reel_gaussian_nll_loss(VECTOR(3, 1), VECTOR(1, 1), reel_scalar(4), EACH), 1e-6,
                  M_LN2 + 0.5, M_LN2);
    assert_values(reel_gaussian_nll_loss(VECTOR(0, 0), VECTOR(0, 0), VECTOR(1, -1), EACH), 0, 0,
                  NAN);
}

TEST(huber_is_linear_where_the_square_would_overflow) {
    reel_tensor x = LEAF(0x1p127, -INFINITY), losses = reel_huber_loss(x, VECTOR(0, 0), EACH);
    assert_values(losses, 0, 0x1p127, INFINITY);
    assert_values(slope(losses, x), 0, 1, -1);
}

TEST(empty_masks_agree) {
    reel_tensor p = LEAF(0, 0), loss = reel_dice_loss(p, VECTOR(0, 0), REEL_ALL_AXES, .smooth = 0);
    assert_values(loss, 0, 0);
    assert_values(reel_isfinite(slope(loss, p)), 0, 1, 1);
}

TEST(boxes_worked_out_by_hand) {
    reel_tensor a = VECTOR(0, 0, 2, 2), b = VECTOR(1, 1, 3, 3);
    assert_values(reel_box_iou_loss(a, b), 1e-6, 6.0 / 7);
    assert_values(reel_generalized_box_iou_loss(a, b), 1e-6, 6.0 / 7 + 2.0 / 9);
    assert_values(reel_distance_box_iou_loss(a, b), 1e-6, 6.0 / 7 + 2.0 / 18);
    assert_values(reel_box_iou_loss(ONES(0, 4), ONES(0, 4), .reduction = REEL_MEAN), 0, 0);
    reel_tensor point = LEAF(1, 1, 1, 1);
    assert_values(reel_isfinite(slope(reel_complete_box_iou_loss(point, b), point)), 0, 1, 1, 1, 1);
}

TEST(vectors_that_coincide_or_vanish_have_finite_gradients) {
    reel_tensor x = LEAF(0, 0), zero = VECTOR(0, 0);
    assert_values(slope(reel_contrastive_loss(x, zero, reel_integer(0)), x), 0, 0, 0);
    assert_values(slope(reel_triplet_margin_loss(x, zero, zero, .eps = 0), x), 0, 0, 0);
    assert_values(slope(reel_cosine_similarity(x, VECTOR(0, 2), 0, .eps = 0.5), x), 0, 0, 2);
}

/* The square, 160,000, is beyond f16. */
TEST(halves_compute_in_f32) {
    reel_tensor x = TENSOR(REEL_F16, REEL_SHAPE(4), 400, 0, 0, 0), zero = reel_full_like(x, 0);
    assert_same_bits(reel_mse_loss(x, zero), reel_full(REEL_NO_DIMS, 40000, REEL_F16));
    assert_same_bits(reel_cosine_similarity(x, x, 0), reel_ones(REEL_NO_DIMS, REEL_F16));
    assert_int_equal(reel_dtype_of(reel_l1_loss(x, reel_cast(zero, REEL_F64))), REEL_F64);
}

TEST(autocast_makes_them_f32_and_lowers_nothing_inside) {
    reel_tensor x = reel_rand(REEL_SHAPE(4, 4), REEL_F32), half = reel_cast(x, REEL_BF16);
    reel_tensor exact = reel_info_nce_loss(x, x), classes = INDICES(1, 2, 3, 1);
    reel_autocast(reel_amp_new(.dtype = REEL_BF16));
    assert_same_bits(reel_info_nce_loss(x, x), exact);
    const reel_tensor losses[] = {reel_l1_loss(half, half),
                                  reel_nll_loss(half, classes),
                                  reel_binary_cross_entropy(half, half),
                                  reel_kl_div(half, half),
                                  reel_dice_loss(half, half, REEL_AXES(1)),
                                  reel_box_iou_loss(half, half),
                                  reel_cosine_similarity(half, half, 1),
                                  reel_triplet_margin_loss(half, half, half),
                                  reel_ctc_loss(half, classes, INDICES(4), INDICES(2))};
    for (size_t i = 0; i < sizeof losses / sizeof *losses; i++)
        assert_int_equal(reel_dtype_of(losses[i]), REEL_F32);
    assert_int_equal(reel_dtype_of(reel_matmul(x, x)), REEL_BF16);
}

TEST(invalid_options) {
    reel_tensor x = ONES(2, 4), y = INDICES(0, 1);
    REFUSED(reel_l1_loss(x, x, .reduction = REEL_BATCH_MEAN), ARGUMENT, "l1_loss", "reduction");
    REFUSED(reel_mape_loss(x, x, .eps = -1), ARGUMENT, "mape_loss", ".eps", "-1");
    REFUSED(reel_huber_loss(x, x, .delta = 0), ARGUMENT, "huber_loss", ".delta");
    REFUSED(reel_smooth_l1_loss(x, x, .beta = NAN), ARGUMENT, "smooth_l1_loss", ".beta");
    REFUSED(reel_quantile_loss(x, x, .quantile = 50), ARGUMENT, "quantile_loss", ".quantile", "50");
    REFUSED(reel_sigmoid_focal_loss(x, x, .alpha = 2), ARGUMENT, "sigmoid_focal_loss", ".alpha");
    REFUSED(reel_softmax_focal_loss(x, y, .gamma = -1), ARGUMENT, "softmax_focal_loss", ".gamma");
    REFUSED(reel_multi_margin_loss(x, y, .p = 3), ARGUMENT, "multi_margin_loss", ".p", "3");
    REFUSED(reel_dice_loss(x, x, REEL_AXES(1), .smooth = -1), ARGUMENT, "dice_loss", ".smooth",
            "-1");
    REFUSED(reel_tversky_loss(x, x, REEL_AXES(1), .gamma = 0), ARGUMENT, "tversky_loss", ".gamma");
    REFUSED(reel_tversky_loss(x, x, REEL_AXES(2)), ARGUMENT, "tversky_loss", "axis 2");
    REFUSED(reel_cosine_similarity(x, x, 2), ARGUMENT, "cosine_similarity", "axis 2");
    REFUSED(reel_triplet_margin_loss(x, x, x, .margin = 0), ARGUMENT, "triplet", ".margin");
    REFUSED(reel_info_nce_loss(x, x, .temperature = 0), ARGUMENT, "info_nce_loss", ".temperature");
}

TEST(invalid_tensors) {
    reel_tensor x = ONES(2, 4), three = ONES(3);
    REFUSED(reel_l1_loss(x, ONES(4)), SHAPE, "l1_loss", "target", "[2, 4]", "[4]");
    REFUSED(reel_l1_loss(INDICES(1), INDICES(1)), DTYPE, "l1_loss", "prediction", "i64");
    REFUSED(reel_mse_loss(x, x, .weight = three), SHAPE, "mse_loss", ".weight", "[3]");
    REFUSED(reel_binary_cross_entropy_with_logits(x, x, .pos_weight = three), SHAPE, ".pos_weight");
    REFUSED(reel_kl_div(x, three), SHAPE, "kl_div", "target", "broadcast");
    REFUSED(reel_gaussian_nll_loss(x, x, three), SHAPE, "gaussian_nll_loss", "variance", "[3]");
    REFUSED(reel_nll_loss(x, INDICES(0, 4)), ARGUMENT, "4", "out of range");
    REFUSED(reel_multi_margin_loss(x, INDICES(0, -100)), ARGUMENT, "-100", "out of range");
    REFUSED(reel_box_iou_loss(three, three), SHAPE, "box_iou_loss", "[..., 4]", "[3]");
    REFUSED(reel_cosine_embedding_loss(x, x, three), SHAPE, "cosine_embedding", "target", "[3]");
    REFUSED(reel_margin_ranking_loss(x, x, ONES(4)), SHAPE, "margin_ranking", "target", "rank 1");
    REFUSED(reel_triplet_margin_loss(x, x, ONES(3, 4)), SHAPE, "triplet", "negative", "[3, 4]");
    REFUSED(reel_info_nce_loss(x, x, .negatives = ONES(3, 1, 4)), SHAPE, ".negatives", "[3, 1, 4]");
    REFUSED(reel_hinge_loss(NULL, x), HANDLE, "hinge_loss", "NULL");
    REFUSED(reel_gaussian_nll_loss(x, x, NULL), HANDLE, "gaussian_nll_loss", "NULL");
    REFUSED(reel_contrastive_loss(x, x, NULL), HANDLE, "contrastive_loss", "NULL");
    REFUSED(reel_triplet_margin_loss(x, x, NULL), HANDLE, "triplet_margin_loss", "NULL");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(binary_cross_entropy_of_extreme_logits),
        CASE(binary_cross_entropy_at_and_beyond_its_bounds),
        CASE(focal_losses_of_a_certain_answer_have_gradient_zero),
        CASE(what_both_distributions_rule_out_adds_nothing),
        CASE(a_poisson_rate_of_zero_gives_no_events),
        CASE(a_variance_may_be_a_number_but_not_negative),
        CASE(huber_is_linear_where_the_square_would_overflow),
        CASE(empty_masks_agree),
        CASE(boxes_worked_out_by_hand),
        CASE(vectors_that_coincide_or_vanish_have_finite_gradients),
        CASE(halves_compute_in_f32),
        CASE(autocast_makes_them_f32_and_lowers_nothing_inside),
        CASE(invalid_options),
        CASE(invalid_tensors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
