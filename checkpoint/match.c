/* Compares a file's entries with a program's, and puts all the differences in one message. */
#include "base/shape.h"
#include "checkpoint/contents.h"
#include "checkpoint/differences.h"

#include <inttypes.h>
#include <string.h>

typedef struct comparison {
    rl_hdf5 *hdf5;
    rl_differences found;
} comparison;

/* The names in one group of the file, sorted, and which of them the program has asked for. */
typedef struct listing {
    rl_names names;
    bool *claimed;
} listing;

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static listing list_group(rl_hdf5 *hdf5, const char *group) {
    listing found = {0};
    rl_hdf5_list(hdf5, group, &found.names);
    size_t count = (size_t)found.names.count;
    if (count > 0) qsort((void *)found.names.items, count, sizeof(char *), compare_names);
    found.claimed = rl_calloc(count, sizeof(bool));
    return found;
}

static bool claim(listing *found, const char *name) {
    if (found->names.count == 0) return false;
    char **match = (char **)bsearch((const void *)&name, (void *)found->names.items,
                                    (size_t)found->names.count, sizeof(char *), compare_names);
    if (match) found->claimed[match - found->names.items] = true;
    return match != NULL;
}

/* Notes the names that were not claimed, and frees the listing. `group` is NULL for the root. */
static void finish_listing(comparison *compared, listing *found, const char *group) {
    for (int i = 0; reel_ok() && i < found->names.count; i++)
        if (!found->claimed[i])
            rl_note_difference(&compared->found, RL_UNEXPECTED, "%s/%s",
                               group ? group : found->names.items[i],
                               group ? found->names.items[i] : "*");
    rl_names_free(&found->names);
    free(found->claimed);
}

static void compare_constant(comparison *compared, const char *path, int64_t expected) {
    int64_t stored = 0;
    reel_copy_out(rl_hdf5_read_tensor(compared->hdf5, path), &stored, REEL_I64, NULL);
    if (stored != expected)
        rl_note_difference(&compared->found, RL_DIFFERENT,
                           "%s (%" PRId64 " in the file, %" PRId64 " here)", path, stored,
                           expected);
}

static void compare_entry(comparison *compared, const char *path, const rl_state_entry *entry) {
    reel_shape shape = rl_entry_shape(entry), stored_shape;
    reel_dtype dtype = rl_entry_dtype(entry), stored_dtype;
    if (!rl_hdf5_describe(compared->hdf5, path, &stored_shape, &stored_dtype)) return;
    if (stored_dtype != dtype || !rl_same_shape(&stored_shape, &shape))
        rl_note_difference(
            &compared->found, RL_MISSHAPEN, "%s (%s %s in the file, %s %s here)", path,
            stored_dtype == REEL_AUTO ? "an unknown type" : reel_dtype_name(stored_dtype),
            RL_SHAPE_TEXT(stored_shape), reel_dtype_name(dtype), RL_SHAPE_TEXT(shape));
    else if (entry->kind == RL_ENTRY_CONSTANT)
        compare_constant(compared, path, entry->constant);
}

static void compare_section(comparison *compared, const rl_section *section) {
    listing found = list_group(compared->hdf5, section->group);
    for (int i = 0; reel_ok() && i < section->state.count; i++) {
        rl_state_entry *entry = &section->state.items[i];
        char *path = rl_entry_path(section, entry);
        if (!path) break;
        entry->is_absent = !claim(&found, entry->name);
        if (!entry->is_absent)
            compare_entry(compared, path, entry);
        else if (!rl_is_optional(&section->state, entry->name))
            rl_note_difference(&compared->found, RL_MISSING, "%s", path);
        free(path);
    }
    for (int i = 0; reel_ok() && i < found.names.count; i++)
        found.claimed[i] |= rl_is_optional(&section->state, found.names.items[i]);
    finish_listing(compared, &found, section->group);
}

/* The groups of other ranks are expected, however many there were. */
static void choose_group(listing *groups, rl_section *section) {
    size_t length = strlen(section->name);
    for (int i = 0; section->per_rank && i < groups->names.count; i++) {
        const char *name = groups->names.items[i];
        groups->claimed[i] |= strncmp(name, section->name, length) == 0 && name[length] == '@';
    }
    section->group = rl_group_name(section, section->per_rank ? rl_checkpoint_rank() : 0);
    if (section->group && !claim(groups, section->group)) section->group[length] = '\0';
}

bool rl_match_contents(rl_hdf5 *hdf5, const char *path, const rl_contents *contents, bool partial) {
    comparison compared = {hdf5};
    listing groups = list_group(hdf5, "/");
    for (int i = 0; reel_ok() && i < contents->count; i++) {
        rl_section *section = &contents->items[i];
        choose_group(&groups, section);
        if (section->group && claim(&groups, section->name))
            compare_section(&compared, section);
        else
            rl_note_difference(&compared.found, RL_MISSING, "%s/*", section->name);
    }
    if (reel_ok()) claim(&groups, RL_METRIC_ENTRY);
    for (int i = 0; partial && reel_ok() && i < groups.names.count; i++) groups.claimed[i] = true;
    finish_listing(&compared, &groups, NULL);
    return rl_check_no_differences(&compared.found, path, "this program's state");
}
