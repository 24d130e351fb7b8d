/* What the recorded cases cannot show of CTC. */
#include "tests/support/support.h"

#include <math.h>

#define INDICES(...) TENSOR(REEL_I64, REEL_SHAPE(REEL_COUNT_(double, __VA_ARGS__)), __VA_ARGS__)

static reel_tensor leaf(reel_tensor x) { return reel_set_requires_grad(x, true); }

/* Two frames give the label 1 as (1, 1), (1, blank) or (blank, 1): 0.375 + 0.375 + 0.125. */
TEST(the_gradient_is_that_of_the_log_probabilities_themselves) {
    reel_tensor x = leaf(reel_log(TENSOR(REEL_F32, REEL_SHAPE(2, 2), 0.25, 0.75, 0.5, 0.5)));
    reel_tensor loss = reel_ctc_loss(x, INDICES(1), INDICES(2), INDICES(1));
    assert_values(loss, 1e-6, -log(0.875));
    assert_values(reel_gradient(loss, x), 1e-6, -1.0 / 7, -6.0 / 7, -3.0 / 7, -4.0 / 7);
}

TEST(impossible_classes_and_padding_spoil_nothing) {
    reel_tensor x = leaf(TENSOR(REEL_F32, REEL_SHAPE(3, 2, 2), -INFINITY, 0, 0, -INFINITY, 0,
                                -INFINITY, NAN, NAN, NAN, NAN, NAN, NAN));
    reel_tensor targets = TENSOR(REEL_I32, REEL_SHAPE(2, 2), 1, -1, 99, 99);
    reel_tensor loss =
        reel_ctc_loss(x, targets, INDICES(2, 1), INDICES(1, 0), .reduction = REEL_SUM);
    assert_values(loss, 0, 0);
    assert_values(reel_gradient(loss, x), 0, 0, -1, -1, 0, -1, 0, 0, 0, 0, 0, 0, 0);
}

TEST(no_frames_and_no_sequences) {
    reel_tensor x = leaf(reel_zeros(REEL_SHAPE(1, 2, 2), REEL_F32));
    assert_values(
        reel_ctc_loss(x, INDICES(1), INDICES(0, 0), INDICES(0, 1), .reduction = REEL_NO_REDUCTION),
        0, 0, INFINITY);
    reel_tensor loss =
        reel_ctc_loss(x, INDICES(1), INDICES(0, 0), INDICES(0, 1), .zero_infinity = true);
    assert_values(reel_gradient(loss, x), 0, 0, 0, 0, 0);
    reel_tensor none = reel_zeros(REEL_SHAPE(0), REEL_I64);
    assert_values(reel_ctc_loss(reel_slice(x, 1, 0, 0, 1), none, none, none, .reduction = REEL_SUM),
                  0, 0);
}

/* With every class as likely, the loss counts alignments: S labels with no repeats have
 * (T + S choose 2 S). Their probability, about e^-1000, is beyond even f64. */
TEST(a_long_input_stays_accurate_in_little_memory) {
    enum { T = 400, S = 30, C = 32 };
    reel_tensor x = leaf(reel_materialize(reel_full(REEL_SHAPE(T, C), -log(C), REEL_F32)));
    reel_tensor targets = reel_add(reel_arange(S, REEL_I64), reel_integer(1));
    size_t before = reel_memory(test_device(), REEL_MEMORY_LIVE),
           table = sizeof(float[T][2 * S + 1]);
    reel_reset_peak_memory(test_device());
    reel_tensor loss = reel_ctc_loss(x, targets, INDICES(T), INDICES(S), .reduction = REEL_SUM);
    double alignments = lgamma(T + S + 1) - lgamma(2 * S + 1) - lgamma(T - S + 1);
    assert_values(loss, 0.02, T * log(C) - alignments);
    assert_in_range(reel_memory(test_device(), REEL_MEMORY_LIVE) - before, 0, 3 * table);
    assert_values(reel_mean(reel_gradient(loss, x), REEL_ALL_AXES, false), 1e-3, -1.0 / C);
    assert_in_range(reel_memory(test_device(), REEL_MEMORY_PEAK) - before, 0, 7 * table);
}

TEST(a_second_derivative_is_an_error) {
    reel_tensor x = leaf(reel_zeros(REEL_SHAPE(2, 2), REEL_F32));
    reel_gradient(reel_ctc_loss(x, INDICES(1), INDICES(2), INDICES(1)), x, .create_graph = true);
    assert_error(REEL_ERROR_GRADIENT, "ctc_loss", "second derivative");
}

TEST(invalid_arguments) {
    reel_tensor x = reel_zeros(REEL_SHAPE(4, 2, 3), REEL_F32), ones = INDICES(1, 1);
    reel_ctc_loss(x, ones, ones, ones, .blank = 3);
    assert_error(REEL_ERROR_ARGUMENT, "ctc_loss", ".blank", "3 classes");
    reel_ctc_loss(x, ones, INDICES(1, 5), ones);
    assert_error(REEL_ERROR_ARGUMENT, "ctc_loss", "input_lengths", "0 to 4", "5");
    reel_ctc_loss(x, ones, ones, INDICES(-1, 1));
    assert_error(REEL_ERROR_ARGUMENT, "ctc_loss", "target_lengths", "-1");
    reel_ctc_loss(x, reel_unsqueeze(ones, 1), ones, INDICES(1, 2));
    assert_error(REEL_ERROR_ARGUMENT, "ctc_loss", "target_lengths", "0 to 1", "2");
    reel_ctc_loss(x, ones, ones, INDICES(1, 2));
    assert_error(REEL_ERROR_SHAPE, "ctc_loss", "targets", "[3]", "[2]");
    reel_ctc_loss(x, ones, INDICES(1), ones);
    assert_error(REEL_ERROR_SHAPE, "ctc_loss", "input_lengths", "[2]", "[1]");
    reel_ctc_loss(x, VECTOR(1, 1), ones, ones);
    assert_error(REEL_ERROR_DTYPE, "ctc_loss", "targets", "f32");
    reel_ctc_loss(VECTOR(1, 1), ones, ones, ones);
    assert_error(REEL_ERROR_SHAPE, "ctc_loss", "log_probs", "[2]");
    reel_ctc_loss(x, ones, NULL, ones);
    assert_error(REEL_ERROR_HANDLE, "ctc_loss", "NULL");
    reel_item(reel_ctc_loss(x, INDICES(1, 3), ones, ones));
    assert_error(REEL_ERROR_ARGUMENT, "3", "out of range");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(the_gradient_is_that_of_the_log_probabilities_themselves),
        CASE(impossible_classes_and_padding_spoil_nothing),
        CASE(no_frames_and_no_sequences),
        CASE(a_long_input_stays_accurate_in_little_memory),
        CASE(a_second_derivative_is_an_error),
        CASE(invalid_arguments),
    };
    reel_set_threads(1); /* each thread has scratch memory of its own */
    return cmocka_run_group_tests(tests, NULL, NULL);
}
