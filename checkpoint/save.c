#include "checkpoint/contents.h"
#include "checkpoint/seal.h"
#include "io/replace.h"

static reel_tensor value_of(const rl_state_entry *entry) {
    if (entry->kind == RL_ENTRY_TENSOR) return entry->tensor;
    const void *number = entry->kind == RL_ENTRY_CONSTANT ? &entry->constant : entry->number;
    return reel_from_array(number, REEL_NO_DIMS, rl_entry_dtype(entry));
}

static void write_section(rl_hdf5 *hdf5, const rl_section *section) {
    rl_hdf5_add_group(hdf5, section->name);
    for (int i = 0; reel_ok() && i < section->state.count; i++) {
        const rl_state_entry *entry = &section->state.items[i];
        char *path = rl_entry_path(section, entry);
        rl_hdf5_add_tensor(hdf5, path, value_of(entry));
        free(path);
    }
}

static bool write_contents(const rl_file *file, const rl_contents *contents) {
    rl_hdf5 *hdf5 = rl_hdf5_create(file, RL_SEAL_BYTES);
    if (!hdf5) return false;
    /* A copy of the seal's number, for programs that see only HDF5. */
    rl_hdf5_add_root_attribute(hdf5, "reel_format", RL_CHECKPOINT_FORMAT);
    for (int i = 0; i < contents->count; i++) write_section(hdf5, &contents->items[i]);
    return rl_hdf5_close(hdf5);
}

bool rl_save_contents(const char *path, const rl_contents *contents) {
    rl_replacement replacement;
    if (rl_replace_begin(&replacement, path) && write_contents(&replacement.file, contents))
        rl_seal(&replacement.file);
    return rl_replace_end(&replacement);
}
