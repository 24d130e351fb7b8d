/* The trainer, held to hand-written loops and to its own unbroken runs. */
#include "tests/train/fit_runs.h"

TEST(it_is_the_hand_written_loop) {
    reel_fit_options hand = new_run(NULL);
    reel_ema average = reel_ema_new(reel_parameters(hand.model), .decay = 0.5);
    for (int i = 0; i < 3 * EPOCH; i++) {
        step_by_hand(&hand);
        reel_ema_update(average);
    }

    reel_fit_options how = new_run(NULL);
    how.ema = reel_ema_new(reel_parameters(how.model), .decay = 0.5);
    how.metrics = reel_metrics_new(.accuracy = true);
    how.validate_steps = 2;
    reel_fit_result result = fit(&how, REEL_FIT_FINISHED);
    assert_true(result.step == 9 && result.epoch == 3 && result.validated);
    assert_int_equal(reel_fit_exit_status(result), 0);
    assert_same_state(how.model, hand.model);
    assert_same_state(how.optim, hand.optim);
    assert_same_state(how.ema, average);
    assert_true(reel_is_training(how.model));

    reel_ema_swap(average);
    reel_eval(hand.model);
    double loss = 0, correct = 0;
    while (reel_loader_epoch(hand.validation) == 0) {
        reel_batch batch = reel_loader_next(hand.validation);
        reel_tensor scores = reel_forward(hand.model, batch.x);
        loss += reel_item(reel_cross_entropy(scores, batch.y, .reduction = REEL_SUM));
        correct += reel_item(
            reel_sum(reel_eq(reel_argmax(scores, 1, false), batch.y), REEL_ALL_AXES, false));
    }
    assert_true(fabs(result.last - loss / 7) < 1e-6);
    assert_true(reel_metrics_value(how.metrics, "accuracy") == correct / 7);
    assert_true(reel_validate_with(&how) == result.last);
}

static reel_tensor weight_after_tokens(int64_t batch, int64_t accumulate) {
    reel_seed(1);
    reel_module net = reel_nn_linear(FEATURES, KINDS);
    reel_tensor x = reel_randn(REEL_SHAPE(5, 2, FEATURES), REEL_F32);
    reel_tensor y = TENSOR(REEL_I64, REEL_SHAPE(5, 2), 0, 1, 2, -100, -100, -100, 1, -100, 2, 0);
    reel_fit_result result =
        reel_fit(.model = net, .loss = reel_fit_token_loss, .accumulate = accumulate, .epochs = 2,
                 .optim = reel_sgd(reel_parameters(net), .lr = 1), .progress = false,
                 .loader = reel_loader_new(reel_dataset_of(x, y), .batch_size = batch));
    assert_int_equal(result.step, 2);
    return reel_module_tensor(net, "weight");
}

TEST(accumulation_is_exact_for_uneven_batches) {
    reel_tensor whole = weight_after_tokens(5, 1);
    assert_close(weight_after_tokens(2, 4), whole, 1e-6);
    assert_close(weight_after_tokens(1, 5), whole, 1e-6);
}

TEST(a_frozen_batch_norm_stays_frozen) {
    reel_fit_options how = new_run(NULL);
    reel_eval(reel_submodule(how.model, "1"));
    fit(&how, REEL_FIT_FINISHED);
    assert_values(reel_module_tensor(how.model, "1.running_var"), 0, 1, 1, 1, 1, 1, 1, 1, 1);
    assert_true(reel_is_training(reel_submodule(how.model, "3")));
}

/* A metric that follows a script, by the optimizer's step. */
static reel_tensor scripted(void *optim, const reel_prediction *seen) {
    static const double script[] = {0, 5, 4, 3.95, NAN, 3.92, 3.89, 3.7, 3.75, 3.68, 3.9, 3.8, 1};
    (void)seen;
    return reel_full(REEL_NO_DIMS, script[reel_optim_steps(optim)], REEL_F64);
}

static void count_validation(void *context, reel_fit_event *event) {
    (void)context, (void)event;
    faults.validations++;
}

static void count_epoch(void *context, reel_fit_event *event) {
    (void)context;
    assert_int_equal(event->step, event->epoch * EPOCH);
    faults.epochs++;
}

static void interfere(void *context, reel_fit_event *event) {
    (void)context;
    event->stop = event->step == faults.stop_at;
    if (event->step == faults.request_at) reel_stop_request(faults.stop);
}

/* Gains of over 0.1 come at steps 1, 2, 6 and 7, and the best at step 9. */
static reel_fit_options run_with_everything(const char *checkpoint, const char *log) {
    reel_fit_options how = new_run(checkpoint);
    how.loss = troubled_loss;
    how.epochs = 4;
    how.amp = reel_amp_new(.dtype = REEL_F16, .init_scale = 64, .growth_interval = 2);
    how.ema = reel_ema_new(reel_parameters(how.model), .decay = 0.5);
    how.metrics = reel_metrics_new(.accuracy = true);
    how.train_metrics = reel_metrics_new(.accuracy = true);
    reel_metrics_add(how.metrics, "script", scripted, .context = how.optim);
    reel_plateau_lr(how.optim, .patience = 1, .factor = 0.5);
    how.monitor = "script";
    how.validate_steps = 1;
    how.patience = 4;
    how.min_delta = 0.1;
    how.plateau = how.save_best = how.restore_best = true;
    how.stop = faults.stop = reel_stop_new();
    how.on_step = interfere;
    how.on_validation = count_validation;
    how.on_epoch = count_epoch;
    how.jsonl = log;
    how.log_steps = 2;
    return how;
}

TEST(it_stops_early_and_keeps_the_best) {
    reel_fit_options how = run_with_everything("run.h5", NULL);
    reel_fit_result result = fit(&how, REEL_FIT_OUT_OF_PATIENCE);
    assert_true(result.step == 11 && result.best_step == 9);
    assert_true(fabs(result.best - 3.68) + fabs(result.last - 3.8) < 1e-12);
    assert_true(faults.validations == 11 && faults.epochs == 3);
    assert_true(reel_optim_lr(how.optim, 0) == 0.025);

    reel_fit_options paused = run_with_everything("paused.h5", NULL);
    paused.stop_after = 9;
    fit(&paused, REEL_FIT_PAUSED);
    assert_same_file("paused.h5", "run.best.h5");
    reel_ema_swap(paused.ema);
    assert_same_state(how.model, paused.model);

    how = run_with_everything("run.h5", NULL);
    assert_int_equal(fit(&how, REEL_FIT_OUT_OF_PATIENCE).first_step, 11);
    assert_int_equal(faults.calls, 0);
    assert_same_state(how.model, paused.model);
}

static void assert_same_curves(const char *a, const char *b) {
    json_t *first = curves_of(a), *second = curves_of(b);
    assert_true(json_array_size(second) > 0);
    assert_int_equal(json_array_size(first), json_array_size(second));
    for (size_t i = 0; i < json_array_size(first); i++) {
        json_t *line = json_array_get(first, i), *expected = json_array_get(second, i);
        if (!json_equal(line, expected))
            fail_msg("%s is not %s", json_dumps(line, 0), json_dumps(expected, 0));
    }
    json_decref(first);
    json_decref(second);
}

/* One run is stopped at every step: before its validation, within that, or after. */
TEST(a_run_stopped_anywhere_ends_the_same) {
    reel_fit_options whole = run_with_everything("whole.h5", "whole.jsonl");
    fit(&whole, REEL_FIT_OUT_OF_PATIENCE);
    for (int way = 0; way < 3; way++) {
        int validations = 0, epochs = 0;
        for (int step = 1;; step++) {
            reel_scope scope = reel_scope_open();
            reel_fit_options how = run_with_everything("run.h5", "run.jsonl");
            if (way == 0) faults.request_at = step;
            if (way == 1) faults.request_at_call = step == 1 ? 2 : 5;
            if (way == 2) faults.stop_at = step;
            reel_fit_result result = reel_fit_with(&how);
            validations += faults.validations;
            epochs += faults.epochs;
            assert_int_equal(reel_scope_close(scope), REEL_OK);
            if (result.end == REEL_FIT_OUT_OF_PATIENCE) break;
            assert_int_equal(result.step, step);
            assert_int_equal(result.end, way == 2 ? REEL_FIT_STOPPED : REEL_FIT_INTERRUPTED);
            assert_int_equal(reel_fit_exit_status(result), way == 2 ? 0 : 75);
        }
        assert_true(validations == 11 && epochs == 3);
        assert_same_file("run.h5", "whole.h5");
        assert_same_file("run.best.h5", "whole.best.h5");
        assert_same_curves("run.jsonl", "whole.jsonl");
        assert_int_equal(remove("run.h5") | remove("run.best.h5"), 0);
    }
}

/* Two halves of one model, each with an optimizer, and a count of the user's own. */
typedef struct pair {
    reel_fit_options how;
    int64_t samples;
} pair;

static void list_pair(void *context, reel_visitor *visitor) {
    reel_visit_i64(visitor, "samples", &((pair *)context)->samples);
}

static reel_tensor alternate(void *context, reel_batch batch, reel_loss_details *details) {
    pair *self = context;
    reel_optim optims[] = {self->how.optim, self->how.other_optims[0]};
    reel_tensor loss = NULL;
    self->samples += batch.size;
    for (int i = 0; i < 2; i++) {
        if (i == 1 && ++faults.calls == 2) reel_fail(REEL_ERROR_IO, "once");
        loss = reel_fit_class_loss(self->how.model, batch, details);
        reel_backward(loss, .only = reel_optim_params(optims[i]));
        reel_optim_step(optims[i]);
    }
    return loss;
}

static void fit_pair(const char *checkpoint, int64_t stop_after, bool fails) {
    pair self = {new_run(checkpoint)};
    reel_fit_options *how = &self.how;
    faults.calls = fails ? 0 : 2;
    how->optim = reel_adamw(reel_parameters(how->model));
    how->other_optims[0] =
        reel_sgd(reel_parameters(reel_submodule(how->model, "4")), .lr = 0.1, .momentum = 0.9);
    how->loss = NULL;
    how->step = alternate;
    how->context = &self;
    how->validation = NULL;
    how->undo_updates = true;
    how->state = reel_stateful_new(list_pair, &self);
    how->stop_after = stop_after;
    int64_t epochs = reel_fit_with(how).epoch;
    assert_ok();
    assert_int_equal(self.samples, epochs * SAMPLES);
}

TEST(a_step_function_with_two_optimizers_resumes) {
    fit_pair("whole.h5", REEL_ENDLESS, false);
    fit_pair("run.h5", EPOCH, true);
    fit_pair("run.h5", REEL_ENDLESS, false);
    assert_same_file("run.h5", "whole.h5");
}

TEST(a_dry_run_leaves_no_trace) {
    reel_fit_options whole = run_with_everything("whole.h5", NULL);
    fit(&whole, REEL_FIT_OUT_OF_PATIENCE);
    reel_fit_options how = run_with_everything("run.h5", "run.jsonl");
    how.dry_run = true;
    int files = count_files(".");
    reel_fit_result result = fit(&how, REEL_FIT_DRY_RUN);
    assert_true(result.step == 0 && result.loss > 0 && count_files(".") == files);
    assert_true(faults.validations == 0);
    how.dry_run = false;
    fit(&how, REEL_FIT_OUT_OF_PATIENCE);
    assert_same_file("run.h5", "whole.h5");
}

/* Its weights dwarf its activations, so the copies that undo the step would show. */
TEST(a_dry_run_reports_the_memory_of_a_real_step) {
    reel_module net = reel_nn_linear(256, 256);
    reel_tensor x = reel_randn(REEL_SHAPE(2, 256), REEL_F32);
    reel_fit_options how =
        reel_fit_plan(.model = net, .loss = reel_fit_mse_loss, .steps = 2, .progress = false,
                      .optim = reel_adamw(reel_parameters(net)), .dry_run = true,
                      .loader = reel_loader_new(reel_dataset_of(x, x), .batch_size = 2));
    double predicted = (double)fit(&how, REEL_FIT_DRY_RUN).peak_bytes;
    how.dry_run = false;
    reel_reset_peak_memory(test_device());
    fit(&how, REEL_FIT_FINISHED);
    assert_in_range(reel_memory(test_device(), REEL_MEMORY_PEAK), 0.9 * predicted, 1.1 * predicted);
}

TEST(the_choice_gives_the_precision_and_is_kept) {
    const char *device = reel_device_name(test_device());
    reel_fit_options whole = new_run(NULL);
    whole.amp = reel_amp_new(.dtype = REEL_F16);
    fit(&whole, REEL_FIT_FINISHED);

    reel_fit_options how = new_run("run.h5");
    how.choice = reel_choose(.device = device, .precision = "fp16", .checkpoint = "run.h5");
    how.stop_after = 4;
    how.background = true;
    fit(&how, REEL_FIT_PAUSED);
    how = new_run("run.h5");
    how.choice = reel_choose(.checkpoint = "run.h5");
    fit(&how, REEL_FIT_FINISHED);
    assert_same_state(how.model, whole.model);
}

TEST(wrong_options_are_named) {
#define REFUSED(words, ...)                       \
    do {                                          \
        reel_fit_options how = new_run(NULL);     \
        __VA_ARGS__;                              \
        fit(&how, REEL_FIT_FAILED);               \
        assert_error(REEL_ERROR_ARGUMENT, words); \
    } while (0)
    REFUSED("needs a .model", how.model = NULL);
    REFUSED("one of .loss and .step", how.step = alternate);
    REFUSED("nothing would end", how.epochs = REEL_ENDLESS);
    REFUSED(".accumulate must be at least 1, not 0", how.accumulate = 0);
    REFUSED(".save_minutes must be at least 0", how.save_minutes = NAN);
    REFUSED(".rollbacks needs .checkpoint", how.rollbacks = 1);
    REFUSED(".patience needs .validation", how.patience = 1, how.validation = NULL);
    REFUSED("no metric \"accuracy\"", how.monitor = "accuracy");
    REFUSED("reel_plateau_lr", how.plateau = true);
    REFUSED("no epochs",
            how.loader = reel_loader_new(reel_dataset_from(REEL_ENDLESS, read_sample, NULL)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(it_is_the_hand_written_loop),
        CASE(accumulation_is_exact_for_uneven_batches),
        CASE(a_frozen_batch_norm_stays_frozen),
        FILE_CASE(it_stops_early_and_keeps_the_best),
        FILE_CASE(a_run_stopped_anywhere_ends_the_same),
        FILE_CASE(a_step_function_with_two_optimizers_resumes),
        FILE_CASE(a_dry_run_leaves_no_trace),
        CASE(a_dry_run_reports_the_memory_of_a_real_step),
        FILE_CASE(the_choice_gives_the_precision_and_is_kept),
        CASE(wrong_options_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
