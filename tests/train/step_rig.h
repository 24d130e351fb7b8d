/* A small run whose reader, forward pass or backward pass fails on cue, on the last rank. */
#ifndef TESTS_TRAIN_STEP_RIG_H
#define TESTS_TRAIN_STEP_RIG_H

#include "tests/support/support.h"

#include <stdatomic.h>

enum { SAMPLES = 40, BATCH = 16, FEATURES = 16, CLASSES = 16, STEPS = 4 };
#define IS_UNLUCKY (reel_world_rank() == reel_world_size() - 1)

typedef enum site { NOWHERE, READER, FORWARD, BACKWARD, BETWEEN_UPDATES, AFTER_UPDATES } site;

typedef struct rig_design {
    bool plain;     /* no batch norm or dropout */
    int64_t spread; /* a pass takes this many floats of scratch for each sample */
    bool by_rule, sharded, unclipped;
    reel_dtype format; /* REEL_AUTO is no amp */
    int prefetch;
} rig_design;

typedef struct rig {
    rig_design design;
    reel_module model;
    reel_optim optim;
    reel_amp amp;
    reel_loader loader;
    reel_rng rng;
    reel_stepper stepper;

    _Atomic site site;
    reel_status status;
    atomic_int spared, faults; /* visits to the site that pass first, and that then fail */

    int failures; /* that the error callback has seen */
    reel_failure last;
    char message[512];
    double waited;
    bool overrules;
    reel_remedy answer;
} rig;

/* All but the stepper. `self` must outlast the current scope. */
void build(rig *self, rig_design design);
#define ATTACH(self, ...)                                                                     \
    ((self)->stepper =                                                                        \
         reel_stepper_new(.model = (self)->model, .optim = (self)->optim, .amp = (self)->amp, \
                          .loader = (self)->loader, .loss = loss_of, .context = (self),       \
                          .backoff = 0, .on_error = note_failure, .error_context = (self),    \
                          __VA_ARGS__))
reel_tensor loss_of(void *self, reel_batch batch, reel_loss_details *details);
reel_remedy note_failure(void *self, const reel_failure *failure);

void arm(rig *self, site where, reel_status status, int spared, int faults);
void visit(rig *self, site where);

/* The report's tensors are gone. */
reel_step_report take_steps(rig *self, int count);
/* Limits the unlucky rank to what is live and this much more. */
void leave_room(size_t bytes);
void assert_same_run(const rig *a, const rig *b);
/* Without the stepper, in the working directory. It makes the rig's stream the current one. */
reel_checkpoint checkpoint_of(const rig *self);

/* How many warnings since the call of listen_for have held its words. */
void listen_for(const char *words);
int times_heard(void);

/* The cases of step_faults.c, which run on any number of ranks. */
int run_faults(void);

#endif
