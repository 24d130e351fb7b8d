/* Recording a run into a file that reel/diff.h compares. docs/recordings.md has the format.
 *
 *     reel_recorder recorder = reel_record(net, "run.h5", .optim = adamw);
 *     for (...) {
 *         ...forward, backward, the optimizer's step...
 *         reel_record_step(recorder);
 *     }
 */
#ifndef REEL_DIFF_RECORD_H
#define REEL_DIFF_RECORD_H

#include <reel/module.h>
#include <reel/optim.h>

REEL_BEGIN_DECLS

REEL_HANDLE(reel_recorder);

typedef struct reel_record_options {
    size_t struct_size;
    reel_optim optim, second_optim; /* whose state to record; either may be NULL */
    /* Shell patterns for paths, separated by spaces. One that matches a module covers all within
     * it. The model's own inputs and outputs, and their gradients, are always recorded. */
    const char *include, *exclude;
    int64_t steps; /* it stops by itself after this many */
    bool eval;     /* false leaves out the calls that are made while the model is in eval mode */
} reel_record_options;
#define REEL_RECORD_DEFAULTS_() .steps = INT64_MAX, .eval = true,

/* Replaces the file, writes the model's state to it, and from now on what the model's modules
 * compute on this thread, forward and backward. No bit of the run changes. Among several ranks,
 * each writes a file of its own, such as "run.rank0.h5". The recorder holds the model and the
 * optimizers, and stops when it ends. */
#define reel_record(...) \
    REEL_CALL2_(reel_record_with, reel_record_options, REEL_RECORD_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_recorder reel_record_with(reel_module model, const char *path,
                                        const reel_record_options *options);
REEL_API void reel_record_defaults(reel_record_options *options, size_t size);

/* Call it after each update. It adds the weights, buffers and optimizer state, and ends the step:
 * the file is then whole, whatever happens to the process.
 *
 * A write that fails is logged, and stops the recorder but not the run: the error does not stick,
 * this call and the next return it from then on, and the file keeps the earlier steps. */
REEL_API reel_status reel_record_step(reel_recorder recorder);
/* Stops now. What was computed since the last step becomes a step with no update, even while an
 * error stands. */
REEL_API reel_status reel_record_stop(reel_recorder recorder);

/* What a recorded run was given, on the CPU: its initial parameters and buffers, by path, for
 * reel_params_assign; and an input of the model, in one of a step's calls. */
REEL_API reel_params reel_recorded_weights(const char *path);
REEL_API reel_tensor reel_recorded_input(const char *path, int64_t step, int call, int index);

REEL_END_DECLS
#endif
