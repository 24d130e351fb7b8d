/* Each fault, alone or on one of several ranks, against the run that never had it. */
#include "tests/support/same_state.h"
#include "tests/train/step_rig.h"

#include <string.h>

/* Workers may read for a rig until its test's scope closes. */
static rig broken, whole;

static void build_both(rig_design design) {
    build(&whole, design);
    build(&broken, design);
}

/* The loop that a user would write, with two batches to an update. */
static void train_by_hand(rig *self, int steps) {
    for (int step = 0; step < steps; step++) {
        reel_scope scope = reel_scope_open();
        reel_use_rng(self->rng);
        reel_autocast(self->amp);
        int64_t epoch = reel_loader_epoch(self->loader);
        for (int i = 0; i < 2 && reel_loader_epoch(self->loader) == epoch; i++) {
            reel_batch batch = reel_loader_next(self->loader);
            reel_tensor loss = loss_of(self, batch, &(reel_loss_details){0});
            reel_amp_backward(self->amp, loss, .count = batch.size);
        }
        reel_amp_step(self->amp, self->optim);
        reel_scope_close(scope);
    }
}

/* The fault comes in the third step's second batch, when the first has left its gradients. */
static void fail_twice(rig_design design, site where) {
    reel_scope scope = reel_scope_open();
    build_both(design);
    ATTACH(&broken, .accumulate = 2);
    train_by_hand(&whole, STEPS);
    take_steps(&broken, 2);
    int64_t sent = reel_buckets(broken.optim, REEL_BUCKETS_SENT_EARLY);
    arm(&broken, where, REEL_ERROR_IO, where == READER ? BATCH / reel_world_size() + 1 : 1, 2);
    reel_step_report report = take_steps(&broken, 1);
    assert_ok();
    assert_true(report.applied && report.attempts == 3 && report.batches == 2);
    assert_true(broken.failures == 2 && broken.last.attempt == 2);
    assert_true(broken.last.status == REEL_ERROR_IO && broken.last.in_data == (where == READER));
    assert_int_equal(broken.last.rank, reel_world_size() - 1);
    assert_non_null(strstr(broken.message, "bad luck"));
    if (where == BACKWARD && reel_world_size() > 1)
        assert_true(reel_buckets(broken.optim, REEL_BUCKETS_SENT_EARLY) - sent >
                    reel_buckets(broken.optim, REEL_BUCKETS));
    take_steps(&broken, STEPS - 3);
    assert_same_run(&broken, &whole);
    reel_scope_close(scope);
}

TEST(a_failed_attempt_leaves_no_trace) {
    for (site where = READER; where <= BACKWARD; where++) {
        fail_twice((rig_design){.format = REEL_F16}, where);
        fail_twice((rig_design){.format = REEL_F32, .by_rule = true, .sharded = true}, where);
    }
    fail_twice((rig_design){.format = REEL_F8_E4M3, .sharded = true}, BACKWARD);
}

TEST(a_read_that_failed_in_the_background_is_made_again) {
    reel_scope scope = reel_scope_open();
    build_both((rig_design){.format = REEL_F32, .prefetch = 2});
    arm(&broken, READER, REEL_ERROR_IO, BATCH + 1, 1);
    ATTACH(&broken, .accumulate = 2);
    train_by_hand(&whole, STEPS);
    take_steps(&broken, STEPS);
    assert_true(broken.failures == 1 && broken.last.in_data);
    assert_same_run(&broken, &whole);
    reel_scope_close(scope);
}

TEST(giving_up_leaves_the_run_as_it_was) {
    build_both((rig_design){0});
    ATTACH(&whole, .retries = 0);
    ATTACH(&broken, .retries = 3, .backoff = 0x1p-12, .max_backoff = 0x1p-10);
    arm(&broken, FORWARD, REEL_ERROR_IO, 0, 4);
    take_steps(&broken, 1);
    assert_error(IS_UNLUCKY ? REEL_ERROR_IO : REEL_ERROR_RANKS, "failed 4 times", "bad luck");
    assert_true(broken.waited == (1 + 2 + 4 + 4) * 0x1p-12 && broken.last.remedy == REEL_GIVE_UP);

    arm(&broken, BACKWARD, REEL_ERROR_SHAPE, 0, 1);
    assert_int_equal(take_steps(&broken, 1).attempts, 1);
    assert_error(IS_UNLUCKY ? REEL_ERROR_SHAPE : REEL_ERROR_RANKS, "bad luck");

    if (IS_UNLUCKY) reel_fail(REEL_ERROR_IO, "before the step");
    assert_int_equal(take_steps(&broken, 1).attempts, 1);
    assert_error(IS_UNLUCKY ? REEL_ERROR_IO : REEL_ERROR_RANKS, "before the step");

    take_steps(&whole, 2);
    take_steps(&broken, 2);
    assert_same_run(&broken, &whole);
}

/* Among ranks only the first one's callback asks for the skip. */
TEST(the_callback_may_skip_or_insist) {
    build_both((rig_design){.format = REEL_F8_E4M3});
    ATTACH(&whole, .accumulate = 2);
    ATTACH(&broken, .accumulate = 2, .retries = 1);
    broken.overrules = reel_world_rank() == 0;
    broken.answer = REEL_SKIP_BATCH;
    arm(&broken, BACKWARD, REEL_ERROR_IO, 0, 1);
    reel_step_report report = take_steps(&broken, 1);
    assert_true(report.dropped && !report.applied && !report.loss && report.batches == 2);
    for (int i = 0; i < 2; i++) reel_loader_next(whole.loader);
    assert_same_run(&broken, &whole);

    broken.overrules = true;
    broken.answer = REEL_RETRY;
    arm(&broken, FORWARD, REEL_ERROR_ARGUMENT, 0, 3);
    assert_int_equal(take_steps(&broken, 1).attempts, 4);
    take_steps(&whole, 1);
    assert_same_run(&broken, &whole);

    broken.answer = REEL_MOVE_TO_CPU;
    arm(&broken, FORWARD, REEL_ERROR_IO, 0, 1);
    take_steps(&broken, 1);
    assert_error(IS_UNLUCKY ? REEL_ERROR_IO : REEL_ERROR_RANKS, "bad luck");
    assert_same_run(&broken, &whole);
}

/* A pass takes 1 to 2 times SAMPLE_BYTES for each sample, and the rest of a step less than one. */
enum { SPREAD = 1 << 15, SAMPLE_BYTES = 4 * SPREAD };

TEST(out_of_memory_splits_once_and_for_all) {
    build_both((rig_design){.spread = SPREAD, .sharded = true});
    ATTACH(&broken, .retries = 0);
    leave_room((size_t)5 * SAMPLE_BYTES);
    listen_for("batch statistics are now those of each micro-batch, and random numbers");
    reel_step_report first = take_steps(&broken, 1);
    assert_ok();
    assert_true(first.micro_batches > 1 && first.micro_batches == 1 << (first.attempts - 1));
    assert_true(broken.last.status == REEL_ERROR_MEMORY && broken.last.remedy == REEL_SPLIT);
    take_steps(&broken, 1);
    assert_int_equal(broken.failures, first.attempts - 1);
    assert_int_equal(times_heard(), reel_world_rank() == 0);

    reel_set_memory_limit(test_device(), SIZE_MAX);
    ATTACH(&whole, .micro_batches = first.micro_batches);
    take_steps(&whole, 2);
    assert_same_run(&broken, &whole);
    assert_same_state(broken.stepper, whole.stepper);
}

TEST(one_sample_that_does_not_fit_is_an_error) {
    build_both((rig_design){.plain = true, .spread = SPREAD});
    ATTACH(&whole, .retries = 0);
    ATTACH(&broken, .retries = 0);
    leave_room(SAMPLE_BYTES / 2);
    take_steps(&broken, 1);
    if (IS_UNLUCKY) assert_error(REEL_ERROR_MEMORY, "even one sample does not fit", "a limit of");
    if (!IS_UNLUCKY) assert_error(REEL_ERROR_RANKS, "out of memory");
    assert_same_run(&broken, &whole);
    assert_same_state(broken.stepper, whole.stepper);
}

/* The run to match gets to the CPU by way of a checkpoint. */
static void fall_back(rig_design design) {
    reel_scope scope = reel_scope_open();
    size_t unused = reel_memory(test_device(), REEL_MEMORY_LIVE);
    build(&broken, design);
    ATTACH(&broken, .cpu_fallback = true);
    take_steps(&broken, 1);
    reel_use_device(REEL_CPU);
    build(&whole, design);
    ATTACH(&whole, .retries = 0);
    assert_int_equal(reel_checkpoint_save(checkpoint_of(&broken)), REEL_OK);
    reel_checkpoint_load(checkpoint_of(&whole));

    leave_room(SAMPLE_BYTES / 2);
    reel_step_report report = take_steps(&broken, 2);
    assert_true(report.device.kind == REEL_DEVICE_CPU && report.micro_batches == 1);
    assert_int_equal(broken.last.remedy, REEL_MOVE_TO_CPU);
    assert_int_equal(reel_memory(test_device(), REEL_MEMORY_LIVE), unused);
    take_steps(&whole, 2);
    assert_same_run(&broken, &whole);
    reel_scope_close(scope);
    reel_barrier(); /* an optimizer's buckets outlast it until the ranks next meet */
}

TEST(a_run_that_fits_on_no_gpu_goes_on_on_the_cpu) {
    if (test_device().kind == REEL_DEVICE_CPU) skip();
    fall_back((rig_design){.plain = true, .spread = SPREAD, .format = REEL_F8_E4M3});
    fall_back((rig_design){.plain = true, .spread = SPREAD, .by_rule = true, .sharded = true});
}

/* Two updates, as in a GAN. */
static reel_tensor update_twice(void *self, reel_batch batch, reel_loss_details *details) {
    const rig *run = self;
    reel_backward(loss_of(self, batch, details), .count = batch.size);
    reel_optim_step(run->optim);
    visit(self, BETWEEN_UPDATES);
    reel_tensor loss = loss_of(self, batch, details);
    reel_backward(loss, .count = batch.size);
    reel_optim_step(run->optim);
    return loss;
}

TEST(a_step_function_is_retried_only_where_that_is_safe) {
    build_both((rig_design){.by_rule = true});
    ATTACH(&whole, .loss = NULL, .step = update_twice);
    ATTACH(&broken, .loss = NULL, .step = update_twice);
    for (site where = READER; where <= BACKWARD; where++) {
        arm(&broken, where, REEL_ERROR_IO, 0, 1);
        assert_int_equal(take_steps(&broken, 1).attempts, 2);
    }
    ATTACH(&broken, .loss = NULL, .step = update_twice, .undo_updates = true);
    arm(&broken, BETWEEN_UPDATES, REEL_ERROR_IO, 0, 2);
    assert_int_equal(take_steps(&broken, 1).attempts, 3);
    take_steps(&whole, 4);
    assert_same_run(&broken, &whole);

    reel_status status = IS_UNLUCKY ? REEL_ERROR_IO : REEL_ERROR_RANKS;
    ATTACH(&broken, .loss = NULL, .step = update_twice);
    arm(&broken, BETWEEN_UPDATES, REEL_ERROR_IO, 0, 1);
    take_steps(&broken, 1);
    assert_error(status, "cannot be retried", ".undo_updates", "bad luck");
    ATTACH(&broken, .loss = NULL, .step = update_twice, .optim = NULL);
    arm(&broken, FORWARD, REEL_ERROR_IO, 0, 1);
    take_steps(&broken, 1);
    assert_error(status, "cannot be retried", "reel_stepper_add_optim");
    reel_stepper_add_optim(broken.stepper, broken.optim);
    arm(&broken, FORWARD, REEL_ERROR_IO, 0, 1);
    assert_int_equal(take_steps(&broken, 1).attempts, 2);
}

static reel_scope case_scope;

static int begin(void **state) {
    int failed = test_begin(state);
    case_scope = reel_scope_open();
    return failed;
}

static int end(void **state) {
    reel_scope_close(case_scope);
    reel_barrier();
    return test_end(state);
}

#define FAULT_CASE(name) cmocka_unit_test_setup_teardown(name, begin, end)

int run_faults(void) {
    const struct CMUnitTest tests[] = {
        FAULT_CASE(a_failed_attempt_leaves_no_trace),
        FAULT_CASE(a_read_that_failed_in_the_background_is_made_again),
        FAULT_CASE(giving_up_leaves_the_run_as_it_was),
        FAULT_CASE(the_callback_may_skip_or_insist),
        FAULT_CASE(out_of_memory_splits_once_and_for_all),
        FAULT_CASE(one_sample_that_does_not_fit_is_an_error),
        FAULT_CASE(a_run_that_fits_on_no_gpu_goes_on_on_the_cpu),
        FAULT_CASE(a_step_function_is_retried_only_where_that_is_safe),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
