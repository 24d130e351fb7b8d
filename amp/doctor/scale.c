/* Choosing a loss scale, as an exponent of two. */
#include "amp/doctor/doctor.h"

#include <math.h>

enum { LOWEST = -14 /* the default min_scale */, HIGHEST = 60, SPARE = 2 };

/* A gradient that stays below this, as behind a saturated softmax, moves no weight. */
static const double negligible = 0x1p-40;
static const double f16_rounding = 0x1p-11;

/* The exponents that suit a layer. From `lossless` on, underflow costs less than rounding does. */
typedef struct window {
    int least, lossless, most;
} window;

/* The first exponent from `from` on at which underflow adds no more than `error`. */
static int first_within(const rl_spectrum *spectrum, int from, double error) {
    for (; from < HIGHEST; from++) {
        rl_census census = rl_predict(spectrum, ldexp(1, from), REEL_F16);
        if (rl_relative_error(&census) <= error) break;
    }
    return from;
}

static void narrow(window *it, const rl_spectrum *spectrum, const reel_doctor_options *options) {
    if (spectrum->largest == 0) return;
    double room = rl_limits_of(REEL_F16).largest / options->headroom / spectrum->largest;
    it->most = RL_MIN(it->most, ilogb(room));
    it->lossless = first_within(spectrum, it->lossless, f16_rounding);
    if (spectrum->largest > negligible)
        it->least = first_within(spectrum, it->least, options->tolerance);
}

static bool suits(const window *it, int exponent) {
    return it->least <= exponent && exponent <= it->most;
}

static int most_popular(const window *windows, int count) {
    int best = HIGHEST, most_suited = -1;
    for (int exponent = HIGHEST; exponent >= LOWEST; exponent--) {
        int suited = 0;
        for (int i = 0; i < count; i++) suited += suits(&windows[i], exponent);
        if (suited > most_suited) best = exponent;
        most_suited = RL_MAX(most_suited, suited);
    }
    return best;
}

/* Gradients drift both ways in training, so this is the middle of what is lossless. */
static int middle_of(window all) {
    int lossless = RL_MIN(RL_MAX(all.lossless, all.least), all.most);
    return RL_MAX(all.least, RL_MIN(all.most - (all.most - lossless) / 2, all.most - SPARE));
}

double rl_choose_scale(const rl_doctor *self, rl_trial *trial) {
    const window any = {LOWEST, LOWEST, HIGHEST};
    window *windows = rl_calloc((size_t)self->layer_count, sizeof(window)), all = any;
    if (!windows) return 1;
    for (int i = 0; i < self->layer_count; i++) windows[i] = any;
    for (int i = 0; i < trial->gradients.count; i++) {
        const rl_narrow_gradient *it = &trial->gradients.items[i];
        if (it->format == REEL_F16) narrow(&windows[it->layer], it->spectrum, &self->options);
    }
    int popular = most_popular(windows, self->layer_count);
    for (int i = 0; i < self->layer_count; i++) {
        const window *it = &windows[i];
        if (suits(it, popular))
            all = (window){RL_MAX(all.least, it->least), RL_MAX(all.lossless, it->lossless),
                           RL_MIN(all.most, it->most)};
        else if (!trial->layers[i].ailment)
            trial->layers[i].ailment = REEL_AILMENT_GRADIENT_RANGE;
    }
    free(windows);
    bool is_free = all.most == HIGHEST && all.lossless == LOWEST;
    return is_free ? 1 : ldexp(1, middle_of(all));
}
