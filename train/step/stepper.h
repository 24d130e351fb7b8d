/* A stepper and its step, as the files of this folder see them. */
#ifndef RL_TRAIN_STEP_STEPPER_H
#define RL_TRAIN_STEP_STEPPER_H

#include "autograd/object.h"

#include <reel/snapshot.h>
#include <reel/train/step.h>

enum { RL_MAX_MICRO_BATCHES = 1 << 30 };

typedef struct rl_stepper {
    rl_object object;
    reel_stepper_options options;
    RL_LIST(reel_object) held;
    RL_LIST(reel_optim) optims;
    RL_LIST(reel_object) guarded;
    reel_params parameters, buffers; /* the model's and the optimizers' */
    reel_slot loss;                  /* the mean over the attempt's passes so far */
    reel_device device;              /* for want of a parameter that says where the model is */
    bool has_fallen_back, has_warned;
    /* Loading a checkpoint writes these at any time. */
    int64_t micro_batches; /* to each batch */
    int64_t on_cpu;
} rl_stepper;

extern const rl_class rl_stepper_class;

/* Whether a failure may be got over, so that each step needs a way back. */
bool rl_recovers(const rl_stepper *self);
/* Whether its updates involve other ranks, which then hear of each other's failures. */
bool rl_is_collective(const rl_stepper *self);
/* Moves the model, the optimizers and the amp. */
void rl_fall_back(rl_stepper *self);

typedef enum rl_step_stage { RL_READING, RL_IN_A_PASS, RL_UPDATING } rl_step_stage;

typedef struct rl_training_step {
    rl_stepper *stepper;
    reel_step_report report;
    reel_snapshot before;  /* NULL if there is no way back */
    int64_t updates;       /* rl_count_updates at the start */
    int64_t micro_batches; /* at the start */
    int retries;
    /* Where the latest attempt last was with no error standing. */
    rl_step_stage stage;
    int64_t pass_size;
} rl_training_step;

/* Those of all its optimizers, applied or skipped. */
int64_t rl_count_updates(const rl_stepper *self);

/* Whether the step takes another batch after `taken`, having begun in this epoch. */
bool rl_wants_batch(const rl_stepper *self, int64_t taken, int64_t epoch);
/* Runs the step once. Whatever fails, it reaches the updates, which is where ranks meet. */
void rl_attempt(rl_training_step *step);

/* Deals with the error that an attempt has left, and returns whether to make another. If not, an
 * error stands unless the step's batches were skipped. */
bool rl_recover(rl_training_step *step);

/* From each rank's own failure to the one that all report: the first rank's among those with the
 * gravest remedy. A rank that has only heard of another's has REEL_ERROR_RANKS. */
void rl_agree_on_failure(reel_failure *failure);
/* The gravest of the ranks' remedies. */
reel_remedy rl_agree_on_remedy(reel_remedy own);

#endif
