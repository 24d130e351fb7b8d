#include "autograd/object.h"

#include "autograd/scope.h"

#include <pthread.h>

/* A handle is generation << 32 | slot. A slot's generation rises when its object dies, which is
 * how a stale handle is told from a live one. No generation is 0, so no handle is NULL or 1. */
_Static_assert(sizeof(void *) == 8, "handles need 64-bit pointers");
void *const rl_invalid = (void *)1;

typedef struct slot {
    _Atomic uint32_t generation;
    uint32_t next_free;
    rl_object *_Atomic object;
} slot;

/* Chunks never move, so looking a handle up takes no lock. */
enum { CHUNK_SLOTS = 4096, MAX_CHUNKS = 1 << 16, NO_SLOT = 0 };
static slot *_Atomic chunks[MAX_CHUNKS];
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t slots_used = NO_SLOT + 1, first_free = NO_SLOT;

static slot *slot_at(uint32_t index) {
    slot *chunk = index / CHUNK_SLOTS < MAX_CHUNKS ? chunks[index / CHUNK_SLOTS] : NULL;
    return chunk ? &chunk[index % CHUNK_SLOTS] : NULL;
}

static uint32_t take_slot(void) {
    uint32_t index = first_free;
    if (index != NO_SLOT) {
        first_free = slot_at(index)->next_free;
        return index;
    }
    if (!slot_at(slots_used) && slots_used / CHUNK_SLOTS < MAX_CHUNKS)
        chunks[slots_used / CHUNK_SLOTS] = calloc(CHUNK_SLOTS, sizeof(slot));
    if (!slot_at(slots_used)) return NO_SLOT;
    slot_at(slots_used)->generation = 1;
    return slots_used++;
}

static bool give_handle(rl_object *object) {
    pthread_mutex_lock(&table_lock);
    uint32_t index = take_slot();
    pthread_mutex_unlock(&table_lock);
    if (index == NO_SLOT) {
        reel_fail(REEL_ERROR_MEMORY, "out of memory for handles: is a scope never closed?");
        return false;
    }
    slot *place = slot_at(index);
    atomic_store_explicit(&place->object, object, memory_order_release);
    uintptr_t handle = (uintptr_t)place->generation << 32 | index;
    object->handle = (void *)handle; /* NOLINT(performance-no-int-to-ptr) */
    return true;
}

static void retire_handle(const rl_object *object) {
    uint32_t index = (uint32_t)(uintptr_t)object->handle;
    slot *place = slot_at(index);
    uint32_t generation = place->generation + 1;
    atomic_store_explicit(&place->object, NULL, memory_order_release);
    atomic_store_explicit(&place->generation, generation, memory_order_release);
    if (generation == 0) return; /* worn out: using it again could revive an ancient handle */
    pthread_mutex_lock(&table_lock);
    place->next_free = first_free;
    first_free = index;
    pthread_mutex_unlock(&table_lock);
}

void *rl_object_new(const rl_class *class, size_t size) {
    rl_object *object = reel_ok() ? rl_calloc(1, size) : NULL;
    if (!object) return NULL;
    object->class = class;
    if (!give_handle(object)) {
        free(object);
        return NULL;
    }
    if (rl_scope_hold(object)) return object;
    retire_handle(object);
    free(object);
    return NULL;
}

static rl_object *find(reel_object handle) {
    const slot *place = slot_at((uint32_t)(uintptr_t)handle);
    return place && place->generation == (uintptr_t)handle >> 32 ? place->object : NULL;
}

static bool was_given_out(reel_object handle) {
    const slot *place = slot_at((uint32_t)(uintptr_t)handle);
    uintptr_t generation = (uintptr_t)handle >> 32;
    return place && generation > 0 && generation < place->generation;
}

void *rl_lookup(reel_object handle, const rl_class *class) {
    rl_object *object = find(handle);
    if (object && (!class || object->class == class)) return object;
    const char *wanted = class ? class->name : "object";
    if (object)
        reel_fail(REEL_ERROR_HANDLE, "expected a %s handle, but got a %s", wanted,
                  object->class->name);
    else if (!handle)
        reel_fail(REEL_ERROR_HANDLE, "the %s handle is NULL%s", wanted,
                  rl_settings_now()->loss_scale ? ": a gradient rule gets only what .saves names"
                                                : "");
    else if (handle == rl_invalid)
        reel_fail(REEL_ERROR_HANDLE, "invalid %s handle: the call that made it failed", wanted);
    else if (!was_given_out(handle))
        reel_fail(REEL_ERROR_HANDLE, "expected a %s handle, but got a pointer that never was one",
                  wanted);
    else
        reel_fail(REEL_ERROR_HANDLE,
                  "stale %s handle: its scope has closed. Keep it with reel_scope_return, "
                  "reel_retain or a reel_slot, or keep the scope open",
                  wanted);
    return NULL;
}

void *rl_hold(void *object) {
    if (object) ((rl_object *)object)->references++;
    return object;
}

void rl_drop(void *object) {
    rl_object *self = object;
    if (!self || --self->references > 0) return;
    retire_handle(self);
    if (self->class->destroy) self->class->destroy(self);
    free(self);
}

void rl_hold_handle(reel_object handle) { rl_hold(find(handle)); }
void rl_drop_handle(reel_object handle) { rl_drop(find(handle)); }

bool reel_is_live(reel_object object) { return find(object) != NULL; }

/* A program may retain and release whatever a failed call returned. */
static rl_object *lookup_unless_absent(reel_object handle) {
    return handle && handle != rl_invalid ? rl_lookup(handle, NULL) : NULL;
}

void reel_retain(reel_object object) {
    rl_object *self = rl_hold(lookup_unless_absent(object));
    if (self) self->retains++;
}

void reel_release(reel_object object) {
    rl_object *self = lookup_unless_absent(object);
    if (!self) return;
    if (self->retains-- > 0) {
        rl_drop(self);
        return;
    }
    self->retains++;
    reel_fail(REEL_ERROR_HANDLE, "reel_release of a %s that is not retained", self->class->name);
}
