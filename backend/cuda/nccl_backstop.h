/* Calls of CUDA and NCCL can hang when a peer is gone, ncclCommAbort among them,
 * and the watchdog hangs with them. The backstop's thread makes no such call, and ends the process
 * if the watchdog overstays a deadline by some seconds. */
#ifndef RL_BACKEND_CUDA_NCCL_BACKSTOP_H
#define RL_BACKEND_CUDA_NCCL_BACKSTOP_H

#include "backend/transport.h"

#include <pthread.h>

enum { RL_WHAT_BYTES = 160, RL_WHY_BYTES = 512 };

typedef struct rl_backstop {
    const rl_link *link;
    pthread_t thread;
    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t stopping;
    bool running;
    double deadline;
    char what[RL_WHAT_BYTES], why[RL_WHY_BYTES];
} rl_backstop;

/* False, with an error, if there is no thread to be had. Stopping is harmless then. */
bool rl_backstop_start(rl_backstop *backstop, const rl_link *link);
void rl_backstop_stop(rl_backstop *backstop);
/* The deadline may be infinite. The words are for link->give_up, and are copied. */
void rl_backstop_set(rl_backstop *backstop, double deadline, const char *what, const char *why);
/* Gives up now, with the words last set. */
void rl_backstop_give_up(rl_backstop *backstop);

/* pthread_cond_wait, for at most that long. */
void rl_wait_briefly(pthread_cond_t *condition, pthread_mutex_t *lock, double seconds);
bool rl_start_watcher(pthread_t *thread, void *(*run)(void *), void *argument);

#endif
