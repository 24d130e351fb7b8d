/* A tracer's life. */
#include "diff/record/tracer.h"

#include <reel/ops.h>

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

static void take_state_item(void *context, const rl_state_item *item) {
    if (!item->is_untouched) rl_tracer_emit(context, item->entry, item->entry.value);
}

void rl_tracer_take_state(rl_tracer *tracer, rl_phase phase) {
    rl_anatomy_visit_state(&tracer->anatomy, phase, take_state_item, tracer);
}

void rl_tracer_next_step(rl_tracer *tracer) {
    for (int i = 0; i < tracer->terminals.count; i++) {
        const rl_terminal *terminal = &tracer->terminals.items[i];
        rl_drop(terminal->sum);
        if (terminal->sequence == 0) rl_node_drop(terminal->edge.node);
    }
    tracer->terminals.count = tracer->open.count = tracer->waiting = 0;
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
    free(self->open.items);
    free(self->terminals.items);
    free(self->passes);
}

/* A second run of a module would have to be fed again, and gives the same bits as none. */
static void attach(rl_tracer *self, int index) {
    const rl_model_part *part = &self->anatomy.parts.items[index];
    rl_traced_part *traced = &self->traced[index];
    if (self->client.feed) {
        traced->recomputed = part->module->recomputes;
        part->module->recomputes = false;
    }
    if (!part->chosen && index > 0) return;
    rl_hooks *hooks = &part->module->hooks;
    traced->hooks[0] =
        rl_hooks_add(hooks, RL_ON_ENTRY, (void (*)(void))rl_tracer_enter_module, self);
    traced->hooks[1] =
        rl_hooks_add(hooks, RL_ON_EXIT, (void (*)(void))rl_tracer_leave_module, self);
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
