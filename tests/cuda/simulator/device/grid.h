/* Runs the threads of a kernel. */
#ifndef TESTS_CUDA_SIMULATOR_DEVICE_GRID_H
#define TESTS_CUDA_SIMULATOR_DEVICE_GRID_H

#include "tests/cuda/simulator/device/machine.h"

enum { SIM_WARP = 32, SIM_MAX_THREADS = 1024 };

typedef struct sim_grid {
    const sim_kernel *kernel;
    sim_library_state *library;
    sim_index size, block_size;
} sim_grid;

/* For a job. */
void sim_run_grid(const sim_grid *grid, const void *arguments);

#endif
