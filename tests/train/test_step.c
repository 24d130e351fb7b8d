/* The guarded step. With the argument "rank", this is one of the ranks that its last case starts.
 */
#include "backend/memory_limit.h"
#include "tests/dist/launch.h"
#include "tests/support/same_state.h"
#include "tests/train/step_rig.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const char *program;
static rig one, other;

static reel_checkpoint with_stepper(const rig *self) {
    reel_checkpoint run = checkpoint_of(self);
    reel_checkpoint_add(run, "stepper", self->stepper);
    return run;
}

/* Memory is no longer short when the run resumes. */
static void resume_after(size_t room, reel_device_kind expected) {
    rig_design design = {.plain = true, .spread = 1 << 15};
    build(&one, design);
    ATTACH(&one, .cpu_fallback = true);
    leave_room(room);
    take_steps(&one, 1);
    reel_set_memory_limit(test_device(), SIZE_MAX);
    assert_true(one.failures > 0);
    assert_int_equal(reel_checkpoint_save(with_stepper(&one)), REEL_OK);
    build(&other, design);
    ATTACH(&other, .cpu_fallback = true);
    reel_checkpoint_load(with_stepper(&other));
    take_steps(&one, 1);
    assert_int_equal(take_steps(&other, 1).device.kind, expected);
    assert_same_run(&one, &other);
}

TEST(a_checkpoint_holds_the_split_and_the_fallback) {
    resume_after(5 << 17, test_device().kind);
    if (test_device().kind != REEL_DEVICE_CPU) resume_after(1 << 16, REEL_DEVICE_CPU);
}

TEST(asking_for_the_norm_changes_nothing) {
    build(&one, (rig_design){.unclipped = true});
    build(&other, (rig_design){.unclipped = true});
    reel_batch batch = reel_loader_next(other.loader);
    reel_tensor loss = loss_of(&other, batch, &(reel_loss_details){0});
    reel_backward(loss, .count = batch.size);
    reel_tensor norm = reel_optim_grad_norm(other.optim);
    reel_optim_step(other.optim);
    assert_null(reel_optim_last_grad_norm(other.optim));

    reel_use_rng(one.rng);
    reel_step_report report = reel_stepper_step(ATTACH(&one, .retries = 0), .grad_norm = true);
    assert_same_bits(report.grad_norm, norm);
    assert_same_bits(report.loss, loss);
    assert_same_run(&one, &other);
    assert_null(reel_stepper_step(one.stepper).grad_norm);
}

static size_t peak_of_a_step(rig *self) {
    take_steps(self, 1);
    size_t live = reel_memory(test_device(), REEL_MEMORY_LIVE);
    reel_reset_peak_memory(test_device());
    take_steps(self, 1);
    return reel_memory(test_device(), REEL_MEMORY_PEAK) - live;
}

TEST(the_way_back_copies_no_weight) {
    build(&one, (rig_design){.plain = true, .format = REEL_F16});
    build(&other, one.design);
    ATTACH(&one, .retries = 3);
    ATTACH(&other, .retries = 0, .split = false, .on_error = NULL);
    assert_int_equal(peak_of_a_step(&one), peak_of_a_step(&other));
    assert_same_run(&one, &other);
    arm(&other, FORWARD, REEL_ERROR_IO, 0, 1);
    assert_int_equal(take_steps(&other, 1).attempts, 1);
    assert_error(REEL_ERROR_IO, "bad luck");
}

static void add_up(void *total, const reel_pass *pass) {
    reel_assign(total, reel_add(total, reel_scalar((double)reel_size(pass->details.output, 0))));
}

TEST(an_evaluation_is_retried_with_its_guarded_state) {
    build(&one, (rig_design){.plain = true});
    reel_tensor total = VECTOR(0);
    ATTACH(&one, .optim = NULL, .micro_batches = 2, .on_pass = add_up, .pass_context = total);
    reel_stepper_guard(one.stepper, total);
    arm(&one, FORWARD, REEL_ERROR_IO, 1, 1);
    while (reel_ok() && reel_loader_epoch(one.loader) == 0)
        assert_false(take_steps(&one, 1).applied);
    assert_true(one.failures == 1 && reel_optim_steps(one.optim) == 0);
    assert_values(total, 0, SAMPLES);
}

static reel_tensor unreduced(void *unused, reel_batch batch, reel_loss_details *details) {
    (void)unused, (void)details;
    return batch.x;
}

TEST(bad_settings_are_refused) {
    build(&one, (rig_design){0});
    ATTACH(&one, .step = loss_of);
    assert_error(REEL_ERROR_ARGUMENT, "either .loss or .step");
    ATTACH(&one, .loss = NULL, .step = loss_of, .accumulate = 2);
    assert_error(REEL_ERROR_ARGUMENT, "its own updates");
    ATTACH(&one, .backoff = NAN);
    assert_error(REEL_ERROR_ARGUMENT, "backoff");
    ATTACH(&one, .model = NULL, .cpu_fallback = true);
    assert_error(REEL_ERROR_ARGUMENT, "needs .model");
    ATTACH(&one, .loader = (reel_loader)one.model);
    assert_error(REEL_ERROR_HANDLE, "loader");
    reel_stepper_guard(ATTACH(&one, .loss = unreduced), reel_slot_new());
    assert_error(REEL_ERROR_ARGUMENT, "has no state");
    take_steps(&one, 1);
    assert_error(REEL_ERROR_SHAPE, "one value, not 256");
    reel_batch_slice(reel_loader_next(one.loader), 1, BATCH + 1);
    assert_error(REEL_ERROR_ARGUMENT, "not in a batch of 16");

    reel_snapshot before = reel_snapshot_new();
    reel_snapshot_add(before, one.model);
    reel_module_to_dtype(one.model, REEL_F64);
    reel_snapshot_restore(before);
    assert_error(REEL_ERROR_ARGUMENT, "'0.weight' has another name, shape or dtype");
}

TEST(the_environment_limits_memory) {
    assert_int_equal(rl_memory_limit_in("3K", "cuda:1"), 3072);
    assert_int_equal(rl_memory_limit_in("cuda=2G,cuda:1=5,cpu=1M", "cuda:1"), 5);
    assert_int_equal(rl_memory_limit_in("cuda=2G,cuda:1=5,cpu=1M", "cuda:12"), 2147483648);
    assert_int_equal(rl_memory_limit_in("cuda=2G", "cpu"), SIZE_MAX);
    static const char *const bad[] = {"G", "1.5G", "8GB", "gpu=1G", "cuda:=1", "-1", "16777216T"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        rl_memory_limit_in(bad[i], "cpu");
        assert_error(REEL_ERROR_ARGUMENT, "REEL_MEMORY_LIMIT", bad[i]);
    }
    assert_ended(RUN("/usr/bin/env", "REEL_MEMORY_LIMIT=64K", program, "allocate"), 1,
                 "out of memory", "under a limit of 65536");
}

static void expect_to_pass(outcome job, const char *last_words) {
    if (job.status != 0) fputs(job.out, stderr);
    assert_ended(job, 0, last_words);
}

TEST(one_process_recovers) { expect_to_pass(RUN(program, "rank"), "recovered, alone"); }

TEST(all_ranks_recover_together) {
#ifndef HAS_NCCL
    if (test_device().kind != REEL_DEVICE_CPU) skip();
#endif
#ifdef MPIRUN
    setenv("LSAN_OPTIONS", "detect_leaks=0", 1); /* Open MPI leaks */
    int ranks = test_device().kind == REEL_DEVICE_CPU ? 3 : 2;
    expect_to_pass(LAUNCH(ranks, SHARED_MEMORY, program, "rank"), "recovered, among others");
#else
    skip();
#endif
}

static int be_a_rank(void) {
    setenv("CMOCKA_TEST_ABORT", "1", 1); /* or the others would be left waiting */
    reel_scope all = reel_scope_open();
    reel_join_world(.timeout = 120);
    if (!reel_ok() || run_faults() != 0) return 1;
    fprintf(stderr, "recovered, %s\n", reel_world_size() > 1 ? "among others" : "alone");
    return reel_scope_close(all) != REEL_OK;
}

static int allocate(void) {
    reel_scope all = reel_scope_open();
    reel_use_device(test_device());
    reel_materialize(reel_rand(REEL_SHAPE(1 << 20), REEL_F32));
    return reel_scope_close(all) != REEL_OK;
}

int main(int argc, char **argv) {
    if (argc > 1) return strcmp(argv[1], "rank") == 0 ? be_a_rank() : allocate();
    static char path[PATH_MAX];
    program = realpath("/proc/self/exe", path);
    const struct CMUnitTest tests[] = {
        FOLDER_CASE(a_checkpoint_holds_the_split_and_the_fallback),
        CASE(asking_for_the_norm_changes_nothing),
        CASE(the_way_back_copies_no_weight),
        CASE(an_evaluation_is_retried_with_its_guarded_state),
        CASE(bad_settings_are_refused),
        FOLDER_CASE(the_environment_limits_memory),
        FOLDER_CASE(one_process_recovers),
        FOLDER_CASE(all_ranks_recover_together),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
