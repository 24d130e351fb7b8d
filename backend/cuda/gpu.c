/* The backend's table: entering a GPU, launching on it, and its memory. */
#include "backend/cuda/gpu.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

bool rl_cuda_succeeded(cudaError_t status, const char *call) {
    if (status == cudaSuccess) return true;
    cudaGetLastError(); /* so that the host program's own checks do not find it */
    reel_fail(status == cudaErrorMemoryAllocation ? REEL_ERROR_MEMORY : REEL_ERROR_DEVICE,
              "%s failed: %s", call, cudaGetErrorString(status));
    return false;
}

static int (*driver_context)(void **context); /* cuCtxGetCurrent */

static void find_driver(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    void *symbol = driver ? dlsym(driver, "cuCtxGetCurrent") : NULL;
    memcpy(&driver_context, &symbol, sizeof symbol);
}

/* cudaGetDevice says 0 for a thread that has no device yet. Going back to that would start CUDA on
 * GPU 0 in every rank, so ask the driver whether there is anything to go back to. */
int rl_callers_device(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_driver);
    void *context = NULL;
    int index = RL_NO_DEVICE;
    if (driver_context && (driver_context(&context) != 0 || !context)) return RL_NO_DEVICE;
    return cudaGetDevice(&index) == cudaSuccess ? index : RL_NO_DEVICE;
}

/* Returns the device that was current. */
static int make_current(int index) {
    int before = rl_callers_device();
    if (before != index) rl_cuda_succeeded(cudaSetDevice(index), "cudaSetDevice");
    return before;
}

static void restore_current(const rl_device *device, int before) {
    if (before != device->id.index && before != RL_NO_DEVICE)
        rl_cuda_succeeded(cudaSetDevice(before), "cudaSetDevice");
}

rl_gpu *rl_gpu_enter(rl_device *device) {
    rl_gpu *gpu = device->context;
    pthread_mutex_lock(&gpu->lock);
    gpu->callers_device = make_current(device->id.index);
    return gpu;
}

/* Aborting a collective frees a host that was stuck behind it, with garbage for a result. That must
 * not reach a checkpoint in the time that the process takes to end. */
void rl_gpu_leave(rl_gpu *gpu) {
    while (gpu->abandoned) pause();
    restore_current(gpu->device, gpu->callers_device);
    pthread_mutex_unlock(&gpu->lock);
}

void rl_launch(rl_gpu *gpu, cudaKernel_t kernel, int64_t blocks, int64_t splits, const void *args) {
    if (blocks == 0 || !RL_REQUIRE(blocks <= INT32_MAX, REEL_ERROR_SHAPE,
                                   "the tensor is too large for one launch"))
        return;
    dim3 grid = {(unsigned)blocks, (unsigned)splits, 1}, block = {RL_BLOCK, 1, 1};
    (void)RL_CUDA(cudaLaunchKernel, (const void *)kernel, grid, block, (void *[]){(void *)args}, 0,
                  gpu->stream);
}

int64_t rl_blocks_for(const rl_gpu *gpu, int64_t threads) {
    enum { BLOCKS_PER_MULTIPROCESSOR = 32 };
    return RL_MIN(rl_ceil_div(threads, RL_BLOCK),
                  (int64_t)gpu->multiprocessors * BLOCKS_PER_MULTIPROCESSOR);
}

/* The allocator calls these two with its own lock held, often from inside an entry, so they do not
 * take the GPU's. */
static void *allocate(rl_device *device, size_t bytes) {
    void *memory = NULL;
    int before = make_current(device->id.index);
    cudaError_t status = cudaMalloc(&memory, bytes);
    if (status == cudaErrorMemoryAllocation)
        cudaGetLastError();
    else
        rl_cuda_succeeded(status, "cudaMalloc");
    restore_current(device, before);
    return status == cudaSuccess ? memory : NULL;
}

static void release(rl_device *device, void *memory, size_t bytes) {
    (void)bytes;
    int before = make_current(device->id.index);
    rl_cuda_succeeded(cudaStreamSynchronize(((rl_gpu *)device->context)->stream),
                      "cudaStreamSynchronize");
    rl_cuda_succeeded(cudaFree(memory), "cudaFree");
    restore_current(device, before);
}

/* Defines NAME_entry, which runs rl_gpu_NAME on the entered GPU. */
#define UNPACK(...) __VA_ARGS__
#define ENTRY(NAME, PARAMETERS, ARGUMENTS)                           \
    static void NAME##_entry(rl_device *device, UNPACK PARAMETERS) { \
        rl_gpu *gpu = rl_gpu_enter(device);                          \
        if (reel_ok()) rl_gpu_##NAME(gpu, UNPACK ARGUMENTS);         \
        rl_gpu_leave(gpu);                                           \
    }

typedef const rl_view *view;

/* clang-format off */
ENTRY(upload, (void *to, const void *host, size_t bytes), (to, host, bytes))
ENTRY(download, (void *host, const void *from, size_t bytes), (host, from, bytes))
ENTRY(map, (const rl_program *program, view in, view out), (program, in, out))
ENTRY(reduce, (rl_reduce_op op, view x, view out), (op, x, out))
ENTRY(softmax_stats, (view x, view max, view sum), (x, max, sum))
ENTRY(scan, (rl_reduce_op op, view x, view out), (op, x, out))
ENTRY(sort, (view x, bool descending, view order), (x, descending, order))
ENTRY(gather, (view table, int axis, view index, view values), (table, axis, index, values))
ENTRY(scatter_add, (view table, int axis, view index, view values), (table, axis, index, values))
ENTRY(random, (rl_distribution kind, uint64_t seed, uint64_t counter, view out),
      (kind, seed, counter, out))
ENTRY(matmul, (const rl_matmul *job), (job))
ENTRY(fp8_cast, (const rl_fp8_cast *job), (job))
ENTRY(fp8_matmul, (const rl_fp8_matmul *job), (job))
ENTRY(conv, (const rl_conv *job), (job))
ENTRY(pool, (const rl_pool *job), (job))
ENTRY(pool_grad, (const rl_pool *job), (job))
ENTRY(unpack, (view packed, view matrix), (packed, matrix))
ENTRY(packed_linear, (const rl_packed_linear *job), (job))
ENTRY(channel_moments, (view x, view mean, view variance), (x, mean, variance))
ENTRY(channel_norm, (const rl_channel_norm *norm, view y), (norm, y))
ENTRY(channel_sums, (const rl_channel_norm *norm, view dy, view sum, view centred_sum),
      (norm, dy, sum, centred_sum))
ENTRY(channel_norm_grad, (const rl_channel_norm *norm, view dy, view slope, view offset, view dx),
      (norm, dy, slope, offset, dx))
ENTRY(row_norm, (const rl_row_norm *norm, view y), (norm, y))
ENTRY(row_norm_grad, (const rl_row_norm *norm, const rl_row_norm_grad *grad), (norm, grad))
ENTRY(grad_squares, (const rl_segment *segments, int count, double *squares),
      (segments, count, squares))
ENTRY(update, (const rl_update *job, const rl_segment *segments, int count), (job, segments, count))
ENTRY(round_stochastically, (const rl_rounding *job), (job))
/* clang-format on */

static void synchronize_entry(rl_device *device) {
    rl_gpu *gpu = rl_gpu_enter(device);
    rl_gpu_synchronize(gpu);
    rl_gpu_leave(gpu);
}

static bool attention_entry(rl_device *device, const rl_attention *job) {
    rl_gpu *gpu = rl_gpu_enter(device);
    bool done = reel_ok() && rl_gpu_attention(gpu, job);
    rl_gpu_leave(gpu);
    return done;
}

const rl_backend rl_cuda_backend = {
    .allocate = allocate,
    .release = release,
    .upload = upload_entry,
    .download = download_entry,
    .synchronize = synchronize_entry,
    .map = map_entry,
    .reduce = reduce_entry,
    .softmax_stats = softmax_stats_entry,
    .scan = scan_entry,
    .sort = sort_entry,
    .gather = gather_entry,
    .scatter_add = scatter_add_entry,
    .random = random_entry,
    .matmul = matmul_entry,
    .fp8_cast = fp8_cast_entry,
    .fp8_matmul = fp8_matmul_entry,
    .conv = conv_entry,
    .pool = pool_entry,
    .pool_grad = pool_grad_entry,
    .unpack = unpack_entry,
    .packed_linear = packed_linear_entry,
    .channel_moments = channel_moments_entry,
    .channel_norm = channel_norm_entry,
    .channel_sums = channel_sums_entry,
    .channel_norm_grad = channel_norm_grad_entry,
    .row_norm = row_norm_entry,
    .row_norm_grad = row_norm_grad_entry,
    .attention = attention_entry,
    .grad_squares = grad_squares_entry,
    .update = update_entry,
    .round_stochastically = round_stochastically_entry,
    .support = rl_gpu_support,
#ifdef RL_HAS_NCCL
    .connect = rl_gpu_connect,
#endif
};
