/* What a run is doing: a progress bar on standard error, JSON Lines, and TensorBoard event files.
 *
 * Add it to a checkpoint with reel_checkpoint_add_per_rank, and save after reel_telemetry_step. A
 * save puts all that was logged on the disk. After any load, the next call here cuts the logs back
 * to the loaded step. The state is the same whichever sinks are on, and holds no time.
 *
 * A log that cannot be written warns once, and is never an error. Every rank makes the same calls,
 * and rank 0 writes. Ranks meet only when a line is due. */
#ifndef REEL_TRAIN_TELEMETRY_H
#define REEL_TRAIN_TELEMETRY_H

#include <reel/amp.h>
#include <reel/data.h>

REEL_BEGIN_DECLS

REEL_HANDLE(reel_telemetry);

typedef struct reel_telemetry_options {
    size_t struct_size;
    const char *jsonl;       /* a file or a pipe; NULL for none */
    const char *tensorboard; /* a folder, which is made if need be; NULL for none */
    bool progress;           /* a bar on a terminal, and a plain line now and then elsewhere */
    int64_t log_steps;       /* a line is due at each multiple of this, and at the last step */
    int64_t steps;           /* the last step, for the bar and the time left; 0 if unknown */
    reel_optim optim; /* for the rate and, by reel_optim_track_grad_norm, the norm; may be NULL */
    reel_amp amp;     /* for the loss scale and the skipped steps; likewise */
    double flops_per_sample; /* for FLOP/s, of a batch that gives no .flops */
} reel_telemetry_options;
#define REEL_TELEMETRY_DEFAULTS_() .progress = true, .log_steps = 50,

/* Copies the paths, holds the objects, and touches no file yet. Its end closes the files. */
#define reel_telemetry_new(...)                                                            \
    REEL_CALL0_(reel_telemetry_new_with, reel_telemetry_options, REEL_TELEMETRY_DEFAULTS_, \
                __VA_ARGS__)
REEL_API reel_telemetry reel_telemetry_new_with(const reel_telemetry_options *options);
REEL_API void reel_telemetry_defaults(reel_telemetry_options *options, size_t size);
/* Changes .steps. */
REEL_API void reel_telemetry_set_last_step(reel_telemetry telemetry, int64_t step);

/* What this rank did with one batch. */
typedef struct reel_telemetry_work {
    size_t struct_size;
    reel_tensor loss; /* one value, a mean; may be NULL. It is summed on its device, unread. */
    int64_t samples;
    int64_t count; /* what the loss is a mean of, such as tokens; negative means .samples */
    double flops;  /* 0 means .samples times the options' .flops_per_sample */
    double
        data_wait; /* seconds spent waiting for the batch, but for those in reel_telemetry_next */
} reel_telemetry_work;
#define REEL_TELEMETRY_WORK_DEFAULTS_() .samples = 1, .count = -1,

/* Counts a step, after the optimizer's, and writes a line if one is due. While an error stands it
 * does nothing, except among ranks, where it still counts and takes part so that they agree. */
#define reel_telemetry_step(...)                                                              \
    REEL_CALL1_(reel_telemetry_step_with, reel_telemetry_work, REEL_TELEMETRY_WORK_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API void reel_telemetry_step_with(reel_telemetry telemetry, const reel_telemetry_work *work);
/* For a step of several batches: tells of each but the last. */
#define reel_telemetry_batch(...)                                                              \
    REEL_CALL1_(reel_telemetry_batch_with, reel_telemetry_work, REEL_TELEMETRY_WORK_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API void reel_telemetry_batch_with(reel_telemetry telemetry, const reel_telemetry_work *work);
REEL_API void reel_telemetry_work_defaults(reel_telemetry_work *work, size_t size);

/* reel_loader_next, whose time counts as waiting for data. */
REEL_API reel_batch reel_telemetry_next(reel_telemetry telemetry, reel_loader loader);

typedef struct reel_named_value {
    const char *name;
    double value;
} reel_named_value;

/* Logs rank 0's values at the current step, at once, as one line; no ranks meet. A name has one
 * value at a step, the first, so work that a resumed run repeats leaves no duplicate. A name that
 * is empty or one of the lines' own, such as "loss" or "step", is an error. */
REEL_API void reel_telemetry_scalars(reel_telemetry telemetry, const reel_named_value *values,
                                     int count);
REEL_API void reel_telemetry_scalar(reel_telemetry telemetry, const char *name, double value);

/* fprintf on rank 0, which first takes the bar out of the way. Reel's own messages do that too. */
REEL_API void reel_telemetry_print(reel_telemetry telemetry, FILE *stream, const char *format, ...)
    REEL_PRINTF(3, 4);

/* Writes a line for any steps since the last, syncs the files and ends the bar. A run that stops
 * in order to be resumed does not call it, so that its lines are those of an unbroken run. */
REEL_API void reel_telemetry_finish(reel_telemetry telemetry);

/* The steps counted so far, and the last line's loss, which is NaN before the first. */
REEL_API int64_t reel_telemetry_steps(reel_telemetry telemetry);
REEL_API double reel_telemetry_loss(reel_telemetry telemetry);

REEL_END_DECLS
#endif
