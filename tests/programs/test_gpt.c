#include "tests/programs/inputs.h"
#include "tests/programs/interruption.h"

#include <string.h>

#define TRAIN(...) RUN(TINY_GPT, __VA_ARGS__)
#define TINY_GPT                                                                                  \
    PROGRAM, "--data", "text.txt", "--layers", "2", "--width", "32", "--heads", "2", "--context", \
        "16", "--batch", "8", "--lr", "0.01", "--sample", "70"

enum { FAILED = 1, WRONG_USAGE = 2 };

/* The sample is several contexts long, so the cache must be restarted on the way. */
TEST(learns_a_text_and_recites_it) {
    write_text(SENTENCE, 40);
    outcome run = TRAIN("--steps", "150", "--checkpoint", "run.h5", "--temperature", "0");
    assert_ended(run, 0, "step 150/150");
    assert_memory_equal(run.out, SENTENCE SENTENCE, 71);
    assert_true(number_after(run.out, "\nsteps=150 train_seconds=") >= 0);
    assert_true(number_after(run.out, " val_loss=") < 0.2); /* guessing gives 3 */

    run = TRAIN("--steps", "150", "--checkpoint", "run.h5", "--prompt", "quiet foxes jump over",
                "--top-k", "1", "--temperature", "99");
    assert_ended(run, 0, "resumed from run.h5 at step 150");
    assert_non_null(strstr(run.out, "quiet foxes jump over the reel.\r\n" SENTENCE));
    run = TRAIN("--steps", "150", "--checkpoint", "run.h5", "--temperature", "99");
    assert_succeeded(run);
    assert_null(strstr(run.out, "foxes"));
    run = TRAIN("--steps", "150", "--checkpoint", "run.h5", "--temperature", "2.3e-308");
    assert_succeeded(run);
    assert_memory_equal(run.out, SENTENCE SENTENCE, 71);
}

static void check_exact_resume(const char *precision) {
#define WITH_DROPOUT(...) \
    TRAIN("--steps", "12", "--dropout", "0.1", "--precision", precision, __VA_ARGS__)
    write_text(SENTENCE, 10);
    outcome unbroken = WITH_DROPOUT("--checkpoint", "unbroken.h5");
    assert_succeeded(unbroken);
    assert_succeeded(WITH_DROPOUT("--checkpoint", "run.h5", "--stop-after", "5"));
    assert_false(same_checkpoints("run.h5", "unbroken.h5"));
    outcome rest = WITH_DROPOUT("--checkpoint", "run.h5", "--recompute", "--save-every", "2");
    assert_ended(rest, 0, "resumed from run.h5 at step 5");
    assert_true(same_checkpoints("run.h5", "unbroken.h5"));
    assert_memory_equal(rest.out, unbroken.out, 71);
    assert_string_equal(strstr(rest.out, "val_loss"), strstr(unbroken.out, "val_loss"));
}

TEST(resumes_exactly_in_fp32) { check_exact_resume("fp32"); }
TEST(resumes_exactly_in_bf16) { check_exact_resume("bf16"); }
TEST(resumes_exactly_in_fp16) { check_exact_resume("fp16"); }

TEST(a_signal_saves_and_the_run_goes_on_to_the_same_bits) {
#define LONG_RUN TINY_GPT, "--steps=20000", "--dropout=0.1", "--validate-every=2", "--save-every=2"
    write_text(SENTENCE, 10);
    interruption term = {"pid.0", "run.h5", SIGTERM};
    begin_interruption(&term);
    const char *further =
        end_interruption(&term, RUN(NOTING_ITS_ID, LONG_RUN, "--checkpoint=run.h5"), "SIGTERM");
    assert_ended(RUN(LONG_RUN, "--checkpoint=run.h5", "--time-budget=1e-6"), REEL_EXIT_REQUEUE,
                 "time budget");
    assert_succeeded(RUN(LONG_RUN, "--checkpoint=run.h5", further));
    assert_succeeded(RUN(LONG_RUN, "--checkpoint=unbroken.h5", further));
    assert_succeeded(RUN("cmp", "run.h5", "unbroken.h5"));
}

TEST(the_flags_of_a_long_run) {
#define WATCHED(...)                                                                     \
    TRAIN("--steps=4", "--checkpoint=run.h5", "--log=run.jsonl", "--tensorboard=events", \
          __VA_ARGS__)
    write_text(SENTENCE, 10);
    outcome dry = WATCHED("--dry-run");
    assert_ended(dry, 0, "MiB at the peak");
    assert_false(*dry.out || file_exists("run.h5") || file_exists("run.jsonl"));
    assert_ended(WATCHED("--lr=1e30", "--rollbacks=1"), FAILED, "rollback 1 of 1", "used up");
    assert_int_equal(remove("run.h5"), 0);

    assert_succeeded(WATCHED("--log-every=3", "--save-minutes=5", "--watchdog=600"));
    outcome log = RUN("cat", "run.jsonl");
    assert_true(number_after(log.out, "\"step\":") == 3);
    assert_true(number_after(log.out, "\"flops_per_second\":") > 0);
    assert_true(number_after(log.out, "\"validation/loss\":") > 0);
    assert_non_null(strstr(RUN("ls", "events").out, "tfevents"));
    assert_ended(TRAIN("--time-budget=60"), WRONG_USAGE, "--time-budget needs --checkpoint");
}

TEST(another_text_or_recipe_is_refused) {
    write_text("ab", 200);
    assert_succeeded(TRAIN("--steps", "2", "--checkpoint", "run.h5"));
    assert_ended(TRAIN("--steps", "3", "--checkpoint", "run.h5"), FAILED, "steps");
    assert_ended(TRAIN("--steps", "2", "--checkpoint", "run.h5", "--heads", "4"), FAILED, "heads");
    write_text("ba", 200);
    assert_ended(TRAIN("--steps", "2", "--checkpoint", "run.h5"), FAILED, "text_checksum");
}

TEST(wrong_input_is_named) {
    assert_ended(RUN(PROGRAM), WRONG_USAGE, "--data must name the text file");
    assert_ended(TRAIN("--steps", "1"), FAILED, "cannot read text.txt", "No such file");
    assert_ended(TRAIN("--data", "."), FAILED, "cannot read .", "directory");
    write_text("", 0);
    assert_ended(TRAIN("--steps", "1"), FAILED, "has 0 bytes", "--context");
    write_text("ab", 200);
    assert_ended(TRAIN("--prompt", "abc"), FAILED, "never has the byte 0x63");
    assert_ended(TRAIN("--heads", "5"), FAILED, "heads (5) must divide the width (32)");
    assert_ended(TRAIN("--dropout", "1.5"), FAILED, "1.5");
    assert_ended(TRAIN("--lr", "1e30", "--steps", "5"), FAILED, "diverged");
    assert_ended(TRAIN("--top-k", "0"), WRONG_USAGE, "--top-k takes a whole number from 1");
    assert_ended(TRAIN("--temperature", "-1"), WRONG_USAGE, "--temperature takes");
    assert_ended(TRAIN("--prompt", ""), WRONG_USAGE, "--prompt must not be empty");
    assert_non_null(strstr(RUN(PROGRAM, "--help").out, "--top-k N "));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FOLDER_CASE(learns_a_text_and_recites_it),
        FOLDER_CASE(resumes_exactly_in_fp32),
        FOLDER_CASE(resumes_exactly_in_bf16),
        FOLDER_CASE(resumes_exactly_in_fp16),
        FOLDER_CASE(a_signal_saves_and_the_run_goes_on_to_the_same_bits),
        FOLDER_CASE(the_flags_of_a_long_run),
        FOLDER_CASE(another_text_or_recipe_is_refused),
        FOLDER_CASE(wrong_input_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
