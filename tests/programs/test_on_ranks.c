/* The programs under mpirun, held to what they do alone. */
#include "tests/dist/launch.h"
#include "tests/programs/inputs.h"
#include "tests/programs/interruption.h"

#include <string.h>

#define ON_RANKS(count, ...) LAUNCH(count, SHARED_MEMORY, __VA_ARGS__)

#define IN_FP32 "--device=cpu", "--precision=fp32", "--timeout=120"
/* A batch of 2 leaves one of 3 ranks with nothing, and the 5 validation windows divide by neither.
 */
#define TRAIN_GPT                                                                            \
    GPT, IN_FP32, "--data=text.txt", "--layers=1", "--width=16", "--heads=2", "--context=8", \
        "--batch=2", "--steps=8", "--lr=0.01", "--sample=20", "--log-every=1"
/* An epoch of 16 images is batches of 7, 7 and 2, which is again too few for 3 ranks. */
#define TRAIN_FASHION FASHION, IN_FP32, "--data=.", "--batch=7", "--log-every=1"

enum { FAILED = 1, SENTENCES = 11, IMAGES = 16 };

static int occurrences(const char *text, const char *part) {
    int count = 0;
    for (; (text = strstr(text, part)); text++) count++;
    return count;
}

static void assert_said_once(outcome run, const char *last_step) {
    assert_succeeded(run);
    assert_int_equal(occurrences(run.err, "Training in"), 1);
    assert_int_equal(occurrences(run.err, last_step), 1);
    assert_int_equal(occurrences(run.out, "train_seconds="), 1);
}

/* Figures are printed to four places, so rounding may part them by one in the last. */
static void assert_same_figure(const char *text, const char *alone, const char *label) {
    double actual = number_after(text, label), expected = number_after(alone, label);
    if (!(fabs(actual - expected) < 1.5e-4)) fail_msg("%s%g, not %g", label, actual, expected);
}

static bool close_weights(const char *a, const char *b, const char *delta) {
    outcome diff = RUN("h5diff", "--delta", delta, a, b, "/model");
    assert_in_range(diff.status, 0, 1);
    return diff.status == 0 && !*diff.out;
}

static void assert_like_gpt_alone(outcome run, const char *file, outcome alone) {
    assert_said_once(run, "validation/loss");
    assert_same_figure(run.err, alone.err, "step 8/8  loss ");
    assert_same_figure(run.out, alone.out, "val_loss=");
    assert_memory_equal(run.out, alone.out, strlen("Z") + 20 + strlen("\nsteps=8 "));
    assert_true(close_weights(file, "alone.h5", "1e-5"));
}

TEST(gpt_gives_the_result_of_one_process) {
    write_text(SENTENCE, SENTENCES);
    outcome alone = RUN(TRAIN_GPT, "--checkpoint=alone.h5");
    outcome two = ON_RANKS(2, TRAIN_GPT, "--checkpoint=two.h5");
    assert_ended(two, 0, "on 2 ranks");
    assert_like_gpt_alone(two, "two.h5", alone);

    assert_succeeded(ON_RANKS(2, TRAIN_GPT, "--checkpoint=bf16.h5", "--bf16-transfer"));
    assert_false(close_weights("bf16.h5", "alone.h5", "1e-5"));

    assert_succeeded(
        ON_RANKS(2, TRAIN_GPT, "--checkpoint=moved.h5", "--shard-optimizer", "--stop-after=3"));
    outcome three = ON_RANKS(3, TRAIN_GPT, "--checkpoint=moved.h5", "--shard-optimizer");
    assert_int_equal(occurrences(three.err, "resumed from moved.h5 at step 3"), 1);
    assert_like_gpt_alone(three, "moved.h5", alone);
}

TEST(gpt_resumes_exactly_with_dropout) {
#define WITH_DROPOUT(...) ON_RANKS(2, TRAIN_GPT, "--dropout=0.1", "--bf16-transfer", __VA_ARGS__)
    write_text(SENTENCE, SENTENCES);
    assert_succeeded(WITH_DROPOUT("--checkpoint=unbroken.h5"));
    assert_succeeded(WITH_DROPOUT("--checkpoint=run.h5", "--stop-after=3"));
    assert_false(same_checkpoints("run.h5", "unbroken.h5"));
    assert_succeeded(WITH_DROPOUT("--checkpoint=run.h5", "--save-every=2"));
    assert_true(same_checkpoints("run.h5", "unbroken.h5"));
}

TEST(a_signal_to_one_rank_stops_all_and_the_run_goes_on_to_the_same_bits) {
#define LONG_RUN TRAIN_GPT, "--steps=20000", "--dropout=0.1", "--save-every=2"
    write_text(SENTENCE, SENTENCES);
    interruption usr1 = {"pid.1", "run.h5", SIGUSR1};
    begin_interruption(&usr1);
    const char *further = end_interruption(
        &usr1, ON_RANKS(2, NOTING_ITS_ID, LONG_RUN, "--checkpoint=run.h5"), "SIGUSR1");
    assert_succeeded(ON_RANKS(2, LONG_RUN, "--checkpoint=run.h5", further));
    assert_succeeded(ON_RANKS(2, LONG_RUN, "--checkpoint=unbroken.h5", further));
    assert_succeeded(RUN("cmp", "run.h5", "unbroken.h5"));
}

TEST(fashion_gives_the_result_of_one_process) {
    write_data(IMAGES);
    outcome alone =
        RUN(TRAIN_FASHION, "--checkpoint=alone.h5", "--stop-after=5", "--log=alone.jsonl");
    assert_succeeded(ON_RANKS(3, TRAIN_FASHION, "--checkpoint=run.h5", "--stop-after=4"));
    outcome two = ON_RANKS(2, TRAIN_FASHION, "--checkpoint=run.h5", "--stop-after=5",
                           "--shard-optimizer", "--log=run.jsonl");
    assert_said_once(two, "stopped after step 5");
    assert_same_figure(RUN("tail", "-1", "run.jsonl").out, RUN("tail", "-1", "alone.jsonl").out,
                       "\"loss\":");
    assert_same_figure(two.out, alone.out, "test_accuracy=");
    assert_true(close_weights("run.h5", "alone.h5", "1e-4"));
}

/* The label that is out of range reaches only one of the ranks. */
TEST(an_error_on_one_rank_ends_the_job) {
    write_data(IMAGES);
    reel_tensor labels = reel_read_idx(TRAIN_LABELS);
    reel_assign(reel_select(labels, 0, 0), reel_integer(10));
    write_idx(TRAIN_LABELS, labels);
    outcome run = ON_RANKS(2, TRAIN_FASHION, "--checkpoint=run.h5");
    assert_ended(run, FAILED, "cross_entropy");
    assert_null(strstr(run.out, "steps="));
    assert_false(file_exists("run.h5"));
}

TEST(the_benchmark_prints_one_line) {
    outcome run = ON_RANKS(2, BENCH, "tiny", "--device=cpu", "--seconds=0.02", "--bf16-transfer",
                           "--shard-optimizer");
    assert_succeeded(run);
    assert_int_equal(occurrences(run.out, "\n"), 1);
    assert_non_null(strstr(run.out, "\"ranks\": 2, \"buckets\": 1, "));
    int64_t weights = (16 + 1) * 64 + (64 + 1) * 64 + (64 + 1);
    assert_in_range(number_after(run.out, "\"bucket_bytes\": "), 2 * weights, 3 * weights);
}

TEST(a_solver_learns_the_same_surrogate_on_uneven_shares_and_resumes_it) {
    static const char first[] = "    0: relative error ", last[] = "1000: relative error ";
    outcome alone = ON_RANKS(1, SURROGATE);
    assert_succeeded(alone);
    assert_true(number_after(alone.out, first) > 0.3 && number_after(alone.out, last) < 0.05);
    assert_int_equal(remove("surrogate.h5"), 0);
    outcome two = ON_RANKS(2, SURROGATE);
    assert_succeeded(two);
    assert_true(fabs(number_after(two.out, last) - number_after(alone.out, last)) < 1e-7);
    assert_true(number_after(ON_RANKS(1, SURROGATE).out, first) < 0.05);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FOLDER_CASE(a_solver_learns_the_same_surrogate_on_uneven_shares_and_resumes_it),
        FOLDER_CASE(gpt_gives_the_result_of_one_process),
        FOLDER_CASE(gpt_resumes_exactly_with_dropout),
        FOLDER_CASE(a_signal_to_one_rank_stops_all_and_the_run_goes_on_to_the_same_bits),
        FOLDER_CASE(fashion_gives_the_result_of_one_process),
        FOLDER_CASE(an_error_on_one_rank_ends_the_job),
        FOLDER_CASE(the_benchmark_prints_one_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
