/* Loading adapters into a model that may not have them yet. */
#include "base/heap.h"
#include "checkpoint/weights_naming.h"
#include "nn/lora.h"

#include <reel/files.h>
#include <string.h>

/* The rank of the adapter that the file has for a site, or 0. */
static int64_t stored_rank(reel_archive archive, const rl_site *site) {
    const char *group = strcmp(reel_archive_format(archive), "checkpoint") == 0 ? "model" : NULL;
    size_t length = strlen(site->prefix);
    for (int i = 0; i < reel_archive_count(archive); i++) {
        reel_entry entry = reel_archive_entry(archive, i);
        const char *name = rl_name_after(entry.name, group);
        if (name && strncmp(name, site->prefix, length) == 0 &&
            strcmp(name + length, "lora_A") == 0 && entry.shape.rank == 2 && entry.shape.dim[1] > 0)
            return entry.shape.dim[0];
    }
    return 0;
}

static void attach_missing(rl_sites *sites, const char *path) {
    reel_archive archive = reel_archive_open(path);
    bool any = false;
    for (int i = 0; i < sites->count && reel_ok(); i++) {
        rl_site *site = &sites->items[i];
        int64_t rank = stored_rank(archive, site);
        any |= rank > 0;
        site->is_chosen = rank > 0 && !site->projection->adapter.down;
        if (site->is_chosen) rl_attach_adapter(site, rank, 1, 0);
    }
    RL_REQUIRE(any, REEL_ERROR_FORMAT, "%s has no adapter for any linear of this model", path);
}

reel_params reel_load_lora(reel_module model, const char *path) {
    rl_sites sites;
    reel_scope scope = rl_scope_enter();
    if (rl_find_sites(model, &sites)) attach_missing(&sites, path);
    reel_load_weights(reel_lora_state(model), path);
    rl_scope_leave(scope);
    reel_params adapters = rl_finish_adapting(model, &sites);
    rl_sites_free(&sites);
    return adapters;
}
