/* The trainer against real faults: a failing reader, a memory limit, a hang, divergence. */
#include "tests/support/leaping_clock.h"
#include "tests/train/fit_runs.h"

#include <sys/wait.h>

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
    return reel_fit_plan(.model = net, .loss = reel_fit_mse_loss, .steps = 4, .progress = false,
                         .optim = reel_adamw(reel_parameters(net)), .checkpoint = checkpoint,
                         .loader = reel_loader_new(reel_dataset_of(x, y), .batch_size = 1024));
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

/* In step 5, after a validation of 3 batches. */
static reel_tensor hanging_loss(void *model, reel_batch batch, reel_loss_details *details) {
    if (++faults.calls < 8) return reel_fit_class_loss(model, batch, details);
    watchers_wait = false;
    for (;;) pause();
}

/* It saves by the clock, which here means at every step. */
static int hang(void) {
    reel_use_device(test_device());
    reel_fit_options how = new_run("run.h5");
    how.loss = hanging_loss;
    watchers_wait = true;
    how.save_minutes = 1e-12;
    how.watchdog = reel_watchdog_new(.step_seconds = 0.05);
    return freopen("stuck.txt", "w", stderr) ? reel_fit_exit_status(reel_fit_with(&how)) : 1;
}

TEST(a_hanging_step_ends_the_process_and_the_run_resumes) {
    int status = RUN_SELF("hang");
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) == REEL_EXIT_WATCHDOG);
    assert_non_null(strstr((char *)read_file("stuck.txt").data,
                           "step 5 has outlasted its limit of 0.05 s (the loss function)"));
    reel_fit_options how = new_run("run.h5");
    assert_int_equal(fit(&how, REEL_FIT_FINISHED).first_step, 4);
    how = new_run("whole.h5");
    fit(&how, REEL_FIT_FINISHED);
    assert_same_file("run.h5", "whole.h5");
}

static bool disk_hangs;

int fsync(int descriptor) { /* NOLINT(readability-inconsistent-declaration-parameter-name) */
    if (disk_hangs && gettid() != getpid())
        for (;;) pause();
    return (int)syscall(SYS_fsync, descriptor);
}

static reel_tensor failing_loss(void *model, reel_batch batch, reel_loss_details *details) {
    if (++faults.calls < 3) return reel_fit_class_loss(model, batch, details);
    watchers_wait = false;
    reel_fail(REEL_ERROR_SHAPE, "not a picture");
    return NULL;
}

/* Step 3 fails while the save of step 2 is stuck in the background. */
static int fail_behind_a_save(void) {
    reel_use_device(test_device());
    reel_fit_options how = new_run("run.h5");
    how.loss = failing_loss;
    how.save_steps = 2;
    how.background = disk_hangs = true;
    watchers_wait = true;
    how.watchdog = reel_watchdog_new(.save_seconds = 0.05);
    alarm(120); /* if nothing else ends it */
    return freopen("stuck.txt", "w", stderr) ? reel_fit_exit_status(reel_fit_with(&how)) : 1;
}

TEST(a_failed_run_does_not_wait_for_ever_for_its_last_save) {
    int status = RUN_SELF("fail");
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) == REEL_EXIT_WATCHDOG);
    assert_non_null(strstr((char *)read_file("stuck.txt").data,
                           "the save after step 3 has outlasted its limit of 0.05 s"));
}

/* The first batch of validation and the first of training each outlast the step's limit. */
static reel_tensor compiling_loss(void *model, reel_batch batch, reel_loss_details *details) {
    if (faults.calls++ % 3 == 0) {
        watchers_wait = false;
        let_the_watchdog_look(30);
        watchers_wait = true;
    }
    return reel_fit_class_loss(model, batch, details);
}

/* A watchdog that bites ends this suite. */
TEST(a_resumed_run_that_validates_first_still_has_time_to_warm_up) {
    reel_fit_options how = new_run("run.h5");
    how.loss = troubled_loss;
    how.stop = faults.stop = reel_stop_new();
    faults.request_at_call = EPOCH;
    assert_false(fit(&how, REEL_FIT_INTERRUPTED).validated);

    how = new_run("run.h5");
    how.loss = compiling_loss;
    how.stop_after = EPOCH + 1;
    watchers_wait = true;
    how.watchdog = reel_watchdog_new(.step_seconds = 0.01);
    reel_fit_with(&how);
    watchers_wait = false;
    assert_int_equal(faults.calls, 3 + 1);
}

TEST(an_interrupted_run_asks_to_be_requeued_only_if_it_can_resume) {
    for (int saves = 0; saves < 2; saves++) {
        reel_fit_options how = new_run(saves ? "run.h5" : NULL);
        how.stop = reel_stop_new();
        reel_stop_request(how.stop);
        assert_int_equal(reel_fit_exit_status(fit(&how, REEL_FIT_INTERRUPTED)),
                         saves ? REEL_EXIT_REQUEUE : 1);
    }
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
    reel_tensor loss = reel_fit_class_loss(model, batch, details);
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

/* A spike in step 2, and a NaN that anomaly mode would report in step 5. */
static reel_tensor worsening_loss(void *model, reel_batch batch, reel_loss_details *details) {
    reel_tensor loss = reel_fit_class_loss(model, batch, details);
    if (++faults.calls == 5) reel_fail(REEL_ERROR_NUMERIC, "a NaN");
    return faults.calls == 2 ? reel_add(loss, reel_scalar(100)) : loss;
}

TEST(the_first_bad_step_counts_though_a_later_one_fails_before_the_host_looks) {
    for (int64_t check_steps = 1; check_steps <= 50; check_steps += 49) {
        reel_fit_options how = new_run(NULL);
        how.loader = loader_of(32, 4, false);
        how.loss = worsening_loss;
        how.max_loss = 50;
        how.check_steps = check_steps;
        fit(&how, REEL_FIT_DIVERGED);
        assert_error(REEL_ERROR_NUMERIC, "diverged at step 2");
    }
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

static void object_at_step_two(void *context, reel_fit_event *event) {
    (void)context;
    if (event->step == 2) reel_fail(REEL_ERROR_NUMERIC, "the callback's own");
}

TEST(a_numeric_error_outside_a_step_is_no_divergence) {
    reel_fit_options how = new_run("run.h5");
    how.on_step = object_at_step_two;
    how.rollbacks = 1;
    assert_int_equal(fit(&how, REEL_FIT_FAILED).rollbacks, 0);
    assert_error(REEL_ERROR_NUMERIC, "the callback's own");
}

static reel_tensor unreadable(void *model, reel_batch batch, reel_loss_details *details) {
    (void)model, (void)batch, (void)details;
    reel_fail(REEL_ERROR_FORMAT, "not a picture");
    return NULL;
}

TEST(a_failed_validation_loses_no_training) {
    reel_fit_options how = new_run("run.h5");
    how.validation_loss = unreadable;
    fit(&how, REEL_FIT_FAILED);
    assert_error(REEL_ERROR_FORMAT, "not a picture");
    how = new_run("run.h5");
    assert_int_equal(fit(&how, REEL_FIT_FINISHED).first_step, EPOCH);
    how = new_run("whole.h5");
    fit(&how, REEL_FIT_FINISHED);
    assert_same_file("run.h5", "whole.h5");
}

int main(int argc, char **argv) {
    if (argc > 1) return strcmp(argv[1], "hang") == 0 ? hang() : fail_behind_a_save();
    const struct CMUnitTest tests[] = {
        FILE_CASE(a_failing_reader_leaves_no_trace),
        FILE_CASE(a_memory_limit_splits_the_batch_for_good),
        FILE_CASE(a_hanging_step_ends_the_process_and_the_run_resumes),
        FILE_CASE(a_failed_run_does_not_wait_for_ever_for_its_last_save),
        FILE_CASE(a_resumed_run_that_validates_first_still_has_time_to_warm_up),
        FILE_CASE(an_interrupted_run_asks_to_be_requeued_only_if_it_can_resume),
        FILE_CASE(a_rollback_leaves_out_the_bad_batch_and_lowers_the_rate),
        FILE_CASE(a_diverged_run_is_never_saved),
        FILE_CASE(rollbacks_are_bounded_over_all_resumes),
        FILE_CASE(a_loss_scale_that_gives_up_rolls_back),
        CASE(the_first_bad_step_counts_though_a_later_one_fails_before_the_host_looks),
        FILE_CASE(failures_around_the_step),
        FILE_CASE(a_numeric_error_outside_a_step_is_no_divergence),
        FILE_CASE(a_failed_validation_loses_no_training),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
