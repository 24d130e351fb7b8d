#include "diff/live/side.h"

#include "amp/amp.h"
#include "autograd/finite.h"
#include "diff/record/tracer.h"
#include "nn/module.h"

#include <reel/ops.h>
#include <reel/random.h>

/* One attempt at a step. */
typedef struct attempt {
    const rl_side *side;
    const rl_reference *reference;
    rl_tracer *tracer;
    rl_trace *trace, *previous, *filling;
} attempt;

/* Without an optimizer, the weights are not the result of an update. */
static void keep(void *context, const rl_trace_entry *entry) {
    const attempt *self = context;
    if (self->filling == self->trace && entry->phase == RL_UPDATE &&
        entry->role == RL_ROLE_PARAMETER && !self->side->optim)
        return;
    rl_trace_entry kept = *entry;
    reel_tensor here = rl_on_device(entry->value, rl_cpu());
    kept.value = reel_materialize(here == entry->value ? rl_copy(here) : here);
    if (reel_ok()) rl_trace_add(self->filling, &kept);
}

static reel_tensor feed(void *context, const rl_trace_entry *key) {
    return rl_reference_value(((const attempt *)context)->reference, key);
}

/* As in a recording: only the first step has a start, and the rest follow a previous update. */
static void begin_traces(attempt *self, int64_t step) {
    rl_tracer_next_step(self->tracer);
    self->trace = rl_trace_new(step);
    self->previous = step > 0 ? rl_trace_new(step - 1) : NULL;
    self->filling = step > 0 ? self->previous : self->trace;
    rl_tracer_take_state(self->tracer, step > 0 ? RL_UPDATE : RL_START);
    self->filling = self->trace;
}

/* The reference's gradients are then not finite, and say nothing. */
static bool follows_skipped_step(const attempt *self) {
    return self->reference && self->reference->step->skipped;
}

void rl_side_backward(const rl_side *side, reel_tensor loss) {
    if (!reel_ok() || !reel_requires_grad(loss)) return;
    if (side->amp)
        reel_amp_backward(side->amp, loss);
    else
        reel_backward(loss);
}

static void run_passes(const attempt *self, int64_t step) {
    const rl_side *side = self->side;
    const reel_diff_models_options *options = side->options;
    reel_scope scope = rl_scope_enter();
    reel_use_rng(reel_rng_new(options->seed + (uint64_t)step));
    reel_autocast(side->amp);
    if (scope.id) rl_settings_now()->no_grad = follows_skipped_step(self);
    reel_zero_grad(reel_parameters(side->model));
    if (options->loss && reel_ok()) {
        reel_tensor loss = options->loss(options->context, side->model, step);
        if (RL_REQUIRE(loss, REEL_ERROR_ARGUMENT, "the function given as .loss returned NULL"))
            rl_side_backward(side, loss);
    } else if (self->reference) {
        rl_side_replay(side, self->reference->step);
    } else {
        rl_side_probe(side, step);
    }
    rl_scope_leave(scope);
}

/* No loss scale helps if the model's output is at fault. */
static bool has_overflowed(const rl_trace *trace) {
    for (int i = 0; i < trace->entries.count; i++) {
        const rl_trace_entry *entry = &trace->entries.items[i];
        bool is_result = entry->role == RL_ROLE_OUTPUT && !*entry->module;
        if ((is_result || entry->phase == RL_BACKWARD) && !rl_all_finite(entry->value))
            return !is_result;
    }
    return false;
}

/* Lowers a dynamic loss scale that was too high, and takes back what the attempt did to buffers. */
static bool backs_off(const attempt *self) {
    rl_amp *amp = self->side->amp ? rl_use(self->side->amp, &rl_amp_class) : NULL;
    if (!amp || amp->options.scaling != REEL_SCALING_DYNAMIC ||
        amp->scale * amp->options.backoff_factor < RL_MAX(amp->options.min_scale, 1) ||
        !has_overflowed(self->trace))
        return false;
    amp->scale *= amp->options.backoff_factor;
    amp->good_steps = 0;
    rl_reference before;
    if (rl_reference_read(NULL, (rl_diff_side){self->trace, self->previous}, &before))
        rl_reference_restore(&before, &self->tracer->anatomy);
    rl_reference_free(&before);
    return reel_ok();
}

static void update(const attempt *self) {
    const rl_side *side = self->side;
    bool applied = !follows_skipped_step(self);
    if (applied && side->optim)
        applied = side->amp ? reel_amp_step(side->amp, side->optim) : reel_optim_step(side->optim);
    reel_zero_grad(reel_parameters(side->model));
    rl_tracer_take_state(self->tracer, RL_UPDATE);
    if (!reel_ok()) return;
    self->trace->skipped = !applied;
    self->trace->precision = self->tracer->precision;
}

/* Leaves the traces of the last attempt held. */
static void run_attempts(attempt *self, int64_t step) {
    for (bool again = true; again;) {
        reel_scope scope = rl_scope_enter();
        begin_traces(self, step);
        run_passes(self, step);
        again = backs_off(self);
        if (!again) {
            update(self);
            rl_hold(self->trace);
            rl_hold(self->previous);
        }
        rl_scope_leave(scope);
    }
}

static bool copies_before(const rl_side *side, int64_t step) {
    reel_diff_copy copy = side->options->copy;
    return copy == REEL_COPY_EVERY_STEP || (copy == REEL_COPY_ONCE && step == 0);
}

rl_diff_side rl_side_step(const rl_side *side, int64_t step, const rl_reference *reference) {
    attempt self = {side, reference};
    bool was_fusing = rl_fusion_is_on(), is_fed = reference && side->options->single_step;
    reel_scope scope = rl_scope_enter();
    reel_use_device(rl_module_device(side->model, reel_default_device()));
    reel_set_fusion(was_fusing && !side->unfused);
    self.tracer =
        rl_tracer_new(side->model, NULL, (rl_tracer_client){keep, is_fed ? feed : NULL, &self});
    if (self.tracer && side->optim) rl_anatomy_add_optim(&self.tracer->anatomy, side->optim);
    if (self.tracer && reference && copies_before(side, step))
        rl_reference_restore(reference, &self.tracer->anatomy);
    if (self.tracer) run_attempts(&self, step);
    rl_tracer_stop(self.tracer);
    reel_set_fusion(was_fusing);
    rl_scope_leave(scope);

    rl_trace *traces[] = {self.trace, self.previous};
    for (int i = 0; i < RL_COUNT(traces); i++) {
        if (traces[i]) rl_scope_hold(traces[i]);
        rl_drop(traces[i]);
    }
    return reel_ok() ? (rl_diff_side){self.trace, self.previous} : (rl_diff_side){0};
}
