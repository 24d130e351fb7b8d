#include "nn/targets.h"

#include "base/dotted.h"
#include "base/name_rules.h"

typedef void (*module_visit)(rl_targets *targets, rl_module *module, const char *path);

static void walk(rl_targets *targets, rl_module *module, const char *path, module_visit visit) {
    visit(targets, module, path);
    for (int i = 0; i < module->members.count && reel_ok(); i++) {
        const rl_member *member = &module->members.items[i];
        char *below = member->kind == RL_CHILD ? rl_path_below(path, member->name) : NULL;
        if (below) walk(targets, (rl_module *)member->object, below, visit);
        free(below);
    }
}

static void add_targets(rl_targets *targets, rl_module *module, const char *path) {
    for (int i = 0; module->projection_count > 0 && i < targets->count; i++)
        if (targets->items[i].module == module) return;
    for (int i = 0; i < module->projection_count; i++) {
        const char *name = module->projections[i].name;
        if (!RL_PUSH(*targets, (rl_target){module, &module->projections[i]})) return;
        rl_target *target = &targets->items[targets->count - 1];
        target->path = name ? rl_path_below(path, name) : rl_format("%s", path);
        target->prefix =
            name && target->path ? rl_format("%s_", target->path) : rl_path_below(path, "");
    }
}

static bool is_projected(const rl_module *module, reel_object tensor) {
    for (int i = 0; i < module->projection_count; i++)
        if (module->projections[i].weight == tensor) return true;
    return false;
}

static void note_ties(rl_targets *targets, rl_module *module, const char *path) {
    for (int i = 0; i < module->members.count; i++) {
        const rl_member *member = &module->members.items[i];
        if (is_projected(module, member->object->handle)) continue;
        for (int j = 0; j < targets->count; j++) {
            rl_target *target = &targets->items[j];
            if (target->projection->weight == member->object->handle && !target->tied_to)
                target->tied_to = rl_path_below(path, member->name);
        }
    }
}

bool rl_find_targets(reel_module model, rl_targets *targets) {
    *targets = (rl_targets){0};
    rl_module *root = model ? rl_module_use(model) : NULL;
    if (root) walk(targets, root, "", add_targets);
    if (root && reel_ok()) walk(targets, root, "", note_ties);
    return reel_ok();
}

void rl_targets_free(rl_targets *targets) {
    for (int i = 0; i < targets->count; i++) {
        free(targets->items[i].path);
        free(targets->items[i].prefix);
        free(targets->items[i].tied_to);
    }
    free(targets->items);
}

static void mark(rl_targets *targets, const char *list, bool chosen) {
    rl_words patterns = {0};
    rl_add_patterns(&patterns, list);
    for (int i = 0; i < targets->count; i++)
        if (rl_patterns_cover(&patterns, targets->items[i].path, NULL))
            targets->items[i].is_chosen = chosen;
    const char *idle = rl_first_unmatched(&patterns);
    if (idle)
        reel_fail(REEL_ERROR_ARGUMENT,
                  "the pattern \"%s\" of .%s matches no linear: the first is named \"%s\"", idle,
                  chosen ? "include" : "exclude", targets->items[0].path);
    rl_words_free(&patterns);
}

bool rl_choose_targets(rl_targets *targets, const char *include, const char *exclude) {
    if (!RL_REQUIRE(targets->count > 0, REEL_ERROR_ARGUMENT, "the model has no linear layer"))
        return false;
    for (int i = 0; i < targets->count; i++)
        targets->items[i].is_chosen = !include && !targets->items[i].tied_to;
    mark(targets, include, true);
    mark(targets, exclude, false);
    bool any = false;
    for (int i = 0; i < targets->count; i++) any |= targets->items[i].is_chosen;
    return RL_REQUIRE(any, REEL_ERROR_ARGUMENT,
                      "no linear is left: all are excluded, or tied to other layers");
}

const rl_target *rl_target_sharing(const rl_targets *targets, const rl_target *target,
                                   bool chosen) {
    for (int i = 0; i < targets->count; i++) {
        const rl_target *other = &targets->items[i];
        if (other != target && other->is_chosen == chosen &&
            other->projection->weight == target->projection->weight)
            return other;
    }
    return NULL;
}
