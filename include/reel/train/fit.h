/* The trainer: one call that trains, validates, saves, resumes and recovers. See docs/trainer.md.
 *
 *     reel_fit(.model = net, .loss = reel_fit_class_loss, .optim = adamw, .loader = train,
 *              .validation = test, .epochs = 5, .checkpoint = "run.h5");
 */
#ifndef REEL_TRAIN_FIT_H
#define REEL_TRAIN_FIT_H

#include <reel/train/choice.h>
#include <reel/train/metrics.h>
#include <reel/train/step.h>
#include <reel/train/stop.h>
#include <reel/train/telemetry.h>
#include <reel/train/watchdog.h>

REEL_BEGIN_DECLS

/* Loss functions whose context is the model, which they run on batch.x.
 *   class:    cross-entropy of scores [N, C] and a class for each sample
 *   token:    of scores [N, T, C] and classes [N, T], but for those that are -100. It waits for the
 *             device, to count them.
 *   mse:      the mean squared error from batch.y */
REEL_API reel_tensor reel_fit_class_loss(void *model, reel_batch batch, reel_loss_details *details);
REEL_API reel_tensor reel_fit_token_loss(void *model, reel_batch batch, reel_loss_details *details);
REEL_API reel_tensor reel_fit_mse_loss(void *model, reel_batch batch, reel_loss_details *details);

typedef struct reel_fit_event {
    int64_t step, epoch;      /* how many are done */
    reel_step_report report;  /* for on_step */
    reel_metrics metrics;     /* for on_validation: just computed */
    bool improved;            /* for on_validation: the monitored metric is the best so far */
    reel_telemetry telemetry; /* for values and lines of your own */
    bool stop;                /* set it, on any rank, to save and end the run */
} reel_fit_event;
/* Runs on every rank, in a scope of its own. An error that it leaves ends the run. */
typedef void (*reel_fit_callback)(void *context, reel_fit_event *event);

enum { REEL_MAX_OTHER_OPTIMS = 7, REEL_MAX_ROLLBACKS = 32 };

typedef struct reel_fit_options {
    size_t struct_size;
    reel_module model;       /* all that is trained */
    reel_loss_function loss; /* give one of the two (reel/train/step.h) */
    reel_step_function step;
    void *context; /* of those and of .validation_loss; if NULL, the model */
    reel_optim optim;
    reel_optim other_optims[REEL_MAX_OTHER_OPTIMS]; /* that .step uses */
    reel_amp amp;       /* if NULL, that of .choice's precision, or none */
    reel_choice choice; /* saved with the run */
    reel_loader loader;
    int64_t epochs, steps; /* the run ends at whichever comes first */
    int64_t accumulate;    /* batches to a step */
    reel_ema ema;          /* follows each update, and is what validation sees */

    /* Validation runs in eval mode, always from the loader's same place, and leaves no trace. It is
     * due at each multiple of either interval, where 0 is never, and after the last step. */
    reel_loader validation;
    reel_loss_function validation_loss; /* if NULL, .loss */
    int64_t validate_steps, validate_epochs;
    int64_t validation_batches; /* at most */
    reel_metrics metrics;       /* if NULL, the loss alone */
    reel_metrics train_metrics; /* of the training batches since the last epoch or validation */

    const char
        *monitor;      /* the one of .metrics that decides the rest of this group; NULL is "loss" */
    int64_t patience;  /* end after so many validations in a row with no gain; 0 for never */
    double min_delta;  /* that a gain exceeds */
    bool maximize;     /* higher is better, as it always is for "accuracy" and "top_K" */
    bool plateau;      /* give the metric to reel_plateau_lr_step, for .optim */
    bool save_best;    /* save at each new best, and keep that as "run.best.h5" */
    bool restore_best; /* keep the best weights on the host, and put them back once finished */

    /* If the file exists, the run resumes from it. It is saved at each multiple of .save_steps,
     * .save_minutes after the last save, and at any end but a failure outside validation. 0 is
     * never. */
    const char *checkpoint;
    int64_t save_steps;
    double save_minutes;
    int keep; /* these two are as in reel_checkpoint_new */
    bool background;
    reel_object saved_model; /* to save in the model's place, such as reel_lora_state's */
    /* Your own (reel/state.h), which is saved, and put back after a failed attempt. The second
     * differs from rank to rank. */
    reel_object state, rank_state;
    int64_t stop_after;     /* save and end once the run's total is so many steps, to go on later */
    reel_stop stop;         /* the same for a signal or a time budget */
    reel_watchdog watchdog; /* a step's limit includes its retries and their back-off */

    int64_t micro_batches; /* these are as in reel_stepper_new */
    double backoff;
    int retries;
    bool split, cpu_fallback, undo_updates;
    reel_error_callback on_error;

    /* A run has diverged if a weight is not finite, if the loss of an applied step is NaN or
     * reaches .max_loss in magnitude, or if the loss scale gives up. That is never saved. It goes
     * back to its checkpoint, at most .rollbacks times. Each time it multiplies the rates by
     * .rollback_lr, and leaves out the batches of the step that diverged and of the one before. */
    double max_loss;
    int64_t check_steps; /* how often it waits for the device, to look */
    double rollback_lr;
    int rollbacks;

    bool progress; /* these are as in reel_telemetry_new */
    const char *jsonl, *tensorboard;
    int64_t log_steps;

    /* on_start follows any resume, and on_epoch that epoch's validation. */
    reel_fit_callback on_start, on_step, on_validation, on_epoch;
    void *callback_context; /* of those and of .on_error */

    /* Only run one step and one batch of validation, put everything back, and report the memory. No
     * file is read or written, and no callback but .on_error runs. */
    bool dry_run;
} reel_fit_options;
#define REEL_FIT_DEFAULTS_()                                                                     \
    .epochs = REEL_ENDLESS, .steps = REEL_ENDLESS, .accumulate = 1, .micro_batches = 1,          \
    .validate_epochs = 1, .validation_batches = REEL_ENDLESS, .keep = 1,                         \
    .stop_after = REEL_ENDLESS, .retries = 3, .backoff = 1, .split = true, .max_loss = INFINITY, \
    .check_steps = 50, .rollback_lr = 0.5, .progress = true, .log_steps = 50,

typedef enum reel_fit_end {
    REEL_FIT_FAILED,   /* an error stands */
    REEL_FIT_DIVERGED, /* so does REEL_ERROR_NUMERIC */
    REEL_FIT_FINISHED, /* its epochs or steps */
    REEL_FIT_OUT_OF_PATIENCE,
    REEL_FIT_STOPPED,     /* by a callback */
    REEL_FIT_PAUSED,      /* at .stop_after */
    REEL_FIT_INTERRUPTED, /* by .stop */
    REEL_FIT_DRY_RUN,
} reel_fit_end;

typedef struct reel_fit_result {
    reel_fit_end end;
    int64_t step, epoch; /* how many are done, over the whole run */
    int64_t first_step;  /* at which this call began: 0 unless it resumed */
    int rollbacks;
    bool save_failed;  /* the last save did, or an interrupted run has no .checkpoint */
    bool validated;    /* this call validated its last step, so .metrics has those values */
    double loss;       /* of the last line of telemetry, or of the dry run; or NaN */
    double last, best; /* the monitored metric; NaN before any validation */
    int64_t best_step;
    double seconds; /* that this call trained and saved for, without validation */
    /* For a dry run: what is live on the device between steps, and at most within one, and how many
     * passes the step took to fit. */
    size_t live_bytes, peak_bytes;
    int micro_batches;
    int64_t reserved_[8];
} reel_fit_result;

/* All ranks call it, and it calls reel_data_parallel for each optimizer that has not had that. A
 * model in eval mode is put in training mode. Nothing is held once it returns. */
#define reel_fit(...) REEL_CALL0_(reel_fit_with, reel_fit_options, REEL_FIT_DEFAULTS_, __VA_ARGS__)
REEL_API reel_fit_result reel_fit_with(const reel_fit_options *options);
REEL_API void reel_fit_defaults(reel_fit_options *options, size_t size);
/* Options that are to be changed, or used twice: reel_fit_options how = reel_fit_plan(...). */
#define reel_fit_plan(...) (*REEL_OPTIONS_(reel_fit_options, REEL_FIT_DEFAULTS_, __VA_ARGS__))

/* One validation of the model as it is, by the same options, as for a test set. It computes
 * .metrics, and returns the monitored one; NaN on failure. All ranks call it. */
#define reel_validate(...) \
    REEL_CALL0_(reel_validate_with, reel_fit_options, REEL_FIT_DEFAULTS_, __VA_ARGS__)
REEL_API double reel_validate_with(const reel_fit_options *options);

/* For main to return: 1 after a failure, that of the last save included; else REEL_EXIT_REQUEUE if
 * the run was interrupted; else 0. */
REEL_API int reel_fit_exit_status(reel_fit_result result);

REEL_END_DECLS
#endif
