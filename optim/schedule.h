/* A schedule is a function of its step, so that number is all of its state. */
#ifndef RL_OPTIM_SCHEDULE_H
#define RL_OPTIM_SCHEDULE_H

#include "autograd/object.h"

#include <reel/optim.h>

typedef struct rl_schedule_point {
    double factor;
    double momentum; /* REEL_INHERIT leaves the group's own */
} rl_schedule_point;

typedef struct rl_schedule {
    rl_object object;
    rl_schedule_point (*at)(const struct rl_schedule *self, double step);
    int64_t step, steps;
    union {
        reel_cosine_options cosine;
        reel_one_cycle_options one_cycle;
    };
} rl_schedule;

static inline rl_schedule_point rl_schedule_now(const rl_schedule *self) {
    return self->at(self, (double)self->step);
}

#endif
