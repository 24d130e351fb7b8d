/* Timing whole training steps. peers/timing.py follows the same rules. */
#ifndef BENCH_TIMING_H
#define BENCH_TIMING_H

#include "workloads.h"

typedef struct timing {
    double ms;         /* the median, per step */
    size_t peak_bytes; /* the most tensor memory that was live: model, data and all */
} timing;

/* Trains on the default device: a warm-up, then for about `seconds`, but at least five steps. */
timing time_steps(const workload *work, reel_dtype precision, double seconds);

#endif
