/* The reference workloads. peers/ holds the same ones for PyTorch and JAX. */
#ifndef BENCH_WORKLOADS_H
#define BENCH_WORKLOADS_H

#include <reel/reel.h>

typedef struct workload {
    const char *name;
    reel_module (*model)(void);
    reel_optim (*optimizer)(reel_params params);
    reel_batch (*random_batch)(void);
    reel_tensor (*loss)(reel_tensor output, reel_tensor target);
} workload;

/* Ends with one whose name is NULL. */
extern const workload workloads[];

#endif
