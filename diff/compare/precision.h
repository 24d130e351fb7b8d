/* What the comparison knows of each floating-point format. */
#ifndef RL_DIFF_COMPARE_PRECISION_H
#define RL_DIFF_COMPARE_PRECISION_H

#include <reel/types.h>

typedef struct rl_diff_precision {
    double epsilon;                    /* the spacing of numbers at 1 */
    double value_rtol, gradient_rtol;  /* the defaults */
    int least, least_normal, overflow; /* exponents of two */
} rl_diff_precision;

/* All zeros for a type that is exact, and for REEL_AUTO. */
rl_diff_precision rl_diff_precision_of(reel_dtype dtype);
reel_dtype rl_diff_coarser(reel_dtype a, reel_dtype b);

#endif
