/* Saves that are killed or refused. The linker sends the library's system calls through this file,
 * so that each of them in turn can be the one that goes wrong. */
#include "tests/checkpoint/counter.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

typedef enum fault { NO_FAULT, KILL, DISK_FULL, BAD_SECTOR, SHORT_WRITES } fault;

static struct {
    fault kind;
    int after; /* this many calls go well first */
    int calls;
    bool no_links, no_locks, saw_open_signals;
    char trace[256]; /* a letter for each call */
} plan;

static void plan_fault(fault kind, int after) {
    memset(&plan, 0, sizeof plan);
    plan.kind = kind;
    plan.after = after;
}

static bool goes_wrong(char letter) {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    plan.saw_open_signals |= !sigismember(&blocked, SIGINT) || !sigismember(&blocked, SIGTERM);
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

WRAP(int, link, const char *from, const char *to) {
    errno = EPERM;
    return plan.no_links || goes_wrong('L') ? -1 : real_link(from, to);
}

WRAP(int, fcntl, int descriptor, int command, void *argument) {
    errno = ENOLCK;
    return plan.no_locks && command == F_OFD_SETLK ? -1 : real_fcntl(descriptor, command, argument);
}

/* The whole program, HDF5 too, sees a file system without locks. */
REEL_API int flock(int fd, int operation) {
    (void)fd, (void)operation;
    errno = ENOLCK;
    return -1;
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
    assert_int_equal(count_files("."), 1);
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
    reel_tensor before = reel_materialize(reel_clone(reel_detach(weight)));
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

TEST(without_locks_only_old_leftovers_are_cleared) {
    plan_fault(NO_FAULT, 0);
    plan.no_locks = true;
    write_file("run.h5.tmp-1-0", text_bytes("old"));
    write_file("run.h5.tmp-1-1", text_bytes("being written, for all we know"));
    struct timespec long_ago[] = {{time(NULL) - 4000}, {time(NULL) - 4000}};
    assert_int_equal(utimensat(AT_FDCWD, "run.h5.tmp-1-0", long_ago, 0), 0);
    save_steps(COUNTER(.keep = 1), 1);
    assert_false(exists("run.h5.tmp-1-0"));
    assert_true(exists("run.h5.tmp-1-1"));
}

TEST(a_file_system_without_hard_links_will_do) {
    plan_fault(NO_FAULT, 0);
    plan.no_links = true;
    save_steps(COUNTER(.keep = 2), 3);
    assert_int_equal(step_in("run.h5"), 3);
    assert_int_equal(step_in("run.old-2.h5"), 2);
    assert_int_equal(count_files("."), 2);
}

TEST(a_full_disk_in_the_background_surfaces_at_the_next_call) {
    counter run = COUNTER(.keep = 2, .background = true);
    plan_fault(NO_FAULT, 0);
    save_steps(run, 2);
    assert_true(plan.calls > 0 && !plan.saw_open_signals);
    int call = 0;
    for (;; call++) {
        plan_fault(DISK_FULL, call);
        set_step(run, 3);
        assert_int_equal(reel_checkpoint_save_scored(run.checkpoint, -call), REEL_OK);
        assert_int_equal(reel_checkpoint_wait(run.checkpoint), REEL_ERROR_IO);
        assert_ok();
        assert_int_equal(step_in("run.old-1.h5"), 1);
        if (step_in("run.h5") == 3) break; /* only the folder's sync failed */
        assert_int_equal(step_in("run.h5"), 2);
    }
    assert_true(call > 5);
    assert_int_equal(step_in("run.old-2.h5"), 2);
}

enum { KEEP = 3, BEST_EVERY = 3 };

/* Lower is better, so every third step is the best so far. */
static double metric_of(int64_t step) { return step % BEST_EVERY ? 0 : (double)-step; }

/* Tells its standard output of each step whose save has succeeded. */
static int save_until_killed(bool background) {
    reel_scope_open();
    reel_set_logger(keep_message, NULL);
    counter run = COUNTER(.keep = KEEP, .background = background);
    reel_checkpoint_resume(run.checkpoint);
    for (int64_t step = step_of(run); write(STDOUT_FILENO, &step, sizeof step) > 0;) {
        set_step(run, ++step);
        reel_status status = reel_checkpoint_save_scored(run.checkpoint, metric_of(step));
        set_step(run, -1); /* as training would, meanwhile */
        if (status != REEL_OK || reel_checkpoint_wait(run.checkpoint) != REEL_OK) break;
    }
    return 1;
}

/* Returns the last step that the child is known to have saved. */
static int64_t kill_a_saver(bool background, int64_t microseconds) {
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    char *arguments[] = {"child", "forever", background ? "1" : "0", NULL};
    pid_t child = 0;
    assert_int_equal(posix_spawn(&child, "/proc/self/exe", &actions, NULL, arguments, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);

    int64_t step = 0;
    int status = 0;
    assert_int_equal(read(ends[0], &step, sizeof step), sizeof step);
    usleep((useconds_t)microseconds);
    kill(child, SIGKILL);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    while (read(ends[0], &step, sizeof step) > 0) continue;
    close(ends[0]);
    return step;
}

static void expect_nothing_lost(int64_t known) {
    int64_t newest = step_in("run.h5");
    assert_in_range(newest, known, known + 1);
    for (int64_t step = newest - KEEP + 1; step < newest; step++) {
        char path[64];
        snprintf(path, sizeof path, "run.old-%d.h5", (int)step);
        assert_int_equal(step_in(path), step);
    }
    int64_t best = step_in("run.best.h5");
    assert_true(best % BEST_EVERY == 0 && best > newest - BEST_EVERY);
}

TEST(kills_at_random_moments_lose_nothing) {
    plan_fault(NO_FAULT, 0);
    counter run = COUNTER(.keep = KEEP);
    for (int step = 1; step <= KEEP; step++) save_step(run, step, metric_of(step));
    unsigned seed = 1;
    int kills = count_from_environment("REEL_TEST_KILLS", 12), with_leftovers = 0;
    for (int i = 0; i < kills; i++) {
        expect_nothing_lost(kill_a_saver(i % 2, rand_r(&seed) % 30000));
        with_leftovers += count_files(".") > KEEP + 1;
    }
    print_message("%d of %d kills left a file too many\n", with_leftovers, kills);
    assert_true(reel_checkpoint_resume(run.checkpoint));
    save_steps(run, 1);
    assert_int_equal(count_files("."), KEEP + 1);
}

TEST(a_program_that_exits_during_a_background_save_completes_it) {
    plan_fault(NO_FAULT, 0);
    assert_int_equal(save_in_child("exit", 7), 0);
    assert_int_equal(step_in("run.h5"), 7);
}

static int save_and_exit(int step) {
    reel_scope_open();
    counter run = COUNTER(.background = true);
    set_step(run, step);
    return reel_checkpoint_save(run.checkpoint) != REEL_OK;
}

/* Saves step 2 in the face of some trouble, and takes step 3. */
static int child_main(const char *trouble, int when) {
    if (strcmp(trouble, "forever") == 0) return save_until_killed(when);
    if (strcmp(trouble, "exit") == 0) return save_and_exit(when);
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
        FILE_CASE(without_locks_only_old_leftovers_are_cleared),
        FILE_CASE(a_file_system_without_hard_links_will_do),
        FILE_CASE(a_full_disk_in_the_background_surfaces_at_the_next_call),
        FILE_CASE(kills_at_random_moments_lose_nothing),
        FILE_CASE(a_program_that_exits_during_a_background_save_completes_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
