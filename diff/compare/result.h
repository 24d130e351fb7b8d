/* What a comparison has found. It grows with the modules and the steps, never with the tensors. */
#ifndef RL_DIFF_COMPARE_RESULT_H
#define RL_DIFF_COMPARE_RESULT_H

#include "base/names.h"
#include "diff/compare/comparison.h"
#include "diff/compare/measure.h"
#include "diff/compare/names.h"

enum { RL_DIFF_A, RL_DIFF_B, RL_DIFF_SIDES };
enum { RL_DIFF_PHASES = REEL_DIFF_ANY_PHASE };

typedef struct rl_diff_finding {
    reel_divergence divergence; /* owns its `what` */
    int position; /* in its step's order of execution; negative for the initial state */
    reel_dtype dtypes[RL_DIFF_SIDES];
    const struct rl_diff_module *module;
    bool is_from_outside; /* the data or the loss made it */
} rl_diff_finding;

/* A module in one phase, over all steps and ranks. */
typedef struct rl_diff_cell {
    int64_t compared, diverged;    /* tensors */
    double share;                  /* the largest, as in rl_diff_measurement */
    rl_diff_finding *first;        /* NULL if none diverged */
    RL_LIST(double) error_by_step; /* relative; negative where nothing was compared */
    rl_diff_histogram *histograms; /* one for each side, or NULL */
    reel_dtype format;             /* the coarsest dtype of the values in those */
} rl_diff_cell;

/* In a file that is no recording, each entry and each group stands as a module. */
typedef struct rl_diff_module {
    char *path, *kind; /* `kind` may be NULL */
    const char *name;  /* the path's last part */
    int number, depth;
    struct rl_diff_module *parent, *first_child, *last_child, *next_sibling;
    char only_in;       /* 'A', 'B', or 0 */
    int64_t lone_zeros; /* among its outputs */
    rl_diff_cell cells[RL_DIFF_PHASES];
} rl_diff_module;

/* The tensors that passed only by an allowance for rounding, which docs/diff.md explains. */
typedef struct rl_diff_allowances {
    int64_t cancelled, amplified, shifted;
    double drift; /* the most that was added to rtol */
} rl_diff_allowances;

typedef struct rl_diff_texts {
    rl_names list;
    void *known; /* a search tree of them */
} rl_diff_texts;

struct rl_diff {
    rl_object object;
    reel_diff_options options; /* without its texts, which `names` has */
    rl_diff_names names;
    char *labels[RL_DIFF_SIDES];
    bool is_of_runs;
    int64_t steps, compared, inputs_compared, diverged, not_finite_alike;
    int ranks;
    reel_dtype precision; /* the coarsest so far */
    rl_diff_allowances allowances;
    rl_diff_module *root;
    RL_LIST(rl_diff_module *) modules;     /* as they were met */
    rl_diff_texts unpaired[RL_DIFF_SIDES]; /* what only that side has, and is no divergence */
    rl_diff_texts remarks;
    void *modules_by_path; /* a search tree */
};

extern const rl_class rl_diff_class;

/* The module whose path is the first `length` bytes, which is added, with those around it, if it is
 * new. NULL on failure. */
rl_diff_module *rl_diff_module_at(rl_diff *diff, const char *path, size_t length);
/* The next in the tree, parents first; NULL after the last. */
const rl_diff_module *rl_diff_next_module(const rl_diff_module *module);

/* Takes `text`, and adds it unless it is known. */
void rl_diff_add_text(rl_diff_texts *texts, char *text);
void rl_diff_add_histograms(rl_diff_cell *cell, const reel_tensor *values, double scale,
                            reel_dtype format);
/* Counts one tensor. The finding says where it is, and is completed from the measurement. */
void rl_diff_add_outcome(rl_diff *diff, rl_diff_module *module, rl_diff_finding finding,
                         const rl_diff_measurement *measured);

/* NULL if there is none. */
const rl_diff_finding *rl_diff_first_finding(const rl_diff *diff, reel_diff_phase phase);

#endif
