/* What the backend asks of CUDA, which only the simulator can count or refuse. */
#include "tests/cuda/simulator/simulator.h"
#include "tests/cuda/small_run.h"

#include <string.h>

static void take_steps(const small_run *run, int count) {
    reel_scope scope = reel_scope_open();
    for (int step = 0; step < count; step++) reel_scope_keep_only(scope, small_run_step(run, 0));
    reel_scope_close(scope);
}

/* Waits on events are left out: an upload waits only for one that is a whole ring behind it. */
static int64_t waits_for_the_stream(void) { return simulator_calls("cudaStreamSynchronize"); }

static int64_t waits_in_steady_steps(reel_dtype precision, int steps) {
    small_run run = small_run_new(test_device(), precision, 12);
    take_steps(&run, 3);
    simulator_counts before = simulator_count();
    int64_t waits = waits_for_the_stream(),
            heuristics = simulator_calls("cublasLtMatmulAlgoGetHeuristic");
    take_steps(&run, steps);
    assert_int_equal(simulator_count().allocations, before.allocations);
    assert_int_equal(simulator_count().compilations, before.compilations);
    assert_int_equal(simulator_count().plans, before.plans);
    assert_int_equal(simulator_calls("cublasLtMatmulAlgoGetHeuristic"), heuristics);
    return waits_for_the_stream() - waits;
}

TEST(a_steady_step_prepares_nothing_and_only_fp16_waits) {
    assert_int_equal(waits_in_steady_steps(REEL_F32, 4), 0);
    assert_int_equal(waits_in_steady_steps(REEL_BF16, 4), 0);
    assert_int_equal(waits_in_steady_steps(REEL_F8_E4M3, 4), 0);
    assert_in_range(waits_in_steady_steps(REEL_F16, 4), 4, 4 * 4);
}

TEST(telemetry_waits_only_for_a_line) {
    small_run run = small_run_new(test_device(), REEL_F32, 12);
    reel_telemetry telemetry =
        reel_telemetry_new(.progress = false, .log_steps = 2, .optim = run.optim, .amp = run.amp);
    for (int line = 0; line < 2; line++) {
        int64_t waits = waits_for_the_stream();
        reel_tensor first = small_run_step(&run, 0);
        reel_telemetry_step(telemetry, .loss = first);
        reel_tensor second = small_run_step(&run, 0);
        if (line > 0) assert_int_equal(waits_for_the_stream(), waits);
        reel_telemetry_step(telemetry, .loss = second);
        assert_true(reel_telemetry_loss(telemetry) == (reel_item(first) + reel_item(second)) / 2);
    }
}

TEST(a_new_batch_size_compiles_nothing) {
    small_run first = small_run_new(test_device(), REEL_BF16, 12);
    take_steps(&first, 2);
    int64_t loaded = simulator_calls("cudaLibraryLoadData");
    for (int64_t batch = 5; batch < 60; batch += 17) {
        small_run other = small_run_new(test_device(), REEL_BF16, batch);
        take_steps(&other, 2);
    }
    assert_ok();
    assert_int_equal(simulator_calls("cudaLibraryLoadData"), loaded);
}

TEST(a_full_gpu_gives_up_its_cache_before_failing) {
    enum { MIB = 1 << 20 };
    reel_empty_cache(test_device());
    simulator_set_memory(0, simulator_memory_in_use(0) + 3 * MIB);
    for (int64_t size = MIB; size <= 2 * MIB; size += MIB / 4) {
        reel_scope scope = reel_scope_open();
        reel_materialize(reel_zeros(REEL_SHAPE(size), REEL_U8));
        reel_scope_close(scope);
    }
    assert_ok();
    reel_materialize(reel_zeros(REEL_SHAPE(4 * MIB), REEL_U8));
    simulator_set_memory(0, (size_t)4096 * MIB);
    assert_error(REEL_ERROR_MEMORY, "out of memory on cuda:0", "4194304 bytes");
}

/* A batch size not seen before makes the step plan its products and convolutions afresh. */
TEST(a_failed_call_is_named_and_training_can_go_on) {
    static const char *const calls[] = {
        "cudaLaunchKernel",
        "cudaMemcpyAsync",
        "cudaEventRecord",
        "cudaStreamWaitEvent",
        "cudaEventSynchronize",
        "cublasLtMatmul",
        "cublasLtMatmulDescCreate",
        "cublasLtMatrixLayoutCreate",
        "cudnnBackendExecute",
        "cudnnBackendFinalize",
        "cudnnBackendSetAttribute",
        "cudnnBackendGetAttribute",
        "cudnnBackendCreateDescriptor",
    };
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        small_run run = small_run_new(test_device(), REEL_F32, 61 + (int64_t)i);
        reel_tensor before = small_run_weights(&run);
        simulator_fail_call(calls[i], 0);
        small_run_step(&run, 0);
        bool is_memory = reel_error_status() == REEL_ERROR_MEMORY;
        assert_error(is_memory ? REEL_ERROR_MEMORY : REEL_ERROR_DEVICE, calls[i], "failed");
        assert_same_bits(small_run_weights(&run), before);
        small_run_step(&run, 0);
        assert_true(largest_difference(small_run_weights(&run), before) > 0);
    }
}

TEST(an_epilogue_that_cublaslt_refuses_is_applied_afterwards) {
    reel_tensor x = TENSOR(REEL_F32, REEL_SHAPE(1, 2), 1, 2),
                w = TENSOR(REEL_F32, REEL_SHAPE(2, 2), 3, 4, -5, 1);
    int64_t asked = simulator_calls("cublasLtMatmulAlgoGetHeuristic");
    simulator_fail_call("cublasLtMatmulAlgoGetHeuristic", 0);
    assert_values(reel_linear_relu(x, w, VECTOR(0.5, 1)), 0, 11.5, 0);
    assert_int_equal(simulator_calls("cublasLtMatmulAlgoGetHeuristic"), asked + 2);
}

TEST(timing_tries_several_engines_and_the_default_one) {
    reel_tensor x = reel_randn(REEL_SHAPE(2, 8, 9, 9), REEL_BF16),
                w = reel_randn(REEL_SHAPE(8, 8, 3, 3), REEL_BF16);
    int64_t plans = simulator_count().plans;
    reel_conv2d(x, w, NULL);
    assert_int_equal(simulator_count().plans - plans, 1);
    reel_configure_cuda(test_device(), .time_convolutions = true);
    reel_conv2d(x, w, NULL);
    reel_configure_cuda(test_device());
    assert_true(simulator_count().plans - plans > 2);
    assert_true(simulator_calls("cudaEventElapsedTime") > 1);
}

static void double_x(void *context, int64_t index, reel_sample sample) {
    (void)context, (void)index;
    reel_sample_set(sample, "x", reel_mul(reel_sample_get(sample, "x"), reel_scalar(2)));
}

TEST(batches_of_a_dataset_on_the_gpu_need_no_wait) {
    reel_tensor x = reel_reshape(reel_arange(6, REEL_F32), REEL_SHAPE(3, 2));
    reel_dataset set = reel_dataset_of(x, reel_arange(3, REEL_I64));
    reel_loader shuffled = reel_loader_new(set, .batch_size = 3, .shuffle = true, .prefetch = 2);
    reel_loader padded = reel_loader_new(reel_dataset_map(set, double_x, NULL), .batch_size = 2,
                                         .pad = {{"x", 9, "lengths"}}, .pad_multiple = 3);
    int64_t waits = waits_for_the_stream();
    reel_batch whole = reel_loader_next(shuffled), doubled = reel_loader_next(padded);
    assert_values(reel_batch_field(doubled, "lengths"), 0, 2, 2);
    assert_int_equal(waits_for_the_stream(), waits);
    assert_same_bits(whole.x, reel_index_select(x, 0, whole.y));
    assert_values(doubled.x, 0, 0, 2, 9, 4, 6, 9);
}

TEST(a_profile_reads_its_times_later_and_outlives_a_failed_event) {
    reel_tensor x = reel_materialize(reel_randn(REEL_SHAPE(2, 2), REEL_F32));
    reel_profile profile = reel_profile_start();
    reel_matmul(x, x);
    int64_t waits = simulator_count().host_waits;
    simulator_fail_call("cudaEventRecord", 7);
    for (int i = 0; i < 600; i++) reel_matmul(x, x);
    assert_int_equal(simulator_count().host_waits, waits);
    char table[4096] = "";
    FILE *stream = fmemopen(table, sizeof table - 1, "w");
    assert_int_equal(reel_profile_print(profile, stream, 1), REEL_OK);
    fclose(stream);
    assert_non_null(strstr(table, "Times are the GPU's.\nKernels that the GPU did not time: 1."));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_steady_step_prepares_nothing_and_only_fp16_waits),
        CASE(telemetry_waits_only_for_a_line),
        CASE(a_new_batch_size_compiles_nothing),
        CASE(a_full_gpu_gives_up_its_cache_before_failing),
        CASE(a_failed_call_is_named_and_training_can_go_on),
        CASE(an_epilogue_that_cublaslt_refuses_is_applied_afterwards),
        CASE(timing_tries_several_engines_and_the_default_one),
        CASE(batches_of_a_dataset_on_the_gpu_need_no_wait),
        CASE(a_profile_reads_its_times_later_and_outlives_a_failed_event),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
