/* The caller's side of the transport. */
#include "backend/cuda/nccl_transport.h"

static bool create_event(cudaEvent_t *event) {
    return RL_CUDA(cudaEventCreateWithFlags, event, cudaEventDisableTiming);
}

static void free_request(rl_nccl_request *request) {
    if (request->ready) cudaEventDestroy(request->ready);
    if (request->done) cudaEventDestroy(request->done);
    free(request);
}

/* A spare one, or else a new one without events. */
static rl_nccl_request *take_request(rl_nccl_transport *self) {
    rl_nccl_request *spare = NULL;
    RL_LOCKED(self) {
        if (self->first != self->unfinished) spare = self->first;
        if (spare) self->first = spare->next;
    }
    return spare ? spare : rl_calloc(1, sizeof *spare);
}

static bool mark_ready(rl_nccl_transport *self, rl_nccl_request *request) {
    rl_gpu *gpu = rl_gpu_enter(self->gpu->device);
    bool marked =
        (request->done || (create_event(&request->ready) && create_event(&request->done))) &&
        RL_CUDA(cudaEventRecord, request->ready, gpu->stream);
    rl_gpu_leave(gpu);
    return marked;
}

static void start(rl_transport *transport, const rl_collective *collective, const char *what) {
    rl_nccl_transport *self = (rl_nccl_transport *)transport;
    rl_nccl_request *request = take_request(self);
    if (!request) return;
    if (!mark_ready(self, request)) {
        free_request(request);
        return;
    }
    request->next = NULL;
    request->collective = *collective;
    request->errand = rl_begin_errand(self->link, what);
    RL_LOCKED(self) {
        *(self->first ? &self->last->next : &self->first) = request;
        self->last = request;
        if (!self->unfinished) self->unfinished = request;
        if (!self->unissued) self->unissued = request;
    }
    pthread_cond_broadcast(&self->changed);
}

static bool has_passed(cudaEvent_t event) {
    cudaError_t status = cudaEventQuery(event);
    if (status != cudaErrorNotReady) return rl_cuda_succeeded(status, "cudaEventQuery");
    cudaGetLastError();
    return false;
}

/* The watchdog's count may be a poll behind, so this looks further for itself. */
static int64_t finished(rl_transport *transport) {
    rl_nccl_transport *self = (rl_nccl_transport *)transport;
    const rl_nccl_request *request = NULL, *unissued = NULL;
    int64_t count = 0;
    RL_LOCKED(self) request = self->unfinished, unissued = self->unissued, count = self->finished;
    rl_gpu *gpu = rl_gpu_enter(self->gpu->device);
    for (; request != unissued && has_passed(request->done); request = request->next) count++;
    rl_gpu_leave(gpu);
    return count;
}

static void hold_device(rl_transport *transport) {
    rl_nccl_transport *self = (rl_nccl_transport *)transport;
    RL_LOCKED(self) {
        while (self->unissued) pthread_cond_wait(&self->changed, &self->lock);
    }
    rl_gpu *gpu = rl_gpu_enter(self->gpu->device);
    (void)(RL_CUDA(cudaEventRecord, self->caught_up, self->stream) &&
           RL_CUDA(cudaStreamWaitEvent, gpu->stream, self->caught_up, 0));
    rl_gpu_leave(gpu);
}

static void free_transport(rl_nccl_transport *self) {
    rl_backstop_stop(&self->backstop);
    rl_gpu *gpu = rl_gpu_enter(self->gpu->device);
    for (rl_nccl_request *request = self->first, *next; request; request = next) {
        next = request->next;
        free_request(request);
    }
    if (self->caught_up) cudaEventDestroy(self->caught_up);
    if (self->stream) cudaStreamDestroy(self->stream);
    rl_gpu_leave(gpu);
    free(self);
}

static void close_transport(rl_transport *transport, bool abort) {
    rl_nccl_transport *self = (rl_nccl_transport *)transport;
    RL_LOCKED(self) self->phase = abort ? RL_ABORTING : RL_CLOSING;
    pthread_cond_broadcast(&self->changed);
    pthread_join(self->watchdog, NULL);
    if (self->outcome != ncclSuccess)
        reel_fail(REEL_ERROR_DEVICE, "cannot disconnect %s from the other ranks: %s",
                  self->gpu->device->name, self->why);
    free_transport(self);
}

/* All that can fail on one rank alone, so that link->share tells the others before they wait. */
static void prepare(rl_nccl_transport *self, rl_device *device, const rl_link *link) {
    *self = (rl_nccl_transport){.entries = {start, finished, hold_device, close_transport},
                                .gpu = rl_gpu_enter(device),
                                .link = link,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .changed = PTHREAD_COND_INITIALIZER};
    bool prepared = RL_CUDA(cudaStreamCreateWithFlags, &self->stream, cudaStreamNonBlocking) &&
                    create_event(&self->caught_up) && rl_backstop_start(&self->backstop, link);
    ncclResult_t result =
        prepared && link->rank == 0 ? rl_nccl.GetUniqueId(&self->id) : ncclSuccess;
    if (result != ncclSuccess)
        reel_fail(REEL_ERROR_DEVICE, "ncclGetUniqueId failed: %s",
                  rl_explain_nccl(result, self->why, sizeof self->why));
    rl_gpu_leave(self->gpu);
}

static bool await_connection(rl_nccl_transport *self) {
    RL_LOCKED(self) {
        while (self->phase == RL_CONNECTING) pthread_cond_wait(&self->changed, &self->lock);
    }
    if (self->outcome == ncclSuccess) return true;
    pthread_join(self->watchdog, NULL);
    reel_fail(REEL_ERROR_DEVICE, "rank %d cannot connect %s to the other ranks: %s%s",
              self->link->rank, self->gpu->device->name, self->why,
              self->outcome == ncclInvalidUsage
                  ? ". Each rank needs a GPU of its own: start no more on a host than it has GPUs"
                  : "");
    return false;
}

rl_transport *rl_gpu_connect(rl_device *device, const rl_link *link) {
    rl_nccl_transport *self = reel_ok() && rl_load_nccl() ? rl_calloc(1, sizeof *self) : NULL;
    if (self) prepare(self, device, link);
    link->share(self ? &self->id : &(ncclUniqueId){0}, sizeof(ncclUniqueId));
    if (!self) return NULL;
    if (reel_ok() && rl_start_watcher(&self->watchdog, rl_run_watchdog, self) &&
        await_connection(self))
        return &self->entries;
    free_transport(self);
    return NULL;
}
