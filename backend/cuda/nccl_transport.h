/* A GPU's transport. The caller only queues collectives. One thread of ours, the watchdog, makes
 * every call on the communicator, so the caller does not wait while NCCL connects to a peer, and
 * no other thread can be inside NCCL when the watchdog aborts it.
 *
 *     the GPU's stream:   work, `ready`, more work ......... wait for `caught_up`, later work
 *     our stream:         wait for `ready`, the collective, `done` ... `caught_up`
 */
#ifndef RL_BACKEND_CUDA_NCCL_TRANSPORT_H
#define RL_BACKEND_CUDA_NCCL_TRANSPORT_H

#include "backend/cuda/gpu.h"
#include "backend/cuda/nccl_backstop.h"
#include "backend/cuda/nccl_library.h"

/* Something that has a deadline. */
typedef struct rl_errand {
    char what[RL_WHAT_BYTES];
    double began, timeout;
} rl_errand;

typedef struct rl_nccl_request {
    struct rl_nccl_request *next;
    rl_collective collective;
    rl_errand errand;
    cudaEvent_t ready, done;
} rl_nccl_request;

typedef enum rl_nccl_phase {
    RL_CONNECTING,
    RL_CONNECTED,
    RL_CLOSING,
    RL_ABORTING,
} rl_nccl_phase;

typedef struct rl_nccl_transport {
    rl_transport entries;
    rl_gpu *gpu;
    const rl_link *link;
    ncclUniqueId id;
    cudaStream_t stream;
    cudaEvent_t caught_up;
    pthread_t watchdog;
    rl_backstop backstop;

    /* The watchdog's own, until it has ended. */
    ncclComm_t communicator;
    bool issuing;         /* NCCL has been given `unissued`, and has yet to put it in the stream */
    ncclResult_t outcome; /* of connecting, and then of closing */
    char why[RL_WHY_BYTES];

    pthread_mutex_t lock; /* guards all below, and is never held over a call of CUDA or NCCL */
    pthread_cond_t changed;
    rl_nccl_phase phase;
    /* One chain, in order. Those before `unfinished` are spare, and only the caller reuses them.
     * The two in the middle are NULL if there are none such. */
    rl_nccl_request *first, *unfinished, *unissued, *last;
    int64_t finished;
} rl_nccl_transport;

/* Holds the transport's lock for the statement that follows, which must not jump out. */
#define RL_LOCKED(self)                                             \
    for (int held_ = (pthread_mutex_lock(&(self)->lock), 1); held_; \
         held_ = (pthread_mutex_unlock(&(self)->lock), 0))

rl_errand rl_begin_errand(const rl_link *link, const char *what);

/* The thread: connects, serves requests until the phase tells it to end, and disconnects. */
void *rl_run_watchdog(void *transport);

#endif
