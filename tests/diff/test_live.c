/* Live comparisons, and mistakes that are planted for each kind of comparison to find. */
#include "autograd/expression.h"
#include "diff/compare/result.h"
#include "tests/diff/specimen.h"

#include <string.h>

typedef struct planting {
    fault_kind fault;
    reel_diff_phase phase;
    const char *module, *what;
} planting;

static const planting plantings[] = {
    {WRONG_EPSILON, REEL_DIFF_FORWARD, "blocks.1.norm2", "output"},
    {TRANSPOSED_WEIGHT, REEL_DIFF_FORWARD, "blocks.1.attn.proj", "output"},
    {OTHER_GELU, REEL_DIFF_FORWARD, "blocks.1.act", "output"},
    {OTHER_GELU_INLINE, REEL_DIFF_FORWARD, "blocks.1", "input of blocks.1.norm2"},
    {NO_ATTENTION_SCALE, REEL_DIFF_FORWARD, "blocks.1.attn", "input of blocks.1.attn.proj"},
    {NO_CAUSAL_MASK, REEL_DIFF_FORWARD, "blocks.1.attn", "input of blocks.1.attn.proj"},
    {WRONG_INPUT_GRADIENT, REEL_DIFF_BACKWARD, "blocks.1.gate", "gradient of input"},
    {WRONG_WEIGHT_GRADIENT, REEL_DIFF_BACKWARD, "blocks.1.gate", "gradient of blocks.1.gate.gain"},
    {DETACHED_BRANCH, REEL_DIFF_BACKWARD, "blocks.1", "gradient of output of blocks.1.attn"},
    {SMOOTHED_LOSS, REEL_DIFF_BACKWARD, "", "gradient of output of the model"},
    {WRONG_MOMENTUM, REEL_DIFF_UPDATE, "bn", "bn.running_mean"},
    {COUPLED_DECAY, REEL_DIFF_UPDATE, "blocks.1.fc1", "exp_avg of blocks.1.fc1.weight"},
    {NO_BIAS_CORRECTION, REEL_DIFF_UPDATE, "blocks.1.fc2", "change of blocks.1.fc2.weight"},
};
static const planting *const plantings_end = plantings + RL_COUNT(plantings);

static void expect_found(reel_diff diff, const planting *planted) {
    assert_ok();
    reel_divergence first = reel_diff_first(diff, REEL_DIFF_ANY_PHASE);
    if (first.cause == REEL_CAUSE_VALUES && first.phase == planted->phase && first.step == 0 &&
        strcmp(first.module, planted->module) == 0 && strcmp(first.what, planted->what) == 0)
        return;
    reel_diff_print(diff, stderr, REEL_DIFF_TEXT);
    fail_msg("fault %d is in %s of '%s'", planted->fault, planted->what, planted->module);
}

static int modules_that_diverge(reel_diff diff) {
    const rl_diff *result = rl_use(diff, &rl_diff_class);
    int count = 0;
    for (const rl_diff_module *m = result->root; m; m = rl_diff_next_module(m)) {
        bool diverges = false;
        for (int phase = 0; phase < RL_DIFF_PHASES; phase++)
            diverges |= m->cells[phase].diverged > 0;
        count += diverges;
    }
    return count;
}

/* B is a second implementation with other weights, so rounding differs all the way. */
static reel_diff against_live(fault_kind fault, bool single_step, int64_t steps) {
    specimen a = specimen_new(NO_FAULT, false, 1), b = specimen_new(fault, true, 2);
    return reel_diff_models(a.model, b.model, .loss = specimen_loss, .context = &b,
                            .optim_a = a.optim, .optim_b = b.optim, .single_step = single_step,
                            .steps = steps);
}

static void record_reference(int64_t steps) {
    specimen a = specimen_new(NO_FAULT, false, 1);
    specimen_record(&a, "a.h5", steps);
}

/* With no .loss, the recording gives the inputs and the gradients. */
static reel_diff against_recording(fault_kind fault, bool single_step) {
    specimen b = specimen_new(fault, true, 2);
    return reel_diff_recording("a.h5", b.model,
                               .loss = fault == SMOOTHED_LOSS ? specimen_loss : NULL, .context = &b,
                               .optim_b = b.optim, .single_step = single_step);
}

static reel_diff between_files(fault_kind fault, int64_t steps) {
    specimen b = specimen_new(fault, true, 1);
    specimen_record(&b, "b.h5", steps);
    return reel_diff_files("a.h5", "b.h5");
}

TEST(a_correct_second_implementation_passes_in_every_way) {
    record_reference(3);
    assert_no_divergence(between_files(NO_FAULT, 3));
    for (int single_step = 0; single_step < 2; single_step++) {
        assert_no_divergence(against_live(NO_FAULT, single_step, 4));
        assert_no_divergence(against_recording(NO_FAULT, single_step));
    }
}

TEST(two_recordings_show_each_fault) {
    record_reference(1);
    for (const planting *p = plantings; p < plantings_end; p++)
        expect_found(between_files(p->fault, 1), p);
}

TEST(two_models_show_each_fault) {
    for (const planting *p = plantings; p < plantings_end; p++)
        expect_found(against_live(p->fault, false, 1), p);
}

TEST(single_steps_confine_each_fault_to_its_module) {
    assert_true(modules_that_diverge(against_live(TRANSPOSED_WEIGHT, false, 1)) > 10);
    record_reference(1);
    for (const planting *p = plantings; p < plantings_end; p++) {
        reel_diff diffs[] = {against_live(p->fault, true, 2), against_recording(p->fault, true)};
        for (int i = 0; i < RL_COUNT(diffs); i++) {
            expect_found(diffs[i], p);
            assert_int_equal(modules_that_diverge(diffs[i]), 1);
        }
    }
}

static reel_module with_dropout(void) {
    return reel_sequential(reel_nn_linear(8, 8), reel_nn_dropout(0.5), reel_nn_gelu(),
                           reel_nn_linear(8, 3));
}

static reel_tensor batch(void) { return reel_randn(REEL_SHAPE(5, 8), REEL_F32); }

TEST(both_sides_draw_the_same_numbers_and_fusion_changes_no_bit) {
    reel_tensor x = batch();
    reel_module a = with_dropout(), b = with_dropout();
    reel_seed(3);
    assert_no_divergence(
        reel_diff_models(a, b, .input = x, .unfused_b = true, .rtol = 0, .steps = 2));
    reel_tensor next = batch();
    reel_seed(3);
    assert_same_bits(next, batch());
    assert_null(reel_grad(reel_module_tensor(b, "0.weight")));
}

static reel_tensor noting_fusion(void *context, reel_module model, int64_t step) {
    (void)step;
    int *seen = context;
    *seen = 10 * *seen + 1 + rl_fusion_is_on();
    return reel_sum(reel_forward(model, batch()), REEL_ALL_AXES, false);
}

TEST(each_side_has_its_own_fusion_switch) {
    bool before = rl_fusion_is_on();
    int seen = 0;
    reel_module net = with_dropout();
    reel_set_fusion(true);
    assert_no_divergence(
        reel_diff_models(net, net, .loss = noting_fusion, .context = &seen, .unfused_a = true));
    assert_int_equal(seen, 12);
    assert_true(rl_fusion_is_on());
    reel_set_fusion(before);
}

TEST(fp16_passes_by_its_own_tolerance_after_its_scale_has_backed_off) {
    specimen a = specimen_new(NO_FAULT, false, 1), b = specimen_new(NO_FAULT, false, 2);
    reel_amp fp16 = reel_amp_new(.dtype = REEL_F16, .init_scale = 1 << 22);
    for (int single_step = 0; single_step < 2; single_step++)
        assert_no_divergence(reel_diff_models(a.model, b.model, .loss = specimen_loss,
                                              .amp_b = fp16, .optim_a = a.optim, .optim_b = b.optim,
                                              .single_step = single_step, .steps = 2));
    assert_true(reel_amp_scale(fp16) < 1 << 22);
    assert_int_equal(reel_optim_steps(b.optim), 4);
    assert_values(reel_module_tensor(b.model, "bn.num_batches_tracked"), 0, 4);

    reel_diff strict =
        reel_diff_models(a.model, a.model, .loss = specimen_loss, .amp_b = fp16, .rtol = 1e-5);
    assert_string_equal(reel_diff_first(strict, REEL_DIFF_ANY_PHASE).module, "stem");
}

TEST(an_overflow_in_fp16_is_placed) {
    reel_module net = reel_sequential(reel_nn_linear(8, 8), reel_nn_linear(8, 8), reel_nn_tanh());
    reel_init_constant(reel_module_tensor(net, "1.weight"), 6e4);
    reel_amp fp16 = reel_amp_new(.dtype = REEL_F16);
    reel_divergence first = reel_diff_first(
        reel_diff_models(net, net, .input = batch(), .amp_b = fp16), REEL_DIFF_ANY_PHASE);
    assert_int_equal(first.cause, REEL_CAUSE_NOT_FINITE);
    assert_string_equal(first.module, "1");
}

typedef struct conv1d {
    reel_tensor kernel;
} conv1d;

static reel_tensor by_columns(void *self, reel_tensor x) {
    return reel_matmul(x, ((conv1d *)self)->kernel);
}

static reel_module renamed_and_transposed(void) {
    conv1d layer = {reel_zeros(REEL_SHAPE(8, 8), REEL_F32)};
    reel_module module = reel_module_new("Conv1D", &layer, sizeof layer, .forward = by_columns);
    reel_add_parameter(module, "kernel", layer.kernel);
    return reel_sequential(reel_nn_identity(), module);
}

TEST(weights_and_state_are_copied_through_the_map) {
    reel_module a = reel_sequential(reel_nn_linear(8, 8, .bias = false));
    reel_module b = renamed_and_transposed();
    reel_optim adam_a = reel_adam(reel_parameters(a)), adam_b = reel_adam(reel_parameters(b));
    for (int single_step = 0; single_step < 2; single_step++)
        assert_no_divergence(reel_diff_models(a, b, .input = batch(), .optim_a = adam_a,
                                              .optim_b = adam_b, .single_step = single_step,
                                              .rename = "0=1 weight=kernel",
                                              .transpose = "0.weight", .steps = 3));
    reel_diff forgotten = reel_diff_models(a, b, .input = batch(), .rename = "0=1 weight=kernel");
    assert_int_equal(reel_diff_first(forgotten, REEL_DIFF_ANY_PHASE).phase, REEL_DIFF_FORWARD);
    assert_string_equal(reel_diff_first(forgotten, REEL_DIFF_ANY_PHASE).module, "0");
}

/* B's rate is a hundredth too high, which only a copy before each step takes back. */
static double distance_after_three_steps(reel_diff_copy copy, reel_diff_phase first) {
    reel_module a = reel_nn_linear(8, 1), b = reel_nn_linear(8, 1);
    reel_diff diff = reel_diff_models(
        a, b, .input = reel_ones(REEL_SHAPE(1, 8), REEL_F32), .copy = copy,
        .optim_a = reel_lion(reel_parameters(a), .lr = 1, .beta1 = 0),
        .optim_b = reel_lion(reel_parameters(b), .lr = 1.01, .beta1 = 0), .steps = 3);
    assert_int_equal(reel_diff_first(diff, REEL_DIFF_ANY_PHASE).phase, first);
    return reel_diff_first(diff, REEL_DIFF_FORWARD).error;
}

TEST(weights_are_copied_before_every_step_or_once_or_never) {
    assert_true(distance_after_three_steps(REEL_COPY_EVERY_STEP, REEL_DIFF_UPDATE) == 0);
    assert_float_equal(distance_after_three_steps(REEL_COPY_ONCE, REEL_DIFF_UPDATE), 0.09, 1e-5);
    assert_true(distance_after_three_steps(REEL_COPY_NEVER, REEL_DIFF_START) > 0);
}

typedef struct residual {
    reel_module skip, body;
} residual;

static reel_tensor residual_forward(void *self, reel_tensor x) {
    const residual *r = self;
    return reel_add(reel_forward(r->skip, x), reel_forward(r->body, reel_forward(r->body, x)));
}

static reel_module shared_and_recomputed(void) {
    residual r = {reel_nn_identity(), reel_sequential(reel_nn_linear(8, 8), reel_nn_batch_norm(8))};
    reel_module module = reel_module_new("Residual", &r, sizeof r, .forward = residual_forward);
    reel_add_module(module, "skip", r.skip);
    reel_add_module(module, "body", r.body);
    reel_set_recompute(module, true);
    return reel_sequential(reel_nn_linear(8, 8), module);
}

static reel_tensor energy(reel_module model) {
    return reel_mean(reel_sin(reel_forward(model, batch())), REEL_ALL_AXES, false);
}

TEST(a_replay_follows_accumulation_twin_calls_validation_and_skipped_steps) {
    reel_module a = shared_and_recomputed();
    reel_optim sgd = reel_sgd(reel_parameters(a), .lr = 0.1, .momentum = 0.9);
    reel_amp amp = reel_amp_new(.dtype = REEL_F32, .scaling = REEL_SCALING_STATIC, .init_scale = 8);
    reel_recorder recorder = reel_record(a, "a.h5", .optim = sgd);
    for (int step = 0; step < 3; step++) {
        reel_tensor twice = energy(a);
        reel_amp_backward(amp, twice, .retain_graph = true);
        reel_amp_backward(amp, reel_mul(twice, reel_scalar(step == 1 ? INFINITY : 2)));
        reel_amp_backward(amp, reel_mul(energy(a), energy(a)));
        reel_eval(a);
        energy(a);
        reel_train(a);
        assert_int_equal(reel_amp_step(amp, sgd), step != 1);
        reel_record_step(recorder);
    }
    reel_record_stop(recorder);
    for (int single_step = 0; single_step < 2; single_step++) {
        reel_module b = shared_and_recomputed();
        assert_no_divergence(reel_diff_recording(
            "a.h5", b, .optim_b = reel_sgd(reel_parameters(b), .lr = 0.1, .momentum = 0.9),
            .single_step = single_step));
        assert_true(reel_is_training(b));
    }
}

static reel_tensor no_loss(void *context, reel_module model, int64_t step) {
    (void)context, (void)model, (void)step;
    return NULL;
}

TEST(mistakes_in_the_call_are_named) {
    reel_module a = with_dropout(), b = with_dropout();
    reel_optim sgd = reel_sgd(reel_parameters(a));
    reel_tensor x = batch();
    assert_false(reel_diff_equal(reel_diff_models(a, b)));
    assert_error(REEL_ERROR_ARGUMENT, "either .input or .loss");
    reel_diff_models(a, b, .loss = no_loss);
    assert_error(REEL_ERROR_ARGUMENT, ".loss returned NULL");
    reel_diff_models(a, a, .input = x, .optim_a = sgd, .optim_b = sgd);
    assert_error(REEL_ERROR_ARGUMENT, "an optimizer of its own");
    reel_diff_models(a, b, .input = x, .optim_b = sgd);
    assert_error(REEL_ERROR_ARGUMENT, "trains none of this model");
    reel_diff_models(a, a, .input = x, .copy = REEL_COPY_ONCE);
    assert_error(REEL_ERROR_ARGUMENT, "REEL_COPY_EVERY_STEP");
    reel_diff_models(a, reel_sequential(reel_nn_linear(7, 8)), .input = x);
    assert_error(REEL_ERROR_SHAPE, "in module 0");
    reel_diff_models(a, reel_sequential(reel_nn_linear(8, 3)), .input = x);
    assert_error(REEL_ERROR_SHAPE, "0.weight", "[8, 8]", "[3, 8]");
    reel_diff_recording("absent.h5", b);
    assert_error(REEL_ERROR_IO, "absent.h5");
    reel_record_step(reel_record(a, "a.h5", .steps = 1));
    reel_diff_recording("a.h5", b, .input = x);
    assert_error(REEL_ERROR_ARGUMENT, "side A is a recording");
    reel_diff_recording("a.h5", b, .steps = 2);
    assert_error(REEL_ERROR_ARGUMENT, "has 1 steps");
    reel_diff_recording("a.h5", b);
    assert_error(REEL_ERROR_ARGUMENT, "no input of the model itself");
    assert_no_divergence(reel_diff_models(a, b, .input = x));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILE_CASE(a_correct_second_implementation_passes_in_every_way),
        FILE_CASE(two_recordings_show_each_fault),
        FILE_CASE(two_models_show_each_fault),
        FILE_CASE(single_steps_confine_each_fault_to_its_module),
        FILE_CASE(both_sides_draw_the_same_numbers_and_fusion_changes_no_bit),
        FILE_CASE(each_side_has_its_own_fusion_switch),
        FILE_CASE(fp16_passes_by_its_own_tolerance_after_its_scale_has_backed_off),
        FILE_CASE(an_overflow_in_fp16_is_placed),
        FILE_CASE(weights_and_state_are_copied_through_the_map),
        FILE_CASE(weights_are_copied_before_every_step_or_once_or_never),
        FILE_CASE(a_replay_follows_accumulation_twin_calls_validation_and_skipped_steps),
        FILE_CASE(mistakes_in_the_call_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
