/* Timing whole steps. peers/timing.py follows the same rules. */
#ifndef BENCH_TIMING_H
#define BENCH_TIMING_H

#include "workloads.h"

typedef struct timing_plan {
    const workload *work;
    workload_size size;
    reel_dtype precision;
    bool master_weights;
    double seconds;
    bool first_step; /* time only that, with all that it prepares */
    bool trainer;    /* run the steps through reel_fit */
    bool shard_optimizer, bf16_transfer;
} timing_plan;

typedef struct timing {
    double ms;                     /* the median, per step */
    double trainer_ratio;          /* of that to a plain step, if it went through the trainer */
    double flops;                  /* per step, as reel_flops counts them */
    size_t peak_bytes;             /* the most tensor memory that was live: model, data and all */
    int64_t parameters;            /* elements, by which a peer's model is held to this one */
    int64_t buckets, bucket_bytes; /* what a step sends to other ranks */
} timing;

/* Steps on the default device: a warm-up, then for about `seconds`, but at least five steps.
 * In a world, all ranks call it, and each takes the workload's whole batch. */
timing time_steps(const timing_plan *plan);

#endif
