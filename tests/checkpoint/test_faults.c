/* Saves that are killed or refused. The linker sends the library's system calls through this file,
 * so that each of them in turn can be the one that goes wrong. */
#include "tests/io/scratch.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

typedef enum fault { NO_FAULT, KILL, DISK_FULL, BAD_SECTOR, SHORT_WRITES } fault;

static struct {
    fault kind;
    int after; /* this many calls go well first */
    int calls;
    char trace[256]; /* a letter for each call */
} plan;

static void plan_fault(fault kind, int after) {
    memset(&plan, 0, sizeof plan);
    plan.kind = kind;
    plan.after = after;
}

static bool goes_wrong(char letter) {
    int call = plan.calls++;
    if (call + 1 < (int)sizeof plan.trace) plan.trace[call] = letter;
    if (call < plan.after) return false;
    if (plan.kind == KILL) raise(SIGKILL);
    errno = plan.kind == DISK_FULL ? ENOSPC : EIO;
    return plan.kind == DISK_FULL || plan.kind == BAD_SECTOR;
}

#define WRAP(result, name, ...)                                  \
    result real_##name(__VA_ARGS__) __asm__("__real_" #name);    \
    result wrapped_##name(__VA_ARGS__) __asm__("__wrap_" #name); \
    result wrapped_##name(__VA_ARGS__)

WRAP(ssize_t, pwrite, int descriptor, const void *data, size_t size, off_t offset) {
    if (plan.kind == SHORT_WRITES) size = (size + 1) / 2;
    return goes_wrong('w') ? -1 : real_pwrite(descriptor, data, size, offset);
}

WRAP(ssize_t, pread, int descriptor, void *data, size_t size, off_t offset) {
    return plan.kind == BAD_SECTOR && goes_wrong('r') ? -1
                                                      : real_pread(descriptor, data, size, offset);
}

WRAP(int, fsync, int descriptor) { return goes_wrong('S') ? -1 : real_fsync(descriptor); }

WRAP(int, rename, const char *from, const char *to) {
    return goes_wrong('R') ? -1 : real_rename(from, to);
}

/* The whole program, HDF5 too, sees a file system without locks. */
REEL_API int flock(int fd, int operation) {
    (void)fd, (void)operation;
    errno = ENOLCK;
    return -1;
}

static char logged[512];

static void keep_message(void *context, reel_log_level level, const char *message) {
    (void)context, (void)level;
    snprintf(logged, sizeof logged, "%s", message);
}

typedef struct training {
    reel_module model;
    reel_optim optim;
    reel_checkpoint checkpoint;
} training;

static void take_step(const training *run) {
    reel_scope step = reel_scope_open();
    reel_backward(reel_sum(reel_forward(run->model, VECTOR(1, 2, 3)), REEL_ALL_AXES, false));
    reel_optim_step(run->optim);
    reel_scope_close(step);
}

static training train_for(int steps) {
    reel_seed(0);
    training run = {reel_nn_linear(3, 200)};
    run.optim = reel_sgd(reel_parameters(run.model), .momentum = 0.9);
    run.checkpoint = reel_checkpoint_new("run.h5", .model = run.model, .optim = run.optim);
    for (int i = 0; i < steps; i++) take_step(&run);
    return run;
}

/* The files of steps 1 and 2, and how many calls a save makes. run.h5 is left as the older. */
typedef struct versions {
    bytes older, newer;
    int calls;
} versions;

static versions save_both(void) {
    plan_fault(NO_FAULT, 0);
    assert_int_equal(reel_checkpoint_save(train_for(2).checkpoint), REEL_OK);
    versions saved = {.newer = read_file("run.h5"), .calls = plan.calls};
    assert_int_equal(reel_checkpoint_save(train_for(1).checkpoint), REEL_OK);
    saved.older = read_file("run.h5");
    assert_false(file_holds("run.h5", saved.newer));
    return saved;
}

static int save_in_child(const char *trouble, int when) {
    char number[16];
    snprintf(number, sizeof number, "%d", when);
    return RUN_SELF(trouble, number);
}

TEST(a_save_syncs_the_file_then_renames_then_syncs_the_folder) {
    plan_fault(NO_FAULT, 0);
    reel_checkpoint_save(train_for(1).checkpoint);
    assert_string_equal(plan.trace + strspn(plan.trace, "w"), "SRS");
}

TEST(a_kill_at_any_call_leaves_one_whole_checkpoint) {
    versions saved = save_both();
    training run = train_for(0);
    for (int call = 0; call < saved.calls; call++) {
        int status = save_in_child("kill", call);
        assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
        bool renamed = call == saved.calls - 1;
        assert_true(file_holds("run.h5", renamed ? saved.newer : saved.older));
        assert_true(reel_checkpoint_resume(run.checkpoint));
        assert_int_equal(reel_optim_steps(run.optim), renamed ? 2 : 1);
    }
    assert_int_equal(reel_checkpoint_save(run.checkpoint), REEL_OK); /* among the leftovers */
}

TEST(a_disk_that_fills_at_any_call_costs_only_that_save) {
    versions saved = save_both();
    training run = train_for(1);
    reel_set_logger(keep_message, NULL);
    for (int call = 0; call < saved.calls; call++) {
        logged[0] = '\0';
        plan_fault(DISK_FULL, call);
        assert_int_equal(reel_checkpoint_save(run.checkpoint), REEL_ERROR_IO);
        assert_ok();
        assert_non_null(strstr(logged, "run.h5: No space left on device"));
        assert_true(file_holds("run.h5", saved.older));
        assert_int_equal(count_files("."), 1);
    }
    plan_fault(NO_FAULT, 0);
    take_step(&run);
    assert_int_equal(reel_checkpoint_save(run.checkpoint), REEL_OK);
    assert_true(file_holds("run.h5", saved.newer));
}

TEST(a_process_whose_save_failed_trains_on_and_exits_cleanly) {
    versions saved = save_both();
    const int limits[] = {0, 600, (int)saved.newer.size / 2, (int)saved.newer.size - 1};
    for (size_t i = 0; i < sizeof limits / sizeof *limits; i++)
        assert_int_equal(save_in_child("limit", limits[i]), 0);
    assert_int_equal(save_in_child("full", saved.calls / 2), 0);
    assert_true(file_holds("run.h5", saved.older));
    assert_int_equal(count_files("."), 1);
}

TEST(short_writes_are_completed) {
    versions saved = save_both();
    plan_fault(SHORT_WRITES, 0);
    assert_int_equal(reel_checkpoint_save(train_for(2).checkpoint), REEL_OK);
    assert_true(plan.calls > saved.calls);
    assert_true(file_holds("run.h5", saved.newer));
}

TEST(a_read_that_fails_at_any_call_loads_nothing) {
    save_both();
    training run = train_for(0);
    reel_tensor weight = reel_module_tensor(run.model, "weight");
    reel_tensor before = reel_evaluate(reel_clone(reel_detach(weight)));
    int call = 0;
    for (plan_fault(BAD_SECTOR, 0); !reel_checkpoint_resume(run.checkpoint);
         plan_fault(BAD_SECTOR, ++call)) {
        assert_error(REEL_ERROR_IO, "run.h5", "Input/output error");
        assert_same_bits(weight, before);
        assert_int_equal(reel_optim_steps(run.optim), 0);
    }
    assert_true(call > 5);
}

TEST(a_file_system_without_locks_will_do) {
    plan_fault(NO_FAULT, 0);
    setenv("HDF5_USE_FILE_LOCKING", "TRUE", 1);
    int status = save_in_child("none", 0);
    unsetenv("HDF5_USE_FILE_LOCKING");
    assert_int_equal(status, 0);
    assert_true(reel_checkpoint_resume(train_for(0).checkpoint));
}

/* Saves step 2 in the face of some trouble, and takes step 3. */
static int child_main(const char *trouble, int when) {
    reel_scope all = reel_scope_open();
    reel_set_logger(keep_message, NULL);
    training run = train_for(2);
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    if (strcmp(trouble, "kill") == 0) plan_fault(KILL, when);
    if (strcmp(trouble, "full") == 0) plan_fault(DISK_FULL, when);
    if (strcmp(trouble, "limit") == 0)
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){(rlim_t)when, usual.rlim_max});
    reel_status status = reel_checkpoint_save(run.checkpoint);
    setrlimit(RLIMIT_FSIZE, &usual);
    bool as_expected = strcmp(trouble, "none") == 0 ? reel_checkpoint_resume(run.checkpoint)
                                                    : status == REEL_ERROR_IO;
    take_step(&run);
    as_expected = as_expected && reel_optim_steps(run.optim) == 3;
    return reel_scope_close(all) != REEL_OK || !as_expected;
}

int main(int argc, char **argv) {
    if (argc == 3) return child_main(argv[1], (int)strtol(argv[2], NULL, 10));
    const struct CMUnitTest tests[] = {
        FILE_CASE(a_save_syncs_the_file_then_renames_then_syncs_the_folder),
        FILE_CASE(a_kill_at_any_call_leaves_one_whole_checkpoint),
        FILE_CASE(a_disk_that_fills_at_any_call_costs_only_that_save),
        FILE_CASE(a_process_whose_save_failed_trains_on_and_exits_cleanly),
        FILE_CASE(short_writes_are_completed),
        FILE_CASE(a_read_that_fails_at_any_call_loads_nothing),
        FILE_CASE(a_file_system_without_locks_will_do),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
