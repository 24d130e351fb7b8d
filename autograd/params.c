#include "autograd/params.h"

#include "autograd/leaf.h"
#include "base/hash.h"

#include <fnmatch.h>
#include <string.h>

static void destroy(void *object) {
    rl_params *self = object;
    for (int i = 0; i < self->list.count; i++) {
        free(self->list.items[i].name);
        rl_drop(self->list.items[i].tensor);
    }
    free(self->list.items);
    rl_index_free(&self->places);
    rl_index_free(&self->first_with_hash);
}

static void list_state(void *object, reel_visitor *visitor) {
    const rl_params *self = object;
    for (int i = 0; i < self->list.count; i++)
        reel_visit_tensor(visitor, self->list.items[i].name,
                          rl_handle_of(self->list.items[i].tensor));
}

const rl_class rl_params_class = {"parameter list", destroy, list_state};

reel_params reel_params_new(void) {
    return rl_handle_of(rl_object_new(&rl_params_class, sizeof(rl_params)));
}

/* As a key that is never NULL. */
static const void *hash_of(const char *name) {
    return (const void *)(uintptr_t)(rl_hash_text(RL_HASH_START, name) | 1);
}

const rl_param *rl_params_named(const rl_params *self, const char *name) {
    int first = name ? rl_index_find(&self->first_with_hash, hash_of(name)) : -1;
    for (int i = first; i >= 0 && i < self->list.count; i++)
        if (strcmp(self->list.items[i].name, name) == 0) return &self->list.items[i];
    return NULL;
}

void reel_params_add(reel_params params, const char *name, reel_tensor tensor) {
    rl_params *self = rl_use(params, &rl_params_class);
    rl_tensor *member = rl_tensor_use(tensor);
    if (!self || !member || rl_index_find(&self->places, member) >= 0 ||
        !RL_REQUIRE(name && *name && !strchr(name, '/'), REEL_ERROR_ARGUMENT,
                    "a parameter needs a name with no '/', not '%s'", name ? name : "") ||
        !RL_REQUIRE(!rl_params_named(self, name), REEL_ERROR_ARGUMENT,
                    "the list already has a parameter named '%s'", name))
        return;
    char *copy = rl_format("%s", name);
    if (!copy || !RL_PUSH(self->list, (rl_param){copy, member})) {
        free(copy);
        return;
    }
    rl_hold(member);
    rl_index_put(&self->places, member, self->list.count - 1);
    if (rl_index_find(&self->first_with_hash, hash_of(name)) < 0)
        rl_index_put(&self->first_with_hash, hash_of(name), self->list.count - 1);
}

void reel_params_extend(reel_params params, const char *prefix, reel_params other) {
    if (!RL_REQUIRE(prefix && *prefix, REEL_ERROR_ARGUMENT, "reel_params_extend needs a prefix"))
        return;
    for (int i = 0; i < reel_params_count(other) && reel_ok(); i++) {
        char *name = rl_format("%s.%s", prefix, reel_params_name(other, i));
        reel_params_add(params, name, reel_params_at(other, i));
        free(name);
    }
}

reel_params reel_params_matching(reel_params params, const char *pattern) {
    reel_params matches = reel_params_new();
    if (!pattern) pattern = "";
    for (int i = 0; i < reel_params_count(params); i++)
        if (fnmatch(pattern, reel_params_name(params, i), 0) == 0)
            reel_params_add(matches, reel_params_name(params, i), reel_params_at(params, i));
    return RL_REQUIRE(reel_params_count(matches) > 0, REEL_ERROR_ARGUMENT,
                      "no parameter's name matches '%s'", pattern)
               ? matches
               : rl_invalid;
}

reel_params reel_params_without(reel_params params, reel_params other) {
    const rl_params *self = rl_use(params, &rl_params_class),
                    *unwanted = rl_use(other, &rl_params_class);
    if (!self || !unwanted) return rl_invalid;
    reel_params rest = reel_params_new();
    for (int i = 0; i < self->list.count; i++) {
        const rl_param *param = &self->list.items[i];
        if (rl_index_find(&unwanted->places, param->tensor) < 0)
            reel_params_add(rest, param->name, param->tensor->object.handle);
    }
    return rest;
}

reel_params reel_params_of_rank(reel_params params, int least, int most) {
    const rl_params *self = rl_use(params, &rl_params_class);
    if (!self || !RL_REQUIRE(least >= 0 && least <= most, REEL_ERROR_ARGUMENT,
                             "the least rank (%d) must be from 0 to the most (%d)", least, most))
        return rl_invalid;
    reel_params matches = reel_params_new();
    for (int i = 0; i < self->list.count; i++) {
        const rl_param *param = &self->list.items[i];
        int rank = param->tensor->array.layout.shape.rank;
        if (rank >= least && rank <= most)
            reel_params_add(matches, param->name, param->tensor->object.handle);
    }
    return matches;
}

int reel_params_count(reel_params params) {
    const rl_params *self = rl_lookup(params, &rl_params_class);
    return self ? self->list.count : 0;
}

int64_t reel_params_numel(reel_params params) {
    int64_t total = 0;
    for (int i = 0; i < reel_params_count(params); i++)
        total += reel_numel(reel_params_at(params, i));
    return total;
}

bool reel_params_has(reel_params params, const char *name) {
    const rl_params *self = rl_lookup(params, &rl_params_class);
    return self && rl_params_named(self, name);
}

static const rl_param *param_at(reel_params params, int index) {
    const rl_params *self = rl_lookup(params, &rl_params_class);
    if (!self) return NULL;
    if (index >= 0 && index < self->list.count) return &self->list.items[index];
    reel_fail(REEL_ERROR_ARGUMENT, "there is no parameter %d in a list of %d", index,
              self->list.count);
    return NULL;
}

const char *reel_params_name(reel_params params, int index) {
    const rl_param *param = param_at(params, index);
    return param ? param->name : "";
}

reel_tensor reel_params_at(reel_params params, int index) {
    const rl_param *param = param_at(params, index);
    return param ? param->tensor->object.handle : rl_invalid;
}

reel_tensor reel_params_get(reel_params params, const char *name) {
    const rl_params *self = rl_lookup(params, &rl_params_class);
    const rl_param *param = self ? rl_params_named(self, name) : NULL;
    if (!param) reel_fail(REEL_ERROR_ARGUMENT, "no parameter is named '%s'", name ? name : "");
    return param ? param->tensor->object.handle : rl_invalid;
}

void reel_freeze(reel_params params) {
    for (int i = 0; i < reel_params_count(params); i++)
        reel_set_requires_grad(reel_params_at(params, i), false);
    if (reel_ok()) reel_zero_grad(params);
}

void reel_unfreeze(reel_params params) {
    for (int i = 0; i < reel_params_count(params); i++)
        reel_set_requires_grad(reel_params_at(params, i), true);
}

/* This works while an error stands: what a failed backward pass left must not reach an update. */
void reel_zero_grad(reel_params params) {
    const rl_params *self = rl_lookup(params, &rl_params_class);
    for (int i = 0; self && i < self->list.count; i++) {
        rl_leaf *leaf = rl_leaf_of(self->list.items[i].tensor);
        if (leaf) rl_leaf_clear(leaf);
    }
}
