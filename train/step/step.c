/* A step: a way back, and then attempts until one succeeds or no remedy is left. */
#include "autograd/pin.h"
#include "base/log.h"
#include "base/options.h"
#include "train/step/stepper.h"

#include <inttypes.h>
#include <reel/random.h>

/* All that changes before the update. The update is all or nothing, so weights and moments need no
 * copy, unless a step function makes several. */
static reel_snapshot way_back(const rl_stepper *self) {
    const reel_stepper_options *o = &self->options;
    reel_snapshot before = reel_snapshot_new();
    reel_snapshot_add(before, o->loader);
    reel_snapshot_add(before, reel_current_rng());
    reel_snapshot_add(before, self->buffers);
    if (o->amp) reel_snapshot_add(before, o->amp);
    for (int i = 0; i < self->guarded.count; i++) reel_snapshot_add(before, self->guarded.items[i]);
    if (o->undo_updates) reel_snapshot_add(before, self->parameters);
    for (int i = 0; o->undo_updates && i < self->optims.count; i++)
        reel_snapshot_add(before, self->optims.items[i]);
    return reel_ok() ? before : NULL;
}

static void warn_if_split_matters(const rl_training_step *step) {
    rl_stepper *self = step->stepper;
    if (self->has_warned || self->micro_batches == self->options.micro_batches || !step->before ||
        step->report.dropped || !self->options.optim)
        return;
    bool statistics = reel_snapshot_changed(step->before, self->buffers),
         dropout = reel_snapshot_changed(step->before, reel_current_rng());
    self->has_warned = statistics || dropout;
    if (self->has_warned)
        rl_log(REEL_LOG_WARNING, "the update differs from that of the whole batch, since %s%s%s",
               statistics ? "batch statistics are now those of each micro-batch" : "",
               statistics && dropout ? ", and " : "",
               dropout ? "random numbers, such as dropout's, are drawn for each micro-batch" : "");
}

static void check_state(const rl_stepper *self, const reel_stepper_step_options *asked) {
    RL_REQUIRE(self->micro_batches >= 1 && self->micro_batches <= RL_MAX_MICRO_BATCHES,
               REEL_ERROR_FORMAT, "the stepper was restored to %" PRId64 " micro-batches",
               self->micro_batches);
    RL_REQUIRE(self->options.optim || !asked->grad_norm, REEL_ERROR_ARGUMENT,
               "the gradient norm is that of .optim, and the stepper has none");
}

/* A rank that comes with an error still makes an attempt, so that the others hear of it. */
static void run(rl_training_step *step) {
    rl_stepper *self = step->stepper;
    reel_scope scope = reel_scope_open();
    reel_stepper_device(self->object.handle);
    reel_slot_set(self->loss, NULL);
    step->updates = rl_count_updates(self);
    step->micro_batches = self->micro_batches;
    if (rl_recovers(self)) step->before = way_back(self);
    do rl_attempt(step);
    while (!reel_ok() && rl_recovers(self) && rl_recover(step));
    if (reel_ok()) warn_if_split_matters(step);
    reel_scope_close(scope);
}

reel_step_report reel_stepper_step_with(reel_stepper stepper,
                                        const reel_stepper_step_options *options) {
    RL_PIN(stepper);
    RL_READ_OPTIONS(reel_stepper_step_options, asked, REEL_NO_DEFAULTS_, options);
    rl_stepper *self = rl_lookup(stepper, &rl_stepper_class);
    if (!self) return (reel_step_report){.loss = rl_invalid};
    check_state(self, &asked);
    reel_optim optim = self->options.optim;
    int64_t steps = optim ? reel_optim_steps(optim) : 0;
    rl_training_step step = {self, .stage = RL_UPDATING};
    if (asked.grad_norm && optim) reel_optim_track_grad_norm(optim, true);
    run(&step);
    if (asked.grad_norm && optim) reel_optim_track_grad_norm(optim, false);

    reel_step_report report = step.report;
    report.applied = optim && reel_optim_steps(optim) > steps;
    report.loss = reel_slot_get(self->loss);
    reel_slot_set(self->loss, NULL);
    bool was_updated = report.applied || (self->options.loss && !report.dropped);
    if (asked.grad_norm && was_updated) report.grad_norm = reel_optim_last_grad_norm(optim);
    return report;
}

RL_DEFINE_DEFAULTS(reel_stepper_step_defaults, reel_stepper_step_options, REEL_NO_DEFAULTS_)
