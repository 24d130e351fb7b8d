/* A slot, which keeps one tensor at a time alive beyond its scope. */
#include "autograd/tensor.h"

typedef struct rl_slot {
    rl_object object;
    rl_tensor *value;
} rl_slot;

static void destroy(void *self) { rl_drop(((rl_slot *)self)->value); }

static const rl_class slot_class = {"slot", destroy};

reel_slot reel_slot_new(void) { return rl_handle_of(rl_object_new(&slot_class, sizeof(rl_slot))); }

void reel_slot_set(reel_slot slot, reel_tensor value) {
    rl_slot *self = rl_use(slot, &slot_class);
    rl_tensor *tensor = value ? rl_tensor_use(value) : NULL;
    if (!self || !reel_ok()) return;
    rl_tensor *previous = self->value;
    self->value = rl_hold(tensor);
    rl_drop(previous);
}

reel_tensor reel_slot_get(reel_slot slot) {
    rl_slot *self = rl_use(slot, &slot_class);
    if (!self) return rl_invalid;
    if (!self->value) return NULL;
    rl_scope_hold(self->value);
    return rl_handle_of(self->value);
}
