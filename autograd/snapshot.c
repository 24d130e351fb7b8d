/* An object is listed anew to be restored, since it may have moved its state to other tensors, as
 * an optimizer's rule does at each step. */
#include "autograd/pin.h"
#include "autograd/state.h"
#include "autograd/tensor.h"

#include <reel/snapshot.h>
#include <string.h>

typedef struct saved_entry {
    int64_t bits;     /* of a number */
    rl_tensor *copy;  /* of a tensor, unless that is read-only */
    rl_array source;  /* which equalled the copy */
    uint64_t version; /* at this version */
} saved_entry;

typedef struct saved_object {
    rl_object *owner;
    rl_state listing; /* only its names and kinds outlast reel_snapshot_add */
    saved_entry *entries;
} saved_object;

typedef struct rl_snapshot {
    rl_object object;
    RL_LIST(saved_object) objects;
    int busy; /* calls that point into that list while an object lists its state */
} rl_snapshot;

static void free_saved(saved_object *saved) {
    for (int i = 0; saved->entries && i < saved->listing.count; i++) {
        rl_drop(saved->entries[i].copy);
        rl_array_drop(&saved->entries[i].source);
    }
    free(saved->entries);
    rl_state_free(&saved->listing);
    rl_drop(saved->owner);
}

static void destroy(void *object) {
    rl_snapshot *self = object;
    for (int i = 0; i < self->objects.count; i++) free_saved(&self->objects.items[i]);
    free(self->objects.items);
}

static const rl_class snapshot_class = {"snapshot", destroy};

reel_snapshot reel_snapshot_new(void) {
    return rl_handle_of(rl_object_new(&snapshot_class, sizeof(rl_snapshot)));
}

static void note_source(saved_entry *saved, const rl_array *array) {
    rl_array_drop(&saved->source);
    saved->source = rl_array_share(array);
    saved->version = array->storage->version;
}

static void save_entry(saved_entry *saved, const rl_state_entry *entry) {
    if (entry->number) memcpy(&saved->bits, entry->number, sizeof saved->bits);
    if (entry->kind != RL_ENTRY_TENSOR) return;
    const rl_array *array = rl_array_of(entry->tensor);
    if (!array->storage || array->storage->is_read_only) return;
    saved->copy = rl_hold(rl_tensor_use(rl_copy(entry->tensor)));
    note_source(saved, array);
}

void reel_snapshot_add(reel_snapshot snapshot, reel_object object) {
    RL_PIN(snapshot);
    rl_snapshot *self = rl_use(snapshot, &snapshot_class);
    RL_REQUIRE(!self || !self->busy, REEL_ERROR_ARGUMENT,
               "a snapshot cannot be added to while it is being compared or restored");
    saved_object saved = {rl_hold(rl_use(object, NULL))};
    if (!saved.owner) return;
    reel_scope scope = rl_scope_enter_plain(NULL);
    if (rl_state_collect(object, &saved.listing))
        saved.entries = rl_calloc((size_t)saved.listing.count, sizeof(saved_entry));
    for (int i = 0; saved.entries && i < saved.listing.count && reel_ok(); i++)
        save_entry(&saved.entries[i], &saved.listing.items[i]);
    if (!reel_ok() || !RL_PUSH(self->objects, saved)) free_saved(&saved);
    rl_scope_leave(scope);
}

static bool is_alike(const saved_object *saved, int index, const rl_state_entry *now) {
    const rl_state_entry *then = &saved->listing.items[index];
    const rl_tensor *copy = saved->entries[index].copy;
    if (then->kind != now->kind || strcmp(then->name, now->name) != 0) return false;
    return !copy ||
           (copy->array.dtype == reel_dtype_of(now->tensor) &&
            rl_same_shape(&copy->array.layout.shape, &rl_array_of(now->tensor)->layout.shape));
}

/* Call rl_state_free whatever the outcome. */
static bool list_again(const saved_object *saved, rl_state *now) {
    if (!rl_state_collect(saved->owner->handle, now) ||
        !RL_REQUIRE(now->count == saved->listing.count, REEL_ERROR_ARGUMENT,
                    "a %s lists %d pieces of state, and listed %d for the snapshot",
                    saved->owner->class->name, now->count, saved->listing.count))
        return false;
    for (int i = 0; i < now->count && reel_ok(); i++)
        RL_REQUIRE(is_alike(saved, i, &now->items[i]), REEL_ERROR_ARGUMENT,
                   "'%s' has another name, shape or dtype than it had for the snapshot",
                   now->items[i].name);
    return reel_ok();
}

/* The caller may have written to memory that it shares, with no new version. */
static bool has_changed(const saved_entry *saved, const rl_state_entry *now) {
    if (now->number) return memcmp(&saved->bits, now->number, sizeof saved->bits) != 0;
    if (!saved->copy) return false;
    const rl_array *array = rl_array_of(now->tensor);
    return array->storage != saved->source.storage || array->offset != saved->source.offset ||
           array->storage->version != saved->version || array->storage->is_shared;
}

bool reel_snapshot_changed(reel_snapshot snapshot, reel_object object) {
    RL_PIN(snapshot);
    rl_snapshot *self = rl_use(snapshot, &snapshot_class);
    const saved_object *saved = NULL;
    for (int i = 0; self && i < self->objects.count; i++)
        if (self->objects.items[i].owner->handle == object) saved = &self->objects.items[i];
    if (!RL_REQUIRE(saved, REEL_ERROR_ARGUMENT, "the object is not in the snapshot")) return false;
    reel_scope scope = rl_scope_enter_plain(NULL);
    rl_state now;
    bool changed = false;
    self->busy++;
    if (list_again(saved, &now))
        for (int i = 0; i < now.count; i++)
            changed |= has_changed(&saved->entries[i], &now.items[i]);
    self->busy--;
    rl_state_free(&now);
    rl_scope_leave(scope);
    return changed;
}

static void restore_entry(saved_entry *saved, const rl_state_entry *now) {
    if (now->number) memcpy(now->number, &saved->bits, sizeof saved->bits);
    if (!has_changed(saved, now)) return;
    reel_scope scope = rl_scope_enter();
    rl_restore(now->tensor, rl_prepare_restore(now->tensor, rl_handle_of(saved->copy)));
    if (reel_ok()) note_source(saved, rl_array_of(now->tensor));
    rl_scope_leave(scope);
}

static void restore_object(saved_object *saved) {
    reel_scope scope = rl_scope_enter_plain(NULL);
    rl_state now;
    if (list_again(saved, &now))
        for (int i = 0; i < now.count; i++) restore_entry(&saved->entries[i], &now.items[i]);
    rl_state_free(&now);
    rl_scope_leave(scope);
}

reel_status reel_snapshot_restore(reel_snapshot snapshot) {
    RL_PIN(snapshot);
    rl_snapshot *self = rl_lookup(snapshot, &snapshot_class);
    if (!self) return REEL_ERROR_HANDLE;
    rl_stashed_error standing;
    rl_stash_error(&standing);
    self->busy++;
    for (int i = 0; i < self->objects.count; i++) restore_object(&self->objects.items[i]);
    self->busy--;
    reel_status own = reel_error_status();
    rl_restore_error(&standing);
    return own;
}
