/* Learning-rate schedules. Below, t counts the updates applied since a schedule began, from 0. */
#ifndef REEL_OPTIM_SCHEDULE_H
#define REEL_OPTIM_SCHEDULE_H

#include <reel/optim/optimizer.h>

REEL_BEGIN_DECLS

/* A schedule multiplies each group's base rate by a factor, and advances with every applied
 * update. The optimizer holds it, in place of any earlier one, and saves it with its own state. */
REEL_HANDLE(reel_schedule);

/* (t + 1) / steps, up to 1. */
REEL_API reel_schedule reel_warmup_lr(reel_optim optim, int64_t steps);

typedef struct reel_cosine_lr_options {
    size_t struct_size;
    int64_t warmup_steps; /* the first of the steps rise as in reel_warmup_lr */
    double final_factor;  /* reached at `steps`, and kept */
} reel_cosine_lr_options;

/* Half a cosine wave, from 1 down. */
#define reel_cosine_lr(...) \
    REEL_CALL2_(reel_cosine_lr_with, reel_cosine_lr_options, REEL_NO_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_schedule reel_cosine_lr_with(reel_optim optim, int64_t steps,
                                           const reel_cosine_lr_options *options);
REEL_API void reel_cosine_lr_defaults(reel_cosine_lr_options *options, size_t size);

typedef struct reel_cosine_restarts_lr_options {
    size_t struct_size;
    int64_t t_mult; /* each wave is this many times as long as the one before */
    double final_factor;
} reel_cosine_restarts_lr_options;
#define REEL_COSINE_RESTARTS_LR_DEFAULTS_() .t_mult = 1,

/* Half a cosine wave of `steps`, again and again: CosineAnnealingWarmRestarts. */
#define reel_cosine_restarts_lr(...)                                           \
    REEL_CALL2_(reel_cosine_restarts_lr_with, reel_cosine_restarts_lr_options, \
                REEL_COSINE_RESTARTS_LR_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_schedule reel_cosine_restarts_lr_with(reel_optim optim, int64_t steps,
                                                    const reel_cosine_restarts_lr_options *options);
REEL_API void reel_cosine_restarts_lr_defaults(reel_cosine_restarts_lr_options *options,
                                               size_t size);

typedef struct reel_one_cycle_lr_options {
    size_t struct_size;
    double pct_start, div_factor, final_div_factor;
    double base_momentum, max_momentum;
    bool cycle_momentum; /* momentum, or beta1, falls while the rate rises */
    bool linear;         /* straight lines in place of cosines */
    bool three_phase;    /* fall as fast as it rose, and only then to the final rate */
} reel_one_cycle_lr_options;
#define REEL_ONE_CYCLE_LR_DEFAULTS_()                                                   \
    .pct_start = 0.3, .div_factor = 25, .final_div_factor = 1e4, .base_momentum = 0.85, \
    .max_momentum = 0.95, .cycle_momentum = true,

/* PyTorch's OneCycleLR, peaking at the base rate. After `steps` it keeps its last values. */
#define reel_one_cycle_lr(...)                                                                  \
    REEL_CALL2_(reel_one_cycle_lr_with, reel_one_cycle_lr_options, REEL_ONE_CYCLE_LR_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_schedule reel_one_cycle_lr_with(reel_optim optim, int64_t steps,
                                              const reel_one_cycle_lr_options *options);
REEL_API void reel_one_cycle_lr_defaults(reel_one_cycle_lr_options *options, size_t size);

typedef struct reel_step_lr_options {
    size_t struct_size;
    double gamma;
} reel_step_lr_options;
#define REEL_STEP_LR_DEFAULTS_() .gamma = 0.1,

/* One factor of gamma after every `step_size` updates. */
#define reel_step_lr(...) \
    REEL_CALL2_(reel_step_lr_with, reel_step_lr_options, REEL_STEP_LR_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_schedule reel_step_lr_with(reel_optim optim, int64_t step_size,
                                         const reel_step_lr_options *options);
REEL_API void reel_step_lr_defaults(reel_step_lr_options *options, size_t size);

/* One factor of gamma for each of the `count` milestones that t has reached. */
#define reel_multi_step_lr(...)                                                        \
    REEL_CALL3_(reel_multi_step_lr_with, reel_step_lr_options, REEL_STEP_LR_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_schedule reel_multi_step_lr_with(reel_optim optim, const int64_t *milestones,
                                               int count, const reel_step_lr_options *options);

/* gamma^t. */
REEL_API reel_schedule reel_exponential_lr(reel_optim optim, double gamma);

typedef struct reel_constant_lr_options {
    size_t struct_size;
    double factor;
} reel_constant_lr_options;
#define REEL_CONSTANT_LR_DEFAULTS_() .factor = 1.0 / 3,

/* `factor` for `steps` updates, and then 1. */
#define reel_constant_lr(...)                                                                \
    REEL_CALL2_(reel_constant_lr_with, reel_constant_lr_options, REEL_CONSTANT_LR_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_schedule reel_constant_lr_with(reel_optim optim, int64_t steps,
                                             const reel_constant_lr_options *options);
REEL_API void reel_constant_lr_defaults(reel_constant_lr_options *options, size_t size);

typedef struct reel_linear_lr_options {
    size_t struct_size;
    double start_factor, end_factor;
} reel_linear_lr_options;
#define REEL_LINEAR_LR_DEFAULTS_() .start_factor = 1.0 / 3, .end_factor = 1,

/* A straight line that reaches end_factor at `steps`, and keeps it. */
#define reel_linear_lr(...)                                                            \
    REEL_CALL2_(reel_linear_lr_with, reel_linear_lr_options, REEL_LINEAR_LR_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_schedule reel_linear_lr_with(reel_optim optim, int64_t steps,
                                           const reel_linear_lr_options *options);
REEL_API void reel_linear_lr_defaults(reel_linear_lr_options *options, size_t size);

typedef struct reel_polynomial_lr_options {
    size_t struct_size;
    double power;
} reel_polynomial_lr_options;
#define REEL_POLYNOMIAL_LR_DEFAULTS_() .power = 1,

/* (1 - t / steps)^power, and then 0. */
#define reel_polynomial_lr(...)                                                                    \
    REEL_CALL2_(reel_polynomial_lr_with, reel_polynomial_lr_options, REEL_POLYNOMIAL_LR_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_schedule reel_polynomial_lr_with(reel_optim optim, int64_t steps,
                                               const reel_polynomial_lr_options *options);
REEL_API void reel_polynomial_lr_defaults(reel_polynomial_lr_options *options, size_t size);

/* A factor of your own, finite and at least 0. It may be asked for any number of times, so it
 * must depend on its arguments alone. `context` must outlive the schedule. */
typedef double (*reel_lr_function)(void *context, int64_t t, int group);
REEL_API reel_schedule reel_lambda_lr(reel_optim optim, reel_lr_function factor, void *context);

/* These make a schedule of others, which it holds and runs from their beginning. They nest:
 *
 *     reel_sequential_lr(sgd, reel_warmup_lr(sgd, 100), 100, reel_step_lr(sgd, 3000));
 */

/* The product of the two factors. If both steer the momentum, `b` does. */
REEL_API reel_schedule reel_chained_lr(reel_optim optim, reel_schedule a, reel_schedule b);
/* `first` until t reaches `milestone`, where `second` begins. */
REEL_API reel_schedule reel_sequential_lr(reel_optim optim, reel_schedule first, int64_t milestone,
                                          reel_schedule second);
/* `schedule`, advanced once in `steps_per_epoch` updates. */
REEL_API reel_schedule reel_per_epoch_lr(reel_optim optim, reel_schedule schedule,
                                         int64_t steps_per_epoch);

typedef struct reel_plateau_lr_options {
    size_t struct_size;
    bool maximize;    /* a larger metric is better */
    bool absolute;    /* the threshold is a difference, and not a share of the best metric */
    double threshold; /* by which a metric must beat the best to count as better */
    int64_t patience; /* how many metrics in a row may fail to */
    int64_t cooldown; /* how many are excused after a reduction */
    double factor;
    double eps; /* a smaller change of a rate is not made */
    double min_lr;
    double min_lrs[16]; /* in place of min_lr for the first `min_lr_count` groups */
    int min_lr_count;
} reel_plateau_lr_options;
#define REEL_PLATEAU_LR_DEFAULTS_() .threshold = 1e-4, .patience = 10, .factor = 0.1, .eps = 1e-8,

/* PyTorch's ReduceLROnPlateau. It lowers the base rates, so it works beside any schedule. The
 * optimizer holds it, in place of any earlier one, and saves it with its own state. */
#define reel_plateau_lr(...)                                                              \
    REEL_CALL1_(reel_plateau_lr_with, reel_plateau_lr_options, REEL_PLATEAU_LR_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_status reel_plateau_lr_with(reel_optim optim, const reel_plateau_lr_options *options);
REEL_API void reel_plateau_lr_defaults(reel_plateau_lr_options *options, size_t size);
/* Takes the latest metric, such as a validation loss. Returns whether a rate was lowered. */
REEL_API bool reel_plateau_lr_step(reel_optim optim, double metric);

REEL_END_DECLS
#endif
