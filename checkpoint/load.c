/* Loading stages every value first, which can fail, and then writes them all, which cannot. */
#include "checkpoint/shares.h"

#include <string.h>

typedef struct staged_value {
    const rl_state_entry *entry;
    reel_tensor tensor;
    int64_t number; /* or the bits of a double */
} staged_value;

typedef RL_LIST(staged_value) staged_values;

/* Only the prepared tensor outlives the call, and not the one that was read on the way to it. */
static staged_value stage_entry(rl_hdf5 *hdf5, const char *path, const rl_state_entry *entry) {
    staged_value staged = {entry};
    reel_scope scope = reel_scope_open();
    reel_tensor value = entry->is_absent ? reel_zeros(rl_entry_shape(entry), rl_entry_dtype(entry))
                                         : rl_hdf5_read_tensor(hdf5, path);
    if (entry->kind == RL_ENTRY_TENSOR) {
        if (entry->share.is_shared)
            value = rl_take_share(&entry->share, value, reel_shape_of(entry->tensor));
        staged.tensor = reel_scope_return(scope, rl_prepare_handover(entry->tensor, value));
        return staged;
    }
    reel_copy_out(value, &staged.number, rl_entry_dtype(entry), NULL);
    reel_scope_close(scope);
    return staged;
}

static void stage_section(rl_hdf5 *hdf5, const rl_section *section, staged_values *staged) {
    for (int i = 0; reel_ok() && i < section->state.count; i++) {
        const rl_state_entry *entry = &section->state.items[i];
        const rl_share_of_entry *share = &entry->share;
        if (entry->kind == RL_ENTRY_CONSTANT ||
            (share->is_shared && share->range.begin == share->range.end))
            continue;
        char *path = rl_entry_path(section, entry);
        staged_value value = stage_entry(hdf5, path, entry);
        free(path);
        if (!RL_PUSH(*staged, value)) return;
    }
}

static bool stage_file(const rl_file *file, const rl_contents *contents, bool partial,
                       staged_values *staged) {
    rl_hdf5 *hdf5 = rl_hdf5_open(file);
    if (hdf5 && rl_match_contents(hdf5, file->path, contents, partial))
        for (int i = 0; i < contents->count; i++) stage_section(hdf5, &contents->items[i], staged);
    return rl_hdf5_close(hdf5);
}

static void commit(const staged_value *staged) {
    if (staged->entry->kind == RL_ENTRY_TENSOR)
        rl_hand_over(staged->entry->tensor, staged->tensor);
    else
        memcpy(staged->entry->number, &staged->number, sizeof staged->number);
}

bool rl_load_contents(const rl_file *file, const rl_contents *contents, bool partial) {
    staged_values staged = {0};
    stage_file(file, contents, partial, &staged);
    if (rl_meet(RL_RENDEZVOUS, "reading the checkpoint", ""))
        for (int i = 0; i < staged.count; i++) commit(&staged.items[i]);
    free(staged.items);
    return reel_ok();
}
