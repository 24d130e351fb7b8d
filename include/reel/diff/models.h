/* Comparing a live model, B, with a reference, A: another model or a recording.
 *
 *     reel_diff diff = reel_diff_models(net, port, .input = x, .amp_b = fp16);
 *     reel_diff_print(diff, stdout, REEL_DIFF_TEXT);
 */
#ifndef REEL_DIFF_MODELS_H
#define REEL_DIFF_MODELS_H

#include <reel/amp.h>
#include <reel/diff.h>

REEL_BEGIN_DECLS

/* When B is given A's weights, buffers and optimizer state. */
typedef enum reel_diff_copy {
    REEL_COPY_EVERY_STEP, /* so that each step is judged by itself */
    REEL_COPY_ONCE,
    REEL_COPY_NEVER,
} reel_diff_copy;

/* Runs `model` on the batch of this step and returns the loss, a single value. It is called at
 * least once for each live side, with that side's autocast and with its device as the default one.
 */
typedef reel_tensor (*reel_diff_loss)(void *context, reel_module model, int64_t step);

typedef struct reel_diff_models_options {
    size_t struct_size;
    /* Give one of the two, or neither for a recording. With `input`, backward begins from a random
     * gradient. Without `loss`, B is given the inputs and the output gradients that A had. */
    reel_tensor input;
    reel_diff_loss loss;
    void *context;

    reel_optim optim_a, optim_b; /* NULL for no update */
    reel_amp amp_a, amp_b;       /* NULL for no autocast */
    bool unfused_a, unfused_b;   /* as under reel_set_fusion(false) */

    /* Feeds each module of B the inputs and the incoming gradients that A's had, and B's optimizer
     * A's gradients. An error then shows only where it is made. */
    bool single_step;
    reel_diff_copy copy;
    uint64_t seed;     /* of the random numbers, which are the same on both live sides */
    REEL_DIFF_FIELDS_; /* for two models, .steps is 1 unless you say */
} reel_diff_models_options;
#define REEL_DIFF_MODELS_DEFAULTS_() REEL_DIFF_SHARED_DEFAULTS_()

/* Runs the steps on each side, on the device of its parameters, and holds one step of both in
 * memory. They are real steps: buffers move, optimizers update, and gradients are cleared. A step
 * that overflows under a dynamic loss scale is run again with a lower one. `a` and `b` may be the
 * same model, as when only their amps differ. */
#define reel_diff_models(...)                                                                \
    REEL_CALL2_(reel_diff_models_with, reel_diff_models_options, REEL_DIFF_MODELS_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_diff reel_diff_models_with(reel_module a, reel_module b,
                                         const reel_diff_models_options *options);

/* The same with a recording as A, so the options of a live A are errors. For one of several ranks,
 * give that rank's file. */
#define reel_diff_recording(...)                                                                \
    REEL_CALL2_(reel_diff_recording_with, reel_diff_models_options, REEL_DIFF_MODELS_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_diff reel_diff_recording_with(const char *a, reel_module b,
                                            const reel_diff_models_options *options);
REEL_API void reel_diff_models_defaults(reel_diff_models_options *options, size_t size);

REEL_END_DECLS
#endif
