/* The Sequential module, which runs a layer and the ReLU after it as one op where it can. */
#include "nn/module.h"

static rl_module *child_at(const rl_module *parent, int index) {
    const rl_member *member = index < parent->members.count ? &parent->members.items[index] : NULL;
    return member && member->kind == RL_CHILD ? (rl_module *)member->object : NULL;
}

/* A hook on either would want to see the value between them. */
static bool can_fuse(const rl_module *layer, const rl_module *next) {
    return layer->forward_with_relu && next && next->is_relu && layer->hooks.count == 0 &&
           next->hooks.count == 0 && !layer->recomputes && !rl_wants_plain_ops();
}

static reel_tensor forward(void *self, reel_tensor x) {
    (void)self;
    const rl_module *parent = rl_module_use(reel_running_module());
    reel_scope scope = reel_scope_open();
    for (int i = 0; parent && i < parent->members.count; i++) {
        rl_module *layer = child_at(parent, i);
        if (!layer) continue;
        bool fused = can_fuse(layer, child_at(parent, i + 1));
        x = fused ? rl_forward_with_relu(layer, x) : reel_forward(rl_handle_of(layer), x);
        x = reel_scope_keep_only(scope, x);
        i += fused;
    }
    return x;
}

reel_module reel_sequential_of(const reel_module *modules, int count) {
    if (!RL_REQUIRE(count == 0 || (modules && count > 0), REEL_ERROR_ARGUMENT,
                    "a Sequential of %d modules needs an array of them", count))
        return rl_invalid;
    reel_module sequential = reel_module_new("Sequential", NULL, 0, .forward = forward);
    for (int i = 0; i < count; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", i);
        reel_add_module(sequential, name, modules[i]);
    }
    return reel_ok() ? sequential : rl_invalid;
}
