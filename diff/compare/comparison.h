/* How a comparison is fed, from files or from live models: a step of both sides at a time. It pairs
 * the items by name, orders them, measures them and keeps only what the reports need. */
#ifndef RL_DIFF_COMPARE_COMPARISON_H
#define RL_DIFF_COMPARE_COMPARISON_H

#include "io/archive.h"

#include <reel/diff.h>

typedef enum rl_diff_role {
    /* Of a call of a module. With its inputs and its outputs' gradients, a fault in a parent's own
     * code, between two children, is blamed on the parent and not on the next child. */
    RL_DIFF_INPUT,
    RL_DIFF_OUTPUT,
    RL_DIFF_OUTPUT_GRAD,
    RL_DIFF_INPUT_GRAD,
    /* Of a parameter or a buffer. Give what it was before in every step: an update is judged by the
     * change that it made. Those of the first step are also compared, as the initial weights. */
    RL_DIFF_WEIGHT_BEFORE,
    RL_DIFF_BUFFER_BEFORE,
    RL_DIFF_WEIGHT_GRAD,
    RL_DIFF_STATE, /* the optimizer's, after the update */
    RL_DIFF_WEIGHT,
    RL_DIFF_BUFFER,
    RL_DIFF_CONTENT, /* an entry of a file that is no recording */
} rl_diff_role;

/* All is borrowed, until rl_diff_step returns. */
typedef struct rl_diff_item {
    rl_diff_role role;
    const char *path;  /* of the module ("" for the model), or such as "blocks.0.fc.weight" */
    const char *state; /* of RL_DIFF_STATE: such as "exp_avg" */
    const char *kind;  /* of a module: such as "Linear"; may be NULL */
    int call, index;   /* which call of the module in this step, and which input or output */
    double scale;      /* a loss scale that the values are to be divided by; 0 for none */
    /* The values: a tensor of any dtype, layout and device or, if that is NULL, an entry. */
    reel_tensor tensor;
    rl_archive *archive;
    const rl_archive_entry *entry;
} rl_diff_item;

typedef struct rl_diff_side {
    /* Inputs and outputs in the order of execution: a call's inputs as it begins, its outputs as it
     * returns. The rest may come in any order, since backward's follows from that. */
    RL_LIST(rl_diff_item) items;
    reel_dtype precision; /* of its products, if the dtypes may not show it; or REEL_AUTO */
} rl_diff_side;

typedef struct rl_diff rl_diff;

/* The current scope holds the result, which is NULL on failure. The labels are copied. The other
 * calls do nothing while an error stands. */
rl_diff *rl_diff_new(const char *label_a, const char *label_b, const reel_diff_options *options);
/* Steps come in rising order, each with all its ranks in a row. */
void rl_diff_step(rl_diff *diff, int64_t step, int rank, const rl_diff_side *a,
                  const rl_diff_side *b);
/* Fails if nothing was compared, or if a pattern matched nothing. */
reel_diff rl_diff_finish(rl_diff *diff);

/* B's name for a module or tensor of A, to be released with free. NULL on failure, and with no
 * error for a module whose own name the rules drop. */
char *rl_diff_name_in_b(rl_diff *diff, const char *path_in_a);
/* Whether the sides hold a matrix transposed to each other. */
bool rl_diff_is_transposed(rl_diff *diff, const char *path_in_a, const char *path_in_b);

#endif
