/* One guarded training step: it reads its batches, runs forward, backward and the update, and gets
 * over failures. A failed attempt leaves no trace, and all ranks recover together.
 *
 *     reel_stepper stepper = reel_stepper_new(.model = net, .optim = adamw, .loader = data,
 *                                             .loss = loss_of, .context = net);
 *     while (reel_ok() && reel_loader_epoch(data) < 5) {
 *         reel_scope scope = reel_scope_open();
 *         reel_step_report report = reel_stepper_step(stepper);
 *         reel_scope_close(scope);
 *     }
 */
#ifndef REEL_TRAIN_STEP_H
#define REEL_TRAIN_STEP_H

#include <reel/amp.h>
#include <reel/data.h>

REEL_BEGIN_DECLS

/* What a loss or step function may say besides its loss. It comes filled in. */
typedef struct reel_loss_details {
    int64_t count;      /* how many samples or tokens the loss is a mean over: batch.size */
    reel_tensor output; /* for metrics, such as the logits: NULL */
    reel_tensor target; /* and what to compare it with: batch.y */
    int64_t reserved_[4];
} reel_loss_details;

/* Gives the mean loss of a batch, as a tensor of one value. It runs in a scope of its own under
 * autocast, maybe several times for a step, and among ranks maybe on an empty batch. */
typedef reel_tensor (*reel_loss_function)(void *context, reel_batch batch,
                                          reel_loss_details *details);
/* The same, but it also runs backward and the updates itself, as a GAN does. It gives a loss to
 * report, or NULL. Among ranks it is called even while an error stands, and must reach every one of
 * its updates. */
typedef reel_loss_function reel_step_function;

/* One call of the loss or step function that has succeeded. */
typedef struct reel_pass {
    int index; /* in its attempt. At 0, forget any passes of this step: their attempt has failed. */
    reel_batch batch;
    reel_tensor loss; /* detached */
    reel_loss_details details;
} reel_pass;
/* Runs after the pass's backward, in its scope, with gradients and autocast off. */
typedef void (*reel_pass_callback)(void *context, const reel_pass *pass);

/* Where ranks choose differently, the latest of these five holds. */
typedef enum reel_remedy {
    REEL_REMEDY_RETRY,       /* after the back-off */
    REEL_REMEDY_SPLIT,       /* retry at once, in twice as many micro-batches */
    REEL_REMEDY_MOVE_TO_CPU, /* and retry at once */
    REEL_REMEDY_SKIP_BATCH,  /* go past the step's batches with no update, and with no error */
    REEL_REMEDY_GIVE_UP,     /* leave the error standing */
} reel_remedy;

/* Among ranks, the first rank's own failure, told to all. */
typedef struct reel_failure {
    reel_status status;
    const char *message; /* valid during the call */
    int rank;
    int attempt;        /* that failed, from 1 */
    bool in_data;       /* it came from the loader */
    reel_remedy remedy; /* what the stepper would do */
    double wait;        /* seconds of back-off, if the step is retried */
} reel_failure;
/* Runs on every rank, with no error standing and the attempt undone. It returns failure->remedy, or
 * REEL_REMEDY_RETRY (beyond .retries too), REEL_REMEDY_SKIP_BATCH or REEL_REMEDY_GIVE_UP. If the
 * attempt cannot be undone, since it has made an update, the step gives up whatever the answer. */
typedef reel_remedy (*reel_error_callback)(void *context, const reel_failure *failure);

REEL_HANDLE(reel_stepper);

typedef struct reel_stepper_options {
    size_t struct_size;
    reel_module model; /* all that the function runs: its buffers are put back after a failure */
    /* With .loss and no optimizer, steps only evaluate: with gradients off, and each rank alone. */
    reel_optim optim;
    reel_amp amp; /* may be NULL */
    reel_loader loader;
    reel_loss_function loss; /* give one of the two */
    reel_step_function step;
    void *context;
    int64_t accumulate;    /* batches to an update, for .loss. An epoch's last may have fewer. */
    int64_t micro_batches; /* into which each is cut at first, for .loss */

    int retries;                    /* of one step, not counting splits */
    double backoff, backoff_factor; /* seconds before the first retry, and their growth */
    double max_backoff;             /* up to this */
    bool split;                     /* out of memory, halve the micro-batches; for .loss */
    bool cpu_fallback;              /* when even one sample does not fit on a GPU */
    /* For .step: copy weights and optimizer state at each step, so that a failure after one of its
     * updates can be retried too. Otherwise that is an error. */
    bool undo_updates;

    reel_pass_callback on_pass; /* both may be NULL */
    void *pass_context;
    reel_error_callback on_error;
    void *error_context;
} reel_stepper_options;
#define REEL_STEPPER_DEFAULTS_()                                                          \
    .accumulate = 1, .micro_batches = 1, .retries = 3, .backoff = 1, .backoff_factor = 2, \
    .max_backoff = 60, .split = true,

/* It holds the objects. Its state, which a checkpoint must hold for a resume to be bit for bit, is
 * the split and whether the run has moved to the CPU. */
#define reel_stepper_new(...) \
    REEL_CALL0_(reel_stepper_new_with, reel_stepper_options, REEL_STEPPER_DEFAULTS_, __VA_ARGS__)
REEL_API reel_stepper reel_stepper_new_with(const reel_stepper_options *options);
REEL_API void reel_stepper_defaults(reel_stepper_options *options, size_t size);

/* Another optimizer that .step uses. */
REEL_API void reel_stepper_add_optim(reel_stepper stepper, reel_optim optim);
/* Other state (reel/state.h) that the function changes, to be put back after a failure. It cannot
 * be a stepper. */
REEL_API void reel_stepper_guard(reel_stepper stepper, reel_object object);

/* Where the next step will run: where the parameters are, or for want of any, on the default device
 * of when the stepper was made. If a checkpoint from after a fallback has been loaded, they move to
 * the CPU now. */
REEL_API reel_device reel_stepper_device(reel_stepper stepper);

typedef struct reel_stepper_step_options {
    size_t struct_size;
    /* Report .optim's gradient norm. It is free with clipping or a loss scale, and else costs a
     * pass over the gradients. All ranks ask alike. */
    bool grad_norm;
} reel_stepper_step_options;

/* Counts and the loss are this rank's own. The tensors belong to the caller's scope, have one
 * value, and are on `device`: nothing has waited for them. */
typedef struct reel_step_report {
    reel_tensor loss;      /* the mean over `count`; NULL if that is 0 or there is no loss */
    reel_tensor grad_norm; /* f64, before clipping, over all ranks; NULL unless asked for */
    int64_t samples, count;
    int batches, micro_batches; /* taken from the loader, and passes run */
    int attempts;
    bool applied;     /* .optim made an update: false after an overflow */
    bool dropped;     /* the error callback chose REEL_REMEDY_SKIP_BATCH */
    double data_wait; /* seconds in the loader, over all attempts */
    reel_device device;
    int64_t reserved_[8];
} reel_step_report;

/* If it gives up, the error stands and the run is as it was before the step, unless .retries,
 * .split, .cpu_fallback and .on_error are all off: then nothing is kept to go back to. With an
 * optimizer or .step, all ranks call it. */
#define reel_stepper_step(...) \
    REEL_CALL1_(reel_stepper_step_with, reel_stepper_step_options, REEL_NO_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_step_report reel_stepper_step_with(reel_stepper stepper,
                                                 const reel_stepper_step_options *options);
REEL_API void reel_stepper_step_defaults(reel_stepper_step_options *options, size_t size);

REEL_END_DECLS
#endif
