/* The entries of one step, each with its counterpart on the other side. */
#ifndef RL_DIFF_COMPARE_PAIRS_H
#define RL_DIFF_COMPARE_PAIRS_H

#include "diff/compare/result.h"

typedef struct rl_diff_pair {
    const rl_trace_entry *entries[RL_DIFF_SIDES]; /* NULL for a side that lacks it */
    char *path;        /* of the module, or of its tensor: in A, unless only B has it */
    const char *state; /* the optimizer's name for it, or "" */
    bool is_chosen, is_transposed, has_passed;
} rl_diff_pair;

typedef struct rl_diff_pairs {
    rl_diff *diff;
    int rank;
    rl_diff_side sides[RL_DIFF_SIDES];
    RL_LIST(rl_diff_pair) list; /* one for each of A's entries, in order; then B's other ones */
} rl_diff_pairs;

static inline const rl_trace_entry *rl_diff_entry_of(const rl_diff_pair *pair) {
    return pair->entries[pair->entries[RL_DIFF_A] ? RL_DIFF_A : RL_DIFF_B];
}

static inline bool rl_diff_is_whole(const rl_diff_pair *pair) {
    return pair->entries[RL_DIFF_A] && pair->entries[RL_DIFF_B];
}

/* Fills the list. Call rl_diff_pairs_free whatever the outcome. */
void rl_diff_pair_up(rl_diff_pairs *pairs);
void rl_diff_pairs_free(rl_diff_pairs *pairs);

/* A side's values, turned as A has them. The current scope holds them. */
reel_tensor rl_diff_values(const rl_diff_pairs *pairs, const rl_diff_pair *pair, int side);
/* What a parameter of the update was before the step, or NULL if that is not known. */
reel_tensor rl_diff_values_before(const rl_diff_pairs *pairs, const rl_diff_pair *pair, int side);

/* Such as "gradient of fc.weight". An output or an input's gradient gets its module's path only if
 * `in_full`. Release with free. */
char *rl_diff_describe(const rl_diff_pair *pair, bool in_full);
/* Counts a pair's outcome under the module whose code made its values. */
void rl_diff_blame(const rl_diff_pairs *pairs, const rl_diff_pair *pair, const char *what,
                   const rl_diff_measurement *measured);
/* Accounts for the entries that only one side has. */
void rl_diff_note_unpaired(const rl_diff_pairs *pairs);

#endif
