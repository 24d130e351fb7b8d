/* The steps since the last line: what they add up to, on this rank and over all. */
#ifndef RL_TRAIN_TELEMETRY_INTERVAL_H
#define RL_TRAIN_TELEMETRY_INTERVAL_H

#include "train/telemetry/line.h"

#include <reel/state.h>

typedef struct rl_interval {
    /* A checkpoint holds these, */
    reel_tensor loss_sum; /* f64, retained, on the device of the latest loss */
    double count;
    int64_t rank; /* whose they are */
    /* but not what is measured against the clock. */
    double opened, samples, flops, waited;
    int64_t timed_steps;
    double samples_of_steps, last_samples; /* of those that have ended, and of the last */
} rl_interval;

/* Sums over the ranks; but the last three are the most of any. */
typedef struct rl_totals {
    double loss_sum, count, samples, last_samples, flops, waited, memory, peak_memory;
} rl_totals;

rl_interval rl_interval_new(void);
void rl_interval_list_state(rl_interval *self, reel_visitor *visitor);
/* Forgets what was measured against the clock, and any sums that were loaded from another rank. */
void rl_interval_restart(rl_interval *self, double opened);
void rl_interval_add(rl_interval *self, const reel_telemetry_work *work);
void rl_interval_end_step(rl_interval *self);
/* Reads the device and meets the other ranks, once each. Then the interval is empty, unless an
 * error stands. */
rl_totals rl_interval_close(rl_interval *self);

#endif
