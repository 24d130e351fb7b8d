/* What all optimizers share: groups, the step, and what can be asked of them. */
#ifndef REEL_OPTIM_OPTIMIZER_H
#define REEL_OPTIM_OPTIMIZER_H

#include <math.h>
#include <reel/params.h>

REEL_BEGIN_DECLS

/* An optimizer copies its list, and holds the parameters. There must be at least one, all floating
 * point and on one device, and none a view with gaps. */
REEL_HANDLE(reel_optim);

/* The options of every optimizer. Before each update, the norm of all its gradients is clipped to
 * `clip_norm`, and then each element to `clip_value`. With `maximize` it climbs the gradient. */
#define REEL_OPTIM_FIELDS_                          \
    double lr, weight_decay, clip_norm, clip_value; \
    bool maximize
#define REEL_CLIP_DEFAULTS_() .clip_norm = INFINITY, .clip_value = INFINITY,

#define REEL_INHERIT NAN /* as in group 0 */

typedef struct reel_optim_group_options {
    size_t struct_size;
    double lr, weight_decay;
    double momentum; /* or beta1, in an optimizer that has that */
} reel_optim_group_options;
#define REEL_OPTIM_GROUP_DEFAULTS_() \
    .lr = REEL_INHERIT, .weight_decay = REEL_INHERIT, .momentum = REEL_INHERIT,

/* Moves some of the optimizer's parameters from group 0, where all begin, to a new group with
 * settings of its own. Returns the group's number, or -1 on failure, as for a parameter that is not
 * the optimizer's or has left group 0 already. */
#define reel_optim_group(...)                                                                \
    REEL_CALL2_(reel_optim_group_with, reel_optim_group_options, REEL_OPTIM_GROUP_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API int reel_optim_group_with(reel_optim optim, reel_params params,
                                   const reel_optim_group_options *options);
REEL_API void reel_optim_group_defaults(reel_optim_group_options *options, size_t size);

/* Clips, updates the parameters that have a gradient, and advances the schedule: all or nothing.
 * Returns whether it did. Either way it clears the gradients. To accumulate, call backward
 * several times before a step. Gradients with a loss scale are an error: those are for
 * reel_amp_step. */
REEL_API bool reel_optim_step(reel_optim optim);

/* The optimizer's own list, valid for as long as it is. */
REEL_API reel_params reel_optim_params(reel_optim optim);
/* Updates applied so far. Skipped steps do not count. */
REEL_API int64_t reel_optim_steps(reel_optim optim);
/* The rate of a group's next update, and its base rate, which the schedule multiplies. */
REEL_API double reel_optim_lr(reel_optim optim, int group);
REEL_API void reel_optim_set_lr(reel_optim optim, int group, double lr);
/* Multiplies every group's base rate. */
REEL_API void reel_optim_scale_lr(reel_optim optim, double factor);
/* The norm of the gradients gathered so far, before clipping: a new f64 tensor of one value. */
REEL_API reel_tensor reel_optim_grad_norm(reel_optim optim);
/* While this is on, each step notes that norm of the gradients that it uses, in one pass over them
 * at most. Ranks set it alike. The second gives the last step's, or NULL if it noted none. */
REEL_API void reel_optim_track_grad_norm(reel_optim optim, bool enabled);
REEL_API reel_tensor reel_optim_last_grad_norm(reel_optim optim);
/* Moves the optimizer's state, and those of its parameters that reel_module_to_device has not moved
 * already. Gradients are cleared. After a failure no value is lost, and it can be called again. A
 * data-parallel optimizer moves only to the CPU, and on all ranks between the same two steps. */
REEL_API reel_status reel_optim_to_device(reel_optim optim, reel_device device);
/* A copy of one tensor of a parameter's state, by PyTorch's name for it, such as "exp_avg". To name
 * one that it does not keep is an error. */
REEL_API reel_tensor reel_optim_state(reel_optim optim, reel_tensor parameter, const char *name);

REEL_END_DECLS
#endif
