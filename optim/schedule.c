#include "base/options.h"
#include "optim/optimizer.h"

#include <inttypes.h>

static void list_state(void *self, reel_visitor *visitor) {
    reel_visit_i64(visitor, "step", &((rl_schedule *)self)->step);
}

static const rl_class schedule_class = {"schedule", NULL, list_state};

static reel_schedule attach(reel_optim optim, rl_schedule settings) {
    rl_optim *owner = rl_use(optim, &rl_optim_class);
    if (!owner || !RL_REQUIRE(settings.steps > 0, REEL_ERROR_ARGUMENT,
                              "a schedule needs at least 1 step, not %" PRId64, settings.steps))
        return rl_invalid;
    if (!isnan(rl_schedule_now(&settings).momentum)) rl_ensure_velocity(owner);
    rl_schedule *self = rl_object_new(&schedule_class, sizeof *self);
    if (!self) return rl_invalid;
    settings.object = self->object;
    *self = settings;
    rl_drop(owner->schedule);
    owner->schedule = rl_hold(self);
    return rl_handle_of(self);
}

/* Half a cosine wave, from `from` at step `begin` to `to` at step `end`, and level afterwards. */
static double anneal(double from, double to, double step, double begin, double end) {
    return step >= end ? to
                       : to + (from - to) * (1 + cos(M_PI * (step - begin) / (end - begin))) / 2;
}

static rl_schedule_point cosine_at(const rl_schedule *self, double step) {
    double warmup = (double)self->cosine.warmup;
    return (rl_schedule_point){
        step < warmup ? (step + 1) / warmup
                      : anneal(1, self->cosine.final_factor, step, warmup, (double)self->steps),
        REEL_INHERIT};
}

reel_schedule reel_cosine_with(reel_optim optim, int64_t steps,
                               const reel_cosine_options *options) {
    RL_READ_OPTIONS(reel_cosine_options, chosen, REEL_NO_DEFAULTS_, options);
    if (steps > 0 && (chosen.warmup < 0 || chosen.warmup > steps))
        reel_fail(REEL_ERROR_ARGUMENT,
                  "the warmup must be from 0 to the schedule's %" PRId64 " steps, not %" PRId64,
                  steps, chosen.warmup);
    if (!(chosen.final_factor >= 0 && isfinite(chosen.final_factor)))
        reel_fail(REEL_ERROR_ARGUMENT, "final_factor must be finite and at least 0, not %g",
                  chosen.final_factor);
    return attach(optim, (rl_schedule){.at = cosine_at, .steps = steps, .cosine = chosen});
}

reel_schedule reel_warmup(reel_optim optim, int64_t steps) {
    return reel_cosine(optim, steps, .warmup = steps, .final_factor = 1);
}

static rl_schedule_point one_cycle_at(const rl_schedule *self, double step) {
    const reel_one_cycle_options *o = &self->one_cycle;
    double peak = o->pct_start * (double)self->steps - 1, end = (double)self->steps - 1,
           first = 1 / o->div_factor;
    rl_schedule_point point;
    if (step <= peak || peak == end)
        point = (rl_schedule_point){anneal(first, 1, step, 0, peak),
                                    anneal(o->max_momentum, o->base_momentum, step, 0, peak)};
    else
        point = (rl_schedule_point){anneal(1, first / o->final_div_factor, step, peak, end),
                                    anneal(o->base_momentum, o->max_momentum, step, peak, end)};
    if (!o->cycle_momentum) point.momentum = REEL_INHERIT;
    return point;
}

reel_schedule reel_one_cycle_with(reel_optim optim, int64_t steps,
                                  const reel_one_cycle_options *options) {
    RL_READ_OPTIONS(reel_one_cycle_options, o, REEL_ONE_CYCLE_DEFAULTS_, options);
    if (!RL_REQUIRE(o.pct_start >= 0 && o.pct_start <= 1, REEL_ERROR_ARGUMENT,
                    "pct_start must be from 0 to 1, not %g", o.pct_start) ||
        !RL_REQUIRE(o.div_factor > 0 && o.final_div_factor > 0, REEL_ERROR_ARGUMENT,
                    "div_factor (%g) and final_div_factor (%g) must be above 0", o.div_factor,
                    o.final_div_factor) ||
        !RL_REQUIRE(o.base_momentum >= 0 && o.base_momentum < 1 && o.max_momentum >= 0 &&
                        o.max_momentum < 1,
                    REEL_ERROR_ARGUMENT,
                    "base_momentum (%g) and max_momentum (%g) must be at least 0 and below 1",
                    o.base_momentum, o.max_momentum))
        return rl_invalid;
    return attach(optim, (rl_schedule){.at = one_cycle_at, .steps = steps, .one_cycle = o});
}

RL_DEFINE_DEFAULTS(reel_cosine_defaults, reel_cosine_options, REEL_NO_DEFAULTS_)
RL_DEFINE_DEFAULTS(reel_one_cycle_defaults, reel_one_cycle_options, REEL_ONE_CYCLE_DEFAULTS_)
