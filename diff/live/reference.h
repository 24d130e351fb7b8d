/* One step of side A, looked up by B's names and turned as B has its matrices. */
#ifndef RL_DIFF_LIVE_REFERENCE_H
#define RL_DIFF_LIVE_REFERENCE_H

#include "diff/compare/comparison.h"
#include "diff/record/anatomy.h"

typedef struct rl_reference_source {
    const rl_trace *trace;
    const rl_trace_entry *entry;
    bool is_transposed;
} rl_reference_source;

typedef struct rl_reference {
    const rl_trace *step;
    /* The step's calls and gradients, and as its start the state before it. It holds no values. */
    rl_trace *renamed;
    RL_LIST(rl_reference_source) sources; /* of each of those entries */
} rl_reference;

/* The traces and the current scope must outlast it. With no `diff` the names stay as they are. Call
 * rl_reference_free whatever the outcome. */
bool rl_reference_read(rl_diff *diff, rl_diff_side side, rl_reference *reference);
void rl_reference_free(rl_reference *reference);

/* On the CPU; NULL if A has no such entry. */
reel_tensor rl_reference_value(const rl_reference *reference, const rl_trace_entry *key);
/* Gives a model and its optimizers the state that A had before the step. What A lacks, or has in
 * another shape, stays as it is, for the comparison to name. */
void rl_reference_restore(const rl_reference *reference, const rl_anatomy *anatomy);

#endif
