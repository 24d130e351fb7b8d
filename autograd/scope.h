/* Scopes, and the settings that closing one restores. */
#ifndef RL_AUTOGRAD_SCOPE_H
#define RL_AUTOGRAD_SCOPE_H

#include "autograd/object.h"
#include "backend/device.h"

#include <reel/autograd.h>

/* How the matrix units serve the op, or the gradient rule, that is running. */
typedef struct rl_units {
    bool tf32;       /* f32 operands may be rounded to TF32 */
    int32_t tile[3]; /* a product's m, n and k are padded to these multiples; 0 lets Reel choose */
} rl_units;

typedef struct rl_op_plan {
    /* The dtype for the op's f32, f16 and bf16 inputs, or REEL_AUTO to leave them. What REEL_F64
     * widens is rounded to f32 again in the results. */
    reel_dtype cast;
    rl_units units;
} rl_op_plan;

/* The hooks through which a higher layer steers autocast. They head that layer's own object. */
typedef struct rl_cast_policy {
    rl_object object;
    /* `call` has the inputs as they were given. It is NULL for a composite, which only asks. */
    rl_op_plan (*plan)(const struct rl_cast_policy *policy, const reel_op *op,
                       const reel_op_call *call);
    /* The place of a module that is called from the place `caller`. May be NULL. */
    int (*place_of)(const struct rl_cast_policy *policy, reel_object module, int caller);
    /* May run other ops in place of one that has a single output, and then returns true. May be
     * NULL. */
    bool (*stand_in)(const struct rl_cast_policy *policy, const reel_op *op,
                     const reel_op_call *call);
    bool wants_plain_ops; /* its plans differ among ops that a layer would otherwise join */
} rl_cast_policy;

typedef struct rl_region rl_region;
typedef struct rl_observer rl_observer;
typedef struct rl_observers rl_observers;
typedef struct rl_op_event rl_op_event;

/* Whoever sets an object here also gives it to rl_scope_hold. */
typedef struct rl_settings {
    bool no_grad;
    bool in_recorded_rule;    /* a gradient rule is running under .create_graph */
    rl_cast_policy *autocast; /* NULL when off */
    int place;                /* by which that knows the running module */
    rl_units units;           /* ops inside an op or a rule keep these */
    rl_device *device;        /* NULL for the CPU */
    rl_object *rng;           /* NULL for the thread's own stream */
    rl_object *kv_cache;      /* nn/ knows its type; NULL for none */
    rl_region *region;        /* the innermost one that is running, or NULL */
    bool records_in_region;   /* false within an op or a rule */
    bool replaying;           /* a region's second run, which must leave buffers as they are */

    rl_observers *observers;     /* NULL for none: see observer.h */
    const rl_op_event *observed; /* the innermost op or rule that they have been told of */
    double loss_scale;           /* of the backward pass that is running; 0 outside one */
    const rl_observer *detector; /* the one among them that is anomaly mode; NULL when it is off */
    int plain_depth;             /* how many scopes of rl_scope_enter_plain are open */
    bool in_composite;
    bool rehearsing; /* a trial run, which must not gather gradients or speak to other ranks */
} rl_settings;

rl_settings *rl_settings_now(void);
rl_device *rl_default_device(void);

static inline bool rl_wants_plain_ops(void) {
    const rl_cast_policy *policy = rl_settings_now()->autocast;
    return policy && policy->wants_plain_ops;
}

/* Hold an object until the current scope closes, or until the thread ends. */
bool rl_scope_hold(void *object);
bool rl_thread_hold(void *object);

/* Whether the object is the newest in the innermost scope, and nothing else holds it. */
bool rl_is_only_held_by(reel_scope scope, const void *object);

/* The library's own scope around an op, a module or a callback. While it is open, the user cannot
 * close it or any scope outside it, so what the library is using stays alive. */
reel_scope rl_scope_enter(void);
/* The same with recording and autocast off, and `device` as the default unless it is NULL. */
reel_scope rl_scope_enter_plain(rl_device *device);
reel_status rl_scope_leave(reel_scope scope);
/* Leaves, handing at most REEL_OP_MAX_OUTPUTS results to the scope outside. After a failure they
 * are all invalid. */
void rl_scope_leave_with(reel_scope scope, reel_tensor *results, int count);
reel_tensor rl_scope_leave_returning(reel_scope scope, reel_tensor result);

#endif
