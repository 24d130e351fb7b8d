/* The trainer, held to hand-written loops and to its own unbroken runs. */
#include "tests/io/scratch.h"
#include "tests/support/same_state.h"

#include <jansson.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* An epoch is batches of 8, 8 and 6. */
enum { SAMPLES = 22, BATCH = 8, FEATURES = 4, KINDS = 3, EPOCH = 3 };

/* What goes wrong, and what the callbacks have seen. */
static struct faults {
    int bad_reads, calls, hang_at_call, validations, epochs, errors;
    int64_t nan_sample, stop_at, request_at;
    int request_at_call;
    reel_stop stop;
} faults;

static void read_sample(void *context, int64_t index, reel_sample sample) {
    (void)context;
    if (index == 13 && faults.bad_reads-- > 0) reel_fail(REEL_ERROR_IO, "the disk is away");
    if (faults.nan_sample && index == faults.nan_sample)
        reel_sample_set(sample, "x", reel_full(REEL_SHAPE(FEATURES), REEL_F32, NAN));
}

static reel_loader loader_of(int64_t size, int64_t batch, bool shuffle) {
    reel_tensor x = reel_randn(REEL_SHAPE(size, FEATURES), REEL_F32);
    reel_dataset data = reel_dataset_of(x, reel_argmax(reel_slice(x, 1, 0, KINDS, 1), 1, false));
    return reel_loader_new(reel_dataset_map(data, read_sample, NULL), .batch = batch,
                           .shuffle = shuffle);
}

/* With a batch norm and dropout, so that buffers and the random stream matter. */
static reel_fit_options new_run(const char *checkpoint) {
    faults = (struct faults){0};
    reel_seed(1);
    reel_module net =
        reel_sequential(reel_nn_linear(FEATURES, 8), reel_nn_batch_norm(8), reel_nn_relu(),
                        reel_nn_dropout(0.2), reel_nn_linear(8, KINDS));
    reel_optim adamw = reel_adamw(reel_parameters(net), .lr = 0.05);
    reel_loader train = loader_of(SAMPLES, BATCH, true), test = loader_of(7, 3, true);
    return reel_fit_plan(.model = net, .loss = reel_class_loss, .optim = adamw, .loader = train,
                         .validation = test, .epochs = 3, .checkpoint = checkpoint, .backoff = 0,
                         .progress = false);
}

static reel_fit_result fit(const reel_fit_options *how, reel_fit_end expected) {
    reel_fit_result result = reel_fit_with(how);
    if (expected != REEL_FIT_FAILED && expected != REEL_FIT_DIVERGED) assert_ok();
    assert_int_equal(result.end, expected);
    return result;
}

static void assert_same_file(const char *a, const char *b) {
    if (!file_holds(a, read_file(b))) fail_msg("%s is not %s", a, b);
}

static void step_by_hand(const reel_fit_options *how) {
    reel_batch batch = reel_loader_next(how->loader);
    reel_backward(reel_cross_entropy(reel_forward(how->model, batch.x), batch.y),
                  .count = batch.size);
    reel_optim_step(how->optim);
}

static void assert_close(reel_tensor a, reel_tensor b, double tolerance) {
    assert_true(reel_item(reel_max(reel_abs(reel_sub(a, b)), REEL_ALL_AXES, false)) <= tolerance);
}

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
        reel_fit(.model = net, .loss = reel_token_loss, .accumulate = accumulate, .epochs = 2,
                 .optim = reel_sgd(reel_parameters(net), .lr = 1), .progress = false,
                 .loader = reel_loader_new(reel_dataset_of(x, y), .batch = batch));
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
    return reel_full(REEL_NO_DIMS, REEL_F64, script[reel_optim_steps(optim)]);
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

static reel_tensor troubled_loss(void *model, reel_batch batch, reel_loss_details *details) {
    if (++faults.calls == faults.hang_at_call) pause();
    if (faults.calls == faults.request_at_call) reel_stop_request(faults.stop);
    return reel_class_loss(model, batch, details);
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
    reel_plateau(how.optim, .patience = 1, .factor = 0.5);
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

/* The log's lines, without what depends on the time or the allocator. A step whose line was not
 * foreseen, as at an early stop, need not have taken the gradients' norm. */
static json_t *curves_of(const char *path) {
    json_t *lines = json_array();
    for (char *rest = (char *)read_file(path).data, *text; *(text = strsep(&rest, "\n"));) {
        json_t *line = json_loads(text, 0, NULL), *value;
        const char *key;
        void *next;
        assert_non_null(line);
        json_object_foreach_safe(line, next, key, value) {
            if (strstr(key, "second") || strstr(key, "bytes") || strcmp(key, "time") == 0)
                json_object_del(line, key);
        }
        if (json_integer_value(json_object_get(line, "step")) % 2)
            json_object_del(line, "grad_norm");
        json_array_append_new(lines, line);
    }
    return lines;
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

static reel_remedy count_error(void *context, const reel_failure *failure) {
    (void)context;
    faults.errors += failure->in_data;
    return failure->remedy;
}

static reel_fit_options run_that_measures(const char *checkpoint) {
    reel_fit_options how = new_run(checkpoint);
    how.train_metrics = reel_metrics_new(.accuracy = true);
    how.accumulate = 2;
    how.on_error = count_error;
    return how;
}

TEST(a_failing_reader_leaves_no_trace) {
    reel_fit_options whole = run_that_measures("whole.h5");
    fit(&whole, REEL_FIT_FINISHED);
    reel_fit_options how = run_that_measures("run.h5");
    how.stop_after = 2;
    faults.bad_reads = 3;
    fit(&how, REEL_FIT_PAUSED);
    assert_int_equal(faults.errors, 3);

    how = run_that_measures("run.h5");
    how.save_steps = 1;
    faults.bad_reads = 4;
    assert_int_equal(reel_fit_exit_status(fit(&how, REEL_FIT_FAILED)), 1);
    assert_error(REEL_ERROR_IO, "the disk is away");

    how = run_that_measures("run.h5");
    faults.bad_reads = 1;
    fit(&how, REEL_FIT_FINISHED);
    assert_same_file("run.h5", "whole.h5");
    assert_true(reel_metrics_value(how.train_metrics, "loss") ==
                reel_metrics_value(whole.train_metrics, "loss"));
}

/* Its activations dwarf its weights. */
static reel_fit_options wide_run(const char *checkpoint) {
    reel_seed(1);
    reel_module net =
        reel_sequential(reel_nn_linear(2, 256), reel_nn_tanh(), reel_nn_linear(256, 1));
    reel_tensor x = reel_randn(REEL_SHAPE(1024, 2), REEL_F32);
    reel_tensor y = reel_sum(x, REEL_AXES(1), true);
    return reel_fit_plan(.model = net, .loss = reel_squared_loss, .steps = 4, .progress = false,
                         .optim = reel_adamw(reel_parameters(net)), .checkpoint = checkpoint,
                         .loader = reel_loader_new(reel_dataset_of(x, y), .batch = 1024));
}

TEST(a_memory_limit_splits_the_batch_for_good) {
    reel_fit_options how = wide_run("run.h5");
    how.dry_run = true;
    reel_fit_result need = fit(&how, REEL_FIT_DRY_RUN);
    assert_int_equal(need.micro_batches, 1);
    reel_empty_cache(test_device());
    reel_set_memory_limit(test_device(), (need.live_bytes + 3 * need.peak_bytes) / 4);
    assert_int_equal(fit(&how, REEL_FIT_DRY_RUN).micro_batches, 2);
    how.dry_run = false;
    how.stop_after = 2;
    fit(&how, REEL_FIT_PAUSED);
    reel_set_memory_limit(test_device(), SIZE_MAX);
    how = wide_run("run.h5");
    fit(&how, REEL_FIT_FINISHED);

    reel_fit_options halved = wide_run("halved.h5"), whole = wide_run(NULL);
    halved.micro_batches = 2;
    fit(&whole, REEL_FIT_FINISHED);
    fit(&halved, REEL_FIT_FINISHED);
    assert_same_file("run.h5", "halved.h5");
    assert_close(reel_module_tensor(how.model, "0.weight"),
                 reel_module_tensor(whole.model, "0.weight"), 1e-6);
}

/* It saves by the clock, which here means at every step. */
static int hang(void) {
    reel_fit_options how = new_run("run.h5");
    how.loss = troubled_loss;
    faults.hang_at_call = 8; /* step 5, after a validation of 3 batches */
    how.save_minutes = 1e-12;
    how.watchdog = reel_watchdog_new(.step_seconds = 1);
    return freopen("stuck.txt", "w", stderr) ? reel_fit_exit_status(reel_fit_with(&how)) : 1;
}

TEST(a_hanging_step_ends_the_process_and_the_run_resumes) {
    int status = RUN_SELF("hang");
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) == REEL_EXIT_WATCHDOG);
    assert_non_null(strstr((char *)read_file("stuck.txt").data, "step 5"));
    reel_fit_options how = new_run("run.h5");
    assert_int_equal(fit(&how, REEL_FIT_FINISHED).first_step, 4);
    how = new_run("whole.h5");
    fit(&how, REEL_FIT_FINISHED);
    assert_same_file("run.h5", "whole.h5");
}

/* Its 8 steps are one epoch, in order, and step 6 has a NaN. */
static reel_fit_options poisoned_run(const char *checkpoint) {
    reel_fit_options how = new_run(checkpoint);
    how.loader = loader_of(32, 4, false);
    how.epochs = 1;
    faults.nan_sample = 21;
    return how;
}

TEST(a_rollback_leaves_out_the_bad_batch_and_lowers_the_rate) {
    reel_fit_options hand = poisoned_run(NULL);
    for (int step = 1; step <= 8; step++) {
        if (step == 4) reel_optim_set_lr(hand.optim, 0, 0.025);
        if (step == 5 || step == 6)
            reel_loader_next(hand.loader);
        else
            step_by_hand(&hand);
    }
    for (int64_t check_steps = 1; check_steps <= 50; check_steps += 49) {
        reel_fit_options how = poisoned_run("run.h5");
        how.rollbacks = 1;
        how.save_steps = 3;
        how.check_steps = check_steps;
        how.jsonl = "run.jsonl";
        how.log_steps = 1;
        assert_int_equal(fit(&how, REEL_FIT_FINISHED).rollbacks, 1);
        assert_same_state(how.model, hand.model);
        json_t *lines = curves_of("run.jsonl");
        assert_int_equal(json_array_size(lines), 8 + 1);
        for (int i = 0; i < 8; i++)
            assert_int_equal(json_integer_value(json_object_get(json_array_get(lines, i), "step")),
                             i + 1);
        json_decref(lines);
        assert_int_equal(remove("run.h5"), 0);
    }
}

/* A finite loss, whose gradient is not. */
static reel_tensor treacherous_loss(void *model, reel_batch batch, reel_loss_details *details) {
    reel_tensor loss = reel_class_loss(model, batch, details);
    return ++faults.calls == 2 ? reel_scale_gradient(loss, INFINITY) : loss;
}

TEST(a_diverged_run_is_never_saved) {
    reel_fit_options how = new_run("run.h5");
    how.loss = treacherous_loss;
    how.save_steps = 1;
    fit(&how, REEL_FIT_DIVERGED);
    assert_error(REEL_ERROR_NUMERIC, "diverged at step 3");
    how = new_run("run.h5");
    assert_int_equal(fit(&how, REEL_FIT_FINISHED).first_step, 1);
}

TEST(rollbacks_are_bounded_over_all_resumes) {
    for (int i = 0; i < 2; i++) {
        reel_fit_options how = new_run("run.h5");
        how.max_loss = 1e-3;
        how.rollbacks = 2;
        assert_int_equal(fit(&how, REEL_FIT_DIVERGED).rollbacks, 2);
        assert_error(REEL_ERROR_NUMERIC, "at step 3", "used up");
        assert_true(reel_optim_lr(how.optim, 0) == 0.05 / 4);
    }
}

TEST(a_loss_scale_that_gives_up_rolls_back) {
    reel_fit_options how = poisoned_run("run.h5");
    how.amp = reel_amp_new(.dtype = REEL_F16, .init_scale = 1, .min_scale = 1);
    how.rollbacks = 1;
    reel_fit_result result = fit(&how, REEL_FIT_FINISHED);
    assert_true(result.rollbacks == 1 && isfinite(result.last));
    assert_int_equal(reel_optim_steps(how.optim), 6);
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
        loss = reel_class_loss(self->how.model, batch, details);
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
        reel_fit_plan(.model = net, .loss = reel_squared_loss, .steps = 2, .progress = false,
                      .optim = reel_adamw(reel_parameters(net)), .dry_run = true,
                      .loader = reel_loader_new(reel_dataset_of(x, x), .batch = 2));
    double predicted = (double)fit(&how, REEL_FIT_DRY_RUN).peak_bytes;
    how.dry_run = false;
    reel_reset_peak_memory(test_device());
    fit(&how, REEL_FIT_FINISHED);
    assert_in_range(reel_memory(test_device(), REEL_MEMORY_PEAK), 0.9 * predicted, 1.1 * predicted);
}

static void fail_at_step_two(void *context, reel_fit_event *event) {
    (void)context;
    if (event->step == 2) reel_fail(REEL_ERROR_IO, "the callback's own");
}

TEST(failures_around_the_step) {
    reel_fit_options how = new_run("nowhere/run.h5");
    how.jsonl = "nowhere/run.jsonl";
    how.save_steps = 1;
    reel_fit_result result = fit(&how, REEL_FIT_FINISHED);
    assert_true(result.save_failed && reel_fit_exit_status(result) == 1);

    how = new_run("run.h5");
    how.on_step = fail_at_step_two;
    assert_int_equal(fit(&how, REEL_FIT_FAILED).step, 2);
    assert_error(REEL_ERROR_IO, "the callback's own");
    assert_int_equal(count_files("."), 0);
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
    REFUSED("reel_plateau", how.plateau = true);
    REFUSED("no epochs",
            how.loader = reel_loader_new(reel_dataset_from(REEL_ENDLESS, read_sample, NULL)));
}

int main(int argc, char **argv) {
    (void)argv;
    if (argc > 1) return hang();
    const struct CMUnitTest tests[] = {
        CASE(it_is_the_hand_written_loop),
        CASE(accumulation_is_exact_for_uneven_batches),
        CASE(a_frozen_batch_norm_stays_frozen),
        FILE_CASE(it_stops_early_and_keeps_the_best),
        FILE_CASE(a_run_stopped_anywhere_ends_the_same),
        FILE_CASE(a_failing_reader_leaves_no_trace),
        FILE_CASE(a_memory_limit_splits_the_batch_for_good),
        FILE_CASE(a_hanging_step_ends_the_process_and_the_run_resumes),
        FILE_CASE(a_rollback_leaves_out_the_bad_batch_and_lowers_the_rate),
        FILE_CASE(a_diverged_run_is_never_saved),
        FILE_CASE(rollbacks_are_bounded_over_all_resumes),
        FILE_CASE(a_loss_scale_that_gives_up_rolls_back),
        FILE_CASE(a_step_function_with_two_optimizers_resumes),
        FILE_CASE(a_dry_run_leaves_no_trace),
        CASE(a_dry_run_reports_the_memory_of_a_real_step),
        FILE_CASE(failures_around_the_step),
        CASE(wrong_options_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
