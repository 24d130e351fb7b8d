/* Three ways in which two correct runs differ by more than a share of a tensor's own size. Each
 * allowance is measured from the runs, and covers only what it explains. */
#ifndef RL_DIFF_COMPARE_ROUNDING_H
#define RL_DIFF_COMPARE_ROUNDING_H

#include "diff/compare/pairs.h"

/* A bias's gradient is a sum that may cancel to nothing but its rounding errors, as a key's does.
 * Those have the size of the terms. This gives the largest rms among the like tensors of the
 * module's other parameters, which sum the same terms; 0 if the pair is not of a vector. */
double rl_diff_size_of_terms(const rl_diff_pairs *pairs, const rl_diff_pair *pair);

/* Adam divides a gradient by its own size, so an element near 0 takes a step that rounding decides.
 * This gives, for each element of a parameter, the largest relative difference among its gradients
 * and state that have passed. It is near 0 elsewhere, and NULL if there are none. */
reel_tensor rl_diff_doubt(const rl_diff_pairs *pairs, const rl_diff_pair *parameter);

/* After such steps, the sides begin the next with weights that differ a little. */
typedef struct rl_diff_drift {
    double relative; /* the most that a matrix moves its outputs, as a share of their size */
    double shift;    /* the largest difference in a vector, which a bias adds to its outputs */
} rl_diff_drift;

/* Of the parameters of one module, or of all if `module` is NULL. */
rl_diff_drift rl_diff_drift_of(const rl_diff_pairs *pairs, const char *module);

#endif
