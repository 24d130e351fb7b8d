/* A tracer's life, and the way forward. */
#include "diff/record/tracer.h"

#include "amp/amp.h"
#include "diff/compare/precision.h"

#include <reel/ops.h>
#include <string.h>

const char *rl_index_name(int index) {
    static const char *const names[] = {"0", "1", "2", "3", "4", "5", "6", "7"};
    _Static_assert(RL_COUNT(names) >= RL_MAX(REEL_OP_MAX_INPUTS, REEL_OP_MAX_OUTPUTS), "too few");
    return names[index];
}

reel_scope rl_tracer_enter(void) {
    reel_scope scope = rl_scope_enter_plain(NULL);
    if (scope.id) rl_settings_now()->observers = NULL;
    return scope;
}

/* What a loss scale has kept from flushing to zero must not flush when it is divided out. */
void rl_tracer_emit(const rl_tracer *tracer, rl_trace_entry entry, reel_tensor value) {
    reel_scope scope = rl_tracer_enter();
    entry.shape = reel_shape_of(value);
    entry.dtype = reel_dtype_of(value);
    entry.value = reel_detach(value);
    if (entry.loss_scale != 1)
        entry.value = reel_div(rl_in_dtype(entry.value, rl_compute_dtype(entry.dtype)),
                               reel_scalar(entry.loss_scale));
    if (reel_ok()) tracer->client.take(tracer->client.context, &entry);
    rl_scope_leave(scope);
}

/* The part that is called, or -1 if this call is not the run's own: it is another thread's, or
 * backward is computing a module again. */
static int part_called(const rl_tracer *self, const reel_module_call *call) {
    if (!pthread_equal(self->thread, pthread_self()) || self->in_pass ||
        rl_settings_now()->replaying ||
        (self->client.skips_eval && !self->anatomy.parts.items[0].module->training))
        return -1;
    return rl_index_find(&self->anatomy.place_of, rl_module_use(call->module));
}

static void note_precision(rl_tracer *self) {
    const rl_cast_policy *policy = rl_settings_now()->autocast;
    reel_dtype format = policy && policy->object.class == &rl_amp_class
                            ? reel_amp_dtype(policy->object.handle)
                            : REEL_F32;
    if (format != REEL_F32 && format != REEL_F64)
        self->precision = rl_diff_coarser(self->precision, format);
}

static int first_place_of(const reel_tensor *tensors, int count, reel_tensor x) {
    for (int i = 0; i < count; i++)
        if (tensors[i] == x) return i;
    return -1;
}

static rl_trace_entry entry_of_call(const rl_tracer *self, int part, rl_role role, int index) {
    rl_trace_entry entry =
        rl_entry_of(&self->anatomy.parts.items[part], RL_FORWARD, role, rl_index_name(index));
    entry.call = self->traced[part].calls;
    entry.in_eval =
        part == 0 && role == RL_ROLE_INPUT && !self->anatomy.parts.items[0].module->training;
    return entry;
}

static void enter_module(void *context, reel_module_call *call) {
    rl_tracer *self = context;
    int part = part_called(self, call);
    if (part < 0) return;
    note_precision(self);
    rl_traced_part *traced = &self->traced[part];
    memcpy(traced->given, call->in, (size_t)call->inputs * sizeof(reel_tensor));
    for (int i = 0; i < call->inputs; i++) {
        int first = first_place_of(traced->given, i, call->in[i]);
        traced->terminal[i] = -1;
        if (first >= 0) call->in[i] = call->in[first];
        if (first >= 0 || !call->in[i]) continue;
        rl_trace_entry entry = entry_of_call(self, part, RL_ROLE_INPUT, i);
        rl_tracer_emit(self, entry, call->in[i]);
        if (self->client.feed) call->in[i] = rl_tracer_feed(self, &entry, call->in[i]);
        traced->terminal[i] = rl_tracer_await(
            self, (rl_terminal){RL_ROLE_INPUT_GRAD, part, traced->calls, i}, call->in[i]);
    }
    traced->began = rl_tape_sequence();
}

/* An input that is passed on leaves as it came, since its gradient includes that of its other uses.
 */
static void pass_input_on(rl_tracer *self, int part, int input, reel_tensor *out) {
    rl_traced_part *traced = &self->traced[part];
    int old = traced->terminal[input];
    *out = traced->given[input];
    if (old < 0) return;
    self->terminals.items[old].upto = 0; /* no sender counts */
    traced->terminal[input] = -1;
    rl_tracer_await(
        self, (rl_terminal){RL_ROLE_INPUT_GRAD, part, traced->calls, input, .is_passed_on = true},
        *out);
}

static void leave_by(rl_tracer *self, int part, const reel_module_call *call, int index) {
    rl_trace_entry entry = entry_of_call(self, part, RL_ROLE_OUTPUT, index);
    reel_tensor *out = &call->out[index];
    rl_tracer_emit(self, entry, *out);
    int input = first_place_of(call->in, call->inputs, *out);
    if (input >= 0)
        pass_input_on(self, part, input, out);
    else if (self->client.feed)
        *out = rl_tracer_feed(self, &entry, *out);
    rl_tracer_await(self,
                    (rl_terminal){RL_ROLE_OUTPUT_GRAD, part, entry.call, index,
                                  .after = rl_tape_sequence(), .upto = UINT64_MAX,
                                  .is_passed_on = input >= 0},
                    *out);
}

static void leave_module(void *context, reel_module_call *call) {
    rl_tracer *self = context;
    int part = part_called(self, call);
    if (part < 0) return;
    rl_traced_part *traced = &self->traced[part];
    for (int i = 0; i < call->inputs; i++) {
        if (traced->terminal[i] < 0) continue;
        rl_terminal *terminal = &self->terminals.items[traced->terminal[i]];
        terminal->after = traced->began;
        terminal->upto = rl_tape_sequence();
    }
    reel_tensor made[REEL_OP_MAX_OUTPUTS];
    for (int i = 0; i < call->outputs && reel_ok(); i++) {
        made[i] = call->out[i];
        int first = first_place_of(made, i, made[i]);
        if (first >= 0)
            call->out[i] = call->out[first];
        else
            leave_by(self, part, call, i);
    }
    traced->calls++;
}

static void take_state_item(void *context, const rl_state_item *item) {
    if (!item->is_untouched) rl_tracer_emit(context, item->entry, item->entry.value);
}

void rl_tracer_take_state(rl_tracer *tracer, rl_phase phase) {
    rl_anatomy_visit_state(&tracer->anatomy, phase, take_state_item, tracer);
}

void rl_tracer_next_step(rl_tracer *tracer) {
    for (int i = 0; i < tracer->terminals.count; i++) {
        const rl_terminal *terminal = &tracer->terminals.items[i];
        if (terminal->sequence == 0) rl_node_drop(terminal->edge.node);
    }
    tracer->terminals.count = 0;
    rl_index_free(&tracer->newest_at);
    for (int i = 0; tracer->traced && i < tracer->anatomy.parts.count; i++)
        tracer->traced[i].calls = 0;
    for (int i = 0; tracer->passes && i < tracer->anatomy.tensors.count; i++) tracer->passes[i] = 0;
    tracer->precision = REEL_AUTO;
}

void rl_tracer_stop(rl_tracer *tracer) {
    if (!tracer || !tracer->traced) return;
    rl_tap_remove(&tracer->tap);
    rl_tracer_next_step(tracer);
    for (int i = 0; i < tracer->anatomy.parts.count; i++) {
        rl_module *module = tracer->anatomy.parts.items[i].module;
        const rl_traced_part *traced = &tracer->traced[i];
        for (int j = 0; j < RL_COUNT(traced->hooks); j++)
            if (traced->hooks[j]) rl_hooks_remove(&module->hooks, traced->hooks[j]);
        module->recomputes |= traced->recomputed;
    }
    free(tracer->traced);
    tracer->traced = NULL;
}

static void destroy(void *object) {
    rl_tracer *self = object;
    rl_tracer_stop(self);
    rl_anatomy_free(&self->anatomy);
    rl_index_free(&self->leaf_of);
    free(self->terminals.items);
    free(self->passes);
}

/* A second run of a module would have to be fed again, and gives the same bits as none. */
static void attach(rl_tracer *self, int index) {
    const rl_part *part = &self->anatomy.parts.items[index];
    rl_traced_part *traced = &self->traced[index];
    if (self->client.feed) {
        traced->recomputed = part->module->recomputes;
        part->module->recomputes = false;
    }
    if (!part->chosen && index > 0) return;
    rl_hooks *hooks = &part->module->hooks;
    traced->hooks[0] = rl_hooks_add(hooks, RL_ON_ENTRY, (void (*)(void))enter_module, self);
    traced->hooks[1] = rl_hooks_add(hooks, RL_ON_EXIT, (void (*)(void))leave_module, self);
}

rl_tracer *rl_tracer_new(reel_module model, rl_diff_names *names, rl_tracer_client client) {
    static const rl_class tracer_class = {"tracer", destroy};
    rl_tracer *self = rl_object_new(&tracer_class, sizeof *self);
    if (!self || !rl_anatomy_read(model, names, &self->anatomy)) return NULL;
    self->tap.hear = rl_tracer_hear;
    self->client = client;
    self->thread = pthread_self();
    self->passes = rl_calloc((size_t)self->anatomy.tensors.count + 1, sizeof *self->passes);
    self->traced = rl_calloc((size_t)self->anatomy.parts.count, sizeof *self->traced);
    for (int i = 0; self->traced && i < self->anatomy.parts.count && reel_ok(); i++)
        attach(self, i);
    rl_tap_add(&self->tap);
    if (!reel_ok()) rl_tracer_stop(self);
    return reel_ok() ? self : NULL;
}
