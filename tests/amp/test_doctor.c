/* What the doctor reports and advises, on models whose numbers can be worked out by hand. */
#include "tests/support/support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct subject {
    reel_module model;
    reel_tensor x;
    reel_tensor (*ending)(reel_tensor y); /* NULL for a sum */
    int calls, fails_at;
} subject;

static reel_tensor times(double factor, reel_tensor x) { return reel_mul(x, reel_scalar(factor)); }
static reel_tensor total(reel_tensor x) { return reel_sum(x, REEL_ALL_AXES, false); }

static reel_tensor loss_of(void *context) {
    subject *it = context;
    reel_tensor y = reel_forward(it->model, it->x);
    if (++it->calls == it->fails_at) reel_fail(REEL_ERROR_IO, "the batch is gone");
    return it->ending ? it->ending(y) : total(y);
}

#define EXAMINE(it, ...) reel_doctor((it).model, loss_of, &(it), __VA_ARGS__)

static reel_module scaling(double factor) {
    return reel_nn_linear(4, 4, .weight = times(factor, reel_eye(4, 4, REEL_F32)), .bias = false);
}

#define ROW(...) TENSOR(REEL_F32, REEL_SHAPE(1, 4), __VA_ARGS__)

static const reel_layer_report *layer(const reel_diagnosis *diagnosis, const char *path) {
    assert_ok();
    for (int i = 0; i < diagnosis->layer_count; i++)
        if (strcmp(diagnosis->layers[i].path, path) == 0) return &diagnosis->layers[i];
    fail_msg("there is no layer '%s'", path);
    abort();
}

static void assert_policy(const reel_diagnosis *diagnosis, const char *expected) {
    char text[512] = "";
    assert_ok();
    FILE *stream = fmemopen(text, sizeof text, "w");
    reel_policy_print(diagnosis->policy, stream);
    fclose(stream);
    assert_string_equal(text, expected);
}

static void assert_printed(const reel_diagnosis *diagnosis, const char *part) {
    char text[8192] = "";
    FILE *stream = fmemopen(text, sizeof text, "w");
    assert_int_equal(reel_diagnosis_print(diagnosis, stream), REEL_OK);
    fclose(stream);
    if (!strstr(text, part)) fail_msg("'%s' is not in\n%s", part, text);
}

/* Forward, a layer here rounds 4 inputs, 16 weights and 4 outputs. */
TEST(shares_are_counted_for_each_layer_on_sound_inputs) {
    subject it = {reel_sequential(scaling(1000), scaling(1e-3), scaling(1)), ROW(100, 70, 1, 1e-9)};
    const reel_diagnosis *found = EXAMINE(it, .dtype = REEL_F16);
    const reel_layer_report *first = layer(found, "0"), *second = layer(found, "1");
    assert_int_equal(first->forward.values, 24);
    assert_float_equal(first->forward.overflowed, 2.0 / 24, 1e-9);
    assert_float_equal(first->forward.flushed, 1.0 / 24, 1e-9);
    assert_float_equal(first->forward.largest, 1e5, 0);
    assert_float_equal(second->forward.overflowed, 2.0 / 24, 1e-9);
    assert_float_equal(layer(found, "2")->forward.overflowed, 0, 0);
    assert_string_equal(first->kind, "Linear");
    assert_false(isfinite(found->before.loss));
    assert_float_equal(found->fp32_loss, 171, 1e-4);
    assert_float_equal(found->advised.loss, 171, 1e-4);
    assert_int_equal(found->verdict, REEL_VERDICT_TREATED);
    assert_int_equal(found->advised.low_products, 1);
    assert_policy(found, "module 0 fp32\nmodule 1 fp32\n");
    assert_printed(found, "1.0e+05     8.3%    4.2%");
    assert_printed(found, "1 of 3 products");
}

/* bf16 rounds 1 + 2^-8 to 1. The second layer then has nothing to round. */
TEST(a_layer_is_charged_only_with_its_own_error) {
    double x = 1 + 0x1p-8;
    subject it = {reel_sequential(scaling(1), scaling(2)), ROW(x, x, x, x)};
    const reel_diagnosis *found = EXAMINE(it, .dtype = REEL_BF16);
    assert_float_equal(layer(found, "0")->error, 0x1p-8 / x, 1e-9);
    assert_float_equal(layer(found, "1")->error, 0, 0);
    assert_float_equal(layer(found, "1")->gradient_error, 0x1p-8 / x, 1e-9);
    assert_int_equal(found->verdict, REEL_VERDICT_SOUND);
    assert_float_equal(found->loss_scale, 1, 0);
    assert_policy(found, "");
    assert_policy(EXAMINE(it, .dtype = REEL_BF16, .tolerance = 1e-3),
                  "module 0 fp32\nmodule 1 fp32\n");
}

static reel_tensor cancelling(reel_tensor x) {
    return reel_sub(reel_add(x, reel_scalar(1000)), reel_scalar(1000));
}

TEST(cancellation_within_a_layer_is_its_error) {
    subject it = {reel_sequential(scaling(1), reel_nn_function(cancelling)), ROW(1, 1, 1, 1)};
    const reel_diagnosis *found = EXAMINE(it, .dtype = REEL_BF16);
    assert_float_equal(layer(found, "1")->error, 1, 0);
    assert_int_equal(layer(found, "1")->kept_for, REEL_AILMENT_ERROR);
    assert_policy(found, "module 1 fp32\n");
}

TEST(a_layer_near_the_limit_is_kept_unless_no_headroom_is_asked) {
    subject it = {reel_sequential(scaling(1), scaling(300)), ROW(100, 1, 1, 1)};
    assert_int_equal(layer(EXAMINE(it, .headroom = 4), "1")->kept_for, REEL_AILMENT_NO_HEADROOM);
    assert_policy(EXAMINE(it, .headroom = 1), "");
}

static reel_tensor tiny_sum(reel_tensor y) { return times(1e-9, total(y)); }

TEST(gradients_are_judged_at_the_present_scale_and_the_advised_one) {
    subject it = {reel_sequential(scaling(1), scaling(1)), ROW(1, 2, 3, 4), tiny_sum};
    const reel_diagnosis *found = EXAMINE(it, .dtype = REEL_F16);
    assert_float_equal(layer(found, "0")->backward.flushed, 1, 0);
    assert_float_equal(layer(found, "0")->advised_backward.flushed, 0, 0);
    assert_float_equal(found->before.gradient_error, 1, 0);
    assert_true(found->advised.gradient_error < 1e-3);
    assert_true(1e-9 * found->loss_scale > 0x1p-14 && 1e-9 * found->loss_scale < 65504 / 4.0);
    found = EXAMINE(it, .amp = reel_amp_new(.dtype = REEL_F16, .init_scale = 0x1p50));
    assert_float_equal(layer(found, "0")->backward.overflowed, 1, 0);
    assert_true(isnan(found->before.gradient_error));
    assert_policy(found, "");
}

static reel_tensor damp(reel_tensor x) {
    return reel_scale_gradient(reel_cast(x, REEL_F32), 1e-13);
}
static reel_tensor huge_sum(reel_tensor y) { return times(1e3, total(y)); }

TEST(a_layer_that_no_common_scale_suits_is_kept) {
    subject it = {reel_sequential(scaling(1), reel_nn_function(damp), scaling(1), scaling(1)),
                  ROW(1, 2, 3, 4), huge_sum};
    const reel_diagnosis *found = EXAMINE(it, .dtype = REEL_F16);
    assert_int_equal(layer(found, "0")->kept_for, REEL_AILMENT_GRADIENT_RANGE);
    assert_true(layer(found, "0")->gradient_error < 1e-3);
    assert_policy(found, "module 0 fp32\n");
}

static reel_tensor squares(reel_tensor y) { return total(reel_mul(y, y)); }
static reel_tensor similarity(reel_tensor y) {
    return total(reel_matmul(y, reel_transpose(y, 0, 1)));
}

TEST(overflow_in_the_loss_function_is_cured_too) {
    subject it = {reel_sequential(scaling(1), scaling(1), scaling(1)), ROW(300, 1, 1, 1), squares};
    const reel_diagnosis *found = EXAMINE(it, .dtype = REEL_F16);
    assert_true(layer(found, "")->forward.overflowed > 0);
    assert_int_equal(layer(found, "2")->kept_for, REEL_AILMENT_ELSEWHERE);
    assert_policy(found, "module 2 fp32\n");
    it.ending = similarity;
    assert_policy(EXAMINE(it, .dtype = REEL_F16), "op matmul fp32\n");
}

static reel_tensor hide_some(reel_tensor x, double value) {
    reel_tensor masked = reel_masked_fill(x, reel_gt(x, reel_scalar(2.5)), value);
    return reel_slice(reel_softmax(times(0.5, masked), -1), 1, 0, 1, 1);
}
static reel_tensor hide_with_infinity(reel_tensor x) { return hide_some(x, -INFINITY); }
static reel_tensor hide_with_the_lowest(reel_tensor x) { return hide_some(x, -65504); }

TEST(a_mask_is_no_overflow) {
    subject it = {reel_sequential(scaling(1)), ROW(1, 2, 3, 4), hide_with_infinity};
    assert_policy(EXAMINE(it, .dtype = REEL_F16), "");
    it.ending = hide_with_the_lowest;
    assert_policy(EXAMINE(it, .dtype = REEL_F16), "");
}

/* No policy reaches the pointwise ops of the loss function. */
static reel_tensor half_squares(reel_tensor y) { return squares(reel_cast(y, REEL_F16)); }

TEST(it_says_so_when_no_policy_helps) {
    subject it = {reel_sequential(scaling(1), reel_nn_function(reel_log)), ROW(1, -1, 1, 1)};
    const reel_diagnosis *found = EXAMINE(it, .dtype = REEL_F16);
    assert_policy(found, "");
    assert_int_equal(found->verdict, REEL_VERDICT_FP32_FAILS);
    assert_printed(found, "fp32 fails too: log: forward: output 0 has NaN at [0, 1]");
    assert_printed(found, "(in module 1)");

    it = (subject){scaling(1), ROW(1, 300, 1, 1), half_squares};
    found = EXAMINE(it, .dtype = REEL_F16);
    assert_policy(found, "");
    assert_int_equal(found->verdict, REEL_VERDICT_INCURABLE);
    assert_printed(found, "No policy helps: mul: forward: output 0 has +inf at [0, 1]");
}

/* At a scale of 448, E4M3 rounds 0.5 and 1 exactly, 0.3 to 128 / 448, and 1e-7 to zero. */
TEST(fp8_is_examined_with_its_own_scales) {
    subject it = {reel_sequential(scaling(1)), ROW(1, 0.5, 0.3, 1e-7)};
    const reel_diagnosis *found = EXAMINE(it, .dtype = REEL_F8_E4M3);
    const reel_layer_report *only = layer(found, "0");
    assert_float_equal(only->forward.flushed, 1.0 / 24, 1e-9);
    assert_float_equal(only->error, (0.3 - 128.0 / 448) / sqrt(1.34), 1e-3);
    assert_int_equal(only->low_products, 1);
    assert_true(only->backward.values > 0);
    assert_policy(found, "");
    assert_policy(EXAMINE(it, .dtype = REEL_F8_E4M3, .tolerance = 0.01), "module 0 fp32\n");
}

TEST(the_advice_adds_to_the_policy_that_is_in_use) {
    subject it = {reel_sequential(scaling(1), scaling(1), scaling(1e3)), ROW(100, 1, 1, 1)};
    reel_policy policy = reel_policy_new();
    reel_policy_set_module(policy, "0", REEL_BF16);
    reel_amp amp = reel_amp_new(.dtype = REEL_F16, .model = it.model, .policy = policy);
    assert_policy(EXAMINE(it, .amp = amp), "module 0 bf16\nmodule 2 fp32\n");
}

TEST(a_quantized_model_is_examined_and_not_quantized_further) {
    reel_module base = reel_sequential(reel_nn_linear(32, 32), reel_nn_linear(32, 32));
    subject it = {reel_sequential(base, reel_nn_linear(32, 1)),
                  reel_randn(REEL_SHAPE(2, 32), REEL_F32)};
    reel_freeze(reel_parameters(reel_submodule(base, "0")));
    reel_policy policy = reel_policy_new();
    reel_policy_set_module(policy, "0", REEL_I8);
    reel_amp amp = reel_amp_new(.dtype = REEL_F16, .model = it.model, .policy = policy);
    reel_freeze(reel_parameters(reel_submodule(base, "1")));
    assert_policy(EXAMINE(it, .amp = amp), "module 0 int8\n");
    assert_int_equal(reel_dtype_of(reel_module_tensor(base, "1.weight")), REEL_F32);
}

TEST(recurrent_and_recomputed_modules_are_examined) {
    reel_module inner = reel_sequential(scaling(1e3), reel_nn_layer_norm(4), reel_nn_dropout(0.25));
    reel_set_recompute(inner, true);
    subject it = {reel_sequential(inner, reel_nn_lstm(4, 4)),
                  times(100, reel_randn(REEL_SHAPE(3, 2, 4), REEL_F32))};
    const reel_diagnosis *found = EXAMINE(it, .dtype = REEL_F16);
    assert_policy(found, "module 0.0 fp32\n");
    assert_int_equal(layer(found, "0.0")->products, 1);
    assert_true(layer(found, "1")->low_products >= 3);
    assert_true(found->advised.gradient_error < 0.01);
}

/* Two micro-batches a step, with the doctor between them, whose loss function may fail. bf16
 * runs without master weights. */
static reel_tensor run_with_visit(reel_dtype dtype, bool visits, int fails_at) {
    reel_scope scope = reel_scope_open();
    reel_seed(3);
    subject it = {reel_sequential(reel_nn_linear(4, 16), reel_nn_batch_norm(16), reel_nn_relu(),
                                  reel_nn_dropout(0.5), reel_nn_linear(16, 4)),
                  NULL, squares};
    reel_amp amp = reel_amp_new(.dtype = dtype, .master_weights = dtype != REEL_BF16,
                                .model = it.model, .init_scale = 8, .growth_interval = 2);
    reel_optim adam = reel_adam(reel_parameters(it.model));
    reel_autocast(amp);
    for (int batch = 0; batch < 6; batch++) {
        it.x = reel_randn(REEL_SHAPE(8, 4), REEL_F32);
        reel_tensor loss = loss_of(&it);
        if (visits && batch == 3) {
            subject copy = {it.model, times(1e5, it.x), squares, .fails_at = fails_at};
            const reel_diagnosis *found = EXAMINE(copy, .amp = amp);
            if (fails_at) assert_error(REEL_ERROR_IO, "the batch is gone");
            assert_true(fails_at ? !found : isfinite(found->advised.loss));
        }
        reel_amp_backward(amp, loss);
        if (batch % 2) assert_true(reel_amp_step(amp, adam));
    }
    reel_tensor all[] = {reel_flatten(reel_module_tensor(it.model, "0.weight"), 0),
                         reel_module_tensor(it.model, "1.running_var"),
                         reel_rand(REEL_SHAPE(1), REEL_F32), VECTOR(reel_amp_scale(amp))};
    reel_no_grad();
    return reel_scope_return(scope, reel_cat(all, 4, 0));
}

TEST(a_visit_changes_no_bit_of_a_run) {
    reel_tensor undisturbed = run_with_visit(REEL_F16, false, 0);
    for (int fails_at = 0; fails_at <= 5; fails_at++)
        assert_same_bits(run_with_visit(REEL_F16, true, fails_at), undisturbed);
    assert_same_bits(run_with_visit(REEL_F8_E4M3, true, 0), run_with_visit(REEL_F8_E4M3, false, 0));
    assert_same_bits(run_with_visit(REEL_BF16, true, 0), run_with_visit(REEL_BF16, false, 0));
}

static reel_tensor meddle(void *context) {
    subject *it = context;
    reel_assign(it->x, times(2, it->x));
    reel_tensor loss = loss_of(it);
    reel_eval(it->model);
    return loss;
}

TEST(modes_and_the_callers_state_are_left_alone) {
    subject it = {reel_sequential(scaling(1), reel_nn_dropout(0.5)), ROW(1, 2, 3, 4)};
    reel_tensor weight = reel_module_tensor(it.model, "0.weight");
    reel_detect_anomalies(true);
    reel_no_grad();
    const reel_diagnosis *found = reel_doctor(it.model, meddle, &it, .state = it.x);
    assert_policy(found, "");
    assert_float_equal(found->advised.loss, found->fp32_loss, 0);
    assert_int_equal(found->runs, it.calls);
    assert_true(reel_is_training(reel_submodule(it.model, "1")));
    assert_values(it.x, 0, 1, 2, 3, 4);
    assert_null(reel_grad(weight));
}

TEST(running_out_of_memory_leaves_the_model_as_it_was) {
    subject it = {reel_sequential(scaling(1e5), reel_nn_batch_norm(4)),
                  reel_materialize(reel_randn(REEL_SHAPE(64, 4), REEL_F32)), squares};
    reel_tensor mean = reel_materialize(reel_module_tensor(it.model, "1.running_mean"));
    int failures = 0;
    for (bool done = false; !done; failures += !done) {
        reel_scope scope = reel_scope_open();
        size_t live = reel_memory(test_device(), REEL_MEMORY_LIVE);
        reel_set_memory_limit(test_device(), live + 256 * (size_t)failures);
        done = EXAMINE(it, .gradient_tolerance = INFINITY) != NULL;
        reel_set_memory_limit(test_device(), SIZE_MAX);
        if (!done) assert_error(REEL_ERROR_MEMORY, "out of memory");
        assert_values(mean, 0, 0, 0, 0, 0);
        reel_scope_close(scope);
    }
    assert_true(failures > 8);
}

static reel_tensor whole(reel_tensor y) { return y; }
static reel_tensor with_backward(reel_tensor y) {
    reel_backward(total(y));
    return total(y);
}
static reel_tensor with_autocast(void *it) {
    reel_autocast(reel_amp_new(.dtype = REEL_F16));
    return loss_of(it);
}

TEST(misuse_is_named) {
    subject it = {scaling(1), ROW(1, 2, 3, 4)};
    assert_null(reel_doctor(NULL, loss_of, &it));
    assert_error(REEL_ERROR_ARGUMENT, "doctor", "a model and a loss function");
    EXAMINE(it, .dtype = REEL_F64);
    assert_error(REEL_ERROR_DTYPE, "not fp64");
    EXAMINE(it, .headroom = 0.5);
    assert_error(REEL_ERROR_ARGUMENT, "headroom");
    EXAMINE(it, .tolerance = NAN);
    assert_error(REEL_ERROR_ARGUMENT, "tolerance");
    reel_doctor(it.model, with_autocast, &it);
    assert_error(REEL_ERROR_ARGUMENT, "must not call reel_autocast");
    reel_doctor(it.model, meddle, &it);
    assert_error(REEL_ERROR_ARGUMENT, "gave 20 and then 40", "the same batch");
    it.ending = whole;
    EXAMINE(it, .dtype = REEL_F16);
    assert_error(REEL_ERROR_SHAPE, "one floating-point value, not f32[1, 4]");
    it.ending = with_backward;
    EXAMINE(it, .dtype = REEL_F16);
    assert_error(REEL_ERROR_GRADIENT, "not run backward");
    assert_null(reel_grad(reel_module_tensor(it.model, "weight")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(shares_are_counted_for_each_layer_on_sound_inputs),
        CASE(a_layer_is_charged_only_with_its_own_error),
        CASE(cancellation_within_a_layer_is_its_error),
        CASE(a_layer_near_the_limit_is_kept_unless_no_headroom_is_asked),
        CASE(gradients_are_judged_at_the_present_scale_and_the_advised_one),
        CASE(a_layer_that_no_common_scale_suits_is_kept),
        CASE(overflow_in_the_loss_function_is_cured_too),
        CASE(a_mask_is_no_overflow),
        CASE(it_says_so_when_no_policy_helps),
        CASE(fp8_is_examined_with_its_own_scales),
        CASE(the_advice_adds_to_the_policy_that_is_in_use),
        CASE(a_quantized_model_is_examined_and_not_quantized_further),
        CASE(recurrent_and_recomputed_modules_are_examined),
        CASE(a_visit_changes_no_bit_of_a_run),
        CASE(modes_and_the_callers_state_are_left_alone),
        CASE(running_out_of_memory_leaves_the_model_as_it_was),
        CASE(misuse_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
