/* The ranks that this thread has joined, and how they stay in step.
 *
 * Ranks that disagree about a collective hang, or mix up their data. So each collective call begins
 * with a meeting: a few integers, reduced between the hosts, that say what each rank is about to do
 * and whether it has failed. After a meeting that succeeds, every rank issues the call's
 * collectives, whatever happens to it meanwhile. After one that fails, none does. */
#ifndef RL_DIST_WORLD_H
#define RL_DIST_WORLD_H

#include "autograd/ranks.h"
#include "autograd/tensor.h"
#include "dist/mpi/module.h"

#include <reel/dist.h>

typedef struct rl_channel {
    rl_transport *transport;
    int64_t started;
} rl_channel;

/* Backward sends buckets with no meeting, and ranks differ in how many they have sent. A meeting
 * brings each up to the furthest, so that all collectives are issued in one order. */
typedef struct rl_early_sender {
    rl_object object;
    int sent;
    bool abandoned; /* by its optimizer; it stays until that is so on every rank */
    void (*catch_up)(struct rl_early_sender *self, int sent);
} rl_early_sender;

/* What a rank tells the others when a meeting has gone wrong. */
typedef struct rl_report {
    char doing[256], error[768];
} rl_report;

typedef struct rl_world {
    rl_ranks ranks;
    rl_link link;
    rl_mpi mpi;
    double timeout;
    double crowded_until; /* when a wait may next keep its core: see channel.c */
    rl_channel meetings, cpu, gpu;
    rl_device *gpu_device;
    int gpu_faults;
    uint64_t number;        /* tells this world from an earlier one */
    bool broken;            /* the ranks are out of step for good */
    _Atomic int64_t step;   /* optimizer steps begun, for messages */
    rl_early_sender *early; /* the one that may send early now, or NULL */
    int64_t meetings_held;
    bool gathering;     /* this rank is at a meeting that others have yet to reach */
    rl_note note;       /* the latest from the rank before */
    rl_report *reports; /* one for each rank */
    int threads_before, optimizers;
} rl_world;

/* NULL unless the calling thread has joined other ranks. */
static inline rl_world *rl_world_now(void) { return (rl_world *)rl_other_ranks; }

/* Once, if a launcher started several tasks and this one has not joined them. */
void rl_warn_if_unjoined(const char *call);
/* False, and the world is broken, if the program has finalised MPI. */
bool rl_check_mpi_running(rl_world *world, const char *call);

typedef enum rl_meeting_kind {
    RL_IN_PASSING,
    /* After a failure, ranks skip different calls. Here each waits until all have arrived, so they
     * can clear the error and go on together. Every rank must reach it, whatever has failed. */
    RL_RENDEZVOUS,
    RL_LEAVING,
} rl_meeting_kind;

/* Whether every rank is well, and at the same `call` with the same `detail`. If not, an error
 * stands on all. Alone, it is reel_ok(). */
bool rl_meet(rl_meeting_kind kind, const char *call, const char *detail);
/* A meeting in passing, which succeeds and finds a rank in favour. */
bool rl_vote(const char *call, bool in_favour);

/* Has the early sender send its first `count` buckets, outside a meeting; and while `gathering`, as
 * many as other ranks are known to have. */
void rl_send_early(rl_world *world, int count);
void rl_heed_notes(rl_world *world);

/* These three work while an error stands. A transport's failure breaks the world. */
void rl_start(rl_channel *channel, rl_collective collective, const char *what);
int64_t rl_finished(rl_channel *channel);
/* The host waits under the deadline; a GPU waits in its stream. */
void rl_await(rl_channel *channel, const char *what);

static inline void rl_run(rl_channel *channel, rl_collective collective, const char *what) {
    rl_start(channel, collective, what);
    rl_await(channel, what);
}

/* Collective, after a meeting: the first use of a GPU connects it. NULL on failure. */
rl_channel *rl_channel_for(rl_device *device);
/* Before that meeting. */
bool rl_check_reachable(const rl_device *device);

/* The functions of rl_ranks. */
bool rl_sum_numbers(const char *what, double *numbers, int count);
bool rl_max_numbers(const char *what, double *numbers, int count);
reel_tensor rl_sum_tensor(const char *what, reel_tensor x);

#endif
