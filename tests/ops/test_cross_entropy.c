/* What the recorded cases cannot show of cross-entropy: its memory, infinities and errors. */
#include "tests/support/support.h"

#include <math.h>

#define INDICES(...) TENSOR(REEL_I64, REEL_SHAPE(REEL_COUNT_(double, __VA_ARGS__)), __VA_ARGS__)
#define MATRIX(rows, columns, ...) \
    reel_set_requires_grad(TENSOR(REEL_F32, REEL_SHAPE(rows, columns), __VA_ARGS__), true)

enum { ROWS = 128, CLASSES = 8195 };

static reel_tensor many_logits(reel_dtype dtype) {
    return reel_set_requires_grad(reel_randn(REEL_SHAPE(ROWS, CLASSES), dtype), true);
}

static double bytes(reel_memory_count count) { return (double)reel_memory(test_device(), count); }

static reel_tensor note_peak(void *peak, reel_tensor gradient) {
    assert_int_equal(reel_dtype_of(reel_materialize(gradient)), REEL_BF16);
    *(double *)peak = bytes(REEL_MEMORY_PEAK);
    return NULL;
}

/* An f32 copy of the logits would be twice their size. */
static void check_peak(reel_tensor logits, reel_tensor target, reel_tensor weight,
                       double smoothing) {
    reel_scope scope = reel_scope_open();
    reel_tensor x = reel_materialize(reel_clone(logits));
    double size = 2.0 * (double)reel_numel(x), before = bytes(REEL_MEMORY_LIVE), backward_peak = 0;
    reel_on_grad(x, note_peak, &backward_peak);
    reel_reset_peak_memory(test_device());
    reel_autocast(reel_amp_new(.dtype = REEL_BF16));
    reel_tensor loss = reel_materialize(
        reel_cross_entropy(x, target, .weight = weight, .label_smoothing = smoothing));
    assert_int_equal(reel_dtype_of(loss), REEL_F32);
    assert_true(bytes(REEL_MEMORY_LIVE) - before < 0.1 * size);
    assert_true(bytes(REEL_MEMORY_PEAK) - before < 0.5 * size);
    reel_backward(loss);
    assert_true(backward_peak - before >= size && backward_peak - before < 1.3 * size);
    reel_scope_close(scope);
}

TEST(under_autocast_the_gradient_is_the_only_large_tensor) {
    reel_tensor logits = many_logits(REEL_BF16);
    reel_tensor classes = reel_materialize(reel_randint(REEL_SHAPE(ROWS), 0, CLASSES));
    reel_tensor weight = reel_rand(REEL_SHAPE(CLASSES), REEL_F32);
    check_peak(logits, classes, NULL, 0);
    check_peak(logits, classes, NULL, 0.1);
    check_peak(logits, classes, weight, 0.1);
    check_peak(logits, reel_rand(REEL_SHAPE(ROWS, CLASSES), REEL_BF16), NULL, 0);
}

TEST(channels_last_logits_are_not_copied) {
    reel_tensor pixels = reel_randn(REEL_SHAPE(2, 64, 64, 32), REEL_BF16);
    reel_tensor logits = reel_permute(reel_set_requires_grad(pixels, true), REEL_AXES(0, 3, 1, 2));
    reel_reset_peak_memory(test_device());
    double before = bytes(REEL_MEMORY_LIVE);
    reel_materialize(reel_cross_entropy(logits, reel_zeros(REEL_SHAPE(2, 64, 64), REEL_I64)));
    assert_true(bytes(REEL_MEMORY_PEAK) - before < 2.0 * (double)reel_numel(logits));
}

static void assert_close(reel_tensor a, reel_tensor b) {
    assert_values(reel_max(reel_abs(reel_sub(a, b)), REEL_ALL_AXES, false), 1e-9, 0);
}

TEST(many_classes_in_pieces_match_the_definition) {
    reel_tensor x = many_logits(REEL_F64), q = reel_rand(REEL_SHAPE(ROWS, CLASSES), REEL_F64);
    reel_tensor fused = reel_cross_entropy(x, q);
    reel_tensor plain = reel_div(
        reel_sum(reel_mul(q, reel_log_softmax(x, 1)), REEL_ALL_AXES, false), reel_integer(-ROWS));
    assert_close(fused, plain);
    assert_close(reel_gradient(fused, x), reel_gradient(plain, x));
}

TEST(a_class_of_no_weight_may_be_impossible) {
    reel_tensor x = MATRIX(1, 3, 0, -INFINITY, 0);
    reel_tensor losses[] = {
        reel_cross_entropy(x, TENSOR(REEL_F32, REEL_SHAPE(1, 3), 0.75, 0, 0.25)),
        reel_cross_entropy(x, INDICES(0), .weight = VECTOR(2, 0, 2), .label_smoothing = 0.75)};
    assert_values(losses[0], 1e-6, M_LN2);
    assert_values(reel_gradient(losses[0], x), 1e-6, -0.25, 0, 0.25);
    assert_values(losses[1], 1e-6, 0.75 * M_LN2);
    assert_values(reel_gradient(losses[1], x), 1e-6, -0.125, 0, 0.125);
}

TEST(an_ignored_row_may_be_all_minus_infinity) {
    reel_tensor x = MATRIX(2, 2, -INFINITY, -INFINITY, 0, 0);
    reel_tensor loss = reel_cross_entropy(x, INDICES(-100, 1), .label_smoothing = 0.5);
    assert_values(loss, 1e-6, M_LN2);
    assert_values(reel_gradient(loss, x, .create_graph = true), 1e-6, 0, 0, 0.25, -0.25);
    assert_values(reel_gradient(loss, x), 1e-6, 0, 0, 0.25, -0.25);
}

TEST(the_mean_over_no_weight_is_zero) {
    reel_tensor x = MATRIX(2, 2, 1, 2, 3, 5);
    reel_tensor loss = reel_cross_entropy(x, INDICES(0, -100), .weight = VECTOR(0, 1));
    assert_values(loss, 0, 0);
    assert_values(reel_gradient(loss, x), 0, 0, 0, 0, 0);
}

TEST(smoothing_keeps_its_precision_beside_large_logits) {
    reel_tensor x = MATRIX(1, 3, 0x1p23, 0x1p23, 0x1p23 - 1);
    assert_values(reel_cross_entropy(x, INDICES(0), .label_smoothing = 1), 1e-6,
                  log(2 + exp(-1)) + 1.0 / 3);
}

TEST(invalid_arguments) {
    reel_tensor x = MATRIX(1, 3, 1, 2, 3);
    reel_cross_entropy(x, INDICES(0), .label_smoothing = 1.5);
    assert_error(REEL_ERROR_ARGUMENT, "cross_entropy", ".label_smoothing", "1.5");
    reel_cross_entropy(x, INDICES(0), .weight = VECTOR(1, 2));
    assert_error(REEL_ERROR_SHAPE, "cross_entropy", ".weight", "[3]", "[2]");
    reel_cross_entropy(x, x, .ignore_index = 1);
    assert_error(REEL_ERROR_ARGUMENT, "cross_entropy", ".ignore_index", "probabilities");
    reel_cross_entropy(x, INDICES(0), .reduction = REEL_BATCH_MEAN);
    assert_error(REEL_ERROR_ARGUMENT, "cross_entropy", "reduction");
    reel_cross_entropy(x, NULL);
    assert_error(REEL_ERROR_HANDLE, "cross_entropy", "NULL");
    reel_item(reel_cross_entropy(x, INDICES(0x1p32), .weight = VECTOR(1, 2, 3)));
    assert_error(REEL_ERROR_ARGUMENT, "cross_entropy", "4294967296", "out of range");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(under_autocast_the_gradient_is_the_only_large_tensor),
        CASE(channels_last_logits_are_not_copied),
        CASE(many_classes_in_pieces_match_the_definition),
        CASE(a_class_of_no_weight_may_be_impossible),
        CASE(an_ignored_row_may_be_all_minus_infinity),
        CASE(the_mean_over_no_weight_is_zero),
        CASE(smoothing_keeps_its_precision_beside_large_logits),
        CASE(invalid_arguments),
    };
    reel_set_threads(1); /* each thread has scratch memory of its own */
    return cmocka_run_group_tests(tests, NULL, NULL);
}
