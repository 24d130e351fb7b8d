#include "tests/cuda/simulator/runtime/streams.h"

#include "tests/cuda/simulator/runtime/devices.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* A real queue fills up too. This keeps a program that never waits within bounds. */
enum { MAX_PENDING = 4096 };
enum { POLL_MICROSECONDS = 200 };

typedef struct entry {
    struct entry *next;
    uint64_t position;
    sim_job job;        /* `run` is NULL in a mark or a wait */
    sim_moment awaited; /* `stream` is NULL but in a wait */
} entry;

/* Never freed: events may refer to it, and its work may outlive its handle. */
struct CUstream_st {
    cudaStream_t older;
    int device;
    bool destroyed;
    entry *first, *last;
    uint64_t queued, done;
};

static cudaStream_t newest, default_streams[SIM_MAX_DEVICES];

static cudaStream_t new_stream(void) {
    struct CUstream_st stream = {.older = newest, .device = sim_current_device()};
    return newest = sim_copy(&stream, sizeof stream);
}

cudaStream_t sim_stream(cudaStream_t handle) {
    if (!handle) {
        cudaStream_t *stream = &default_streams[sim_current_device()];
        return *stream ? *stream : (*stream = new_stream());
    }
    for (cudaStream_t stream = newest; stream; stream = stream->older)
        if (stream == handle && !stream->destroyed) return stream;
    return SIM_REFUSE(NULL, "%p is not a live stream", (void *)handle);
}

cudaStream_t sim_current_stream(cudaStream_t handle) {
    cudaStream_t stream = sim_stream(handle);
    if (!stream || stream->device == sim_current_device()) return stream;
    return SIM_REFUSE(NULL, "the stream is of device %d, but device %d is current", stream->device,
                      sim_current_device());
}

int sim_stream_device(cudaStream_t stream) { return stream->device; }

bool sim_has_passed(sim_moment moment) { return moment.stream->done >= moment.jobs; }

static bool is_held_up(int device, const sim_job *job) {
    return job->can_run && !sim_standing_fault(device) && !job->can_run(job->data);
}

/* Runs what the moment depends on and nothing else, so a reader that forgot to wait gets stale
 * data. With `others_first`, the work awaited from other streams runs as early as it may rather
 * than as late, which exposes a writer that forgot to wait for a reader. False if it is held up. */
static bool run_until(sim_moment moment, bool others_first) {
    cudaStream_t stream = moment.stream;
    if (others_first)
        for (entry *at = stream->first; at && at->position < moment.jobs; at = at->next)
            if (at->awaited.stream && !run_until(at->awaited, true)) return false;
    for (entry *head; (head = stream->first) && head->position < moment.jobs;) {
        if (head->awaited.stream && !run_until(head->awaited, others_first)) return false;
        if (is_held_up(stream->device, &head->job)) return false;
        if (head->job.run) sim_execute(stream->device, &head->job);
        stream->first = head->next;
        stream->done++;
        free(head->job.data);
        free(head);
    }
    return true;
}

static bool run_towards(sim_moment moment, bool others_first) {
    sim_executor_begin();
    bool reached = run_until(moment, others_first);
    sim_executor_end();
    return reached;
}

bool sim_try_to_reach(sim_moment moment) {
    return sim_has_passed(moment) || run_towards(moment, sim_coin());
}

static void reach(sim_moment moment) {
    if (sim_has_passed(moment)) return;
    for (bool others_first = sim_coin(); !run_towards(moment, others_first);) {
        sim_unlock(NULL);
        usleep(POLL_MICROSECONDS);
        sim_lock();
    }
}

static void append(cudaStream_t stream, entry item) {
    item.position = stream->queued++;
    entry *added = sim_copy(&item, sizeof item);
    *(stream->first ? &stream->last->next : &stream->first) = added;
    stream->last = added;
    if (stream->queued - stream->done > MAX_PENDING)
        reach((sim_moment){stream, stream->queued - MAX_PENDING / 2});
}

void sim_enqueue(cudaStream_t stream, sim_job job) {
    if (sim_setting.trace) fprintf(stderr, "CUDA simulator: queued %s\n", job.name);
    append(stream, (entry){.job = job});
}

void sim_enqueue_wait(cudaStream_t stream, sim_moment moment) {
    append(stream, (entry){.awaited = moment});
}

sim_moment sim_mark(cudaStream_t stream) {
    append(stream, (entry){0});
    return (sim_moment){stream, stream->queued};
}

cudaError_t sim_wait_for(sim_moment moment) {
    sim_counts.host_waits++;
    reach(moment);
    return sim_standing_fault(moment.stream->device);
}

static void drain(int device) {
    for (cudaStream_t stream = newest; stream; stream = stream->older)
        if (stream->device == device) reach((sim_moment){stream, stream->queued});
}

cudaError_t sim_wait_for_device(int device) {
    sim_counts.host_waits++;
    drain(device);
    return sim_standing_fault(device);
}

void sim_wait_for_all(void) {
    sim_counts.host_waits++;
    for (int device = 0; device < sim_setting.devices; device++) drain(device);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned int flags) {
    SIM_RUNTIME_CALL(cudaErrorMemoryAllocation);
    if (flags != cudaStreamNonBlocking)
        return SIM_MISUSE(cudaErrorNotSupported, "only non-blocking streams are simulated");
    *pStream = new_stream();
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    SIM_RUNTIME_CALL(cudaErrorUnknown);
    if (!stream || !sim_stream(stream)) return sim_result(cudaErrorInvalidResourceHandle);
    stream->destroyed = true;
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    SIM_RUNTIME_CALL(cudaErrorLaunchFailure);
    stream = sim_stream(stream);
    if (!stream) return sim_result(cudaErrorInvalidResourceHandle);
    return sim_result(sim_wait_for((sim_moment){stream, stream->queued}));
}
