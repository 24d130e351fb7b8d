/* Matches a policy's patterns against the model once, so that no op has to. */
#include "amp/amp.h"
#include "base/dotted.h"
#include "nn/module.h"

#include <fnmatch.h>
#include <string.h>

typedef struct search {
    rl_amp *amp;
    const reel_override *overrides;
    int count;
    bool *matched;
} search;

static bool matches(const char *pattern, const char *path) {
    if (!*path) return strcmp(pattern, ".") == 0 || strcmp(pattern, "*") == 0;
    return strcmp(pattern, path) == 0 || fnmatch(pattern, path, 0) == 0;
}

static bool add_place(rl_amp *amp, const char *path, reel_module module) {
    char *copy = rl_format("%s", path);
    if (copy && RL_PUSH(amp->places, (rl_place){copy, module, -1, amp->options.dtype})) return true;
    free(copy);
    return false;
}

/* A module that stands at several paths has one place, and obeys the last override of them all. */
static void settle(const search *self, reel_module module, const char *path, int covering) {
    rl_amp *amp = self->amp;
    int index = rl_index_find(&amp->place_of, module);
    if (index < 0) {
        index = amp->places.count;
        if (!add_place(amp, *path ? path : ".", module)) return;
        rl_index_put(&amp->place_of, module, index);
    }
    if (covering < 0 || covering < amp->places.items[index].override) return;
    amp->places.items[index].override = covering;
    amp->places.items[index].format = self->overrides[covering].dtype;
}

/* `covering` is the last override that covers the parent, or -1. */
static void visit(const search *self, const rl_module *module, const char *path, int covering) {
    for (int i = 0; i < self->count; i++) {
        if (self->overrides[i].kind != REEL_OVERRIDE_MODULE ||
            !matches(self->overrides[i].name, path))
            continue;
        self->matched[i] = true;
        covering = RL_MAX(covering, i);
    }
    settle(self, module->object.handle, path, covering);
    for (int i = 0; i < module->members.count && reel_ok(); i++) {
        const rl_member *member = &module->members.items[i];
        if (member->kind != RL_CHILD) continue;
        char *below = rl_path_below(path, member->name);
        if (below) visit(self, (const rl_module *)member->object, below, covering);
        free(below);
    }
}

static void check_matched(const search *self, const rl_module *model) {
    for (int i = 0; i < self->count; i++) {
        const reel_override *it = &self->overrides[i];
        if (it->kind != REEL_OVERRIDE_MODULE || self->matched[i]) continue;
        if (model)
            reel_fail(REEL_ERROR_ARGUMENT,
                      "the policy's '%s' matches no module of this %s: reel_summary lists them",
                      it->name, model->kind);
        else
            reel_fail(REEL_ERROR_ARGUMENT, "the policy names the module '%s', so it needs .model",
                      it->name);
    }
}

void rl_find_places(rl_amp *self, reel_module model) {
    search all = {self};
    if (self->policy) {
        all.overrides = self->policy->overrides.items;
        all.count = self->policy->overrides.count;
    }
    all.matched = rl_calloc((size_t)all.count, sizeof(bool));
    const rl_module *root = model ? rl_module_use(model) : NULL;
    if (all.matched && add_place(self, "", NULL)) {
        if (root) visit(&all, root, "", -1);
        check_matched(&all, root);
    }
    free(all.matched);
}

bool rl_asks_for(const rl_amp *self, reel_dtype format) {
    for (int i = 1; i < self->places.count; i++)
        if (self->places.items[i].format == format) return true;
    return false;
}

void rl_free_places(rl_amp *self) {
    for (int i = 0; i < self->places.count; i++) free(self->places.items[i].path);
    free(self->places.items);
    rl_index_free(&self->place_of);
}
