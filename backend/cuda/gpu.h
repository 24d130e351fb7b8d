/* One GPU, and what the files of the CUDA backend share.
 *
 * All work on tensors goes into one stream, in the order of the calls. So a freed block can be
 * handed out again at once, with no event: whatever uses it next runs after whatever used it last.
 * A second stream brings uploads as far as a staging buffer while the first computes.
 * Collectives have a third (nccl_transport.h). */
#ifndef RL_BACKEND_CUDA_GPU_H
#define RL_BACKEND_CUDA_GPU_H

#include "backend/cuda/cache.h"
#include "backend/cuda/kernels/args.h"
#include "backend/device.h"
#include "base/heap.h"

#include <cuda_runtime_api.h>

#define RL_KERNEL_ID(name) RL_KERNEL_##name,
#define RL_KERNEL_PAIR_ID(name) RL_KERNEL_##name, RL_KERNEL_##name##_f64,
typedef enum rl_kernel_id {
    RL_KERNELS(RL_KERNEL_ID, RL_KERNEL_PAIR_ID) RL_KERNEL_COUNT
} rl_kernel_id;

enum { RL_STAGES = 16, RL_STAGE_BYTES = 1 << 20 };

/* An upload's way in: pinned memory, then a twin of it on the device. */
typedef struct rl_staging_buffer {
    cudaEvent_t arrived, consumed;
} rl_staging_buffer;

typedef struct rl_gpu {
    rl_device *device;
    int architecture; /* 90 for sm_90 */
    int multiprocessors;
    atomic_bool abandoned; /* a collective has failed, and the process is about to end */
    pthread_mutex_t lock;  /* held for the whole of each entry, and guards all below */
    int callers_device;

    cudaStream_t stream, upload_stream;
    char *pinned, *staged;
    rl_staging_buffer stages[RL_STAGES];
    int next_stage;

    rl_fault *fault;
    bool fault_possible; /* a kernel that can raise it has run since it was last read */

    cudaLibrary_t library;
    cudaKernel_t kernels[RL_KERNEL_COUNT];
    rl_cache map_kernels, products, convolutions, attentions;
    struct cublasLtContext *blas; /* these two are made on first use */
    struct cudnnContext *dnn;
    bool warned_of_slow_conv;
} rl_gpu;

enum { RL_NO_DEVICE = -1 };
/* The GPU that this thread is bound to, if any. */
int rl_callers_device(void);

/* Locks the GPU and makes it the thread's current one, until rl_gpu_leave restores the caller's. */
rl_gpu *rl_gpu_enter(rl_device *device);
void rl_gpu_leave(rl_gpu *gpu);

/* Makes a runtime call unless an error stands. True if it succeeded. */
#define RL_CUDA(call, ...) (reel_ok() && rl_cuda_succeeded(call(__VA_ARGS__), #call))
bool rl_cuda_succeeded(cudaError_t status, const char *call);

/* Blocks of RL_BLOCK threads. An empty grid launches nothing. */
void rl_launch(rl_gpu *gpu, cudaKernel_t kernel, int64_t blocks, int64_t splits, const void *args);
/* Enough blocks for this many threads, but no more than keep the GPU full. */
int64_t rl_blocks_for(const rl_gpu *gpu, int64_t threads);

static inline cudaKernel_t rl_kernel_for(const rl_gpu *gpu, rl_kernel_id pair, reel_dtype dtype) {
    return gpu->kernels[pair + (dtype == REEL_F64)];
}

/* The largest power of two, up to `most`, that divides the address. */
static inline int64_t rl_alignment(const void *data, int64_t most) {
    uintptr_t bits = (uintptr_t)data | (uintptr_t)most;
    return (int64_t)(bits & -bits);
}

/* The least power of two that is at least `count`, or `most` if that is less. */
static inline int rl_power_of_two_from(int64_t count, int most) {
    int power = 1;
    while (power < count && power < most) power *= 2;
    return power;
}

/* Whether packs can be moved at each address. NULL will do. */
#define RL_ALL_ALIGNED(...) \
    rl_all_aligned((const void *[]){__VA_ARGS__}, REEL_COUNT_(const void *, __VA_ARGS__))
static inline bool rl_all_aligned(const void *const *arrays, int count) {
    uintptr_t bits = 0;
    for (int i = 0; i < count; i++) bits |= (uintptr_t)arrays[i];
    return bits % 16 == 0;
}

/* Runs the two kernels of channel.cuh on the matrix x, whose part of `args` it fills in. */
void rl_sum_columns(rl_gpu *gpu, const rl_view *x, rl_channel_args args);
/* For another first kernel: sets args->partial, and afterwards adds it up. `shares` may be NULL. */
rl_block *rl_take_column_shares(rl_gpu *gpu, rl_channel_args *args);
void rl_add_column_shares(rl_gpu *gpu, const rl_channel_args *args, rl_block *shares);

/* rl_gpu_matmul for fp8 views, of which b is transposed, with rows that are multiples of 16 bytes.
 */
void rl_gpu_fp8_product(rl_gpu *gpu, const rl_matmul *matmul, const float *a_unit,
                        const float *b_unit);

/* The entries of backend.h, for a GPU that has been entered. */
void rl_gpu_upload(rl_gpu *gpu, void *to, const void *host, size_t bytes);
void rl_gpu_download(rl_gpu *gpu, void *host, const void *from, size_t bytes);
void rl_gpu_synchronize(rl_gpu *gpu);
void rl_gpu_map(rl_gpu *gpu, const rl_program *program, const rl_view *in, const rl_view *out);
void rl_gpu_reduce(rl_gpu *gpu, rl_reduce_op op, const rl_view *x, const rl_view *out);
void rl_gpu_softmax_stats(rl_gpu *gpu, const rl_view *x, const rl_view *max, const rl_view *sum);
void rl_gpu_scan(rl_gpu *gpu, rl_reduce_op op, const rl_view *x, const rl_view *out);
void rl_gpu_sort(rl_gpu *gpu, const rl_view *x, bool descending, const rl_view *order);
void rl_gpu_gather(rl_gpu *gpu, const rl_view *table, int axis, const rl_view *index,
                   const rl_view *values);
void rl_gpu_scatter_add(rl_gpu *gpu, const rl_view *table, int axis, const rl_view *index,
                        const rl_view *values);
void rl_gpu_random(rl_gpu *gpu, rl_distribution distribution, uint64_t seed, uint64_t counter,
                   const rl_view *out);
void rl_gpu_matmul(rl_gpu *gpu, const rl_matmul *matmul);
void rl_gpu_fp8_cast(rl_gpu *gpu, const rl_fp8_cast *cast);
void rl_gpu_fp8_matmul(rl_gpu *gpu, const rl_fp8_matmul *matmul);
void rl_gpu_conv(rl_gpu *gpu, const rl_conv *conv);
void rl_gpu_pool(rl_gpu *gpu, const rl_pool *pool);
void rl_gpu_pool_grad(rl_gpu *gpu, const rl_pool *pool);
bool rl_gpu_attention(rl_gpu *gpu, const rl_attention *attention);
void rl_gpu_unpack(rl_gpu *gpu, const rl_view *packed, const rl_view *matrix);
void rl_gpu_packed_linear(rl_gpu *gpu, const rl_packed_linear *linear);
void rl_gpu_channel_moments(rl_gpu *gpu, const rl_view *x, const rl_view *mean,
                            const rl_view *variance);
void rl_gpu_channel_norm(rl_gpu *gpu, const rl_channel_norm *norm, const rl_view *y);
void rl_gpu_channel_sums(rl_gpu *gpu, const rl_channel_norm *norm, const rl_view *dy,
                         const rl_view *sum, const rl_view *centred_sum);
void rl_gpu_channel_norm_grad(rl_gpu *gpu, const rl_channel_norm *norm, const rl_view *dy,
                              const rl_view *slope, const rl_view *offset, const rl_view *dx);
void rl_gpu_row_norm(rl_gpu *gpu, const rl_row_norm *norm, const rl_view *y);
void rl_gpu_row_norm_grad(rl_gpu *gpu, const rl_row_norm *norm, const rl_row_norm_grad *grad);
void rl_gpu_grad_squares(rl_gpu *gpu, const rl_segment *segments, int count, double *squares);
void rl_gpu_update(rl_gpu *gpu, const rl_update *update, const rl_segment *segments, int count);
void rl_gpu_round_stochastically(rl_gpu *gpu, const rl_rounding *rounding);

enum { RL_OLDEST_WITH_FP8 = 89 };
reel_support rl_gpu_support(rl_device *device, reel_dtype format);

/* It enters the GPU itself, and only for moments. */
rl_transport *rl_gpu_connect(rl_device *device, const rl_link *link);

/* Makes the streams, the staging buffers and the fault record, or frees what there is of them. */
cudaError_t rl_gpu_open_transfers(rl_gpu *gpu);
void rl_gpu_close_transfers(rl_gpu *gpu);

extern const rl_backend rl_cuda_backend;

#endif
