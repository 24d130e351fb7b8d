/* Optimizers and learning-rate schedules, with PyTorch's update rules and defaults. */
#ifndef REEL_OPTIM_H
#define REEL_OPTIM_H

#include <math.h>
#include <reel/params.h>

REEL_BEGIN_DECLS

REEL_HANDLE(reel_optim);

/* Before each update, the norm of all the optimizer's gradients is clipped to `clip_norm`, and
 * then each element to `clip_value`. */
#define REEL_CLIP_DEFAULTS_() .clip_norm = INFINITY, .clip_value = INFINITY,

typedef struct reel_sgd_options {
    size_t size;
    double lr, momentum, dampening, weight_decay;
    double clip_norm, clip_value;
    bool nesterov;
} reel_sgd_options;
#define REEL_SGD_DEFAULTS_() REEL_CLIP_DEFAULTS_().lr = 1e-3,

#define reel_sgd(...) \
    REEL_CALL1_(reel_sgd_with, reel_sgd_options, REEL_SGD_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_optim reel_sgd_with(reel_params params, const reel_sgd_options *options);
REEL_API void reel_sgd_defaults(reel_sgd_options *options, size_t size);

typedef struct reel_adam_options {
    size_t size;
    double lr, beta1, beta2, eps, weight_decay;
    double clip_norm, clip_value;
} reel_adam_options;
#define REEL_ADAM_DEFAULTS_() \
    REEL_CLIP_DEFAULTS_().lr = 1e-3, .beta1 = 0.9, .beta2 = 0.999, .eps = 1e-8,
#define REEL_ADAMW_DEFAULTS_() REEL_ADAM_DEFAULTS_().weight_decay = 1e-2,

/* Adam adds the decay to the gradient; AdamW applies it to the weight. */
#define reel_adam(...) \
    REEL_CALL1_(reel_adam_with, reel_adam_options, REEL_ADAM_DEFAULTS_, __VA_ARGS__, )
#define reel_adamw(...) \
    REEL_CALL1_(reel_adamw_with, reel_adam_options, REEL_ADAMW_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_optim reel_adam_with(reel_params params, const reel_adam_options *options);
REEL_API reel_optim reel_adamw_with(reel_params params, const reel_adam_options *options);
REEL_API void reel_adam_defaults(reel_adam_options *options, size_t size);
REEL_API void reel_adamw_defaults(reel_adam_options *options, size_t size);

#define REEL_INHERIT NAN /* as in group 0 */

typedef struct reel_group_options {
    size_t size;
    double lr, weight_decay;
    double momentum; /* Adam's beta1 */
} reel_group_options;
#define REEL_GROUP_DEFAULTS_() \
    .lr = REEL_INHERIT, .weight_decay = REEL_INHERIT, .momentum = REEL_INHERIT,

/* Moves some of the optimizer's parameters from group 0, where all begin, to a new group with
 * settings of its own. Returns the group's number, or -1 on failure. */
#define reel_optim_group(...) \
    REEL_CALL2_(reel_optim_group_with, reel_group_options, REEL_GROUP_DEFAULTS_, __VA_ARGS__, )
REEL_API int reel_optim_group_with(reel_optim optim, reel_params params,
                                   const reel_group_options *options);
REEL_API void reel_group_defaults(reel_group_options *options, size_t size);

/* Clips, updates the parameters that have a gradient, and advances the schedule: all or nothing.
 * Returns whether it did. Either way it clears the gradients. To accumulate, call backward
 * several times before a step. */
REEL_API bool reel_optim_step(reel_optim optim);

/* The optimizer's own list, valid for as long as it is. */
REEL_API reel_params reel_optim_params(reel_optim optim);
/* Updates applied so far. Skipped steps do not count. */
REEL_API int64_t reel_optim_steps(reel_optim optim);
/* The rate of a group's next update, and its base rate, which the schedule multiplies. */
REEL_API double reel_optim_lr(reel_optim optim, int group);
REEL_API void reel_optim_set_lr(reel_optim optim, int group, double lr);
/* The norm of the gradients gathered so far, before clipping: a new f64 tensor of one value. */
REEL_API reel_tensor reel_optim_grad_norm(reel_optim optim);

/* A schedule multiplies each group's base rate by a factor, and advances with every applied
 * update. The optimizer holds it, in place of any earlier one, and saves it with its own state. */
REEL_HANDLE(reel_schedule);

/* Update t, from 0, has the factor (t + 1) / steps, up to 1. */
REEL_API reel_schedule reel_warmup(reel_optim optim, int64_t steps);

typedef struct reel_cosine_options {
    size_t size;
    int64_t warmup;      /* the first of the steps rise as in reel_warmup */
    double final_factor; /* reached at `steps`, and kept */
} reel_cosine_options;

#define reel_cosine(...) \
    REEL_CALL2_(reel_cosine_with, reel_cosine_options, REEL_NO_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_schedule reel_cosine_with(reel_optim optim, int64_t steps,
                                        const reel_cosine_options *options);
REEL_API void reel_cosine_defaults(reel_cosine_options *options, size_t size);

typedef struct reel_one_cycle_options {
    size_t size;
    double pct_start, div_factor, final_div_factor;
    double base_momentum, max_momentum;
    bool cycle_momentum; /* momentum, or Adam's beta1, falls while the rate rises */
} reel_one_cycle_options;
#define REEL_ONE_CYCLE_DEFAULTS_()                                                      \
    .pct_start = 0.3, .div_factor = 25, .final_div_factor = 1e4, .base_momentum = 0.85, \
    .max_momentum = 0.95, .cycle_momentum = true,

/* PyTorch's OneCycleLR, peaking at the base rate. After `steps` it keeps its last values. */
#define reel_one_cycle(...)                                                            \
    REEL_CALL2_(reel_one_cycle_with, reel_one_cycle_options, REEL_ONE_CYCLE_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_schedule reel_one_cycle_with(reel_optim optim, int64_t steps,
                                           const reel_one_cycle_options *options);
REEL_API void reel_one_cycle_defaults(reel_one_cycle_options *options, size_t size);

REEL_END_DECLS
#endif
