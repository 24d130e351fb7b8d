/* The way back: each terminal sums what is sent to it, until the pass has gone by. */
#include "diff/record/tracer.h"

#include <reel/ops.h>

int rl_tracer_await(rl_tracer *tracer, rl_terminal terminal, reel_tensor x) {
    const rl_tensor *tensor = rl_tensor_use(x);
    if (!tensor || !reel_is_grad_enabled() || !rl_tensor_requires_grad(tensor)) return -1;
    rl_node *node = tensor->source.node;
    terminal.edge = tensor->source;
    terminal.sequence = node->sequence;
    terminal.made = rl_tape_sequence();
    terminal.older = rl_index_find(&tracer->newest_at, node);
    if (!RL_PUSH(tracer->terminals, terminal)) return -1;
    if (node->sequence == 0) rl_node_hold(node);
    rl_index_put(&tracer->newest_at, node, tracer->terminals.count - 1);
    return tracer->terminals.count - 1;
}

rl_trace_entry rl_terminal_entry(const rl_tracer *tracer, const rl_terminal *terminal) {
    rl_trace_entry entry = rl_entry_of(&tracer->anatomy.parts.items[terminal->part], RL_BACKWARD,
                                       terminal->role, rl_index_name(terminal->index));
    entry.call = terminal->call;
    entry.pass = terminal->passes;
    entry.loss_scale = rl_settings_now()->loss_scale;
    return entry;
}

static void begin_pass(rl_tracer *self) {
    self->in_pass = true;
    self->waiting = self->terminals.count;
    /* Moving or converting a model gives its parameters new leaves. */
    rl_index_free(&self->leaf_of);
    for (int i = 0; i < self->anatomy.tensors.count; i++) {
        const rl_part_tensor *own = &self->anatomy.tensors.items[i];
        if (own->chosen && own->role == RL_ROLE_PARAMETER)
            rl_index_put(&self->leaf_of, own->tensor->source.node, i);
    }
}

/* NULL if there is none, or if it was at an earlier node with the same address. */
static rl_terminal *at_node(const rl_tracer *self, const rl_node *node, int place) {
    rl_terminal *terminal = place < 0 ? NULL : &self->terminals.items[place];
    return terminal && terminal->sequence == node->sequence ? terminal : NULL;
}

static rl_terminal *newest_at(const rl_tracer *self, const rl_node *node) {
    return at_node(self, node, rl_index_find(&self->newest_at, node));
}

static bool counts(const rl_terminal *terminal, const rl_tap_event *sent) {
    return terminal->edge.output == sent->edge.output &&
           (terminal->is_passed_on ||
            (sent->sender > terminal->after && sent->sender <= terminal->upto));
}

/* What is sent to a leaf may be the leaf's own memory, which other ranks are about to add to. */
static void add_sent(const rl_tracer *self, const rl_tap_event *sent) {
    const rl_node *node = sent->edge.node;
    for (rl_terminal *t = newest_at(self, node); t; t = at_node(self, node, t->older)) {
        if (!counts(t, sent)) continue;
        reel_scope scope = rl_tracer_enter();
        reel_tensor share = reel_detach(node->op ? sent->gradient : rl_copy(sent->gradient));
        rl_tensor *before = t->sum;
        t->sum = rl_hold(rl_tensor_use(before ? reel_add(rl_handle_of(before), share) : share));
        rl_drop(before);
        rl_scope_leave(scope);
    }
}

static void complete(const rl_tracer *self, rl_terminal *terminal) {
    if (!terminal->sum) return;
    if (reel_ok())
        rl_tracer_emit(self, rl_terminal_entry(self, terminal), rl_handle_of(terminal->sum));
    rl_drop(terminal->sum);
    terminal->sum = NULL;
    terminal->passes++;
}

static void complete_passed_on(const rl_tracer *self, const rl_node *node) {
    for (rl_terminal *t = newest_at(self, node); t; t = at_node(self, node, t->older))
        if (t->is_passed_on) complete(self, t);
}

/* In the reverse of the order of the way forward, so that a cause comes before its effects. */
static void reach(rl_tracer *self, const rl_node *node) {
    for (; self->waiting > 0; self->waiting--) {
        rl_terminal *terminal = &self->terminals.items[self->waiting - 1];
        if (terminal->made < node->sequence) break;
        if (!terminal->is_passed_on || terminal->sequence == node->sequence)
            complete(self, terminal);
    }
    complete_passed_on(self, node);
}

static void complete_leaf(rl_tracer *self, rl_tap_event *event) {
    int place = rl_index_find(&self->leaf_of, event->edge.node);
    if (place < 0) return;
    const rl_part_tensor *own = &self->anatomy.tensors.items[place];
    rl_trace_entry entry = rl_entry_of(&self->anatomy.parts.items[own->part], RL_BACKWARD,
                                       RL_ROLE_PARAMETER_GRAD, own->name);
    entry.pass = self->passes[place]++;
    entry.loss_scale = rl_settings_now()->loss_scale;
    rl_tracer_emit(self, entry, event->gradient);
    if (self->client.feed) event->gradient = rl_tracer_fed(self, &entry, event->gradient);
}

static void end_pass(rl_tracer *self) {
    for (int i = self->terminals.count - 1; i >= 0; i--) complete(self, &self->terminals.items[i]);
    self->in_pass = false;
}

void rl_tracer_hear(rl_tap *tap, rl_tap_event *event) {
    rl_tracer *self = (rl_tracer *)tap;
    if (!self->traced) return;
    switch (event->moment) {
    case RL_PASS_BEGINS: begin_pass(self); break;
    case RL_GRADIENT_SENT: add_sent(self, event); break;
    case RL_NODE_REACHED: reach(self, event->edge.node); break;
    case RL_LEAF_COMPLETED: complete_leaf(self, event); break;
    case RL_PASS_ENDS: end_pass(self); break;
    }
}
