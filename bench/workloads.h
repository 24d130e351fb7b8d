/* The reference workloads. peers/ holds the same ones for PyTorch and JAX. */
#ifndef BENCH_WORKLOADS_H
#define BENCH_WORKLOADS_H

#include "models.h"

typedef struct workload {
    const char *name;
    reel_module (*model)(workload_size size);
    reel_optim (*optimizer)(reel_params params);
    reel_batch (*random_batch)(workload_size size);
    reel_tensor (*loss)(reel_tensor output, reel_tensor target);
    /* If given, this is the step: in f32, on one batch if any, and with no loss or optimizer. */
    void (*pass)(reel_module model, reel_batch batch);
    workload_size size;
    struct {
        int64_t batch, context;
    } on_gpu; /* if given, these replace those of `size` there */
} workload;

/* Ends with one whose name is NULL. */
extern const workload workloads[];

/* On the default device, with the batch and the layers multiplied. */
workload_size size_of_workload(const workload *work, int batch_scale, int depth_scale);

#endif
