#include "diff/trace.h"

#include "autograd/tensor.h"
#include "base/hash.h"
#include "diff/recording.h"
#include "io/printable.h"

#include <string.h>

const char *rl_phase_name(rl_phase phase) {
    static const char *const names[RL_PHASES] = {"start", "forward", "backward", "update"};
    return names[phase];
}

const char *rl_role_name(rl_role role) {
    static const char *const names[RL_ROLES] = {"input",      "output",         "output_grad",
                                                "input_grad", "parameter_grad", "parameter",
                                                "buffer",     "optimizer_state"};
    return names[role];
}

static void free_texts(const rl_trace_entry *entry) {
    free((char *)entry->module);
    free((char *)entry->name);
    free((char *)entry->kind);
    free((char *)entry->dataset);
}

static void destroy(void *object) {
    rl_trace *self = object;
    for (int i = 0; i < self->entries.count; i++) {
        free_texts(&self->entries.items[i]);
        rl_drop_handle(self->entries.items[i].value);
    }
    free(self->entries.items);
    free(self->slots);
    rl_drop(self->source);
}

rl_trace *rl_trace_new(int64_t step) {
    static const rl_class trace_class = {"trace", destroy};
    rl_trace *self = rl_object_new(&trace_class, sizeof *self);
    if (self) self->step = step;
    return self;
}

static uint32_t hash_of(const rl_trace_entry *key) {
    const uint32_t numbers[] = {key->phase, key->role, (uint32_t)key->call, (uint32_t)key->pass};
    uint64_t hash = RL_HASH_START;
    for (int i = 0; i < RL_COUNT(numbers); i++) hash = rl_hash_number(hash, numbers[i]);
    hash = rl_hash_text(rl_hash_text(hash, key->module), key->name);
    return (uint32_t)(hash ^ hash >> 32);
}

static bool same_identity(const rl_trace_entry *a, const rl_trace_entry *b) {
    return a->phase == b->phase && a->role == b->role && a->call == b->call && a->pass == b->pass &&
           strcmp(a->module, b->module) == 0 && strcmp(a->name, b->name) == 0;
}

/* A slot holds an entry's place plus 1. This gives the key's, or else a free one. */
static int *slot_for(const rl_trace *self, const rl_trace_entry *key) {
    for (uint32_t at = hash_of(key);; at++) {
        int *slot = &self->slots[at % (uint32_t)self->slot_count];
        if (!*slot || same_identity(&self->entries.items[*slot - 1], key)) return slot;
    }
}

static bool make_room(rl_trace *self) {
    if (2 * self->entries.count < self->slot_count) return true;
    int count = RL_MAX(2 * self->slot_count, 64), *slots = rl_calloc((size_t)count, sizeof *slots);
    if (!slots) return false;
    free(self->slots);
    self->slots = slots;
    self->slot_count = count;
    for (int i = 0; i < self->entries.count; i++) *slot_for(self, &self->entries.items[i]) = i + 1;
    return true;
}

const rl_trace_entry *rl_trace_find(const rl_trace *trace, const rl_trace_entry *key) {
    int place = trace->slots ? *slot_for(trace, key) : 0;
    return place ? &trace->entries.items[place - 1] : NULL;
}

bool rl_trace_add(rl_trace *trace, const rl_trace_entry *entry) {
    if (!RL_REQUIRE(!rl_trace_find(trace, entry), REEL_ERROR_FORMAT,
                    "%s has two entries for %s %s of module '%s' in one step, with call %d and "
                    "pass %d",
                    trace->source ? trace->source->path : "the run", rl_role_name(entry->role),
                    RL_PRINTABLE(entry->name), RL_PRINTABLE(entry->module), entry->call,
                    entry->pass) ||
        !make_room(trace))
        return false;
    rl_trace_entry copy = *entry;
    copy.module = rl_format("%s", entry->module);
    copy.name = rl_format("%s", entry->name);
    copy.kind = rl_format("%s", entry->kind ? entry->kind : "");
    copy.dataset = entry->dataset ? rl_format("%s", entry->dataset) : NULL;
    if (!reel_ok() || !RL_PUSH(trace->entries, copy)) {
        free_texts(&copy);
        return false;
    }
    rl_hold_handle(copy.value);
    *slot_for(trace, &copy) = trace->entries.count;
    return true;
}

reel_tensor rl_trace_value(const rl_trace *trace, const rl_trace_entry *entry) {
    return trace->source ? rl_hdf5_read_tensor(trace->source->hdf5, entry->dataset)
                         : reel_detach(entry->value);
}

int rl_trace_author(const rl_trace *trace, const rl_trace_entry *entry) {
    if (entry->role != RL_ROLE_INPUT && entry->role != RL_ROLE_OUTPUT_GRAD)
        return (int)strlen(entry->module);
    char *path = *entry->module ? rl_format("%s", entry->module) : NULL;
    if (!path) return -1;
    rl_trace_entry output = {RL_FORWARD, RL_ROLE_OUTPUT, path, "0"};
    do {
        char *dot = strrchr(path, '.');
        *(dot ? dot : path) = '\0';
    } while (*path && !rl_trace_find(trace, &output));
    int length = (int)strlen(path);
    free(path);
    return length;
}
