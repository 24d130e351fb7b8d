/* The way forward: each call's inputs and outputs are handed on, and their gradients awaited. */
#include "amp/amp.h"
#include "diff/compare/precision.h"
#include "diff/record/tracer.h"

#include <string.h>

static bool is_training(const rl_tracer *self) {
    return self->anatomy.parts.items[0].module->training;
}

/* The part that is called, or -1 if this call is not the run's own: it is another thread's, or
 * backward is computing a module again. */
static int part_called(const rl_tracer *self, const reel_module_call *call) {
    if (!pthread_equal(self->thread, pthread_self()) || self->in_pass ||
        rl_settings_now()->replaying || (self->client.skips_eval && !is_training(self)))
        return -1;
    return rl_index_find(&self->anatomy.place_of, rl_module_use(call->module));
}

static void note_format(rl_tracer *self, reel_dtype format) {
    if (format != REEL_F32 && format != REEL_F64)
        self->precision = rl_diff_coarser(self->precision, format);
}

/* No tensor's dtype shows fp8, TF32, or a narrow op between wide ones. */
static void note_precision(rl_tracer *self) {
    const rl_cast_policy *hooks = rl_settings_now()->autocast;
    if (!hooks || hooks->object.class != &rl_amp_class) return;
    const rl_amp *amp = (const rl_amp *)hooks;
    if (amp->options.autocast || amp->options.dtype == REEL_TF32)
        note_format(self, amp->options.dtype);
    for (int i = 0; amp->policy && i < amp->policy->overrides.count; i++)
        note_format(self, amp->policy->overrides.items[i].dtype);
}

static int first_place_of(const reel_tensor *tensors, int count, reel_tensor x) {
    for (int i = 0; i < count; i++)
        if (tensors[i] == x) return i;
    return -1;
}

static rl_trace_entry entry_of(const rl_tracer *self, const rl_open_call *open, rl_role role,
                               int index) {
    rl_trace_entry entry =
        rl_entry_of(&self->anatomy.parts.items[open->part], RL_FORWARD, role, rl_index_name(index));
    entry.call = open->call;
    entry.in_eval = open->part == 0 && role == RL_ROLE_INPUT && !is_training(self);
    return entry;
}

void rl_tracer_enter_module(void *context, reel_module_call *call) {
    rl_tracer *self = context;
    int part = part_called(self, call);
    if (part < 0) return;
    note_precision(self);
    rl_open_call open = {part, self->traced[part].calls++};
    memcpy((void *)open.given, (void *)call->in, (size_t)call->inputs * sizeof(reel_tensor));
    for (int i = 0; i < call->inputs; i++) {
        int first = first_place_of(open.given, i, call->in[i]);
        open.terminal[i] = -1;
        if (first >= 0) call->in[i] = call->in[first];
        if (first >= 0 || !call->in[i]) continue;
        rl_trace_entry entry = entry_of(self, &open, RL_ROLE_INPUT, i);
        rl_tracer_emit(self, entry, call->in[i]);
        if (self->client.feed) call->in[i] = rl_tracer_feed(self, &entry, call->in[i]);
        open.terminal[i] = rl_tracer_await(
            self, (rl_terminal){RL_ROLE_INPUT_GRAD, part, open.call, i}, call->in[i]);
    }
    open.began = rl_tape_sequence();
    (void)RL_PUSH(self->open, open);
}

/* It leaves as it came, and not as it was fed, since its gradient includes that of its other uses.
 */
static reel_tensor pass_input_on(rl_tracer *self, const rl_open_call *open, int input) {
    if (open->terminal[input] >= 0) {
        self->terminals.items[open->terminal[input]].upto = 0; /* no sender counts */
        rl_tracer_await(
            self,
            (rl_terminal){RL_ROLE_INPUT_GRAD, open->part, open->call, input, .is_passed_on = true},
            open->given[input]);
    }
    return open->given[input];
}

static void leave_by(rl_tracer *self, const rl_open_call *open, const reel_module_call *call,
                     int index) {
    rl_trace_entry entry = entry_of(self, open, RL_ROLE_OUTPUT, index);
    reel_tensor *out = &call->out[index];
    rl_tracer_emit(self, entry, *out);
    int input = first_place_of(call->in, call->inputs, *out);
    if (input >= 0)
        *out = pass_input_on(self, open, input);
    else if (self->client.feed)
        *out = rl_tracer_feed(self, &entry, *out);
    rl_tracer_await(self,
                    (rl_terminal){RL_ROLE_OUTPUT_GRAD, open->part, open->call, index,
                                  .after = rl_tape_sequence(), .upto = UINT64_MAX,
                                  .is_passed_on = input >= 0},
                    *out);
}

/* Calls that failed within this one are still listed. NULL if it began before the step did. */
static const rl_open_call *close_call(rl_tracer *self, int part) {
    for (int depth = self->open.count - 1; depth >= 0; depth--) {
        if (self->open.items[depth].part != part) continue;
        self->open.count = depth;
        return &self->open.items[depth];
    }
    return NULL;
}

void rl_tracer_leave_module(void *context, reel_module_call *call) {
    rl_tracer *self = context;
    int part = part_called(self, call);
    const rl_open_call *open = part < 0 ? NULL : close_call(self, part);
    if (!open) return;
    for (int i = 0; i < call->inputs; i++) {
        if (open->terminal[i] < 0) continue;
        rl_terminal *terminal = &self->terminals.items[open->terminal[i]];
        terminal->after = open->began;
        terminal->upto = rl_tape_sequence();
    }
    reel_tensor made[REEL_OP_MAX_OUTPUTS];
    for (int i = 0; i < call->outputs && reel_ok(); i++) {
        made[i] = call->out[i];
        int first = first_place_of(made, i, made[i]);
        if (first >= 0)
            call->out[i] = call->out[first];
        else
            leave_by(self, open, call, i);
    }
}
