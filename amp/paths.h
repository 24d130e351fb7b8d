/* The paths that ops have taken. */
#ifndef RL_AMP_PATHS_H
#define RL_AMP_PATHS_H

#include "autograd/scope.h"

#include <pthread.h>
#include <reel/amp.h>

typedef struct rl_decision {
    rl_op_plan plan;
    reel_path_reason reason;
} rl_decision;

typedef struct rl_path_log {
    atomic_bool on;
    pthread_mutex_t lock;        /* threads may share an amp */
    RL_LIST(reel_op_path) paths; /* it owns their ops' names */
} rl_path_log;

struct rl_amp;

/* Counts an op that is about to run. */
void rl_log_path(struct rl_amp *amp, const reel_op *op, const reel_op_call *call,
                 const rl_decision *decision);
void rl_clear_paths(rl_path_log *self);

#endif
