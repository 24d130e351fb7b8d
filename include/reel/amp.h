/* Automatic mixed precision: matrix products in f16 or bf16 over f32 weights, and loss scaling. */
#ifndef REEL_AMP_H
#define REEL_AMP_H

#include <reel/autograd.h>
#include <reel/optim.h>

REEL_BEGIN_DECLS

REEL_HANDLE(reel_amp);

typedef enum reel_scaling {
    REEL_SCALING_AUTO,   /* dynamic for f16, otherwise off */
    REEL_SCALING_OFF,    /* no scale, and no check for overflow */
    REEL_SCALING_STATIC, /* always init_scale; steps that overflow are skipped */
    REEL_SCALING_DYNAMIC,
} reel_scaling;

typedef struct reel_amp_options {
    size_t size;
    reel_dtype dtype; /* REEL_F32 casts nothing; REEL_AUTO is the default device's best */
    reel_scaling scaling;
    double init_scale, growth_factor, backoff_factor;
    int64_t growth_interval; /* applied steps in a row before the scale grows */
    double min_scale;        /* an overflow at this scale is an error that names the parameter */
    int64_t max_skips;       /* so is one after this many skipped steps of an optimizer in a row */
} reel_amp_options;
#define REEL_AMP_DEFAULTS_()                                                                 \
    .init_scale = 65536, .growth_factor = 2, .backoff_factor = 0.5, .growth_interval = 2000, \
    .min_scale = 1.0 / 16384, .max_skips = 100,

#define reel_amp_new(...) \
    REEL_CALL0_(reel_amp_new_with, reel_amp_options, REEL_AMP_DEFAULTS_, __VA_ARGS__)
REEL_API reel_amp reel_amp_new_with(const reel_amp_options *options);
REEL_API void reel_amp_defaults(reel_amp_options *options, size_t size);

/* Reads "auto", "fp32", "bf16" or "fp16". */
REEL_API reel_dtype reel_parse_precision(const char *name);

/* Casts the inputs of ops until the current scope closes. NULL turns casting off. */
REEL_API void reel_autocast(reel_amp amp);

/* reel_backward of the scaled loss. Each gradient remembers its scale. */
#define reel_amp_backward(...)                                                          \
    REEL_CALL2_(reel_amp_backward_with, reel_backward_options, REEL_BACKWARD_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_status reel_amp_backward_with(reel_amp amp, reel_tensor loss,
                                            const reel_backward_options *options);

/* reel_optim_step, skipped if a gradient overflowed; then adjusts the scale. Returns whether the
 * update was applied. Several optimizers may share one `amp`. */
REEL_API bool reel_amp_step(reel_amp amp, reel_optim optim);

REEL_API reel_dtype reel_amp_dtype(reel_amp amp);
REEL_API double reel_amp_scale(reel_amp amp);
REEL_API int64_t reel_amp_skipped(reel_amp amp); /* steps skipped so far */

REEL_END_DECLS
#endif
