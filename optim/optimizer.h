/* The optimizer object. */
#ifndef RL_OPTIM_OPTIMIZER_H
#define RL_OPTIM_OPTIMIZER_H

#include "autograd/leaf.h"
#include "autograd/params.h"
#include "autograd/state.h"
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
    rl_range owned; /* the elements, in memory order, that this rank updates: all, unless sharded */
    rl_array state[REEL_RULE_MAX_STATE]; /* with no storage where there is none */
    double number[REEL_RULE_MAX_STATE];
    rl_array device_steps; /* the backend counts the updates that it makes, */
    int64_t steps;         /* and the host those of a rule */
} rl_trained;

/* The hook through which dist/ joins an optimizer to those of the other ranks. A step calls
 * `combine_gradients`, `agree` and `finish` once each, whatever has failed. */
typedef struct rl_optim_peers {
    /* Replaces the owned part of each gradient with that of all ranks. */
    void (*combine_gradients)(struct rl_optim_peers *self);
    /* From sums of squares over what this rank owns, to those over everything. */
    reel_tensor (*combine_squares)(struct rl_optim_peers *self, reel_tensor squares);
    /* Whether all ranks are ready to write. */
    bool (*agree)(struct rl_optim_peers *self);
    /* `applied` is whether the update was begun, which is the same on all ranks. */
    void (*finish)(struct rl_optim_peers *self, bool agreed, bool applied);
    reel_tensor (*gradient_norm)(struct rl_optim_peers *self);
    void (*follow_to_cpu)(struct rl_optim_peers *self); /* the optimizer has moved there */
    void (*detach)(struct rl_optim_peers *self);        /* the optimizer is being destroyed */
} rl_optim_peers;

typedef struct rl_optim {
    rl_object object;
    reel_rule rule; /* with no `update` if the backend does that */
    void *attrs;
    rl_update update; /* the backend's settings; a rule uses only those for clipping */
    bool maximize, has_momentum;
    rl_device *device;
    rl_params *params;
    RL_LIST(rl_trained) trained;
    RL_LIST(rl_group) groups;
    rl_schedule *schedule; /* may be NULL */
    rl_object *plateau;    /* may be NULL */
    int64_t steps, skipped_in_a_row;
    rl_array refusals; /* on the device: how many updates its faults have stopped */
    int64_t refusals_seen;
    int faults_seen;
    rl_optim_peers *peers; /* NULL when it is alone */
    bool is_sharded, measures;
    bool is_stepping;
    rl_array last_squares; /* of the last step's gradients, if it measured them */
} rl_optim;

extern const rl_class rl_optim_class;

static inline bool rl_is_fused(const rl_optim *optim) { return !optim->rule.update; }
static inline rl_leaf *rl_trained_leaf(const rl_trained *trained) { return trained->node->attrs; }

/* Whether a step updates this parameter. */
static inline bool rl_is_due(const rl_trained *trained) {
    return rl_trained_leaf(trained)->has_grad && rl_trained_leaf(trained)->requires_grad;
}

static inline bool rl_rounds_stochastically(const rl_trained *trained) {
    return rl_trained_leaf(trained)->has_no_master && trained->tensor->array.dtype == REEL_BF16;
}

static inline bool rl_owns_any(const rl_trained *trained) {
    return trained->owned.begin < trained->owned.end;
}

/* The parameter's gradient times this is the one to descend, before clipping. */
static inline double rl_descent_scale(const rl_optim *optim, const rl_trained *trained) {
    return rl_leaf_unscale(rl_trained_leaf(trained)) * (optim->maximize ? -1 : 1);
}

/* `update` is for a rule that leaves its updates to the backend. */
reel_optim rl_optim_new(reel_params params, const reel_rule *rule,
                        const reel_optim_options *options, rl_update update);
/* NULL, with an error, unless the tensor is one of the optimizer's. */
rl_trained *rl_find_trained(const rl_optim *optim, const rl_tensor *tensor, const char *name);

/* Fails inside the optimizer's own step, as from its schedule's or its rule's function. */
bool rl_check_not_stepping(const rl_optim *optim);

/* Lets go of its members. */
void rl_drop_trained(rl_trained *trained);

bool rl_check_group(const reel_rule *rule, const rl_update *update, const rl_group *group);

/* A deferred copy, off the tape. */
static inline reel_tensor rl_copy_as(const rl_array *array, reel_dtype dtype) {
    return rl_wrap(rl_defer(RL_CAST, dtype, NULL, array, 1));
}

/* Moves the gradients into one flat buffer, and makes the backend's step counts if it needs them.
 */
void rl_pack(rl_optim *optim);
/* Makes whichever of the backend's first `count` moments are missing. */
void rl_pack_moments(rl_optim *optim, int count);
/* Adds any state that the optimizer needs once something gives it this momentum. */
void rl_allow_momentum(rl_optim *optim, double momentum);

/* NULL ends it. */
void rl_listen_to_gradients(const rl_optim *optim, rl_leaf_listener *listener);
/* Gives each parameter its range, and lets go of the state of the rest. */
void rl_shard_state(rl_optim *optim, const rl_range *owned);
/* Fails if the optimizer is sharded. */
bool rl_check_whole(const rl_optim *optim);
rl_array rl_unkept_state(const rl_optim *optim, const rl_array *like);
/* Of a sharded optimizer's state. `state` is NULL for a number. */
rl_share_of_entry rl_share_in_checkpoints(const rl_optim *optim, const rl_trained *trained,
                                          const rl_array *state);

/* Makes whatever state the rule asks for at this momentum and does not have yet. */
void rl_start_rule(rl_optim *optim, double momentum, bool again);
/* A rule's update of every parameter that is due, computed beside the old values. */
typedef struct rl_rule_update {
    struct rl_outcome *outcomes;
    reel_tensor *weights;
} rl_rule_update;

/* `settings` are those of each group. `squares` is the gradients' total sum of squares, if their
 * norm is to be clipped. Call rl_finish_rule whatever the outcome: it writes all, or if `commit` is
 * false, nothing. */
rl_rule_update rl_prepare_rule(rl_optim *optim, const rl_group *settings, reel_tensor squares);
void rl_finish_rule(rl_optim *optim, rl_rule_update *update, bool commit);

/* The host counts an update when it sends it. This takes back those that the device turned out to
 * refuse; it reads the device only after a fault has been reported and cleared. */
void rl_uncount_refusals(rl_optim *optim);

/* A group's settings for the next update, with the schedule applied. A bad factor is an error. */
rl_group rl_scheduled(const rl_optim *optim, int group);

typedef struct rl_step_result {
    bool applied;
    const char *overflowed; /* the first parameter whose gradient is not finite, or NULL */
    double loss_scale;      /* that this gradient was made under */
    bool checked;           /* some gradient was looked at */
    bool scaled;            /* some gradient was made under a loss scale */
} rl_step_result;

/* reel_optim_step. With `skip_overflow`, it changes nothing unless every gradient is finite. */
rl_step_result rl_optim_step(rl_optim *optim, bool skip_overflow);

#endif
