#include "tests/programs/inputs.h"
#include "tests/programs/process.h"

#include <fcntl.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define TRAIN_COMMAND(...) COMMAND(PROGRAM, "--data", ".", "--batch", "32", __VA_ARGS__)
#define TRAIN(...) run_command(TRAIN_COMMAND(__VA_ARGS__))

enum { FAILED = 1, WRONG_USAGE = 2 };
enum { SMALL_SET = 100 }; /* three full batches and a short one: 12 steps in all */

static bool matches(const char *text, const char *pattern) {
    regex_t regex;
    assert_int_equal(regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB), 0);
    bool found = regexec(&regex, text, 0, NULL, 0) == 0;
    regfree(&regex);
    return found;
}

static ino_t inode_of(const char *path) {
    struct stat info;
    assert_int_equal(stat(path, &info), 0);
    return info.st_ino;
}

/* Leaves run.h5 at step 2, and a copy of it. */
static void start_a_run(void) {
    write_data(SMALL_SET);
    assert_succeeded(TRAIN("--checkpoint", "run.h5", "--stop-after", "2"));
    assert_succeeded(RUN("cp", "run.h5", "before.h5"));
}

static void assert_checkpoint_untouched(void) {
    assert_succeeded(RUN("cmp", "run.h5", "before.h5"));
}

TEST(learns_and_reports) {
    write_data(520); /* two full test batches and a short one */
    outcome run = TRAIN("--precision", "fp32", "--checkpoint", "run.h5");
    assert_ended(run, 0, "step 51/51  loss ", " samples/s  0:00 left\n");
    assert_null(strchr(run.err, '\r'));
    assert_true(matches(run.out, "^steps=51 train_seconds=[0-9.]+ test_accuracy=0\\.[0-9]{4}\n$"));
    assert_true(number_after(run.out, "test_accuracy=") > 0.65); /* guessing gives 0.1 */
    assert_non_null(strstr(RUN("h5ls", "-r", "run.h5").out, "/model/"));
}

static void check_exact_resume(const char *precision) {
    write_data(SMALL_SET);
    outcome unbroken = TRAIN("--precision", precision, "--checkpoint", "unbroken.h5");
    assert_succeeded(unbroken);

    static const char *const stops[] = {"0", "3", "4", "9"}; /* 4 ends the first epoch */
    for (size_t i = 0; i < sizeof stops / sizeof *stops; i++) {
        outcome part =
            TRAIN("--precision", precision, "--checkpoint", "run.h5", "--stop-after", stops[i]);
        assert_succeeded(part);
        assert_true(number_after(part.out, "steps=") == strtod(stops[i], NULL));
    }
    assert_false(same_checkpoints("run.h5", "unbroken.h5"));

    outcome rest = TRAIN("--precision", precision, "--checkpoint", "run.h5", "--save-every", "1");
    assert_ended(rest, 0, "resumed from run.h5 at step 9", "step 12/12");
    assert_true(same_checkpoints("run.h5", "unbroken.h5"));
    assert_string_equal(strstr(rest.out, "test_accuracy"), strstr(unbroken.out, "test_accuracy"));
}

TEST(resumes_exactly_in_fp32) { check_exact_resume("fp32"); }
TEST(resumes_exactly_in_bf16) { check_exact_resume("bf16"); }
TEST(resumes_exactly_in_fp16) { check_exact_resume("fp16"); }

TEST(a_finished_run_is_only_evaluated) {
    write_data(SMALL_SET);
    outcome first = TRAIN("--checkpoint", "run.h5");
    ino_t saved = inode_of("run.h5");
    outcome again = TRAIN("--checkpoint", "run.h5");
    assert_succeeded(again);
    assert_true(number_after(again.out, "steps=") == 12);
    assert_true(number_after(again.out, "accuracy=") == number_after(first.out, "accuracy="));
    assert_int_equal(inode_of("run.h5"), saved); /* a save would have replaced the file */
}

TEST(the_seed_and_the_precision_change_the_run) {
    write_data(SMALL_SET);
    assert_succeeded(TRAIN("--stop-after=1", "--checkpoint=a.h5", "--precision=fp32"));
    assert_succeeded(TRAIN("--stop-after=1", "--checkpoint=b.h5", "--precision=fp32", "--seed=1"));
    assert_succeeded(TRAIN("--stop-after=1", "--checkpoint=c.h5", "--precision=bf16"));
    assert_int_equal(RUN("h5diff", "--quiet", "a.h5", "b.h5", "/model").status, 1);
    assert_int_equal(RUN("h5diff", "--quiet", "a.h5", "c.h5", "/model").status, 1);
}

/* Of the example's first epoch, with its default seed. */
static int64_t sample_at(int64_t position) {
    reel_dataset numbers = reel_dataset_of(reel_arange(SMALL_SET, REEL_I64), NULL);
    reel_loader loader = reel_loader_new(numbers, .batch_size = SMALL_SET, .shuffle = true);
    return (int64_t)reel_item(reel_select(reel_loader_next(loader).x, 0, position));
}

/* A label of the fourth batch is out of range. */
TEST(saves_along_the_way_and_not_after_an_error) {
    write_data(SMALL_SET);
    reel_tensor labels = reel_read_idx(TRAIN_LABELS);
    reel_assign(reel_select(labels, 0, sample_at(12)), reel_integer(10));
    write_idx(TRAIN_LABELS, labels);
    outcome run = TRAIN("--checkpoint", "run.h5", "--save-every", "1", "--batch", "4");
    assert_ended(run, FAILED, "cross_entropy", "10");
    assert_string_equal(run.out, "");

    outcome saved = TRAIN("--checkpoint", "run.h5", "--stop-after", "0", "--batch", "4");
    assert_succeeded(saved);
    assert_int_equal(number_after(saved.out, "steps="), 3);
}

TEST(draws_a_bar_on_a_terminal) {
    write_data(SMALL_SET);
    int terminal = posix_openpt(O_RDWR | O_NOCTTY);
    assert_true(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
    pid_t process = start_command(TRAIN_COMMAND("--stop-after", "2"), ptsname(terminal));

    char text[OUTPUT_SIZE] = "";
    size_t length = 0;
    for (ssize_t got; (got = read(terminal, text + length, sizeof text - 1 - length)) > 0;)
        length += (size_t)got;
    assert_succeeded(wait_for(process));
    close(terminal);
    assert_true(matches(text, "\r[^\n]*#[^\n]*\\.] step 1/12  loss "));
    assert_true(matches(text, "\r[^\n]*###[^\n]*\\.] step 2/12  loss "));
}

TEST(help_lists_the_flags) {
    outcome help = RUN(PROGRAM, "--help");
    assert_succeeded(help);
    assert_true(matches(help.out, "--device.*--precision.*--seed.*--batch.*--checkpoint.*"
                                  "--save-every.*--stop-after.*--data.*--help.*"
                                  "--shard-optimizer.*--bf16-transfer.*--timeout"));
}

TEST(wrong_flags_are_named) {
    static const char *const wrong[][2] = {
        {"--epochs=2", "--epochs"},
        {"--seed", "--seed"},
        {"extra", "\"extra\" is not a flag"},
        {"--batch=0", "--batch takes a whole number from 1"},
        {"--batch=12x", "\"12x\""},
        {"--batch=", "--batch takes"},
        {"--seed=-1", "--seed takes"},
        {"--stop-after=99999999999999999999", "--stop-after takes"},
        {"--save-every=0", "--save-every takes"},
        {"--checkpoint=", "--checkpoint takes a path"},
        {"--precision=fp12", "fp12"},
        {"--device=tpu", "tpu"},
        {"--timeout=0", "--timeout must be above 0"},
        {"--timeout=soon", "--timeout takes"},
    };
    start_a_run();
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
        assert_ended(TRAIN("--checkpoint", "run.h5", wrong[i][0]), WRONG_USAGE, wrong[i][1]);
    assert_ended(TRAIN("--save-every", "5"), WRONG_USAGE, "--save-every needs --checkpoint");
    assert_checkpoint_untouched();
}

TEST(missing_and_truncated_data_are_named) {
    start_a_run();
    assert_ended(TRAIN("--checkpoint", "run.h5", "--data", "nowhere"), FAILED, "nowhere",
                 TRAIN_IMAGES);
    assert_int_equal(remove(TEST_LABELS), 0);
    assert_ended(TRAIN("--checkpoint", "run.h5"), FAILED, "t10k-labels");
    assert_int_equal(truncate(TEST_IMAGES, 1000), 0);
    assert_ended(TRAIN("--checkpoint", "run.h5"), FAILED, TEST_IMAGES);
    assert_int_equal(truncate(TRAIN_IMAGES, 1000), 0);
    assert_ended(TRAIN("--checkpoint", "run.h5"), FAILED, TRAIN_IMAGES);
    assert_checkpoint_untouched();
}

TEST(misshapen_data_is_named) {
    start_a_run();
    write_idx(TEST_LABELS, reel_zeros(REEL_SHAPE(SMALL_SET - 1), REEL_U8));
    assert_ended(TRAIN("--checkpoint", "run.h5"), FAILED, "t10k-labels", "each of 100 images");
    write_idx(TEST_IMAGES, reel_zeros(REEL_SHAPE(SMALL_SET, 32, 32), REEL_U8));
    assert_ended(TRAIN("--checkpoint", "run.h5"), FAILED, "t10k-images", "28 x 28");
    assert_checkpoint_untouched();
}

TEST(a_damaged_checkpoint_is_refused_and_kept) {
    start_a_run();
    assert_int_equal(truncate("run.h5", 100000), 0);
    assert_int_equal(truncate("before.h5", 100000), 0);
    outcome run = TRAIN("--checkpoint", "run.h5");
    assert_ended(run, FAILED, "run.h5");
    assert_string_equal(run.out, "");
    assert_checkpoint_untouched();
}

TEST(resuming_with_another_batch_is_refused) {
    start_a_run();
    assert_ended(TRAIN("--checkpoint", "run.h5", "--batch", "16"), FAILED, "batch", "32", "16");
    assert_checkpoint_untouched();
}

TEST(a_failed_last_save_fails_the_run) {
    write_data(SMALL_SET);
    outcome run = TRAIN("--checkpoint", "nowhere/run.h5", "--save-every", "1", "--stop-after", "3");
    assert_ended(run, FAILED, "nowhere/run.h5");
    assert_true(number_after(run.out, "steps=") == 3); /* the earlier failures did not stop it */
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FOLDER_CASE(learns_and_reports),
        FOLDER_CASE(resumes_exactly_in_fp32),
        FOLDER_CASE(resumes_exactly_in_bf16),
        FOLDER_CASE(resumes_exactly_in_fp16),
        FOLDER_CASE(a_finished_run_is_only_evaluated),
        FOLDER_CASE(the_seed_and_the_precision_change_the_run),
        FOLDER_CASE(saves_along_the_way_and_not_after_an_error),
        FOLDER_CASE(draws_a_bar_on_a_terminal),
        FOLDER_CASE(help_lists_the_flags),
        FOLDER_CASE(wrong_flags_are_named),
        FOLDER_CASE(missing_and_truncated_data_are_named),
        FOLDER_CASE(misshapen_data_is_named),
        FOLDER_CASE(a_damaged_checkpoint_is_refused_and_kept),
        FOLDER_CASE(resuming_with_another_batch_is_refused),
        FOLDER_CASE(a_failed_last_save_fails_the_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
