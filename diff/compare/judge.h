/* Choosing how far a pair of tensors may differ, and finding whether it does. */
#ifndef RL_DIFF_COMPARE_JUDGE_H
#define RL_DIFF_COMPARE_JUDGE_H

#include "diff/compare/rounding.h"

/* rtol grows by this times the drift: an input may be several times its rms, and layers add up. */
enum { RL_DIFF_DRIFT_GAIN = 8 };

typedef struct rl_diff_judge {
    rl_diff_pairs pairs;
    rl_diff *diff;
    rl_diff_drift drift;
    bool is_shifted; /* the last output needed the drift's shift */
} rl_diff_judge;

static inline bool rl_diff_is_new_weight(const rl_trace_entry *entry) {
    return entry->phase == RL_UPDATE && entry->role == RL_ROLE_PARAMETER;
}

/* Of a pair that both sides have, which belongs to `module`. It leaves tensors in the scope. */
void rl_diff_judge_pair(rl_diff_judge *self, rl_diff_pair *pair, rl_diff_module *module);

#endif
