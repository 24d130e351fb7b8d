/* The loss scale.
 *
 * f16 flushes gradients below 2^-25 to zero, so the loss is multiplied by a scale before backward
 * and the gradients are divided by it in the update. The best scale is the largest that does not
 * overflow, and it drifts: so it shrinks when a step overflows, and grows after many that do not.
 */
#include "amp/amp.h"
#include "autograd/backward.h"
#include "autograd/pin.h"
#include "base/log.h"
#include "optim/optimizer.h"

#include <float.h>
#include <inttypes.h>

/* Only a dynamic scale is the stored one, so a checkpoint resumes under any other setting. */
static double current_scale(const rl_amp *self) {
    if (self->options.scaling == REEL_SCALING_OFF) return 1;
    return self->options.scaling == REEL_SCALING_STATIC ? self->options.init_scale : self->scale;
}

reel_status reel_amp_backward_with(reel_amp amp, reel_tensor loss,
                                   const reel_backward_options *options) {
    if (!amp) return reel_backward_with(loss, options);
    rl_amp *self = rl_use(amp, &rl_amp_class);
    if (self && current_scale(self) == 1) self->expects_unscaled = true;
    return self ? rl_backward(loss, options, current_scale(self)) : reel_error_status();
}

static void grow(rl_amp *self) {
    if (self->options.scaling != REEL_SCALING_DYNAMIC ||
        ++self->good_steps < self->options.growth_interval)
        return;
    self->good_steps = 0;
    if (self->scale * self->options.growth_factor <= FLT_MAX)
        self->scale *= self->options.growth_factor;
}

/* From the scale that overflowed, so that two optimizers that overflow together back off once. */
static void back_off(rl_amp *self, const rl_optim *optim, const rl_step_result *step) {
    const reel_amp_options *o = &self->options;
    bool dynamic = o->scaling == REEL_SCALING_DYNAMIC;
    self->skipped++;
    self->good_steps = 0;
    if (dynamic)
        self->scale =
            RL_MIN(self->scale, RL_MAX(step->loss_scale * o->backoff_factor, o->min_scale));
    if ((dynamic && step->loss_scale <= o->min_scale) || optim->skipped_in_a_row > o->max_skips)
        reel_fail(REEL_ERROR_NUMERIC,
                  "the gradient of '%s' is not finite at a loss scale of %g, after %" PRId64
                  " skipped steps in a row: look for NaN or infinity in the data and the forward "
                  "pass, or use bf16",
                  step->overflowed, step->loss_scale, optim->skipped_in_a_row);
}

/* Not an error, since a program may have set the gradients itself. */
static void warn_if_unscaled(rl_amp *self, const rl_step_result *step) {
    if (!step->checked || step->scaled || self->expects_unscaled || current_scale(self) == 1)
        return;
    self->expects_unscaled = true;
    rl_log(REEL_LOG_WARNING, "reel_amp_step was given gradients with no loss scale, so the small "
                             "ones may be lost: use reel_amp_backward");
}

bool reel_amp_step(reel_amp amp, reel_optim optim) {
    RL_PIN(amp);
    RL_PIN(optim);
    if (!amp) return reel_optim_step(optim);
    rl_amp *self = rl_lookup(amp, &rl_amp_class);
    rl_optim *optimizer = rl_lookup(optim, &rl_optim_class);
    if (!optimizer) return false;
    rl_step_result step =
        rl_optim_step(optimizer, self && self->options.scaling != REEL_SCALING_OFF);
    if (self) rl_fp8_advance(&self->fp8, step.overflowed, optimizer->peers != NULL);
    if (!self || !reel_ok()) return false;
    warn_if_unscaled(self, &step);
    if (step.overflowed)
        back_off(self, optimizer, &step);
    else if (step.checked)
        grow(self);
    return step.applied;
}

double reel_amp_scale(reel_amp amp) {
    const rl_amp *self = rl_lookup(amp, &rl_amp_class);
    return self ? current_scale(self) : NAN;
}

int64_t reel_amp_skipped(reel_amp amp) {
    const rl_amp *self = rl_lookup(amp, &rl_amp_class);
    return self ? self->skipped : 0;
}
