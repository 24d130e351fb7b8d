/* Choosing a run's device and precision, once: a resumed run keeps them. */
#ifndef REEL_TRAIN_CHOICE_H
#define REEL_TRAIN_CHOICE_H

#include <reel/scope.h>

REEL_BEGIN_DECLS

REEL_HANDLE(reel_choice);

/* The name under which a checkpoint must hold the choice for reel_choose to find it. */
#define REEL_CHOICE_NAME "choice"

typedef struct reel_choice_options {
    size_t struct_size;
    /* "auto" is the rank's own GPU or, alone, the one with the most free memory, else the CPU.
     * "cuda" is the same without the CPU; "cuda:N" and "cpu" name one. REEL_DEVICE in the
     * environment overrides it. NULL, here and below, is "auto". */
    const char *device;
    /* "auto", a name for reel_parse_precision, or for the benchmark several: "bf16,fp8".
     * REEL_PRECISION overrides it. "auto" is the device's best, and for the benchmark
     * "fp32,tf32,bf16,fp16". */
    const char *precision;
    size_t min_free_bytes; /* a device with less is passed over, or if it is named, an error */
    /* The run's checkpoint, or NULL. If it exists and holds a choice, that stands, and nothing is
     * timed, unless `device` or `precision` rules it out. */
    const char *checkpoint;

    /* With these two, each device and precision is timed and the fastest is kept. For each, `build`
     * makes the model, amp and optimizer, on the default device and in a scope that closes
     * afterwards. `step` runs one whole step, in a scope of its own, and returns its loss. One that
     * fails, or whose loss is not finite, is passed over. With only one setting to
     * choose from, nothing is timed. */
    void (*build)(void *context, reel_dtype precision);
    reel_tensor (*step)(void *context);
    void *context;
    /* What those two change but did not make, such as a loader; reel_stateful_new joins several. It
     * is put back after each trial, as the random stream always is. May be NULL. */
    reel_object preserve;
    int warmup_steps, timed_steps; /* the median of the timed ones counts */
} reel_choice_options;
#define REEL_CHOICE_DEFAULTS_() .warmup_steps = 2, .timed_steps = 5,

/* Chooses, and makes the device the default one until the current scope closes. Every rank calls
 * it, and all get the same precision and kind of device. Then save it with the run:
 * reel_checkpoint_add(run, REEL_CHOICE_NAME, choice). Loading a checkpoint does not change it. */
#define reel_choose(...) \
    REEL_CALL0_(reel_choose_with, reel_choice_options, REEL_CHOICE_DEFAULTS_, __VA_ARGS__)
REEL_API reel_choice reel_choose_with(const reel_choice_options *options);
REEL_API void reel_choice_defaults(reel_choice_options *options, size_t size);

REEL_API reel_device reel_choice_device(reel_choice choice);
REEL_API reel_dtype reel_choice_precision(reel_choice choice); /* for reel_amp_new's .dtype */

typedef struct reel_trial {
    reel_device device;
    reel_dtype precision;
    double seconds;      /* for a step, as the mean over the ranks; NaN if it was passed over */
    const char *problem; /* why it was, or NULL; the choice owns it */
    int64_t reserved_[4];
} reel_trial;

/* What the benchmark tried, in order. */
REEL_API int reel_choice_trial_count(reel_choice choice);
REEL_API reel_trial reel_choice_trial_at(reel_choice choice, int index);

REEL_END_DECLS
#endif
