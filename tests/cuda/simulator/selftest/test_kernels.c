/* Each planted fault stands beside its correct twin. */
#include "tests/cuda/simulator/device/formats.h"
#include "tests/cuda/simulator/selftest/bench.h"

#include <math.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void assert_fault(cudaError_t got, cudaError_t expected, const char *words) {
    assert_int_equal(got, expected);
    assert_complaint(words);
    assert_int_equal(cudaStreamSynchronize(stream), expected); /* it sticks */
    simulator_clear_faults();
}

TEST(catches_a_write_out_of_bounds) {
    const int counts[] = {100, 1024}; /* one ends in a margin, and one at a guard page */
    for (int i = 0; i < 2; i++) {
        kernel_args args = {.out = on_device(NULL, counts[i]), .n = counts[i]};
        OK(run("if (i < args.n) args.out[i] = 1;", 5, 256, args));
        assert_fault(run("if (i <= args.n) args.out[i] = 1;", 5, 256, args),
                     cudaErrorIllegalAddress, "out of bounds");
        assert_fault(run("if (i < args.n) args.out[i - 1] = 1;", 5, 256, args),
                     cudaErrorIllegalAddress, "out of bounds");
    }
}

TEST(catches_an_index_beyond_a_shared_array) {
    const char *body = "__shared__ float a[64]; a[t] = 1; __syncthreads(); *args.out = a[0];";
    kernel_args args = {.out = on_device(NULL, 1)};
    OK(run(body, 1, 64, args));
    assert_fault(run(body, 1, 65, args), cudaErrorIllegalAddress, "array index");
}

static bool reverses_each_block(const char *body) {
    float values[256];
    kernel_args args = {.out = on_device(NULL, 256)};
    OK(run(body, 2, 128, args));
    download(values, args.out, 256);
    for (int i = 0; i < 256; i++)
        if (values[i] != (float)(127 - i % 128)) return false;
    return true;
}

TEST(catches_a_missing_barrier) {
    assert_true(reverses_each_block(
        "__shared__ float a[128]; a[t] = t; __syncthreads(); args.out[i] = a[127 - t];"));
    assert_false(
        reverses_each_block("__shared__ float a[128]; a[t] = t; args.out[i] = a[127 - t];"));
}

TEST(catches_a_missing_barrier_before_reuse) {
#define FIRST_USE "__shared__ float a[128]; a[t] = t; __syncthreads(); args.out[i] = a[127 - t];"
    assert_true(reverses_each_block(FIRST_USE "__syncthreads(); a[t] = 0;"));
    assert_false(reverses_each_block(FIRST_USE "a[t] = 0;"));
}

TEST(catches_threads_at_different_barriers) {
    assert_fault(
        run("if (t < 32) __syncthreads();\n else __syncthreads();", 1, 64, (kernel_args){0}),
        cudaErrorLaunchFailure, "different barriers");
}

TEST(shuffles_within_each_warp) {
    float sums[96];
    kernel_args args = {.out = on_device(NULL, 96)};
    OK(run("double x = t; for (int d = 16; d; d /= 2) x += __shfl_xor_sync(~0u, x, d);"
           "args.out[t] = x;",
           1, 96, args));
    download(sums, args.out, 96);
    for (int t = 0; t < 96; t++) assert_int_equal((int)sums[t], 496 + t / 32 * 1024);
}

TEST(catches_a_misaligned_vector) {
    const char *body = "struct __align__(16) four { float at[4]; };"
                       "*(four *)args.out = *(const four *)args.in;";
    float *memory = on_device(NULL, 64);
    OK(run(body, 1, 1, (kernel_args){memory + 4, memory + 16}));
    assert_fault(run(body, 1, 1, (kernel_args){memory + 2, memory + 16}),
                 cudaErrorMisalignedAddress, "misaligned");
    assert_fault(run(body, 1, 1, (kernel_args){memory + 4, memory + 18}),
                 cudaErrorMisalignedAddress, "misaligned");
}

TEST(poisons_new_and_shared_memory) {
    float values[4];
    kernel_args args = {.out = on_device(NULL, 4)};
    OK(run("__shared__ float a[1]; args.out[i] = a[0]; __syncthreads(); a[0] = 1;", 3, 1, args));
    download(values, args.out, 4);
    for (int i = 0; i < 4; i++) assert_true(isnan(values[i]));
}

TEST(keeps_a_kernel_from_another_device) {
    kernel_args args = {.out = on_device(NULL, 1)};
    cudaKernel_t kernel = kernel_of("*args.out = 1;");
    OK(cudaSetDevice(1));
    assert_int_equal(launch(kernel, 1, 1, args), cudaErrorInvalidResourceHandle);
    stream = new_stream();
    OK(launch(kernel, 1, 1, args));
    assert_fault(cudaStreamSynchronize(stream), cudaErrorIllegalAddress, "device 1");
}

TEST(refuses_launches_beyond_the_limits) {
    cudaKernel_t kernel = kernel_of("");
    OK(launch(kernel, 1, 1024, (kernel_args){0}));
    assert_int_equal(launch(kernel, 1, 1025, (kernel_args){0}), cudaErrorInvalidConfiguration);
    assert_int_equal(launch(kernel, 0, 32, (kernel_args){0}), cudaErrorInvalidConfiguration);
}

static bool reading_crashes(const volatile float *address) {
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        signal(SIGSEGV, SIG_DFL);
        (void)*address;
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV;
}

TEST(catches_the_host_touching_device_memory) {
    void *pinned;
    OK(cudaMallocHost(&pinned, sizeof(float)));
    assert_false(reading_crashes(pinned));
    assert_true(reading_crashes(on_device(NULL, 1)));
    assert_true(reading_crashes(on_device((float[]){1}, 1))); /* after a job has had it open */
}

TEST(rounds_to_the_nearest_f16_and_ties_to_even) {
    assert_true(f16_to_float(0x3c00) == 1 && f16_to_float(0x8001) == -0x1p-24F);
    for (unsigned short bits = 0; bits < 0x7bff; bits++) {
        float low = f16_to_float(bits), tie = (low + f16_to_float(bits + 1)) / 2;
        assert_int_equal(float_to_f16(-low), bits | 0x8000);
        assert_int_equal(float_to_f16(nextafterf(tie, 0)), bits);
        assert_int_equal(float_to_f16(tie), bits + bits % 2);
        assert_int_equal(float_to_f16(nextafterf(tie, INFINITY)), bits + 1);
    }
    assert_int_equal(float_to_f16(65519), 0x7bff);
    assert_int_equal(float_to_f16(65520), 0x7c00);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(catches_a_write_out_of_bounds),
        CASE(catches_an_index_beyond_a_shared_array),
        CASE(catches_a_missing_barrier),
        CASE(catches_a_missing_barrier_before_reuse),
        CASE(catches_threads_at_different_barriers),
        CASE(shuffles_within_each_warp),
        CASE(catches_a_misaligned_vector),
        CASE(poisons_new_and_shared_memory),
        CASE(keeps_a_kernel_from_another_device),
        CASE(refuses_launches_beyond_the_limits),
        CASE(catches_the_host_touching_device_memory),
        CASE(rounds_to_the_nearest_f16_and_ties_to_even),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
