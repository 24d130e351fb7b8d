/* Short ways to use CUDA in the simulator's own tests, which involve nothing of Reel. */
#ifndef TESTS_CUDA_SIMULATOR_SELFTEST_BENCH_H
#define TESTS_CUDA_SIMULATOR_SELFTEST_BENCH_H

#include "tests/cuda/simulator/simulator.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <string.h>

#include <cmocka.h>
#include <cuda_runtime_api.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)
#define CASE(name) cmocka_unit_test_setup(name, fresh_start)
#define OK(call) assert_int_equal(call, 0)
#define assert_complaint(words) assert_non_null(strstr(simulator_last_complaint(), words))

/* Clears faults, selects device 0 and makes a new `stream`. */
int fresh_start(void **state);
extern cudaStream_t stream;
cudaStream_t new_stream(void);

/* Device memory, left as it came if `values` is NULL. */
float *on_device(const float *values, int count);
void download(float *values, const float *from, int count);

/* Compiles the body of a kernel whose `args` are these. */
typedef struct kernel_args {
    float *in, *out;
    int n;
} kernel_args;
cudaKernel_t kernel_of(const char *body);
cudaError_t launch(cudaKernel_t kernel, unsigned blocks, unsigned threads, kernel_args args);
/* Compiles, launches and waits. */
cudaError_t run(const char *body, unsigned blocks, unsigned threads, kernel_args args);

#endif
