#include "autograd/tape.h"

#include "autograd/leaf.h"
#include "autograd/observer.h"

#include <stdalign.h>

static _Atomic uint64_t last_sequence;

uint64_t rl_tape_sequence(void) { return last_sequence; }

rl_node *rl_node_new(const reel_op *op, int inputs, int outputs, size_t attrs_size) {
    size_t ports_end = sizeof(rl_node) + (size_t)(inputs + outputs) * sizeof(rl_port);
    size_t attrs_at = (size_t)rl_round_up((int64_t)ports_end, alignof(max_align_t));
    rl_node *node = rl_calloc(1, attrs_at + attrs_size);
    if (!node) return NULL;
    atomic_init(&node->references, 1);
    node->op = op;
    node->sequence = op ? ++last_sequence : 0;
    node->inputs = inputs;
    node->outputs = outputs;
    node->in = (rl_port *)(node + 1);
    node->out = node->in + inputs;
    node->attrs = (char *)node + attrs_at;
    node->origin = rl_origin_here();
    if (op && rl_settings_now()->observers) node->site = rl_site_here();
    return node;
}

rl_node *rl_node_hold(rl_node *node) {
    if (node) node->references++;
    return node;
}

void rl_port_set(rl_port *port, const rl_array *value, bool save) {
    if (save && value->storage->is_shared) {
        rl_array copy = rl_defer(RL_CAST, value->dtype, NULL, value, 1);
        rl_port_set(port, copy.storage ? &copy : value, copy.storage);
        rl_array_drop(&copy);
        return;
    }
    port->value = *value;
    port->device = value->storage->device;
    port->version = value->storage->version;
    if (save) {
        atomic_store_explicit(&rl_array_share(value).storage->saved, true, memory_order_relaxed);
        value->storage->ports++;
    } else {
        port->value.storage = NULL;
    }
}

rl_array rl_port_value(const rl_port *port) {
    rl_array value = port->value;
    if (value.storage && value.storage->before_sharing)
        value.storage = value.storage->before_sharing;
    return value;
}

void rl_port_clear(rl_port *port) {
    rl_storage *storage = port->value.storage;
    if (storage && --storage->ports == 0 && storage->before_sharing) {
        rl_storage_drop(storage->before_sharing);
        storage->before_sharing = NULL;
    }
    rl_array_drop(&port->value);
}

void rl_node_spend(rl_node *node) {
    for (int i = 0; i < node->inputs + node->outputs; i++) {
        node->spent |= node->in[i].value.storage != NULL;
        rl_port_clear(&node->in[i]);
    }
    node->spent |= node->keep || node->region;
    rl_drop(node->keep);
    rl_drop(node->region);
    node->keep = NULL;
    node->region = NULL;
}

/* A graph may be a million nodes deep, so dead nodes wait in a list and not on the C stack. */
void rl_node_drop(rl_node *node) {
    static _Thread_local rl_node *waiting;
    static _Thread_local bool freeing;
    if (!node || --node->references > 0) return;
    node->next_to_free = waiting;
    waiting = node;
    if (freeing) return;
    freeing = true;
    while (waiting) {
        rl_node *dead = waiting;
        waiting = dead->next_to_free;
        for (int i = 0; i < dead->inputs; i++) rl_node_drop(dead->in[i].source.node);
        if (!dead->op) rl_leaf_destroy(dead->attrs);
        rl_node_spend(dead);
        free(dead->hooks.items);
        free(dead->site);
        free(dead);
    }
    freeing = false;
}

bool rl_tensor_requires_grad(const rl_tensor *tensor) {
    const rl_node *node = tensor->source.node;
    return node && (node->op || ((const rl_leaf *)node->attrs)->requires_grad);
}

bool reel_requires_grad(reel_tensor x) {
    const rl_tensor *tensor = rl_lookup(x, &rl_tensor_class);
    return tensor && rl_tensor_requires_grad(tensor);
}

reel_tensor reel_detach(reel_tensor x) { return rl_wrap(rl_array_share(rl_array_of(x))); }

/* This works while an error stands, so that a hook can be removed before its context ends. */
static const rl_edge *hookable(reel_tensor x) {
    const rl_tensor *tensor = rl_lookup(x, &rl_tensor_class);
    if (tensor && tensor->source.node) return &tensor->source;
    reel_fail(REEL_ERROR_GRADIENT, "a gradient hook needs a tensor that requires a gradient");
    return NULL;
}

int64_t reel_on_grad(reel_tensor x, reel_grad_hook hook, void *context) {
    const rl_edge *edge = hookable(x);
    return edge ? rl_hooks_add(&edge->node->hooks, edge->output, (void (*)(void))hook, context) : 0;
}

void reel_remove_grad_hook(reel_tensor x, int64_t hook) {
    const rl_edge *edge = hookable(x);
    if (edge) rl_hooks_remove(&edge->node->hooks, hook);
}
