/* Finding a model's projections, and choosing among them. */
#include "nn/projection.h"

#include <fnmatch.h>
#include <string.h>

#define SPACES " \t\r\n"

typedef void (*module_visit)(rl_sites *sites, rl_module *module, const char *path);

static char *joined(const char *path, const char *name, const char *suffix) {
    return rl_format("%s%s%s%s", path, *path ? "." : "", name, suffix);
}

static void walk(rl_sites *sites, rl_module *module, const char *path, module_visit visit) {
    visit(sites, module, path);
    for (int i = 0; i < module->members.count && reel_ok(); i++) {
        const rl_member *member = &module->members.items[i];
        char *below = member->kind == RL_CHILD ? joined(path, member->name, "") : NULL;
        if (below) walk(sites, (rl_module *)member->object, below, visit);
        free(below);
    }
}

static void add_sites(rl_sites *sites, rl_module *module, const char *path) {
    for (int i = 0; module->projection_count > 0 && i < sites->count; i++)
        if (sites->items[i].module == module) return;
    for (int i = 0; i < module->projection_count; i++) {
        const char *name = module->projections[i].name;
        if (!RL_PUSH(*sites, (rl_site){module, &module->projections[i]})) return;
        rl_site *site = &sites->items[sites->count - 1];
        site->path = name ? joined(path, name, "") : rl_format("%s", path);
        site->prefix = name ? joined(path, name, "_") : joined(path, "", "");
    }
}

static bool is_projected(const rl_module *module, reel_object tensor) {
    for (int i = 0; i < module->projection_count; i++)
        if (module->projections[i].weight == tensor) return true;
    return false;
}

static void note_ties(rl_sites *sites, rl_module *module, const char *path) {
    for (int i = 0; i < module->members.count; i++) {
        const rl_member *member = &module->members.items[i];
        if (is_projected(module, member->object->handle)) continue;
        for (int j = 0; j < sites->count; j++) {
            rl_site *site = &sites->items[j];
            if (site->projection->weight == member->object->handle && !site->tied_to)
                site->tied_to = joined(path, member->name, "");
        }
    }
}

bool rl_find_sites(reel_module model, rl_sites *sites) {
    *sites = (rl_sites){0};
    rl_module *root = model ? rl_module_use(model) : NULL;
    if (root) walk(sites, root, "", add_sites);
    if (root && reel_ok()) walk(sites, root, "", note_ties);
    return reel_ok();
}

void rl_sites_free(rl_sites *sites) {
    for (int i = 0; i < sites->count; i++) {
        free(sites->items[i].path);
        free(sites->items[i].prefix);
        free(sites->items[i].tied_to);
    }
    free(sites->items);
}

static void mark(rl_sites *sites, const char *pattern, bool chosen) {
    bool matched = false;
    for (int i = 0; i < sites->count; i++) {
        if (fnmatch(pattern, sites->items[i].path, 0) != 0) continue;
        sites->items[i].is_chosen = chosen;
        matched = true;
    }
    if (!matched)
        reel_fail(REEL_ERROR_ARGUMENT,
                  "the pattern \"%s\" of .%s matches no linear: the first is named \"%s\"", pattern,
                  chosen ? "include" : "exclude", sites->items[0].path);
}

static void mark_each(rl_sites *sites, const char *patterns, bool chosen) {
    while (patterns && *(patterns += strspn(patterns, SPACES)) && reel_ok()) {
        int length = (int)strcspn(patterns, SPACES);
        char *pattern = rl_format("%.*s", length, patterns);
        if (pattern) mark(sites, pattern, chosen);
        free(pattern);
        patterns += length;
    }
}

bool rl_choose_sites(rl_sites *sites, const char *include, const char *exclude) {
    if (!RL_REQUIRE(sites->count > 0, REEL_ERROR_ARGUMENT, "the model has no linear layer"))
        return false;
    for (int i = 0; i < sites->count; i++)
        sites->items[i].is_chosen = !include && !sites->items[i].tied_to;
    mark_each(sites, include, true);
    mark_each(sites, exclude, false);
    bool any = false;
    for (int i = 0; i < sites->count; i++) any |= sites->items[i].is_chosen;
    return RL_REQUIRE(any, REEL_ERROR_ARGUMENT,
                      "no linear is left: all are excluded, or tied to other layers");
}

const rl_site *rl_site_sharing(const rl_sites *sites, const rl_site *site, bool chosen) {
    for (int i = 0; i < sites->count; i++) {
        const rl_site *other = &sites->items[i];
        if (other != site && other->is_chosen == chosen &&
            other->projection->weight == site->projection->weight)
            return other;
    }
    return NULL;
}
