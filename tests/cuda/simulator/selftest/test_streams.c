#include "tests/cuda/simulator/selftest/bench.h"

#include <pthread.h>

static void make_wait(cudaStream_t waiter, cudaStream_t awaited) {
    cudaEvent_t event;
    OK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    OK(cudaEventRecord(event, awaited));
    OK(cudaStreamWaitEvent(waiter, event, 0));
    OK(cudaEventDestroy(event));
}

static void upload(float *to, const float *value, cudaStream_t in) {
    OK(cudaMemcpyAsync(to, value, sizeof *to, cudaMemcpyHostToDevice, in));
}

static float value_of(const float *memory) {
    float value;
    download(&value, memory, 1);
    return value;
}

static bool reads_the_upload(bool waits) {
    cudaStream_t copies = new_stream();
    kernel_args args = {on_device(NULL, 1), on_device(NULL, 1)};
    upload(args.in, &(float){3}, copies);
    if (waits) make_wait(stream, copies);
    OK(launch(kernel_of("*args.out = *args.in;"), 1, 1, args));
    return value_of(args.out) == 3;
}

TEST(catches_a_reader_that_does_not_wait) {
    assert_true(reads_the_upload(true));
    assert_false(reads_the_upload(false));
}

static bool always_reads_before_the_upload(bool waits) {
    cudaStream_t copies = new_stream();
    cudaKernel_t kernel = kernel_of("*args.out = *args.in;");
    for (int round = 0; round < 16; round++) {
        kernel_args args = {on_device(&(float){3}, 1), on_device(NULL, 1)};
        OK(launch(kernel, 1, 1, args));
        if (waits) make_wait(copies, stream);
        upload(args.in, &(float){4}, copies);
        make_wait(stream, copies);
        if (value_of(args.out) != 3) return false;
    }
    return true;
}

TEST(catches_a_writer_that_does_not_wait) {
    assert_true(always_reads_before_the_upload(true));
    assert_false(always_reads_before_the_upload(false));
}

TEST(reads_pinned_memory_late_and_pageable_memory_at_once) {
    float *memory = on_device(NULL, 2), pageable = 1, *pinned;
    OK(cudaMallocHost((void **)&pinned, sizeof *pinned));
    *pinned = 1;
    upload(memory, &pageable, stream);
    upload(memory + 1, pinned, stream);
    pageable = *pinned = 2;
    assert_true(value_of(memory) == pageable - 1);
    assert_true(value_of(memory + 1) == 2);
}

TEST(refuses_bad_copies) {
    float *memory = on_device(NULL, 2), host[3] = {0};
    OK(cudaMemcpyAsync(memory, host, 8, cudaMemcpyHostToDevice, stream));
    assert_int_not_equal(cudaMemcpyAsync(memory, host, 12, cudaMemcpyHostToDevice, stream), 0);
    assert_int_not_equal(cudaMemcpyAsync(memory, host, 8, cudaMemcpyDeviceToHost, stream), 0);
    assert_int_not_equal(cudaMemsetAsync(host, 0, 8, stream), 0);
    assert_int_equal(cudaGetLastError(), cudaErrorInvalidValue);
    OK(cudaGetLastError());
}

TEST(times_events_only_once_they_have_passed) {
    cudaEvent_t events[2];
    for (int i = 0; i < 2; i++) {
        OK(cudaEventCreateWithFlags(&events[i], cudaEventDefault));
        OK(cudaEventRecord(events[i], stream));
    }
    float elapsed = 0;
    assert_int_equal(cudaEventElapsedTime(&elapsed, events[0], events[1]), cudaErrorNotReady);
    OK(cudaEventSynchronize(events[1]));
    OK(cudaEventElapsedTime(&elapsed, events[0], events[1]));
    assert_true(elapsed > 0);
}

TEST(runs_out_of_memory_and_fails_on_request) {
    void *memory;
    OK(cudaSetDevice(1));
    simulator_set_memory(1, 1000);
    simulator_counts before = simulator_count();
    assert_int_equal(cudaMalloc(&memory, 1001), cudaErrorMemoryAllocation);
    simulator_fail_call("cudaMalloc", 1);
    OK(cudaMalloc(&memory, 400));
    assert_int_equal(cudaMalloc(&memory, 400), cudaErrorMemoryAllocation);
    OK(cudaMalloc(&memory, 400));
    OK(cudaFree(memory));
    assert_int_equal(simulator_memory_in_use(1), 400);
    assert_int_equal(simulator_count().allocations - before.allocations, 2);
    assert_int_equal(simulator_count().host_waits - before.host_waits, 1);
}

enum { THREADS = 4, ADDITIONS = 5000 }; /* more than a queue holds */
static cudaKernel_t add_one;

static void *keep_adding(void *counter) {
    for (int i = 0; i < ADDITIONS; i++) launch(add_one, 1, 1, (kernel_args){.out = counter});
    return NULL;
}

TEST(serves_several_host_threads) {
    float *counter = on_device(&(float){0}, 1);
    add_one = kernel_of("*args.out += 1;");
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) OK(pthread_create(&threads[i], NULL, keep_adding, counter));
    for (int i = 0; i < THREADS; i++) OK(pthread_join(threads[i], NULL));
    assert_true(value_of(counter) == THREADS * ADDITIONS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(catches_a_reader_that_does_not_wait),
        CASE(catches_a_writer_that_does_not_wait),
        CASE(reads_pinned_memory_late_and_pageable_memory_at_once),
        CASE(refuses_bad_copies),
        CASE(times_events_only_once_they_have_passed),
        CASE(runs_out_of_memory_and_fails_on_request),
        CASE(serves_several_host_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
