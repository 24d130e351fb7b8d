/* One call of reel_fit.
 *
 * Among ranks, what is done next depends only on counters and on what a collective has returned.
 * So a rank with an error goes on to the same collective as the others, where all learn of it. */
#ifndef RL_TRAIN_FIT_RUN_H
#define RL_TRAIN_FIT_RUN_H

#include "base/clock.h"
#include "base/heap.h"

#include <reel/checkpoint.h>
#include <reel/dist.h>
#include <reel/train/fit.h>

typedef struct rl_rollbacks {
    int64_t count;
    int64_t diverged_at[REEL_MAX_ROLLBACKS]; /* the steps, from 1 */
} rl_rollbacks;

/* What a checkpoint holds of the trainer. None of it depends on the time, or on where the run was
 * interrupted. */
typedef struct rl_fit_state {
    int64_t step, epoch;
    int64_t validated_step, closed_epoch; /* behind those two while that work is still to do */
    double last, best;
    int64_t best_step;
    double last_gain; /* the metric at that validation, */
    int64_t stale;    /* and how many have followed */
    int64_t ranks;
    rl_rollbacks rollbacks;
} rl_fit_state;

typedef struct rl_fit {
    reel_fit_options o; /* with what was left out filled in */
    reel_optim optims[1 + REEL_MAX_OTHER_OPTIMS];
    int optim_count;
    reel_stepper stepper;
    reel_telemetry telemetry;
    reel_checkpoint checkpoint; /* NULL if there is none */
    reel_params best_weights;   /* for .restore_best */
    reel_slot first_bad_step;   /* f64, on the device; empty if no loss is yet to be looked at */
    rl_fit_state at;
    bool unsaved, stop_asked;
    bool has_trained, has_validated; /* in this call: the first of each may compile */
    double saved_at, validation_seconds;
    size_t peak_of_passes; /* in a dry run */
    reel_fit_result result;
} rl_fit;

/* options.c. Both fill in `run->o`, and fail if it makes no sense. */
bool rl_fit_read_options(rl_fit *run, const reel_fit_options *options);
bool rl_fit_read_validation_options(rl_fit *run, const reel_fit_options *options);

/* step.c */
reel_stepper_options rl_fit_stepper_options(const rl_fit *run);
void rl_fit_make_stepper(rl_fit *run);
void rl_fit_measure_pass(void *metrics, const reel_pass *pass);
/* Returns false if the step failed, which it then did on all ranks. */
bool rl_fit_step(rl_fit *run);
/* `event` has what is particular to the callback, which may be NULL. */
void rl_fit_call(rl_fit *run, reel_fit_callback callback, reel_fit_event event);

/* loop.c */
reel_fit_end rl_fit_loop(rl_fit *run);

/* validation.c. Computes .metrics, and returns false if it failed or .stop came first. */
bool rl_fit_validate(rl_fit *run, int64_t most_batches);

/* best.c */
void rl_fit_make_best_weights(rl_fit *run);
/* Takes note of a validation, while its weights are in the model. */
void rl_fit_judge(rl_fit *run);
void rl_fit_restore_best(const rl_fit *run);

/* saving.c */
void rl_fit_make_checkpoint(rl_fit *run);
bool rl_fit_load(rl_fit *run);
bool rl_fit_save_is_due(const rl_fit *run);
void rl_fit_save(rl_fit *run);
void rl_fit_finish_saving(rl_fit *run);
void rl_fit_save_despite_error(rl_fit *run);

/* divergence.c */
void rl_fit_watch_loss(rl_fit *run, const reel_step_report *report);
/* The first step since the last look at which any rank diverged, or 0. */
int64_t rl_fit_find_divergence(rl_fit *run, bool in_weights_too);
/* Fails if no rollback is left. */
bool rl_fit_roll_back(rl_fit *run, int64_t diverged_at);
bool rl_fit_leaves_out(const rl_fit *run, int64_t step);

/* dry_run.c */
reel_fit_end rl_fit_dry_run(rl_fit *run);

#endif
