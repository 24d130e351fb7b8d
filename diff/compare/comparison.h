/* How a comparison is fed, from files or from live models: a step of both sides at a time. It pairs
 * the entries by name, measures them, and keeps only what the reports need. */
#ifndef RL_DIFF_COMPARE_COMPARISON_H
#define RL_DIFF_COMPARE_COMPARISON_H

#include "diff/trace.h"

#include <reel/diff.h>

/* An update is judged by the change that it made. What a parameter was before is taken from the
 * trace's start entries or, if it has none, from `previous`, which may be NULL. */
typedef struct rl_diff_side {
    const rl_trace *trace, *previous;
} rl_diff_side;

typedef struct rl_diff rl_diff;

/* The current scope holds the result, which is NULL on failure. The labels are copied. The other
 * calls do nothing while an error stands. */
rl_diff *rl_diff_new(const char *label_a, const char *label_b, const reel_diff_options *options);
/* A rank's steps come in rising order, from 0. The traces are not kept. */
void rl_diff_step(rl_diff *diff, int rank, rl_diff_side a, rl_diff_side b);
/* Fails if nothing was compared, or if a pattern matched nothing. */
reel_diff rl_diff_finish(rl_diff *diff);

/* B's name for a module or tensor of A, to be released with free. NULL on failure, and with no
 * error for a module whose own name the rules drop. */
char *rl_diff_name_in_b(rl_diff *diff, const char *path_in_a);
/* Whether the sides hold a matrix transposed to each other. */
bool rl_diff_is_transposed(rl_diff *diff, const char *path_in_a, const char *path_in_b);

#endif
