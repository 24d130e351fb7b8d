/* What this machine has, and what this build of Reel can use of it. Asking starts no MPI, and what
 * is missing is an answer, not an error. */
#ifndef REEL_MACHINE_H
#define REEL_MACHINE_H

#include <reel/device.h>

REEL_BEGIN_DECLS

/* How many GPUs CUDA shows this process. If none, reel_device_hardware(REEL_CUDA(0)) says why. */
REEL_API int reel_gpu_count(void);

typedef struct reel_hardware {
    char model[256];    /* such as "NVIDIA H100 80GB HBM3" */
    char obstacle[512]; /* why Reel cannot use it, or "" */
    /* What Reel could allocate now, its own cache included, under reel_set_memory_limit; and all
     * that the device has. The CPU's figures honour the limits of the process's cgroups. */
    size_t free_bytes, total_bytes;
    int64_t reserved_[8];
} reel_hardware;

/* It leaves no CUDA context on a GPU, unless NVML, which comes with the driver, cannot answer. */
REEL_API reel_hardware reel_device_hardware(reel_device device);

/* The processor's extensions that matter to Reel, between spaces. It lives for ever. */
REEL_API const char *reel_instruction_sets(void);

typedef struct reel_library {
    const char *name;
    char version[128];  /* as the library that is loaded gives it, or "" */
    char obstacle[512]; /* why it is unavailable, or "" */
} reel_library;

/* Those that Reel stands on or may use, "CUDA driver" and "MPI" among them. Asking loads one. */
REEL_API int reel_library_count(void);
REEL_API reel_library reel_library_at(int index);

REEL_END_DECLS
#endif
