/* Where this process stands among the ranks. dist/ sets it; alone, all is 0. */
#ifndef RL_BASE_PLACE_H
#define RL_BASE_PLACE_H

#include <stdatomic.h>

typedef struct rl_process {
    atomic_bool among_others;
    atomic_int rank, local_rank;
    const char *_Atomic waiting_at; /* the collective that the host waits for now, or NULL */
} rl_process;

extern rl_process rl_this_process;

#endif
