/* The watchdog and the stop, against real hangs and signals: see victim.c. */
#include "tests/dist/launch.h"
#include "tests/support/leaping_clock.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PATIENCE = 12000, POLL_MICROSECONDS = 5000 };

/* The file's text, once it holds the words. */
static const char *await_text(const char *path, const char *words) {
    static char text[OUTPUT_SIZE];
    for (int i = 0; i < PATIENCE; i++, usleep(POLL_MICROSECONDS)) {
        FILE *file = fopen(path, "r");
        if (!file) continue;
        text[fread(text, 1, sizeof text - 1, file)] = '\0';
        fclose(file);
        if (strstr(text, words)) return text;
    }
    return "";
}

static void *signal_when_ready(void *number) {
    pid_t target = (pid_t)strtol(await_text("ready", ""), NULL, 10);
    remove("ready");
    if (target > 1) kill(target, *(int *)number);
    return NULL;
}

/* Open MPI leaks. */
static outcome run_on(int ranks, const char *path, const char *fault) {
#ifdef MPIRUN
    if (ranks > 1)
        return LAUNCH(ranks, SHARED_MEMORY, "-x", "LSAN_OPTIONS=detect_leaks=0", VICTIM, path,
                      fault);
#endif
    assert_int_equal(ranks, 1);
    return RUN(VICTIM, path, fault);
}

static void assert_stops(int ranks, const char *fault, int number, const char *words) {
    pthread_t sender;
    if (number) assert_int_equal(pthread_create(&sender, NULL, signal_when_ready, &number), 0);
    outcome stopped = run_on(ranks, "broken.h5", fault);
    if (number) pthread_join(sender, NULL);
    assert_ended(stopped, REEL_EXIT_REQUEUE, words);
}

static void assert_resumes_to_the_same_bits(int ranks, int step) {
    outcome resumed = run_on(ranks, "broken.h5", "none");
    assert_succeeded(resumed);
    assert_int_equal(number_after(resumed.out, "starts at step "), step);
    assert_succeeded(run_on(ranks, "whole.h5", "none"));
    assert_true(same_checkpoints("broken.h5", "whole.h5"));
}

TEST(each_signal_stops_a_run_that_then_resumes_to_the_same_bits) {
    const int numbers[] = {SIGTERM, SIGINT, SIGUSR1};
    const char *const words[] = {"for SIGTERM", "for SIGINT", "for SIGUSR1"};
    for (int i = 0; i < 3; i++) {
        remove("broken.h5");
        assert_stops(1, "signal", numbers[i], words[i]);
    }
    assert_resumes_to_the_same_bits(1, 3);
    remove("broken.h5");
    assert_stops(1, "budget", 0, "stopping for the time budget");
    assert_resumes_to_the_same_bits(1, 3);
}

TEST(an_interrupt_that_ends_the_reader_of_its_messages_still_saves) {
    assert_stops(1, "unread", 0, "");
    assert_resumes_to_the_same_bits(1, 3);
}

TEST(a_second_interrupt_ends_a_run_that_is_stuck) {
    pid_t victim = start_command(COMMAND(VICTIM, "run.h5", "deaf"), "err.txt");
    signal_when_ready(&(int){SIGINT});
    bool was_told = *await_text("err.txt", "Ctrl-C again");
    kill(victim, was_told ? SIGINT : SIGKILL);
    assert_int_equal(wait_for(victim).status, 128 + SIGINT);
    assert_false(file_exists("run.h5"));
}

TEST(a_hang_is_located_though_the_streams_are_locked) {
    assert_ended(run_on(1, "broken.h5", "forward"), REEL_EXIT_WATCHDOG,
                 "watchdog: step 3 has outlasted its limit of 0.1 s (learning): in trap, in module "
                 "1.1. Exiting with status 123");
    assert_resumes_to_the_same_bits(1, 2);
    assert_ended(run_on(1, "run.h5", "backward"), REEL_EXIT_WATCHDOG, "step 3",
                 "in gradient of trap");
    assert_ended(run_on(1, "run.h5", "save"), REEL_EXIT_WATCHDOG,
                 "the save after step 20 has outlasted its limit of 0.05 s: outside any op");
    assert_false(file_exists("run.h5"));
}

/* A watchdog that bites ends this suite. */
TEST(a_slow_first_step_and_a_rest_are_not_hangs) {
    reel_watchdog watchdog = reel_watchdog_new(.step_seconds = 0.01);
    reel_watchdog_step(watchdog, 1);
    let_the_watchdog_look(30);
    reel_watchdog_rest(watchdog);
    let_the_watchdog_look(30);
}

/* To a process, a suspension is a leap of the clock. This one ends at the true time, since the
 * kernel times the watchdog's waits. */
TEST(a_suspension_is_not_a_hang) {
    leap(-HOUR);
    reel_watchdog watchdog = reel_watchdog_new(.save_seconds = 0.01);
    reel_watchdog_step(watchdog, 1);
    let_the_watchdog_look(3);
    leap(HOUR);
    let_the_watchdog_look(3);
}

static volatile sig_atomic_t heard;
static void hear(int number) { heard = number; }

static bool is_handled_by(int number, void (*handler)(int)) {
    struct sigaction now;
    return sigaction(number, NULL, &now) == 0 && now.sa_handler == handler;
}

TEST(handlers_come_only_when_asked_for_and_go_with_their_scope) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = hear}, NULL);
    void (*before)(int) = signal(SIGTERM, SIG_IGN);
    signal(SIGPIPE, SIG_DFL);
    reel_stop deaf = reel_stop_new();
    assert_true(is_handled_by(SIGUSR1, hear));

    reel_scope outer = reel_scope_open();
    reel_stop stop = reel_stop_new(.catch_signals = true);
    reel_scope inner = reel_scope_open();
    reel_stop_new(.catch_signals = true);
    reel_scope_close(inner);
    raise(SIGTERM);
    assert_false(reel_stop_due(stop));
    raise(SIGUSR1);
    assert_true(reel_stop_due(stop) && reel_stop_due(stop));
    assert_int_equal(reel_stop_why(stop), REEL_STOP_SIGUSR1);
    assert_false(reel_stop_due(deaf) || heard);
    reel_scope_close(outer);

    raise(SIGUSR1);
    assert_int_equal(heard, SIGUSR1);
    assert_true(is_handled_by(SIGTERM, SIG_IGN) && is_handled_by(SIGPIPE, SIG_DFL));
    assert_false(reel_stop_due(reel_stop_new(.catch_signals = true)));
    signal(SIGTERM, before);
    reel_stop_request(deaf);
    assert_true(reel_stop_due(deaf));
    assert_int_equal(reel_stop_why(deaf), REEL_STOP_REQUEST);
}

TEST(the_budget_leaves_time_for_a_step_and_a_save) {
    assert_true(reel_stop_due(reel_stop_new(.budget_seconds = 1000, .save_seconds = 1000)));
    assert_false(reel_stop_due(reel_stop_new(.budget_seconds = 1000)));
    reel_stop stop = reel_stop_new(.budget_seconds = 10 * HOUR, .save_seconds = 2 * HOUR);
    assert_false(reel_stop_due(stop));
    leap(3L * HOUR);
    assert_false(reel_stop_due(stop));
    leap(HOUR);
    assert_false(reel_stop_due(stop));
    leap(3L * HOUR / 2); /* 4.5 are left, and the longest step and the save take 5 */
    assert_true(reel_stop_due(stop));
    assert_int_equal(reel_stop_why(stop), REEL_STOP_BUDGET);
    leap(-seconds_leapt);
}

TEST(bad_limits_are_refused) {
    reel_watchdog_new(.step_seconds = 0);
    assert_error(REEL_ERROR_ARGUMENT, "step_seconds must be above 0");
    reel_watchdog_new(.save_seconds = NAN);
    assert_error(REEL_ERROR_ARGUMENT, "save_seconds");
    reel_watchdog_new(.warmup_seconds = -1);
    assert_error(REEL_ERROR_ARGUMENT, "warmup_seconds");
    reel_stop_new(.budget_seconds = 0);
    assert_error(REEL_ERROR_ARGUMENT, "budget_seconds must be above 0");
    reel_watchdog_step(NULL, 1);
    assert_false(reel_stop_due(NULL));
}

#ifdef MPIRUN
TEST(a_signal_to_one_rank_or_to_mpirun_stops_all) {
    assert_stops(2, "signal-launcher", SIGUSR1, "stopping for SIGUSR1");
    remove("broken.h5");
    assert_stops(2, "budget", 0, "stopping for the time budget");
    remove("broken.h5");
    assert_stops(2, "signal", SIGTERM, "stopping for SIGTERM");
    assert_resumes_to_the_same_bits(2, 3);
}

/* mpirun kills all ranks when one exits. A shell keeps that from it until both have. */
static const char once_both_have_ended[] =
    "\"$@\"; status=$?; : >ended.$OMPI_COMM_WORLD_RANK; "
    "until [ -e ended.0 ] && [ -e ended.1 ]; do sleep 0.01; done; exit $status";

TEST(the_stuck_rank_and_the_one_that_waits_both_speak) {
    assert_ended(
        LAUNCH(2, SHARED_MEMORY, "sh", "-c", once_both_have_ended, "sh", VICTIM, "broken.h5",
               "forward"),
        REEL_EXIT_WATCHDOG,
        "rank 1: watchdog: step 3 has outlasted its limit of 0.1 s (learning): in trap",
        "rank 0: watchdog: step 3 has outlasted its limit of 0.1 s (learning): waiting for "
        "the other ranks at ");
    assert_resumes_to_the_same_bits(2, 2);
}

TEST(ranks_benchmark_together_and_choose_alike) {
    outcome run = run_on(2, "run.h5", "benchmark");
    assert_ended(run, 0, "cpu in fp16 is passed over", "rank 1 failed: no room");
    assert_non_null(strstr(run.out, "rank 0 starts at step 0 in bf16"));
    assert_non_null(strstr(run.out, "rank 1 starts at step 0 in bf16"));
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        FOLDER_CASE(each_signal_stops_a_run_that_then_resumes_to_the_same_bits),
        FOLDER_CASE(an_interrupt_that_ends_the_reader_of_its_messages_still_saves),
        FOLDER_CASE(a_second_interrupt_ends_a_run_that_is_stuck),
        FOLDER_CASE(a_hang_is_located_though_the_streams_are_locked),
        CASE(a_slow_first_step_and_a_rest_are_not_hangs),
        CASE(a_suspension_is_not_a_hang),
        CASE(handlers_come_only_when_asked_for_and_go_with_their_scope),
        CASE(the_budget_leaves_time_for_a_step_and_a_save),
        CASE(bad_limits_are_refused),
#ifdef MPIRUN
        FOLDER_CASE(a_signal_to_one_rank_or_to_mpirun_stops_all),
        FOLDER_CASE(the_stuck_rank_and_the_one_that_waits_both_speak),
        FOLDER_CASE(ranks_benchmark_together_and_choose_alike),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
