/* Each fault, alone or on one of several ranks, against the run that never had it. */
#include "dist/world.h"
#include "tests/support/same_state.h"
#include "tests/train/step_rig.h"

#include <float.h>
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

static int64_t collectives_so_far(void) {
    const rl_world *world = rl_world_now();
    return world->meetings.started + world->cpu.started + world->gpu.started;
}

TEST(a_step_that_succeeds_adds_no_collective) {
    if (reel_world_size() == 1) skip();
    build_both((rig_design){.format = REEL_F32});
    ATTACH(&broken, .accumulate = 2);
    int64_t start = collectives_so_far();
    train_by_hand(&whole, 1);
    int64_t middle = collectives_so_far();
    take_steps(&broken, 1);
    assert_int_equal(collectives_so_far() - middle, middle - start);
}

TEST(giving_up_leaves_the_run_as_it_was) {
    build_both((rig_design){0});
    ATTACH(&whole, .retries = 0);
    ATTACH(&broken, .retries = 3, .backoff = 0x1p-12, .max_backoff = 0x1p-10);
    arm(&broken, FORWARD, REEL_ERROR_IO, 0, 4);
    take_steps(&broken, 1);
    assert_error(IS_UNLUCKY ? REEL_ERROR_IO : REEL_ERROR_RANKS, "failed 4 times", "bad luck");
    assert_true(broken.waited == (1 + 2 + 4 + 4) * 0x1p-12 &&
                broken.last.remedy == REEL_REMEDY_GIVE_UP);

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
    broken.answer = REEL_REMEDY_SKIP_BATCH;
    arm(&broken, BACKWARD, REEL_ERROR_IO, 0, 1);
    reel_step_report report = take_steps(&broken, 1);
    assert_true(report.dropped && !report.applied && !report.loss && report.batches == 2);
    for (int i = 0; i < 2; i++) reel_loader_next(whole.loader);
    assert_same_run(&broken, &whole);

    broken.overrules = true;
    broken.answer = REEL_REMEDY_RETRY;
    arm(&broken, FORWARD, REEL_ERROR_ARGUMENT, 0, 3);
    assert_int_equal(take_steps(&broken, 1).attempts, 4);
    take_steps(&whole, 1);
    assert_same_run(&broken, &whole);

    broken.answer = REEL_REMEDY_MOVE_TO_CPU;
    arm(&broken, FORWARD, REEL_ERROR_IO, 0, 1);
    take_steps(&broken, 1);
    assert_error(IS_UNLUCKY ? REEL_ERROR_IO : REEL_ERROR_RANKS, "bad luck");
    assert_same_run(&broken, &whole);
}

static reel_remedy lift_the_limit(void *self, const reel_failure *failure) {
    reel_set_memory_limit(test_device(), SIZE_MAX);
    return note_failure(self, failure);
}

/* Each step has a little more room than the last, so memory runs out later and later in it. */
TEST(memory_may_run_out_anywhere_in_a_step) {
    if (test_device().kind != REEL_DEVICE_CPU) skip(); /* the simulator would take too long */
    build_both((rig_design){.format = REEL_F16, .by_rule = true, .sharded = true});
    ATTACH(&whole, .retries = 0);
    ATTACH(&broken, .split = false, .on_error = lift_the_limit);
    int steps = 0;
    for (int unbroken = 0; unbroken < 3 && reel_ok(); steps++) {
        leave_room((size_t)steps * 1024);
        unbroken = take_steps(&broken, 1).attempts == 1 ? unbroken + 1 : 0;
        reel_set_memory_limit(test_device(), SIZE_MAX);
    }
    take_steps(&whole, steps);
    assert_same_run(&broken, &whole);
    assert_true(broken.failures > 5);
}

/* A pass takes SAMPLE_BYTES for each sample, on top of what it needs anyway. */
enum { SPREAD = 1 << 15, SAMPLE_BYTES = 4 * SPREAD };

TEST(out_of_memory_splits_once_and_for_all) {
    build_both((rig_design){.spread = SPREAD, .sharded = true});
    ATTACH(&broken, .retries = 0);
    leave_room((size_t)5 * SAMPLE_BYTES);
    listen_for("batch statistics are now those of each micro-batch, and random numbers");
    reel_step_report first = take_steps(&broken, 1);
    assert_ok();
    assert_true(first.micro_batches > 1 && first.micro_batches == 1 << (first.attempts - 1));
    assert_true(broken.last.status == REEL_ERROR_MEMORY && broken.last.remedy == REEL_REMEDY_SPLIT);
    take_steps(&broken, 1);
    assert_int_equal(broken.failures, first.attempts - 1);
    assert_int_equal(times_heard(), reel_world_rank() == 0);

    reel_set_memory_limit(test_device(), SIZE_MAX);
    ATTACH(&whole, .micro_batches = first.micro_batches);
    take_steps(&whole, 2);
    assert_same_run(&broken, &whole);
    assert_same_state(broken.stepper, whole.stepper);
}

/* Sample i is the tokens 1 to 1 + i % 5, with the weight i. */
static void make_sequence(void *unused, int64_t index, reel_sample sample) {
    (void)unused;
    reel_sample_set(sample, "tokens",
                    reel_add(reel_arange(1 + index % 5, REEL_F32), reel_scalar(1)));
    reel_sample_set(sample, "weight", reel_full(REEL_SHAPE(1), (double)index, REEL_F32));
}

/* The mean over the tokens of w * weight * token, with SAMPLE_BYTES of scratch for each sample. */
static reel_tensor mean_of_tokens(void *w, reel_batch batch, reel_loss_details *details) {
    reel_materialize(reel_ones(REEL_SHAPE(batch.size, SPREAD), REEL_F32));
    details->count =
        (int64_t)reel_item(reel_sum(reel_batch_field(batch, "lengths"), REEL_ALL_AXES, false));
    reel_tensor terms = reel_where(reel_batch_field(batch, "padding"), reel_scalar(0),
                                   reel_mul(reel_mul(batch.x, batch.y), w));
    return reel_div(reel_sum(terms, REEL_ALL_AXES, false), reel_scalar((double)details->count));
}

static void count_samples(void *samples, const reel_pass *pass) {
    if (pass->index == 0) *(int64_t *)samples = 0;
    *(int64_t *)samples += pass->batch.size;
    assert_false(reel_requires_grad(pass->loss));
}

/* Each sum is exact. A pass's mean is rounded, scaled by a rounded factor and added: with the
 * update, fewer than 4 roundings for each pass, of terms that are all positive. Among ranks some
 * passes are empty, with a loss of NaN. */
TEST(micro_batches_of_unequal_length_give_the_whole_batch_s_update) {
    enum { SEQUENCES = 11 };
    double sum = 0, tokens = 0;
    for (int i = 0; i < SEQUENCES; i++)
        for (int token = 1; token <= 1 + i % 5; token++) sum += i * token, tokens++;
    reel_tensor w = reel_set_requires_grad(reel_ones(REEL_SHAPE(1), REEL_F32), true);
    reel_params trained = reel_params_new();
    reel_params_add(trained, "w", w);
    reel_loader loader =
        reel_loader_new(reel_dataset_from(SEQUENCES, make_sequence, NULL), .batch_size = SEQUENCES,
                        .pad = {{"tokens", 99, "lengths", "padding"}});
    reel_optim sgd = reel_sgd(trained, .lr = 1);
    reel_data_parallel(NULL, sgd);
    int64_t seen = -1;
    reel_stepper stepper =
        reel_stepper_new(.optim = sgd, .loader = loader, .loss = mean_of_tokens, .context = w,
                         .on_pass = count_samples, .pass_context = &seen);
    leave_room(2 * (size_t)SAMPLE_BYTES);
    reel_step_report report = reel_stepper_step(stepper, .grad_norm = true);
    assert_ok();
    assert_true(report.attempts > 1 && report.micro_batches >= report.samples);
    assert_true(report.samples == seen && reel_sum_over_ranks((double)seen) == SEQUENCES);
    assert_true(reel_sum_over_ranks((double)report.count) == tokens);
    double mean = sum / tokens, passes = reel_sum_over_ranks(report.micro_batches),
           bound = 4 * passes * (FLT_EPSILON / 2) * mean,
           losses = reel_sum_over_ranks(reel_item(report.loss) * (double)report.count);
    assert_true(fabs(losses / tokens - mean) <= bound);
    assert_values(report.grad_norm, bound, mean);
    assert_values(w, bound, 1 - mean);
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

TEST(a_failure_that_follows_from_a_split_says_so) {
    if (reel_world_size() > 1) skip();
    build(&broken, (rig_design){.spread = SPREAD});
    ATTACH(&broken, .retries = 0);
    leave_room(2 * (size_t)SAMPLE_BYTES);
    take_steps(&broken, 1);
    assert_error(REEL_ERROR_SHAPE, "out of memory", "16 micro-batches", "more than one value");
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
    assert_int_equal(broken.last.remedy, REEL_REMEDY_MOVE_TO_CPU);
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
    visit(self, AFTER_UPDATES);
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
    arm(&broken, AFTER_UPDATES, REEL_ERROR_IO, 0, 1);
    assert_int_equal(take_steps(&broken, 1).attempts, 2);
    take_steps(&whole, 5);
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
        FAULT_CASE(a_step_that_succeeds_adds_no_collective),
        FAULT_CASE(giving_up_leaves_the_run_as_it_was),
        FAULT_CASE(the_callback_may_skip_or_insist),
        FAULT_CASE(memory_may_run_out_anywhere_in_a_step),
        FAULT_CASE(out_of_memory_splits_once_and_for_all),
        FAULT_CASE(micro_batches_of_unequal_length_give_the_whole_batch_s_update),
        FAULT_CASE(one_sample_that_does_not_fit_is_an_error),
        FAULT_CASE(a_failure_that_follows_from_a_split_says_so),
        FAULT_CASE(a_run_that_fits_on_no_gpu_goes_on_on_the_cpu),
        FAULT_CASE(a_step_function_is_retried_only_where_that_is_safe),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
