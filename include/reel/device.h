/* Devices, their memory and their threads. */
#ifndef REEL_DEVICE_H
#define REEL_DEVICE_H

#include <reel/error.h>
#include <reel/types.h>

REEL_BEGIN_DECLS

typedef enum reel_device_kind { REEL_DEVICE_CPU, REEL_DEVICE_CUDA } reel_device_kind;

typedef struct reel_device {
    reel_device_kind kind;
    int index;
} reel_device;

#define REEL_CPU REEL_VALUE_(reel_device, REEL_DEVICE_CPU, 0)
#define REEL_CUDA(index) REEL_VALUE_(reel_device, REEL_DEVICE_CUDA, (index))

/* The first GPU if one can be used, else the CPU. */
REEL_API reel_device reel_best_device(void);
/* Reads "auto", "cpu", "cuda" or "cuda:N". Fails if that device cannot be used, and says why. */
REEL_API reel_device reel_parse_device(const char *name);
/* "cpu" or "cuda:N", and a line about the hardware and the kernels in use. Both live for ever. */
REEL_API const char *reel_device_name(reel_device device);
REEL_API const char *reel_device_description(reel_device device);
/* REEL_BF16 where the device multiplies it in hardware, else REEL_F32. */
REEL_API reel_dtype reel_best_precision(reel_device device);

typedef enum reel_support_level {
    REEL_UNSUPPORTED,
    REEL_EMULATED,        /* the format's rounding, with the arithmetic of a wider one */
    REEL_IN_HARDWARE,     /* on the ordinary arithmetic units */
    REEL_ON_MATRIX_UNITS, /* tensor cores, or a CPU's bf16 or AMX units */
} reel_support_level;

typedef struct reel_support {
    reel_support_level level;
    const char *why; /* what does the work, or why nothing can; it lives for ever */
} reel_support;

/* How the device runs matrix products in a format. */
REEL_API reel_support reel_device_support(reel_device device, reel_dtype format);

/* Waits for the work already given to the device. Deferred expressions stay deferred. */
REEL_API reel_status reel_synchronize(reel_device device);

typedef struct reel_cuda_options {
    size_t struct_size;
    /* Times cuDNN's engines for each new shape and keeps the fastest. Runs then need not repeat. */
    bool time_convolutions;
    /* f16 and bf16 attention's backward pass adds up the queries' gradients with atomics, in place
     * of a workspace and a second kernel. Runs then need not repeat. */
    bool fast_attention;
} reel_cuda_options;

/* Sets all of a GPU's options, for every thread. All are off at first. */
#define reel_configure_cuda(...) \
    REEL_CALL1_(reel_configure_cuda_with, reel_cuda_options, REEL_NO_DEFAULTS_, __VA_ARGS__, )
REEL_API void reel_configure_cuda_with(reel_device device, const reel_cuda_options *options);
REEL_API void reel_cuda_defaults(reel_cuda_options *options, size_t size);

typedef enum reel_memory_count {
    REEL_MEMORY_LIVE,               /* bytes in tensors and workspaces */
    REEL_MEMORY_PEAK,               /* the most that were live since the last reset */
    REEL_MEMORY_CACHED,             /* bytes freed and kept for reuse */
    REEL_MEMORY_SYSTEM_ALLOCATIONS, /* how often the system was asked for memory */
} reel_memory_count;

REEL_API size_t reel_memory(reel_device device, reel_memory_count count);
REEL_API void reel_reset_peak_memory(reel_device device);
/* Gives the cached bytes back to the system. */
REEL_API void reel_empty_cache(reel_device device);
/* Allocations fail once live and cached bytes would pass `bytes`. SIZE_MAX lifts the limit. */
REEL_API void reel_set_memory_limit(reel_device device, size_t bytes);

/* How many CPU threads serve the calling thread. The default is OpenMP's count, capped by the
 * CPU quota of the process's cgroups; inside your own OpenMP region it is 1. Results repeat bit for
 * bit at the same count. */
REEL_API int reel_threads(void);
/* At least 1. It is the calling thread's setting, and outlasts the scope. */
REEL_API void reel_set_threads(int count);

REEL_END_DECLS
#endif
