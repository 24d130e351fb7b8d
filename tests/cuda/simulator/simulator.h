/* A CUDA machine on the CPU, for tests: the runtime, NVRTC, cuBLASLt, cuDNN and NCCL behind their
 * real headers. This is what a test can ask of it besides. README.md lists its environment
 * variables. */
#ifndef TESTS_CUDA_SIMULATOR_SIMULATOR_H
#define TESTS_CUDA_SIMULATOR_SIMULATOR_H

#include <stddef.h>
#include <stdint.h>

/* Totals since the process began, over all devices. */
typedef struct simulator_counts {
    int64_t launches;     /* kernels queued by cudaLaunchKernel */
    int64_t launch_bytes; /* of the allocations that each of those was given a pointer into */
    int64_t compilations; /* programs that NVRTC compiled */
    int64_t host_waits;   /* synchronisations, frees and copies to pageable memory */
    int64_t allocations;  /* successful calls of cudaMalloc */
    int64_t plans;        /* cuDNN execution plans finalized */
    int64_t complaints;   /* calls refused as misuse, and faults on a device */
} simulator_counts;

simulator_counts simulator_count(void);
/* How often a function such as "cublasLtMatmul" has been called. */
int64_t simulator_calls(const char *function);

/* Lets `skipped` calls of the function through, and makes the one after fail. */
void simulator_fail_call(const char *function, int skipped);

void simulator_set_memory(int device, size_t bytes);
size_t simulator_memory_in_use(int device);

/* Why this thread's last call was refused, or its device faulted. It also went to stderr. */
const char *simulator_last_complaint(void);
/* A fault sticks to its device, as on hardware. This lets a test go on after one. */
void simulator_clear_faults(void);

#endif
