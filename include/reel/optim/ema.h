/* An exponential moving average of weights. Add it to a checkpoint to resume it. */
#ifndef REEL_OPTIM_EMA_H
#define REEL_OPTIM_EMA_H

#include <reel/params.h>

REEL_BEGIN_DECLS

REEL_HANDLE(reel_ema);

typedef struct reel_ema_options {
    size_t struct_size;
    double decay;              /* average = decay * average + (1 - decay) * weight */
    reel_params buffers;       /* if given, these are averaged too; those of integers are copied */
    int64_t update_after_step; /* this many updates, and one more, just copy the weights */
    /* With `warmup`, the n-th update after those has a decay, kept from min_decay to decay, of
     * 1 - (1 + n / warmup_gamma)^-warmup_power. */
    bool warmup;
    double warmup_gamma, warmup_power, min_decay;
} reel_ema_options;
#define REEL_EMA_DEFAULTS_() .decay = 0.999, .warmup_gamma = 1, .warmup_power = 2.0 / 3,

/* The averages begin as copies, in f32 for half precision. */
#define reel_ema_new(...) \
    REEL_CALL1_(reel_ema_new_with, reel_ema_options, REEL_EMA_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_ema reel_ema_new_with(reel_params params, const reel_ema_options *options);
REEL_API void reel_ema_defaults(reel_ema_options *options, size_t size);

/* Moves every average, or none. Call it after each step that was applied. */
REEL_API reel_status reel_ema_update(reel_ema ema);
/* Puts the averages into the model; the next call puts its own values back. In between, do not
 * train the model: `ema` refuses to be updated, saved or loaded. */
REEL_API reel_status reel_ema_swap(reel_ema ema);
/* The averages, under the names of what they follow. The list is valid for as long as `ema` is. */
REEL_API reel_params reel_ema_average(reel_ema ema);

REEL_END_DECLS
#endif
