/* Choosing among three simulated GPUs. */
#include "tests/cuda/simulator/simulator.h"
#include "tests/io/scratch.h"
#include "tests/support/leaping_clock.h"

#include <stdlib.h>
#include <string.h>

#define MIB ((size_t)1 << 20)

static void assert_chose(reel_choice choice, const char *device) {
    assert_ok();
    assert_string_equal(reel_device_name(reel_choice_device(choice)), device);
}

static void give_memory(size_t first, size_t second, size_t third) {
    simulator_set_memory(0, first * MIB);
    simulator_set_memory(1, second * MIB);
    simulator_set_memory(2, third * MIB);
}

TEST(asking_starts_cuda_on_no_gpu_unless_nvml_fails) {
    give_memory(100, 300, 200);
    assert_int_equal(reel_gpu_count(), 3);
    for (int i = 0; i < 3; i++)
        assert_string_equal(reel_device_hardware(REEL_CUDA(i)).model, "Simulated H100");
    assert_int_equal(reel_device_hardware(REEL_CUDA(2)).free_bytes, 200 * MIB);
    assert_non_null(strstr(reel_device_hardware(REEL_CUDA(3)).obstacle, "the last is cuda:2"));
    assert_int_equal(simulator_calls("cudaSetDevice"), 0);

    assert_chose(reel_choose(), "cuda:1");
    assert_int_equal(simulator_calls("cudaLibraryLoadData"), 1);
    assert_int_equal(simulator_calls("cudaMemGetInfo"), 0);
    simulator_fail_call("nvmlInit_v2", 0);
    assert_int_equal(reel_device_hardware(REEL_CUDA(2)).free_bytes, 200 * MIB);
    assert_int_equal(simulator_calls("cudaMemGetInfo"), 1);
}

TEST(the_freest_gpu_wins_if_it_has_enough_and_stays_after_a_resume) {
    give_memory(100, 300, 200);
    reel_use_device(REEL_CUDA(1));
    reel_from_array(new_bytes(16 * MIB).data, REEL_SHAPE(16 << 20), REEL_U8);
    give_memory(10, 30, 20);
    reel_choice choice = reel_choose();
    assert_chose(choice, "cuda:2");
    reel_checkpoint run = reel_checkpoint_new("run.h5");
    reel_checkpoint_add(run, REEL_CHOICE_NAME, choice);
    reel_checkpoint_save(run);

    give_memory(500, 300, 200);
    assert_chose(reel_choose(.checkpoint = "run.h5"), "cuda:2");
    assert_chose(reel_choose(.device = "cuda"), "cuda:0");
    give_memory(10, 30, 20);
    assert_chose(reel_choose(.min_free_bytes = 21 * MIB), "cpu");
    reel_choose(.min_free_bytes = 21 * MIB, .device = "cuda");
    assert_error(REEL_ERROR_MEMORY, "no GPU has 21.0 MiB free", "on cuda:2");
}

static void build_nothing(void *context, reel_dtype precision) { (void)context, (void)precision; }

static reel_tensor dawdle_on_a_gpu(void *context) {
    (void)context;
    if (reel_default_device().kind == REEL_DEVICE_CUDA) leap(HOUR);
    return reel_from_array((float[]){1}, REEL_SHAPE(1), REEL_F32);
}

TEST(the_benchmark_tries_one_gpu_of_a_model_and_the_cpu) {
    give_memory(100, 300, 200);
    reel_choice choice = reel_choose(.build = build_nothing, .step = dawdle_on_a_gpu,
                                     .precision = "fp32,tf32", .warmup_steps = 0, .timed_steps = 1);
    assert_chose(choice, "cpu");
    assert_int_equal(reel_choice_trial_count(choice), 3);
    assert_string_equal(reel_device_name(reel_choice_trial_at(choice, 1).device), "cuda:1");
    assert_int_equal(reel_choice_trial_at(choice, 1).precision, REEL_TF32);
}

TEST(every_library_gives_its_version) {
    for (int i = 0; i < reel_library_count(); i++) {
        reel_library library = reel_library_at(i);
        assert_true(!*library.version != !*library.obstacle);
        if (strcmp(library.name, "cuDNN") == 0) assert_memory_equal(library.version, "9.", 2);
    }
}

int main(void) {
    setenv("REEL_SIMULATOR_DEVICES", "3", 1);
    const struct CMUnitTest tests[] = {
        CASE(asking_starts_cuda_on_no_gpu_unless_nvml_fails),
        FILE_CASE(the_freest_gpu_wins_if_it_has_enough_and_stays_after_a_resume),
        CASE(the_benchmark_tries_one_gpu_of_a_model_and_the_cpu),
        CASE(every_library_gives_its_version),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
