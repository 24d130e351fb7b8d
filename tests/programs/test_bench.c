#include "tests/programs/process.h"

#include <string.h>

#define BENCH(...) RUN(PROGRAM, "--device", "cpu", "--seconds", "0.01", __VA_ARGS__)

enum { WRONG_USAGE = 2 };

static void assert_near(double actual, double expected) {
    if (!(fabs(actual / expected - 1) < 1e-3)) fail_msg("%g is not %g", actual, expected);
}

/* `first` and `rest` are the multiply-adds of a forward pass, in the first layer and after it. */
static void check_line(const char *workload, const char *precision, double first, double rest) {
    outcome run = BENCH(workload, "--precision", precision, "--first-step");
    assert_succeeded(run);
    char start[128];
    snprintf(start, sizeof start,
             "{\"workload\": \"%s\", \"precision\": \"%s\", \"device\": \"cpu\", ", workload,
             precision);
    assert_memory_equal(run.out, start, strlen(start));
    assert_string_equal(strchr(run.out, '\n') - 1, "}\n");
    assert_non_null(strstr(run.out, "\"description\": \""));
    assert_non_null(strstr(run.out, "\"ranks\": 1, \"buckets\": 0, \"bucket_bytes\": 0, "));
    assert_true(number_after(run.out, "\"ms\": ") > 0);
    assert_true(number_after(run.out, "\"peak_bytes\": ") > 0);
    double idle = number_after(run.out, "\"idle_resident_bytes\": ");
    assert_true(idle > 0 && number_after(run.out, "\"resident_bytes\": ") > idle);
    assert_near(1e9 * number_after(run.out, "\"gflop\": "), 2 * (2 * first + 3 * rest));
}

TEST(tiny_runs_in_each_precision) {
    check_line("tiny", "fp32", 32 * 16 * 64, 32 * (64 * 64 + 64));
    check_line("tiny", "bf16", 32 * 16 * 64, 32 * (64 * 64 + 64));
    check_line("tiny", "fp16", 32 * 16 * 64, 32 * (64 * 64 + 64));
    check_line("tiny", "pure-bf16", 32 * 16 * 64, 32 * (64 * 64 + 64));
}

TEST(mlp_is_the_reference_model) {
    check_line("mlp", "bf16", 256 * 784 * 512, 256 * (512 * 512 + 512 * 10));
}

TEST(resnet_is_the_reference_model) {
    double blocks = 28 * 28 * 32 * (9 * 32 + 9 * 32) + 14 * 14 * 64 * (9 * 32 + 9 * 64 + 32) +
                    7 * 7 * 128 * (9 * 64 + 9 * 128 + 64);
    check_line("resnet", "fp32", 64 * 28 * 28 * 32 * 9, 64 * (blocks + 128 * 10));
}

TEST(gpt_is_the_reference_model) {
    double layer = 256 * (3 * 256 + 256 + 1024 + 1024) + 2 * 256 * 64;
    check_line("gpt", "fp32", 0, 8 * 128 * (4 * layer + 256 * 4096));
}

static void check_parameters(const char *workload, int64_t count) {
    outcome run = BENCH(workload, "--first-step");
    assert_succeeded(run);
    assert_int_equal(number_after(run.out, "\"parameters\": "), count);
}

/* The counts are those of the twins in bench/peers. scripts/compare checks the slower ones. */
TEST(the_further_models_have_their_twins_parameters) {
    check_parameters("separable", 136778);
    check_parameters("mlp-odd", 199210);
}

TEST(inference_is_one_forward_pass_of_one_sample) {
    outcome run = BENCH("tiny-inference");
    assert_succeeded(run);
    assert_near(1e9 * number_after(run.out, "\"gflop\": "), 2 * (16 * 64 + 64 * 64 + 64));
    assert_ended(BENCH("tiny-inference", "--scale-batch", "2"), WRONG_USAGE, "has no batch");
    assert_ended(BENCH("chain", "--trainer"), WRONG_USAGE, "chain trains nothing");
    assert_ended(BENCH("chain", "--precision", "bf16"), WRONG_USAGE, "only fp32");
}

TEST(the_batch_and_the_depth_scale) {
    outcome run = BENCH("tiny", "--scale-batch", "3", "--scale-depth", "10", "--first-step");
    assert_succeeded(run);
    assert_near(1e9 * number_after(run.out, "\"gflop\": "),
                2 * 96 * (2 * 16 * 64 + 3 * (19 * 64 * 64 + 64)));
    assert_near(number_after(run.out, "\"us_per_sample_and_layer\": "),
                1e3 * number_after(run.out, "\"ms\": ") / (96 * 20));
    assert_ended(BENCH("tiny", "--scale-batch", "0"), WRONG_USAGE, "--scale-batch takes");
    assert_ended(BENCH("gpt", "--scale-depth", "1000"), WRONG_USAGE, "more than 1024 layers");
    assert_ended(BENCH("resnet", "--scale-depth", "2"), WRONG_USAGE, "resnet has no layer");
}

TEST(the_ceiling_is_the_work_over_the_peak_rate) {
    outcome run = BENCH("tiny", "--precision", "bf16", "--ceiling");
    assert_succeeded(run);
    double rate = number_after(run.out, "\"ceiling_gflop_per_s\": ");
    assert_near(number_after(run.out, "\"ceiling_ms\": "),
                1e3 * number_after(run.out, "\"gflop\": ") / rate);
    /* No core comes near this rate: it would mean that the compiler had dropped a loop. */
    assert_true(rate > 0 && rate < 2000 * number_after(run.out, "\"threads\": "));
}

TEST(wrong_arguments_are_named) {
    assert_ended(RUN(PROGRAM), WRONG_USAGE, "name one workload", "tiny mlp resnet");
    assert_ended(BENCH("tiny", "mlp"), WRONG_USAGE, "name one workload");
    assert_ended(BENCH("huge"), WRONG_USAGE, "no workload \"huge\"");
    assert_ended(BENCH("tiny", "--precision", "fp12"), WRONG_USAGE, "fp12");
    assert_ended(BENCH("tiny", "--device", "tpu"), WRONG_USAGE, "tpu");
    assert_ended(BENCH("tiny", "--seconds", "nan"), WRONG_USAGE, "--seconds takes");
    assert_ended(BENCH("tiny", "--fast"), WRONG_USAGE, "--fast");
}

TEST(the_trainer_is_timed_with_its_telemetry) {
    outcome run = BENCH("tiny", "--trainer");
    assert_ended(run, 0, " samples/s");
    assert_true(number_after(run.out, "\"ms\": ") > 0);
    assert_true(number_after(run.out, "\"trainer_ratio\": ") > 0);
    assert_ended(BENCH("tiny", "--trainer", "--first-step"), WRONG_USAGE, "--first-step");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FOLDER_CASE(the_trainer_is_timed_with_its_telemetry),
        FOLDER_CASE(tiny_runs_in_each_precision),
        FOLDER_CASE(mlp_is_the_reference_model),
        FOLDER_CASE(resnet_is_the_reference_model),
        FOLDER_CASE(gpt_is_the_reference_model),
        FOLDER_CASE(the_further_models_have_their_twins_parameters),
        FOLDER_CASE(inference_is_one_forward_pass_of_one_sample),
        FOLDER_CASE(the_batch_and_the_depth_scale),
        FOLDER_CASE(the_ceiling_is_the_work_over_the_peak_rate),
        FOLDER_CASE(wrong_arguments_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
