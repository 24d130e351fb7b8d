/* The arithmetic of comparing two tensors of one shape, in any dtype, layout and device. */
#ifndef RL_DIFF_COMPARE_MEASURE_H
#define RL_DIFF_COMPARE_MEASURE_H

#include <reel/diff.h>

enum { RL_DIFF_LEAST_EXPONENT = -150, RL_DIFF_BINS = 280 };

/* Bin i counts the magnitudes from 2^(i + RL_DIFF_LEAST_EXPONENT), and the end bins those beyond.
 */
typedef struct rl_diff_histogram {
    int64_t zeros, not_finite, bins[RL_DIFF_BINS];
} rl_diff_histogram;

/* Of the finite elements. */
typedef struct rl_diff_summary {
    double mean, abs_mean, largest;
    double rms; /* of those that are neither 0 nor the fill of a mask */
    int64_t not_finite;
} rl_diff_summary;

rl_diff_summary rl_diff_summarise(reel_tensor x);
/* Counts the elements of `x` times `scale`. */
void rl_diff_add_to_histogram(rl_diff_histogram *histogram, reel_tensor x, double scale);

/* An element may be off by rtol |a| + floor + slack. */
typedef struct rl_diff_tolerance {
    double rtol, floor;
    reel_tensor slack; /* by element; may be NULL */
} rl_diff_tolerance;

typedef struct rl_diff_measurement {
    reel_diff_cause cause;
    int64_t count, place;        /* the elements beyond the tolerance, and the worst one */
    double a, b, error, allowed; /* at that place */
    double share;                /* error / allowed: above 1 if the sides differ */
    double relative_error, rms_error, largest_error;
    double relative_beyond_slack; /* the relative error, of what the slack does not cover */
    int64_t lone_zeros;           /* the elements that are 0 on one side only */
} rl_diff_measurement;

rl_diff_measurement rl_diff_measure(reel_diff_mode mode, reel_tensor a, reel_tensor b,
                                    rl_diff_tolerance tolerance);

#endif
