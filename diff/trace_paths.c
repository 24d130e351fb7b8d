/* From an entry to its path and back. A live comparison must feed the same pairs that it judges. */
#include "diff/trace.h"

#include <string.h>

const char *rl_trace_state_of(const rl_trace_entry *entry) {
    const char *dot = entry->role == RL_ROLE_OPTIMIZER_STATE ? strchr(entry->name, '.') : NULL;
    return dot ? dot + 1 : "";
}

char *rl_trace_path_of(const rl_trace_entry *entry) {
    if (rl_diff_is_of_call(entry->role)) return rl_format("%s", entry->module);
    int length = (int)(*rl_trace_state_of(entry) ? strcspn(entry->name, ".") : strlen(entry->name));
    return rl_format("%s%s%.*s", entry->module, *entry->module ? "." : "", length, entry->name);
}

bool rl_trace_key_at(const rl_trace_entry *entry, const char *path, rl_trace_entry *key) {
    *key = *entry;
    if (rl_diff_is_of_call(entry->role)) {
        key->module = rl_format("%s", path);
        key->name = rl_format("%s", entry->name);
    } else {
        const char *dot = strrchr(path, '.'), *state = rl_trace_state_of(entry);
        key->module = rl_format("%.*s", dot ? (int)(dot - path) : 0, path);
        key->name = rl_format("%s%s%s", dot ? dot + 1 : path, *state ? "." : "", state);
    }
    return key->module && key->name;
}

void rl_trace_key_free(const rl_trace_entry *key) {
    free((char *)key->module);
    free((char *)key->name);
}
