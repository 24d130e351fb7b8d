/* A schedule is a function of its step, so that number is all of its state. */
#ifndef RL_OPTIM_SCHEDULE_H
#define RL_OPTIM_SCHEDULE_H

#include "autograd/object.h"
#include "base/checks.h"

#include <reel/optim.h>

typedef struct rl_schedule_point {
    double factor;
    double momentum; /* REEL_INHERIT leaves the group's own */
} rl_schedule_point;

typedef struct rl_schedule {
    rl_object object;
    /* One of the two: most schedules give only a factor, the same for every group. */
    double (*factor)(const struct rl_schedule *self, int64_t t);
    rl_schedule_point (*point)(const struct rl_schedule *self, int64_t t, int group);
    int64_t step;                /* counts only while the optimizer holds this very schedule */
    int64_t steps;               /* its length, period or milestone */
    double most_momentum;        /* above 0 if it turns momentum on */
    struct rl_schedule *part[2]; /* held */
    int64_t *milestones;         /* owned; there are `steps` of them */
    union {
        double constant; /* a gamma, factor or power */
        reel_cosine_lr_options cosine;
        reel_cosine_restarts_lr_options restarts;
        reel_one_cycle_lr_options one_cycle;
        reel_linear_lr_options linear;
        struct {
            reel_lr_function function;
            void *context;
        } user;
    };
} rl_schedule;

rl_schedule_point rl_schedule_at(const rl_schedule *self, int64_t t, int group);

/* Makes a schedule of these settings, and gives it to the optimizer. */
reel_schedule rl_attach_schedule(reel_optim optim, rl_schedule settings);

static inline bool rl_check_length(int64_t steps) {
    return RL_REQUIRE(steps > 0, REEL_ERROR_ARGUMENT,
                      "a schedule needs at least 1 step, not %" PRId64, steps);
}

#endif
