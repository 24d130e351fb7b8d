/* Training on a GPU, against the CPU backend. */
#include "tests/cuda/small_run.h"

#include <math.h>

enum { BATCH = 12, STEPS = 6 };

static reel_tensor weights_after(reel_device device, reel_dtype precision, int steps) {
    small_run run = small_run_new(device, precision, BATCH);
    for (int step = 0; step < steps; step++) small_run_step(&run, 0);
    assert_int_equal(reel_optim_steps(run.optim), steps);
    return small_run_weights(&run);
}

/* Weights move by about 0.1. A product's rounding is relative to that, and a tie between rounded
 * values may send one sample's gradient another way, so the half types get some tens of their
 * epsilons. */
static void expect_to_follow_the_cpu(reel_dtype precision, double share_of_movement) {
    reel_tensor on_cpu = weights_after(REEL_CPU, precision, STEPS);
    reel_tensor on_gpu = weights_after(test_device(), precision, STEPS);
    double movement = largest_difference(on_cpu, weights_after(REEL_CPU, precision, 0));
    assert_true(movement > 0.01);
    assert_true(largest_difference(on_cpu, on_gpu) <= share_of_movement * movement);
    assert_same_bits(on_gpu, weights_after(test_device(), precision, STEPS));
}

TEST(fp32_follows_the_cpu_and_repeats) { expect_to_follow_the_cpu(REEL_F32, 1e-4); }
TEST(fp16_follows_the_cpu_and_repeats) { expect_to_follow_the_cpu(REEL_F16, 32 * 0x1p-10); }
TEST(bf16_follows_the_cpu_and_repeats) { expect_to_follow_the_cpu(REEL_BF16, 32 * 0x1p-7); }

static void expect_to_resume(reel_device from, reel_device to) {
    small_run first = small_run_new(from, REEL_F32, BATCH);
    for (int step = 0; step < STEPS / 2; step++) small_run_step(&first, 0);
    assert_int_equal(reel_checkpoint_save(small_run_checkpoint(&first, "first.h5")), REEL_OK);

    small_run second = small_run_new(to, REEL_F32, BATCH);
    assert_true(reel_checkpoint_resume(small_run_checkpoint(&second, "first.h5")));
    assert_int_equal(reel_checkpoint_save(small_run_checkpoint(&second, "second.h5")), REEL_OK);
    assert_true(file_holds("second.h5", read_file("first.h5")));
    for (int step = STEPS / 2; step < STEPS; step++) small_run_step(&second, 0);
    reel_tensor resumed = small_run_weights(&second);
    assert_true(largest_difference(resumed, weights_after(REEL_CPU, REEL_F32, STEPS)) < 1e-5);
}

TEST(a_gpu_checkpoint_resumes_on_the_cpu) { expect_to_resume(test_device(), REEL_CPU); }
TEST(a_cpu_checkpoint_resumes_on_a_gpu) { expect_to_resume(REEL_CPU, test_device()); }

TEST(a_bad_label_stops_updates_until_it_is_reported) {
    small_run run = small_run_new(test_device(), REEL_F32, BATCH);
    small_run_step(&run, 0);
    reel_tensor before = small_run_weights(&run);
    double lr = reel_optim_lr(run.optim, 0);

    small_run_step(&run, 1000);
    reel_tensor loss = small_run_step(&run, 0);
    assert_ok(); /* the host has not waited */
    assert_true(isnan(reel_item(loss)));
    assert_error(REEL_ERROR_ARGUMENT, "index 100", "out of range for size 5", "cross_entropy");
    assert_same_bits(small_run_weights(&run), before);
    assert_int_equal(reel_optim_steps(run.optim), 1);
    assert_true(reel_optim_lr(run.optim, 0) == lr);

    small_run_step(&run, 0);
    assert_true(largest_difference(small_run_weights(&run), before) > 0);
    assert_int_equal(reel_optim_steps(run.optim), 2);
}

TEST(a_save_does_not_swallow_a_bad_label) {
    small_run run = small_run_new(test_device(), REEL_F32, BATCH);
    reel_checkpoint checkpoint = small_run_checkpoint(&run, "run.h5");
    small_run_step(&run, 1000);
    assert_int_equal(reel_checkpoint_save(checkpoint), REEL_ERROR_ARGUMENT);
    assert_error(REEL_ERROR_ARGUMENT, "out of range");
    assert_int_equal(count_files("."), 0);
}

/* More parameters than one launch takes, some of several blocks and one of none. */
static reel_tensor norm_after_adamw(reel_device device) {
    reel_use_device(device);
    reel_seed(5);
    reel_params params = reel_params_new();
    for (int i = 0; i < 70; i++) {
        char name[16];
        snprintf(name, sizeof name, "w%d", i);
        reel_params_add(params, name,
                        reel_set_requires_grad(reel_randn(REEL_SHAPE(i * 131), REEL_F32), true));
    }
    reel_optim adamw = reel_adamw(params, .lr = 0.1, .clip_norm = 3);
    for (int step = 0; step < 4; step++) {
        for (int i = 0; i < reel_params_count(params); i++)
            reel_backward(reel_sum(reel_square(reel_params_at(params, i)), REEL_ALL_AXES, false));
        if (step < 3) reel_optim_step(adamw);
    }
    return reel_optim_grad_norm(adamw);
}

TEST(many_parameters_update_as_on_the_cpu) {
    double expected = reel_item(norm_after_adamw(REEL_CPU));
    assert_values(norm_after_adamw(test_device()), 1e-6 * expected, expected);
}

static reel_tensor classify_noise(void *context, reel_module model, int64_t step) {
    (void)context, (void)step;
    reel_tensor logits = reel_forward(model, reel_randn(REEL_SHAPE(BATCH, 3, 8, 8), REEL_F32));
    return reel_cross_entropy(logits, reel_randint(REEL_SHAPE(BATCH), 0, reel_size(logits, 1)));
}

TEST(the_diff_passes_each_layer_against_the_cpu) {
    small_run cpu = small_run_new(REEL_CPU, REEL_F32, BATCH);
    small_run gpu = small_run_new(test_device(), REEL_F32, BATCH);
    reel_init_constant(reel_module_tensor(gpu.net, "4.weight"), 0);
    for (int single_step = 0; single_step < 2; single_step++) {
        reel_diff diff =
            reel_diff_models(cpu.net, gpu.net, .loss = classify_noise, .optim_a = cpu.optim,
                             .optim_b = gpu.optim, .single_step = single_step, .steps = 2);
        if (!reel_diff_equal(diff)) reel_diff_print(diff, stderr, REEL_DIFF_TEXT);
        assert_true(reel_diff_equal(diff));
    }
}

TEST(a_gpu_run_is_recorded_unchanged) {
    small_run run = small_run_new(test_device(), REEL_F16, BATCH);
    reel_recorder recorder = reel_record(run.net, "gpu.h5", .optim = run.optim);
    for (int step = 0; step < 2; step++) {
        small_run_step(&run, 0);
        assert_int_equal(reel_record_step(recorder), REEL_OK);
    }
    assert_same_bits(small_run_weights(&run), weights_after(test_device(), REEL_F16, 2));
    assert_true(reel_diff_equal(reel_diff_files("gpu.h5", "gpu.h5")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(fp32_follows_the_cpu_and_repeats),
        CASE(fp16_follows_the_cpu_and_repeats),
        CASE(bf16_follows_the_cpu_and_repeats),
        FILE_CASE(a_gpu_checkpoint_resumes_on_the_cpu),
        FILE_CASE(a_cpu_checkpoint_resumes_on_a_gpu),
        CASE(a_bad_label_stops_updates_until_it_is_reported),
        FILE_CASE(a_save_does_not_swallow_a_bad_label),
        CASE(many_parameters_update_as_on_the_cpu),
        CASE(the_diff_passes_each_layer_against_the_cpu),
        FILE_CASE(a_gpu_run_is_recorded_unchanged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
