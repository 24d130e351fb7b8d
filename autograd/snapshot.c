#include "autograd/snapshot.h"

#include "autograd/state.h"
#include "autograd/tensor.h"

#include <string.h>

typedef struct saved_tensor {
    rl_tensor *target, *copy;
    uint64_t version; /* of the target, when it last equalled the copy */
} saved_tensor;

typedef struct saved_number {
    void *target;
    int64_t bits;
} saved_number;

struct rl_snapshot {
    rl_object object;
    RL_LIST(rl_object *) owners;
    RL_LIST(saved_tensor) tensors;
    RL_LIST(saved_number) numbers;
};

static void destroy(void *object) {
    rl_snapshot *self = object;
    for (int i = 0; i < self->tensors.count; i++) {
        rl_drop(self->tensors.items[i].copy);
        rl_drop(self->tensors.items[i].target);
    }
    for (int i = 0; i < self->owners.count; i++) rl_drop(self->owners.items[i]);
    free(self->owners.items);
    free(self->tensors.items);
    free(self->numbers.items);
}

static const rl_class snapshot_class = {"snapshot", destroy};

rl_snapshot *rl_snapshot_new(void) { return rl_object_new(&snapshot_class, sizeof(rl_snapshot)); }

static void add_tensor(rl_snapshot *self, reel_tensor x) {
    rl_tensor *target = rl_tensor_use(x);
    if (!target || target->array.storage->is_read_only) return;
    rl_tensor *copy = rl_tensor_use(rl_copy(x));
    if (!copy ||
        !RL_PUSH(self->tensors, (saved_tensor){target, copy, target->array.storage->version}))
        return;
    rl_hold(target);
    rl_hold(copy);
}

static void add_number(rl_snapshot *self, void *target) {
    saved_number saved = {target};
    memcpy(&saved.bits, target, sizeof saved.bits);
    (void)RL_PUSH(self->numbers, saved);
}

void rl_snapshot_add(rl_snapshot *self, reel_object object) {
    rl_object *owner = self ? rl_use(object, NULL) : NULL;
    if (!owner || !RL_PUSH(self->owners, owner)) return;
    rl_hold(owner);
    reel_scope scope = rl_scope_enter_plain(NULL);
    rl_state state;
    rl_state_collect(object, &state);
    for (int i = 0; i < state.count && reel_ok(); i++) {
        if (state.items[i].kind == RL_ENTRY_TENSOR) add_tensor(self, state.items[i].tensor);
        if (state.items[i].number) add_number(self, state.items[i].number);
    }
    rl_state_free(&state);
    rl_scope_leave(scope);
}

static void restore_tensor(saved_tensor *saved) {
    const rl_storage *storage = saved->target->array.storage;
    if (storage->version == saved->version) return;
    reel_tensor target = rl_handle_of(saved->target);
    rl_restore(target, rl_prepare_restore(target, rl_handle_of(saved->copy)));
    if (reel_ok()) saved->version = storage->version;
}

void rl_snapshot_restore(rl_snapshot *self) {
    if (!self) return;
    for (int i = 0; i < self->numbers.count; i++)
        memcpy(self->numbers.items[i].target, &self->numbers.items[i].bits, sizeof(int64_t));
    rl_stashed_error standing;
    rl_stash_error(&standing);
    reel_scope scope = rl_scope_enter_plain(NULL);
    for (int i = 0; i < self->tensors.count; i++) restore_tensor(&self->tensors.items[i]);
    rl_scope_leave(scope);
    rl_restore_error(&standing);
}
