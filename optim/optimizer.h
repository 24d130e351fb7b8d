/* The optimizer object. */
#ifndef RL_OPTIM_OPTIMIZER_H
#define RL_OPTIM_OPTIMIZER_H

#include "autograd/leaf.h"
#include "autograd/params.h"
#include "optim/schedule.h"

typedef struct rl_group {
    double lr, weight_decay, momentum;
} rl_group;

/* One parameter, and what the optimizer remembers of it. */
typedef struct rl_trained {
    const char *name;
    rl_tensor *tensor;
    rl_node *node; /* the leaf that it was when the optimizer was made */
    int group;
    rl_array moment[2], steps;
} rl_trained;

typedef struct rl_optim {
    rl_object object;
    rl_update update;
    rl_device *device;
    rl_params *params;
    RL_LIST(rl_trained) trained;
    RL_LIST(rl_group) groups;
    rl_schedule *schedule; /* may be NULL */
    int64_t steps, skipped_in_a_row;
    rl_array refusals; /* on the device: how many updates its faults have stopped */
    int64_t refusals_seen;
    int faults_seen;
} rl_optim;

extern const rl_class rl_optim_class;

/* Moves the gradients into one flat buffer, and makes `moments` moments for each parameter. */
void rl_pack(rl_optim *optim, int moments);
/* Gives SGD its velocities once something turns momentum on. */
void rl_ensure_velocity(rl_optim *optim);

/* The host counts an update when it sends it. This takes back those that the device turned out to
 * refuse; it reads the device only after a fault has been reported and cleared. */
void rl_uncount_refusals(rl_optim *optim);

/* A group's settings for the next update, with the schedule applied. */
rl_group rl_scheduled(const rl_optim *optim, int group);

typedef struct rl_step_result {
    bool applied;
    const char *overflowed; /* the first parameter whose gradient is not finite, or NULL */
    double loss_scale;      /* that this gradient was made under */
    bool checked;           /* some gradient was looked at */
} rl_step_result;

/* reel_optim_step. With `skip_overflow`, it changes nothing unless every gradient is finite. */
rl_step_result rl_optim_step(rl_optim *optim, bool skip_overflow);

#endif
