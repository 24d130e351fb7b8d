/* The CPU backend. */
#ifndef RL_BACKEND_CPU_CPU_H
#define RL_BACKEND_CPU_CPU_H

#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/threads.h"
#include "backend/device.h"

bool rl_cpu_open(rl_device *device);

/* What rl_cpu_open chose for this processor. */
typedef struct rl_cpu_setup {
    const rl_cpu_kernels *narrow, *wide; /* for 32-bit and 64-bit compute dtypes */
    bool onednn, native_bf16;
    bool onednn_products; /* of bf16, for the AMX units, which our own kernels do not use */
} rl_cpu_setup;

extern rl_cpu_setup rl_this_cpu;

static inline const rl_cpu_kernels *rl_kernels_for(reel_dtype dtype) {
    return dtype == REEL_F64 || dtype == REEL_I64 ? rl_this_cpu.wide : rl_this_cpu.narrow;
}

/* The entries of backend.h that are not in the table of kernels. */
void *rl_cpu_allocate(rl_device *device, size_t bytes);
void rl_cpu_release(rl_device *device, void *memory, size_t bytes);
void rl_cpu_map(rl_device *device, const rl_program *program, const rl_view *in,
                const rl_view *out);
void rl_cpu_reduce(rl_device *device, rl_reduce_op op, const rl_view *x, const rl_view *out);
void rl_cpu_scan(rl_device *device, rl_reduce_op op, const rl_view *x, const rl_view *out);
void rl_cpu_sort(rl_device *device, const rl_view *x, bool descending, const rl_view *order);
void rl_cpu_gather(rl_device *device, const rl_view *table, int axis, const rl_view *index,
                   const rl_view *values);
void rl_cpu_scatter_add(rl_device *device, const rl_view *table, int axis, const rl_view *index,
                        const rl_view *values);
void rl_cpu_random(rl_device *device, rl_distribution distribution, uint64_t seed, uint64_t counter,
                   const rl_view *out);
void rl_cpu_matmul(rl_device *device, const rl_matmul *matmul);
void rl_cpu_fp8_cast(rl_device *device, const rl_fp8_cast *cast);
void rl_cpu_fp8_matmul(rl_device *device, const rl_fp8_matmul *matmul);
void rl_cpu_conv(rl_device *device, const rl_conv *conv);
void rl_cpu_grad_squares(rl_device *device, const rl_segment *segments, int count, double *squares);
void rl_cpu_update(rl_device *device, const rl_update *update, const rl_segment *segments,
                   int count);
void rl_cpu_round_stochastically(rl_device *device, const rl_rounding *rounding);
reel_support rl_cpu_support(rl_device *device, reel_dtype format);

#endif
