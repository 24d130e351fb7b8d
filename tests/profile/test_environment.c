/* REEL_PROFILE, on a program that knows nothing of it: this one, given an argument. */
#include "tests/dist/launch.h"
#include "tests/profile/trace.h"

#include <limits.h>
#include <pthread.h>
#include <unistd.h>

enum { STEPS = 6 };
static char program[PATH_MAX];

static void *train(void *among_ranks) {
    reel_scope all = reel_scope_open();
    if (among_ranks) reel_join_world();
    reel_module net = reel_sequential(reel_nn_linear(8, 8), reel_nn_gelu(), reel_nn_linear(8, 1));
    reel_optim sgd = reel_sgd(reel_parameters(net), .lr = 0.1);
    if (among_ranks) reel_data_parallel(net, sgd);
    double last = 0;
    for (int i = 0; i < STEPS; i++) {
        reel_tensor y = reel_forward(net, reel_ones(REEL_SHAPE(4, 8), REEL_F32));
        reel_tensor loss = reel_mean(y, REEL_ALL_AXES, false);
        reel_backward(loss);
        reel_optim_step(sgd);
        last = reel_item(loss);
    }
    printf("%a %d\n", last, (int)reel_scope_close(all));
    return NULL;
}

static int be_the_program(const char *how) {
    if (strcmp(how, "idle") == 0) return 0;
    pthread_t other;
    bool has_other = strcmp(how, "threads") == 0 && pthread_create(&other, NULL, train, NULL) == 0;
    train(strcmp(how, "ranks") == 0 ? program : NULL);
    if (has_other) pthread_join(other, NULL);
    if (strcmp(how, "own") == 0) reel_profile_start();
    return chdir("..") != 0 || !reel_ok();
}

#define PROFILED(how, ...) RUN("env", __VA_ARGS__, program, how)

static int steps_in(const char *path) { return count_lines(read_trace(path)->lines, "sgd"); }

TEST(it_gives_the_tables_and_a_trace_and_changes_nothing_else) {
    outcome plain = PROFILED("alone", "REEL_PROFILE=0"), run = PROFILED("alone", "REEL_PROFILE=1");
    assert_string_equal(plain.err, "");
    assert_ended(run, 0, "Profile of 6 steps", "forward     linear\n", "backward    (model)\n",
                 "The peak on cpu", "parameters\n");
    assert_string_equal(run.out, plain.out);
    assert_int_equal(steps_in("reel-trace.json"), STEPS);
    assert_string_equal(PROFILED("idle", "REEL_PROFILE=1").err, "");
    assert_int_equal(steps_in("reel-trace.json"), STEPS);
}

TEST(a_window_counts_steps_from_one) {
    assert_ended(PROFILED("alone", "REEL_PROFILE=t.json", "REEL_PROFILE_STEPS=2-4"), 0, "3 steps");
    assert_int_equal(steps_in("t.json"), 3);
    assert_ended(PROFILED("alone", "REEL_PROFILE=t.json", "REEL_PROFILE_STEPS=5-"), 0, "2 steps");
    assert_ended(PROFILED("alone", "REEL_PROFILE=t.json", "REEL_PROFILE_STEPS=6"), 0, "1 step ");
    assert_ended(PROFILED("alone", "REEL_PROFILE=late.json", "REEL_PROFILE_STEPS=10"), 0,
                 "begin after 9 steps, and there were 6");
    assert_ended(
        PROFILED("alone", "REEL_PROFILE=none.json", "REEL_PROFILE_EVENTS=0", "REEL_PROFILE_ROWS=1"),
        0, "Profile of 6 steps", " more)\n");
    assert_false(file_exists("late.json") || file_exists("none.json"));
}

TEST(trouble_is_reported_and_the_program_goes_on) {
    assert_ended(PROFILED("alone", "REEL_PROFILE=absent/t.json", "REEL_PROFILE_STEPS=2"), 0,
                 "Profile of 1 step", "absent/t.json");
    static const char *const bad[] = {"REEL_PROFILE_STEPS=0", "REEL_PROFILE_STEPS=4-2",
                                      "REEL_PROFILE_STEPS=2x", "REEL_PROFILE_ROWS=-1"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        assert_ended(PROFILED("alone", "REEL_PROFILE=t.json", bad[i]), 0, "no profile is made",
                     strchr(bad[i], '=') + 1);
    assert_false(file_exists("t.json"));
}

TEST(it_covers_threads_and_gives_way_to_the_programs_own) {
    assert_ended(PROFILED("threads", "REEL_PROFILE=t.json"), 0, "12 steps", "over 2 threads");
    assert_int_equal(steps_in("t.json"), 2 * STEPS);
    assert_ended(PROFILED("own", "REEL_PROFILE=own.json"), 0, "Profile of 6 steps");
    assert_int_equal(steps_in("own.json"), STEPS);
}

TEST(each_rank_writes_a_trace_and_the_first_prints) {
#ifdef MPIRUN
    /* Open MPI leaks from plugins that it has unloaded by the time that they could be named. */
    outcome run = LAUNCH(2, SHARED_MEMORY, "-x", "REEL_PROFILE=t.json", "-x",
                         "LSAN_OPTIONS=detect_leaks=0", program, "ranks");
    assert_ended(run, 0, "on rank 0", "collectives meeting\n");
    assert_null(strstr(run.err, "on rank 1"));
    assert_int_equal(steps_in("t.rank0.json"), STEPS);
    assert_int_equal(steps_in("t.rank1.json"), STEPS);
    assert_true(count_lines(read_trace("t.rank1.json")->lines, "sgd>meeting") >= STEPS);
    assert_false(file_exists("t.json"));
#else
    skip();
#endif
}

int main(int argc, char **argv) {
    if (argc > 1) return be_the_program(argv[1]);
    if (!realpath("/proc/self/exe", program)) return 1;
    const struct CMUnitTest tests[] = {
        FOLDER_CASE(it_gives_the_tables_and_a_trace_and_changes_nothing_else),
        FOLDER_CASE(a_window_counts_steps_from_one),
        FOLDER_CASE(trouble_is_reported_and_the_program_goes_on),
        FOLDER_CASE(it_covers_threads_and_gives_way_to_the_programs_own),
        FOLDER_CASE(each_rank_writes_a_trace_and_the_first_prints),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
