/* What goes into a checkpoint file or comes out of it: the state of named objects. Everything
 * here runs in a scope whose default device is the CPU, with recording off. */
#ifndef RL_CHECKPOINT_CONTENTS_H
#define RL_CHECKPOINT_CONTENTS_H

#include "autograd/state.h"
#include "checkpoint/series.h"
#include "dist/world.h"

/* One object, which is one group in the file. */
typedef struct rl_section {
    char *name;
    bool per_rank; /* then rank N, from 1, has a group of its own, "name@N" */
    rl_state state;
    char *group; /* that this rank loads, once rl_match_contents has chosen it */
} rl_section;

typedef RL_LIST(rl_section) rl_contents;

/* A thread other than the world's saves and loads alone. */
static inline int rl_checkpoint_ranks(void) { return rl_other_ranks ? rl_other_ranks->size : 1; }
static inline int rl_checkpoint_rank(void) { return rl_other_ranks ? rl_other_ranks->rank : 0; }

/* Release with free. */
static inline char *rl_group_name(const rl_section *section, int rank) {
    return rank > 0 ? rl_format("%s@%d", section->name, rank) : rl_format("%s", section->name);
}

/* "group/entry", where this rank reads the entry. Release with free. */
static inline char *rl_entry_path(const rl_section *section, const rl_state_entry *entry) {
    return rl_format("%s/%s", section->group, entry->name);
}

/* A number is stored as a tensor with no axes. */
static inline reel_shape rl_entry_shape(const rl_state_entry *entry) {
    if (entry->share.is_shared) return entry->share.whole.shape;
    return entry->kind == RL_ENTRY_TENSOR ? reel_shape_of(entry->tensor) : REEL_NO_DIMS;
}

/* Each changes all of its destination or none of it. They are collective, even while an error
 * stands. `metric` is NaN if there is none. With `partial`, the file may have other objects too. */
bool rl_save_contents(rl_series *series, const rl_contents *contents, double metric);
bool rl_load_contents(const rl_file *file, const rl_contents *contents, bool partial);

/* The two halves of saving, for a copy to come between. The first gives rank 0 each group, with no
 * value, and then its entries, whole. The second has `fill` put them in a new file, which is NULL
 * on the other ranks. */
typedef void (*rl_entry_taker)(void *context, const char *path, reel_tensor value);
typedef void (*rl_file_filler)(rl_hdf5 *hdf5, const void *context);
void rl_gather_contents(const rl_contents *contents, rl_entry_taker take, void *context);
bool rl_save_file(rl_series *series, double metric, rl_file_filler fill, const void *context);
void rl_write_entry(void *hdf5, const char *path, reel_tensor value);

/* Fails, and lists the differences, unless the file has exactly the entries of `contents`, with
 * their shapes, dtypes and constants, but for optional ones. `path` is for the message. */
bool rl_match_contents(rl_hdf5 *hdf5, const char *path, const rl_contents *contents, bool partial);

#endif
