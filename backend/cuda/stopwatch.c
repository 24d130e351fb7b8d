/* None of these takes the GPU's lock: an entry holds that while it allocates, which the profiler
 * hears of under a lock of its own. */
#include "backend/cuda/stopwatch.h"

#include "backend/cuda/gpu.h"

#include <math.h>
#include <nvtx3/nvToolsExt.h>

/* A fault of the device stays, for the run's next call to report. */
static bool succeeded(cudaError_t status) {
    if (status != cudaSuccess && status != cudaErrorNotReady) cudaGetLastError();
    return status == cudaSuccess;
}

/* Returns the device that was current. */
static int visit(const rl_device *device) {
    int before = rl_callers_device();
    if (before != device->id.index) succeeded(cudaSetDevice(device->id.index));
    return before;
}

static void leave(const rl_device *device, int before) {
    if (before != device->id.index && before != RL_NO_DEVICE) succeeded(cudaSetDevice(before));
}

static void discard(rl_device *device, void *mark) {
    int before = visit(device);
    succeeded(cudaEventDestroy(mark));
    leave(device, before);
}

static void *put_mark(rl_device *device, void *spare) {
    const rl_gpu *gpu = device->context;
    cudaEvent_t event = spare;
    int before = visit(device);
    bool exists = event || succeeded(cudaEventCreateWithFlags(&event, cudaEventDefault)),
         is_put = exists && succeeded(cudaEventRecord(event, gpu->stream));
    leave(device, before);
    if (exists && !is_put) discard(device, event);
    return is_put ? event : NULL;
}

static bool has_passed(rl_device *device, void *mark, bool wait) {
    int before = visit(device);
    bool passed = succeeded(wait ? cudaEventSynchronize(mark) : cudaEventQuery(mark));
    leave(device, before);
    return passed;
}

static double seconds_between(rl_device *device, void *from, void *to) {
    float milliseconds = 0;
    int before = visit(device);
    bool is_known = succeeded(cudaEventElapsedTime(&milliseconds, from, to));
    leave(device, before);
    return is_known ? 1e-3 * milliseconds : NAN;
}

/* Ranges nest on each thread. They do nothing unless a tool such as Nsight Systems is attached. */
static void push_range(const char *name) { nvtxRangePushA(name); }
static void pop_range(void) { nvtxRangePop(); }

const rl_stopwatch rl_cuda_stopwatch = {put_mark,        discard,    has_passed,
                                        seconds_between, push_range, pop_range};
