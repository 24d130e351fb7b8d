#include "tests/support/support.h"

#define CLASSES(shape, ...) TENSOR(REEL_I64, shape, __VA_ARGS__)

static void assert_metric(reel_metrics metrics, const char *name, double expected) {
    assert_int_equal(reel_metrics_compute(metrics), REEL_OK);
    double actual = reel_metrics_value(metrics, name);
    if (!(fabs(actual - expected) <= 1e-12 * fabs(expected)))
        fail_msg("%s is %.17g, not %.17g", name, actual, expected);
}

/* The targets come first, second, third, and in the last batch first. */
TEST(uneven_batches_are_weighed) {
    reel_metrics metrics = reel_metrics_new(.accuracy = true, .top_k = 2, .perplexity = true);
    assert_true(isnan(reel_metrics_value(metrics, "loss")));
    reel_metrics_update(metrics, .loss = VECTOR(2), .count = 3,
                        .output = TENSOR(REEL_BF16, REEL_SHAPE(3, 3), 3, 2, 1, 1, 3, 2, 2, 1, 3),
                        .target = TENSOR(REEL_U8, REEL_SHAPE(3), 0, 2, 1));
    reel_metrics_update(metrics, .loss = VECTOR(6), .count = 1,
                        .output = TENSOR(REEL_F32, REEL_SHAPE(1, 3), 0, 0, 1),
                        .target = CLASSES(REEL_SHAPE(1), 2));
    reel_metrics_update(metrics, .loss = VECTOR(NAN), .count = 0,
                        .output = reel_zeros(REEL_SHAPE(0, 3), REEL_F32),
                        .target = reel_zeros(REEL_SHAPE(0), REEL_I64));
    assert_metric(metrics, "loss", 3);
    assert_metric(metrics, "accuracy", 0.5);
    assert_metric(metrics, "top_2", 0.75);
    assert_metric(metrics, "perplexity", exp(3));
    assert_string_equal(reel_metrics_name(metrics, reel_metrics_count(metrics) - 1), "perplexity");

    reel_metrics_reset(metrics);
    reel_metrics_compute(metrics);
    assert_true(isnan(reel_metrics_value(metrics, "accuracy")));
}

TEST(ties_go_to_the_lower_class_and_nan_misses) {
    reel_metrics metrics = reel_metrics_new(.accuracy = true, .top_k = 5);
    reel_metrics_update(metrics,
                        .output = TENSOR(REEL_F32, REEL_SHAPE(4, 2), 1, 1, 1, 1, NAN, 0, 1, NAN),
                        .target = CLASSES(REEL_SHAPE(4), 0, 1, 0, 0));
    assert_metric(metrics, "accuracy", 0.25);
    assert_metric(metrics, "top_5", 0.75);
}

TEST(sequences_leave_out_ignored_targets) {
    reel_tensor scores = TENSOR(REEL_F32, REEL_SHAPE(2, 3, 2), 1, 0, 0, 1, 1, 0, 0, 1, 0, 1, 1, 0);
    reel_tensor target = CLASSES(REEL_SHAPE(2, 3), 0, 1, -100, 0, 1, 0);
    reel_tensor layouts[] = {scores, reel_transpose(scores, 1, 2)};
    for (int i = 0; i < 2; i++) {
        reel_metrics metrics = reel_metrics_new(.accuracy = true);
        reel_metrics_update(metrics, .output = layouts[i], .target = target);
        assert_metric(metrics, "accuracy", 4.0 / 5);
        /* As long as there are classes, and so ambiguous, but for the batch before. */
        reel_metrics_update(metrics, .output = reel_slice(layouts[i], 1 + i, 0, 2, 1),
                            .target = reel_slice(target, 1, 0, 2, 1));
        assert_metric(metrics, "accuracy", 7.0 / 9);
    }
}

TEST(probabilities_stand_for_their_likeliest_class) {
    reel_metrics metrics = reel_metrics_new(.accuracy = true);
    reel_metrics_update(metrics, .output = TENSOR(REEL_F32, REEL_SHAPE(2, 2), 1, 0, 1, 0),
                        .target = TENSOR(REEL_F32, REEL_SHAPE(2, 2), 0.7, 0.3, 0.4, 0.6));
    assert_metric(metrics, "accuracy", 0.5);
}

static reel_tensor absolute_errors(void *context, const reel_prediction *seen) {
    (void)context;
    return reel_abs(reel_sub(seen->output, seen->target));
}

static reel_tensor overlap_and_size(void *context, const reel_prediction *seen) {
    (void)context;
    reel_tensor both[] = {reel_mul(seen->output, seen->target),
                          reel_add(seen->output, seen->target)};
    return reel_sum(reel_stack(both, 2, 0), REEL_AXES(1), false);
}

static double f1(void *context, const double *totals) {
    (void)context;
    return 2 * totals[0] / totals[1];
}

/* 2 true positives, 1 false one and 2 false negatives. */
TEST(metrics_of_ones_own) {
    reel_metrics metrics = reel_metrics_new();
    reel_metrics_add(metrics, "error", absolute_errors);
    reel_metrics_add(metrics, "f1", overlap_and_size, .sums = 2, .finish = f1);
    reel_metrics_update(metrics, .output = VECTOR(1, 1, 0, 0, 0), .target = VECTOR(1, 0, 1, 1, 0));
    reel_metrics_update(metrics, .output = VECTOR(1), .target = VECTOR(1));
    assert_metric(metrics, "error", 3.0 / 6);
    assert_metric(metrics, "f1", 4.0 / 7);
}

TEST(bad_input_is_named_and_adds_nothing) {
    reel_metrics metrics = reel_metrics_new(.accuracy = true);
    reel_tensor scores = reel_zeros(REEL_SHAPE(2, 2, 2), REEL_F32), one = VECTOR(1);
    reel_metrics_update(metrics, .loss = one);
    assert_error(REEL_ERROR_ARGUMENT, "details->output");
    reel_metrics_update(metrics, .loss = one, .output = scores,
                        .target = reel_zeros(REEL_SHAPE(2, 2), REEL_I64));
    assert_error(REEL_ERROR_SHAPE, ".class_axis");
    reel_metrics_update(metrics, .loss = one, .output = scores,
                        .target = reel_zeros(REEL_SHAPE(3), REEL_I64));
    assert_error(REEL_ERROR_SHAPE, "[2, 2, 2]", "[3]");
    reel_metrics_compute(metrics);
    assert_true(isnan(reel_metrics_value(metrics, "loss")));

    reel_metrics_value(metrics, "auc");
    assert_error(REEL_ERROR_ARGUMENT, "\"auc\"");
    reel_metrics_add(metrics, "loss", absolute_errors);
    assert_error(REEL_ERROR_ARGUMENT, "already");
    reel_metrics_add(metrics, "f1", overlap_and_size, .sums = 2);
    assert_error(REEL_ERROR_ARGUMENT, ".finish");
    metrics = reel_metrics_new();
    reel_metrics_add(metrics, "f1", overlap_and_size, .sums = 3, .finish = f1);
    reel_metrics_update(metrics, .output = one, .target = one);
    assert_error(REEL_ERROR_SHAPE, "\"f1\" gave 2 sums");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(uneven_batches_are_weighed),
        CASE(ties_go_to_the_lower_class_and_nan_misses),
        CASE(sequences_leave_out_ignored_targets),
        CASE(probabilities_stand_for_their_likeliest_class),
        CASE(metrics_of_ones_own),
        CASE(bad_input_is_named_and_adds_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
