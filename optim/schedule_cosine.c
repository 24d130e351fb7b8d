/* Schedules that are made of half cosine waves. */
#include "base/options.h"
#include "optim/schedule.h"

/* The share of the way from `begin` to `end` that is left at `t`, along a line or a half wave. */
static double left_at(double t, double begin, double end, bool linear) {
    if (t >= end) return 0;
    return linear ? (end - t) / (end - begin) : (1 + cos(M_PI * (t - begin) / (end - begin))) / 2;
}

static double between(double from, double to, double left) { return to + (from - to) * left; }

static double cosine_at(const rl_schedule *self, int64_t t) {
    double warmup = (double)self->cosine.warmup_steps;
    if (t < self->cosine.warmup_steps) return (double)(t + 1) / warmup;
    return between(1, self->cosine.final_factor,
                   left_at((double)t, warmup, (double)self->steps, false));
}

reel_schedule reel_cosine_lr_with(reel_optim optim, int64_t steps,
                                  const reel_cosine_lr_options *options) {
    RL_READ_OPTIONS(reel_cosine_lr_options, o, REEL_NO_DEFAULTS_, options);
    if (!rl_check_length(steps) || !rl_check_setting("final_factor", o.final_factor) ||
        !RL_REQUIRE(o.warmup_steps >= 0 && o.warmup_steps <= steps, REEL_ERROR_ARGUMENT,
                    "the warmup must be from 0 to the schedule's %" PRId64 " steps, not %" PRId64,
                    steps, o.warmup_steps))
        return rl_invalid;
    return rl_attach_schedule(optim,
                              (rl_schedule){.factor = cosine_at, .steps = steps, .cosine = o});
}

reel_schedule reel_warmup_lr(reel_optim optim, int64_t steps) {
    return reel_cosine_lr(optim, steps, .warmup_steps = steps, .final_factor = 1);
}

static double restarts_at(const rl_schedule *self, int64_t t) {
    double growth = (double)self->restarts.t_mult, length = (double)self->steps;
    double within = (double)(growth == 1 ? t % self->steps : t);
    while (within >= length) {
        within -= length;
        length *= growth;
    }
    return between(1, self->restarts.final_factor, left_at(within, 0, length, false));
}

reel_schedule reel_cosine_restarts_lr_with(reel_optim optim, int64_t steps,
                                           const reel_cosine_restarts_lr_options *options) {
    RL_READ_OPTIONS(reel_cosine_restarts_lr_options, o, REEL_COSINE_RESTARTS_LR_DEFAULTS_, options);
    if (!rl_check_length(steps) || !rl_check_at_least("t_mult", o.t_mult, 1) ||
        !rl_check_setting("final_factor", o.final_factor))
        return rl_invalid;
    return rl_attach_schedule(optim,
                              (rl_schedule){.factor = restarts_at, .steps = steps, .restarts = o});
}

static rl_schedule_point one_cycle_at(const rl_schedule *self, int64_t t, int group) {
    (void)group;
    const reel_one_cycle_lr_options *o = &self->one_cycle;
    double peak = o->pct_start * (double)self->steps - 1, end = (double)self->steps - 1;
    double first = 1 / o->div_factor, now = fmin((double)t, end);
    /* The curve passes through these. Without a third phase, the second has no length. */
    struct {
        double t, factor, momentum;
    } knots[] = {
        {0, first, o->max_momentum},
        {peak, 1, o->base_momentum},
        {2 * peak, first, o->max_momentum},
        {end, first / o->final_div_factor, o->max_momentum},
    };
    if (!o->three_phase) knots[2] = knots[1];
    int to = 1;
    while (to < 3 && now > knots[to].t) to++;
    double left = left_at(now, knots[to - 1].t, knots[to].t, o->linear);
    return (rl_schedule_point){between(knots[to - 1].factor, knots[to].factor, left),
                               o->cycle_momentum
                                   ? between(knots[to - 1].momentum, knots[to].momentum, left)
                                   : REEL_INHERIT};
}

reel_schedule reel_one_cycle_lr_with(reel_optim optim, int64_t steps,
                                     const reel_one_cycle_lr_options *options) {
    RL_READ_OPTIONS(reel_one_cycle_lr_options, o, REEL_ONE_CYCLE_LR_DEFAULTS_, options);
    if (!rl_check_length(steps) || !rl_check_share("pct_start", o.pct_start) ||
        !RL_REQUIRE(o.div_factor > 0 && o.final_div_factor > 0, REEL_ERROR_ARGUMENT,
                    "div_factor (%g) and final_div_factor (%g) must be above 0", o.div_factor,
                    o.final_div_factor) ||
        !rl_check_below_1("base_momentum", o.base_momentum) ||
        !rl_check_below_1("max_momentum", o.max_momentum))
        return rl_invalid;
    double most = o.cycle_momentum ? fmax(o.base_momentum, o.max_momentum) : 0;
    return rl_attach_schedule(
        optim, (rl_schedule){
                   .point = one_cycle_at, .steps = steps, .most_momentum = most, .one_cycle = o});
}

RL_DEFINE_DEFAULTS(reel_cosine_lr_defaults, reel_cosine_lr_options, REEL_NO_DEFAULTS_)
RL_DEFINE_DEFAULTS(reel_cosine_restarts_lr_defaults, reel_cosine_restarts_lr_options,
                   REEL_COSINE_RESTARTS_LR_DEFAULTS_)
RL_DEFINE_DEFAULTS(reel_one_cycle_lr_defaults, reel_one_cycle_lr_options,
                   REEL_ONE_CYCLE_LR_DEFAULTS_)
