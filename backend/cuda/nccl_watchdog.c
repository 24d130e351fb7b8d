/* The thread that owns the communicator. That is non-blocking: a call may return ncclInProgress,
 * and then neither it nor the stream may be touched until ncclCommGetAsyncError says otherwise. */
#include "backend/cuda/nccl_transport.h"
#include "base/clock.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

/* The caller may be waiting for a collective to be issued, but not for us to see it finish. */
static const double ISSUE_POLL_SECONDS = 20e-6, POLL_SECONDS = 1e-3;

rl_errand rl_begin_errand(const rl_link *link, const char *what) {
    rl_errand errand = {.began = rl_seconds_now(), .timeout = link->timeout};
    snprintf(errand.what, sizeof errand.what, "%s", what);
    return errand;
}

static void abort_communicator(rl_nccl_transport *self) {
    if (self->communicator) rl_nccl.CommAbort(self->communicator);
    self->communicator = NULL;
}

static _Noreturn void give_up(rl_nccl_transport *self, const rl_errand *errand, const char *why) {
    self->gpu->abandoned = true;
    rl_backstop_set(&self->backstop, rl_seconds_now(), errand->what, why);
    abort_communicator(self);
    rl_backstop_give_up(&self->backstop);
    abort();
}

static void require_cuda(rl_nccl_transport *self, const rl_errand *errand, cudaError_t status) {
    if (status == cudaSuccess) return;
    snprintf(self->why, sizeof self->why, "CUDA reports \"%s\"", cudaGetErrorString(status));
    give_up(self, errand, self->why);
}

static void require_nccl(rl_nccl_transport *self, const rl_errand *errand, ncclResult_t result) {
    if (result != ncclSuccess && result != ncclInProgress)
        give_up(self, errand, rl_explain_nccl(result, self->why, sizeof self->why));
}

static void set_backstop(rl_nccl_transport *self, const rl_errand *errand) {
    snprintf(self->why, sizeof self->why, "NCCL did not finish it within the deadline of %g s",
             errand->timeout);
    rl_backstop_set(&self->backstop, errand->began + errand->timeout, errand->what, self->why);
}

static void require_time(rl_nccl_transport *self, const rl_errand *errand) {
    if (rl_seconds_now() <= errand->began + errand->timeout) return;
    set_backstop(self, errand);
    give_up(self, errand, self->why);
}

static ncclResult_t state_of(ncclComm_t communicator) {
    ncclResult_t state = ncclSuccess, result = rl_nccl.CommGetAsyncError(communicator, &state);
    return result == ncclSuccess ? state : result;
}

/* Waits for a call that connects or closes. Its failure is for the caller's thread to report. */
static bool succeeds(rl_nccl_transport *self, const rl_errand *errand, ncclResult_t result) {
    if (result == ncclSuccess || result == ncclInProgress)
        while ((result = state_of(self->communicator)) == ncclInProgress) {
            require_time(self, errand);
            usleep((useconds_t)(1e6 * POLL_SECONDS));
        }
    self->outcome = result;
    if (result == ncclSuccess) return true;
    rl_explain_nccl(result, self->why, sizeof self->why);
    abort_communicator(self);
    return false;
}

static bool join_peers(rl_nccl_transport *self) {
    rl_errand errand = rl_begin_errand(self->link, "connecting the GPUs");
    set_backstop(self, &errand);
    require_cuda(self, &errand, cudaSetDevice(self->gpu->device->id.index));
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    return succeeds(self, &errand,
                    rl_nccl.CommInitRankConfig(&self->communicator, self->link->size, self->id,
                                               self->link->rank, &config));
}

static void leave_peers(rl_nccl_transport *self, bool orderly) {
    rl_errand errand = rl_begin_errand(self->link, "disconnecting the GPUs");
    set_backstop(self, &errand);
    if (!orderly) {
        abort_communicator(self);
        cudaStreamSynchronize(self->stream); /* the caller is about to free what it worked on */
    } else if (succeeds(self, &errand, rl_nccl.CommFinalize(self->communicator))) {
        rl_nccl.CommDestroy(self->communicator);
    }
}

static ncclResult_t call_nccl(const rl_nccl_transport *self, const rl_collective *job) {
    static const ncclDataType_t types[] = {
        [REEL_F64] = ncclFloat64,   [REEL_F32] = ncclFloat32, [REEL_F16] = ncclFloat16,
        [REEL_BF16] = ncclBfloat16, [REEL_I64] = ncclInt64,   [REEL_I32] = ncclInt32,
        [REEL_I8] = ncclInt8,       [REEL_U8] = ncclUint8,    [REEL_BOOL] = ncclUint8};
    static const ncclRedOp_t ops[] = {[RL_REDUCE_SUM] = ncclSum,
                                      [RL_REDUCE_PROD] = ncclProd,
                                      [RL_REDUCE_MAX] = ncclMax,
                                      [RL_REDUCE_MIN] = ncclMin};
    ncclDataType_t type = types[job->dtype];
    ncclComm_t peers = self->communicator;
    size_t count = (size_t)job->count;
    char *all = job->data;
    if (job->kind == RL_ALL_REDUCE)
        return rl_nccl.AllReduce(all, all, count, type, ops[job->op], peers, self->stream);
    if (job->kind == RL_BROADCAST)
        return rl_nccl.Broadcast(all, all, count, type, job->root, peers, self->stream);
    char *mine = all + (size_t)self->link->rank * count * reel_dtype_size(job->dtype);
    if (job->kind == RL_ALL_GATHER)
        return rl_nccl.AllGather(mine, all, count, type, peers, self->stream);
    return rl_nccl.ReduceScatter(all, mine, count, type, ops[job->op], peers, self->stream);
}

/* Takes the request a step towards the stream. True once it is there. */
static bool issue(rl_nccl_transport *self, const rl_nccl_request *request) {
    const rl_errand *errand = &request->errand;
    if (!self->issuing) {
        require_cuda(self, errand, cudaStreamWaitEvent(self->stream, request->ready, 0));
        require_nccl(self, errand, call_nccl(self, &request->collective));
    }
    ncclResult_t state = state_of(self->communicator);
    require_nccl(self, errand, state);
    self->issuing = state == ncclInProgress;
    if (self->issuing) return false;
    require_cuda(self, errand, cudaEventRecord(request->done, self->stream));
    RL_LOCKED(self) self->unissued = request->next;
    pthread_cond_broadcast(&self->changed);
    return true;
}

/* A kernel that NCCL has given up on ends too, so its state is read after the event. */
static bool retire(rl_nccl_transport *self, const rl_nccl_request *request) {
    cudaError_t status = cudaEventQuery(request->done);
    require_nccl(self, &request->errand, state_of(self->communicator));
    if (status == cudaErrorNotReady) return false;
    require_cuda(self, &request->errand, status);
    RL_LOCKED(self) {
        self->unfinished = request->next;
        self->finished++;
    }
    return true;
}

static void attend_to(rl_nccl_transport *self, const rl_nccl_request *oldest,
                      const rl_nccl_request *unissued) {
    set_backstop(self, &oldest->errand);
    bool issued = unissued && issue(self, unissued);
    if (oldest != unissued && retire(self, oldest)) return;
    if (issued) return;
    require_time(self, &oldest->errand);
    bool urgent = unissued && rl_seconds_now() - unissued->errand.began < 100 * POLL_SECONDS;
    RL_LOCKED(self) {
        if (self->unissued == unissued)
            rl_wait_briefly(&self->changed, &self->lock,
                            urgent ? ISSUE_POLL_SECONDS : POLL_SECONDS);
    }
}

/* Returns the phase that ended it. */
static rl_nccl_phase serve(rl_nccl_transport *self) {
    for (;;) {
        const rl_nccl_request *oldest = NULL, *unissued = NULL;
        rl_nccl_phase phase = RL_CONNECTED;
        RL_LOCKED(self) {
            while (!self->unfinished && self->phase == RL_CONNECTED) {
                rl_backstop_set(&self->backstop, INFINITY, "", "");
                pthread_cond_wait(&self->changed, &self->lock);
            }
            oldest = self->unfinished, unissued = self->unissued, phase = self->phase;
        }
        if (!oldest || phase == RL_ABORTING) return phase;
        attend_to(self, oldest, unissued);
    }
}

void *rl_run_watchdog(void *transport) {
    rl_nccl_transport *self = transport;
    bool joined = join_peers(self);
    RL_LOCKED(self) self->phase = joined ? RL_CONNECTED : RL_ABORTING;
    pthread_cond_broadcast(&self->changed);
    if (joined) leave_peers(self, serve(self) == RL_CLOSING);
    return NULL;
}
