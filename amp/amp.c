/* Autocast's policy, and the loss scale.
 *
 * f16 flushes gradients below 2^-25 to zero, so the loss is multiplied by a scale before backward
 * and the gradients are divided by it in the update. The best scale is the largest that does not
 * overflow, and it drifts: so it shrinks when a step overflows, and grows after many that do not.
 */
#include "autograd/backward.h"
#include "base/options.h"
#include "optim/optimizer.h"

#include <float.h>
#include <inttypes.h>
#include <reel/amp.h>
#include <string.h>

typedef struct rl_amp {
    rl_cast_policy policy;
    reel_amp_options options; /* with the automatic choices made */
    double scale;
    int64_t good_steps, skipped;
} rl_amp;

static void list_state(void *object, reel_visitor *visitor) {
    rl_amp *self = object;
    reel_visit_f64(visitor, "scale", &self->scale);
    reel_visit_i64(visitor, "good_steps", &self->good_steps);
    reel_visit_i64(visitor, "skipped", &self->skipped);
}

static const rl_class amp_class = {"mixed-precision setting", NULL, list_state};

static reel_dtype dtype_for(const rl_cast_policy *policy, const reel_op *op) {
    reel_dtype low = ((const rl_amp *)policy)->options.dtype;
    if (low == REEL_F32 || op->cast == REEL_CAST_NONE) return REEL_AUTO;
    return op->cast == REEL_CAST_LOW ? low : REEL_F32;
}

static bool check_options(const reel_amp_options *o) {
    return RL_REQUIRE(rl_compute_dtype(o->dtype) == REEL_F32, REEL_ERROR_DTYPE,
                      "autocast works in f16, bf16 or f32, not %s", reel_dtype_name(o->dtype)) &&
           RL_REQUIRE((unsigned)o->scaling <= REEL_SCALING_DYNAMIC, REEL_ERROR_ARGUMENT,
                      "the scaling %d is not a reel_scaling", (int)o->scaling) &&
           RL_REQUIRE(
               o->min_scale > 0 && o->init_scale >= o->min_scale && o->init_scale <= FLT_MAX,
               REEL_ERROR_ARGUMENT,
               "init_scale (%g) must be finite and at least min_scale (%g), which must be above 0",
               o->init_scale, o->min_scale) &&
           RL_REQUIRE(
               o->growth_factor >= 1 && o->backoff_factor > 0 && o->backoff_factor < 1,
               REEL_ERROR_ARGUMENT,
               "growth_factor (%g) must be at least 1, and backoff_factor (%g) between 0 and 1",
               o->growth_factor, o->backoff_factor) &&
           RL_REQUIRE(o->growth_interval > 0 && o->max_skips >= 0, REEL_ERROR_ARGUMENT,
                      "growth_interval (%" PRId64 ") must be above 0, and max_skips (%" PRId64
                      ") at least 0",
                      o->growth_interval, o->max_skips);
}

reel_amp reel_amp_new_with(const reel_amp_options *options) {
    RL_READ_OPTIONS(reel_amp_options, chosen, REEL_AMP_DEFAULTS_, options);
    if (chosen.dtype == REEL_AUTO) chosen.dtype = reel_best_precision(reel_default_device());
    if (chosen.scaling == REEL_SCALING_AUTO)
        chosen.scaling = chosen.dtype == REEL_F16 ? REEL_SCALING_DYNAMIC : REEL_SCALING_OFF;
    rl_amp *self = check_options(&chosen) ? rl_object_new(&amp_class, sizeof *self) : NULL;
    if (!self) return rl_invalid;
    self->policy.dtype_for = dtype_for;
    self->options = chosen;
    self->scale = chosen.init_scale;
    return rl_handle_of(self);
}

RL_DEFINE_DEFAULTS(reel_amp_defaults, reel_amp_options, REEL_AMP_DEFAULTS_)

reel_dtype reel_parse_precision(const char *name) {
    static const char *const names[] = {
        [REEL_AUTO] = "auto", [REEL_F32] = "fp32", [REEL_F16] = "fp16", [REEL_BF16] = "bf16"};
    for (int dtype = 0; name && dtype < RL_COUNT(names); dtype++)
        if (names[dtype] && strcmp(name, names[dtype]) == 0) return (reel_dtype)dtype;
    reel_fail(REEL_ERROR_ARGUMENT, "unknown precision '%s': use auto, fp32, bf16 or fp16",
              name ? name : "");
    return REEL_F32;
}

void reel_autocast(reel_amp amp) {
    rl_amp *self = amp ? rl_use(amp, &amp_class) : NULL;
    if (!amp || (self && rl_scope_hold(self)))
        rl_settings_now()->autocast = self ? &self->policy : NULL;
}

/* Only a dynamic scale is the stored one, so a checkpoint resumes under any other setting. */
static double current_scale(const rl_amp *self) {
    if (self->options.scaling == REEL_SCALING_OFF) return 1;
    return self->options.scaling == REEL_SCALING_STATIC ? self->options.init_scale : self->scale;
}

reel_status reel_amp_backward_with(reel_amp amp, reel_tensor loss,
                                   const reel_backward_options *options) {
    const rl_amp *self = rl_use(amp, &amp_class);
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

bool reel_amp_step(reel_amp amp, reel_optim optim) {
    rl_amp *self = rl_lookup(amp, &amp_class);
    rl_optim *optimizer = rl_lookup(optim, &rl_optim_class);
    if (!optimizer) return false;
    rl_step_result step =
        rl_optim_step(optimizer, self && self->options.scaling != REEL_SCALING_OFF);
    if (!self || !reel_ok()) return false;
    if (step.overflowed)
        back_off(self, optimizer, &step);
    else if (step.checked)
        grow(self);
    return step.applied;
}

reel_dtype reel_amp_dtype(reel_amp amp) {
    const rl_amp *self = rl_lookup(amp, &amp_class);
    return self ? self->options.dtype : REEL_F32;
}

double reel_amp_scale(reel_amp amp) {
    const rl_amp *self = rl_lookup(amp, &amp_class);
    return self ? current_scale(self) : NAN;
}

int64_t reel_amp_skipped(reel_amp amp) {
    const rl_amp *self = rl_lookup(amp, &amp_class);
    return self ? self->skipped : 0;
}
