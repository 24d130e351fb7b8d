/* The call tree, and the tree of modules. */
#include "base/hash.h"
#include "profile/profile.h"

#include <reel/files.h>
#include <string.h>

const void *rl_key_of(const char *name, int64_t first, int64_t second) {
    const uint64_t mixer = 0x9E3779B97F4A7C15;
    uint64_t hash = rl_hash_text(RL_HASH_START, name);
    hash = (hash ^ hash >> 32 ^ (uint64_t)first) * mixer;
    hash = (hash ^ hash >> 32 ^ (uint64_t)second) * mixer;
    return (const void *)(uintptr_t)(hash ? hash : 1); /* NOLINT(performance-no-int-to-ptr) */
}

static char *printable_copy(const char *name) {
    char shown[RL_NAME_SIZE];
    return rl_format("%s", reel_printable(name, shown, sizeof shown));
}

int rl_place_for(rl_profile *self, rl_call_place like, const char *name) {
    const void *key = rl_key_of(name, like.parent,
                                (int64_t)like.module << 16 | (int)like.kind << 8 | (int)like.phase);
    int found = rl_index_find(&self->place_index, key);
    if (found != RL_NONE) return found;
    like.name = printable_copy(name);
    if (!like.name || !RL_PUSH(self->places, like)) {
        free(like.name);
        return RL_NONE;
    }
    rl_index_put(&self->place_index, key, self->places.count - 1);
    return self->places.count - 1;
}

static int add_module(rl_profile *self, const void *key, int parent, const char *path) {
    rl_profiled_module module = {parent, printable_copy(path)};
    if (!module.path || !RL_PUSH(self->modules, module)) {
        free(module.path);
        return RL_NONE;
    }
    rl_index_put(&self->module_index, key, self->modules.count - 1);
    return self->modules.count - 1;
}

/* Models are told apart by their handles, up to a number: a program may make one in each step. */
static int model_for(rl_profile *self, const void *handle) {
    enum { MOST_MODELS = 16 };
    const void *key = rl_key_of("", RL_NONE, (int64_t)(intptr_t)handle);
    if (self->models >= MOST_MODELS && rl_index_find(&self->module_index, key) == RL_NONE)
        key = rl_key_of("", RL_NONE, 0);
    int found = rl_index_find(&self->module_index, key);
    if (found != RL_NONE) return found;
    char path[32] = "(model)";
    if (++self->models > 1)
        snprintf(path, sizeof path, self->models > MOST_MODELS ? "(more models)" : "(model %d)",
                 self->models);
    return add_module(self, key, RL_OUTSIDE, path);
}

/* The first model's paths are those of messages and checkpoints. */
int rl_module_for(rl_profile *self, int parent, const char *name, const void *handle) {
    if (!name) return model_for(self, handle);
    const void *key = rl_key_of(name, parent, 0);
    int found = rl_index_find(&self->module_index, key);
    if (found != RL_NONE) return found;
    const char *prefix = self->modules.count > parent ? self->modules.items[parent].path : "";
    if (strcmp(prefix, "(model)") == 0) prefix = "";
    char path[2 * RL_NAME_SIZE];
    snprintf(path, sizeof path, "%s%s%s", prefix, *prefix ? "." : "", name);
    return add_module(self, key, parent, path);
}

int rl_place_of_origin(const rl_profile *self, rl_origin origin) {
    rl_origin place = origin - self->first_origin;
    return origin >= self->first_origin && place < (rl_origin)self->places.count ? (int)place
                                                                                 : RL_OUTSIDE;
}

bool rl_is_op_place(const rl_profile *self, int place) {
    return place != RL_OUTSIDE && self->places.items[place].kind != RL_SPAN_MODULE;
}

int rl_row_place(const rl_profile *self, int place) {
    const rl_call_place *own = &self->places.items[place];
    return own->kind == RL_SPAN_KERNEL && rl_is_op_place(self, own->parent) ? own->parent : place;
}
