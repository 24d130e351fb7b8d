/* Loading adapters into a model that may not have them yet. */
#include "nn/lora.h"
#include "base/heap.h"
#include "checkpoint/weights/naming.h"

#include <reel/files.h>
#include <string.h>

/* The rank of the adapter that the file has for a target, or 0. */
static int64_t stored_rank(reel_archive archive, const rl_target *target) {
    const char *group = rl_group_of_weights(archive);
    size_t length = strlen(target->prefix);
    for (int i = 0; i < reel_archive_count(archive); i++) {
        reel_entry entry = reel_archive_at(archive, i);
        const char *name = rl_name_after(entry.name, group);
        if (name && strncmp(name, target->prefix, length) == 0 &&
            strcmp(name + length, "lora_A") == 0 && entry.shape.rank == 2 && entry.shape.dim[1] > 0)
            return entry.shape.dim[0];
    }
    return 0;
}

static void attach_missing(rl_targets *targets, const char *path) {
    reel_archive archive = reel_archive_open(path);
    bool any = false;
    for (int i = 0; i < targets->count && reel_ok(); i++) {
        rl_target *target = &targets->items[i];
        int64_t rank = stored_rank(archive, target);
        any |= rank > 0;
        target->is_chosen = rank > 0 && !target->projection->adapter.down;
        if (target->is_chosen) rl_attach_adapter(target, rank, 1, 0);
    }
    RL_REQUIRE(any, REEL_ERROR_FORMAT, "%s has no adapter for any linear of this model", path);
}

reel_params reel_load_lora(reel_module model, const char *path) {
    rl_targets targets;
    reel_scope scope = rl_scope_enter();
    if (rl_find_targets(model, &targets)) attach_missing(&targets, path);
    reel_load_weights(reel_lora_state(model), path);
    rl_scope_leave(scope);
    reel_params adapters = rl_finish_adapting(model, &targets);
    rl_targets_free(&targets);
    return adapters;
}
