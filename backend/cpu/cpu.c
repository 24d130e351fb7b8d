/* Opening the CPU: its entries, and the choice of kernels. */
#include "backend/cpu/cpu.h"

#include "backend/cpu/onednn.h"
#include "base/environment.h"
#include "base/log.h"

#include <stdio.h>
#include <string.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

rl_cpu_setup rl_this_cpu;

static void copy(rl_device *device, void *to, const void *from, size_t bytes) {
    (void)device;
    memcpy(to, from, bytes);
}

static void synchronize(rl_device *device) { (void)device; }

static void softmax_stats(rl_device *device, const rl_view *x, const rl_view *max,
                          const rl_view *sum) {
    (void)device;
    rl_kernels_for(x->dtype)->softmax_stats(x, max, sum);
}

static void pool(rl_device *device, const rl_pool *job) {
    (void)device;
    rl_kernels_for(job->x.dtype)->pool(job);
}

static void pool_grad(rl_device *device, const rl_pool *job) {
    (void)device;
    rl_kernels_for(job->x.dtype)->pool_grad(job);
}

static void channel_moments(rl_device *device, const rl_view *x, const rl_view *mean,
                            const rl_view *variance) {
    rl_kernels_for(x->dtype)->channel_moments(device, x, mean, variance);
}

static void channel_norm(rl_device *device, const rl_channel_norm *norm, const rl_view *y) {
    (void)device;
    rl_kernels_for(y->dtype)->channel_norm(norm, y);
}

static void channel_sums(rl_device *device, const rl_channel_norm *norm, const rl_view *dy,
                         const rl_view *sum, const rl_view *centred_sum) {
    rl_kernels_for(dy->dtype)->channel_sums(device, norm, dy, sum, centred_sum);
}

static void channel_norm_grad(rl_device *device, const rl_channel_norm *norm, const rl_view *dy,
                              const rl_view *slope, const rl_view *offset, const rl_view *dx) {
    (void)device;
    rl_kernels_for(dy->dtype)->channel_norm_grad(norm, dy, slope, offset, dx);
}

static void row_norm(rl_device *device, const rl_row_norm *norm, const rl_view *y) {
    (void)device;
    rl_kernels_for(norm->x.dtype)->row_norm(norm, y);
}

static void row_norm_grad(rl_device *device, const rl_row_norm *norm,
                          const rl_row_norm_grad *grad) {
    rl_kernels_for(norm->x.dtype)->row_norm_grad(device, norm, grad);
}

static bool attention(rl_device *device, const rl_attention *job) {
    rl_kernels_for(job->q.dtype)->attention(device, job);
    return true;
}

static void lstm_gates(rl_device *device, const rl_lstm_gates *gates) {
    (void)device;
    rl_kernels_for(gates->z.dtype)->lstm_gates(gates);
}

static void pack(rl_device *device, const rl_view *matrix, const rl_view *packed) {
    (void)device;
    rl_this_cpu.narrow->pack(matrix, packed);
}

static void unpack(rl_device *device, const rl_view *packed, const rl_view *matrix) {
    (void)device;
    rl_kernels_for(matrix->dtype)->unpack(packed, matrix);
}

static void packed_linear(rl_device *device, const rl_packed_linear *linear) {
    rl_kernels_for(linear->x.dtype)->packed_linear(device, linear);
}

static const rl_backend backend = {
    .allocate = rl_cpu_allocate,
    .release = rl_cpu_release,
    .upload = copy,
    .download = copy,
    .synchronize = synchronize,
    .map = rl_cpu_map,
    .reduce = rl_cpu_reduce,
    .softmax_stats = softmax_stats,
    .scan = rl_cpu_scan,
    .sort = rl_cpu_sort,
    .gather = rl_cpu_gather,
    .scatter_add = rl_cpu_scatter_add,
    .random = rl_cpu_random,
    .matmul = rl_cpu_matmul,
    .fp8_cast = rl_cpu_fp8_cast,
    .fp8_matmul = rl_cpu_fp8_matmul,
    .conv = rl_cpu_conv,
    .pool = pool,
    .pool_grad = pool_grad,
    .pack = pack,
    .unpack = unpack,
    .packed_linear = packed_linear,
    .channel_moments = channel_moments,
    .channel_norm = channel_norm,
    .channel_sums = channel_sums,
    .channel_norm_grad = channel_norm_grad,
    .row_norm = row_norm,
    .row_norm_grad = row_norm_grad,
    .attention = attention,
    .lstm_gates = lstm_gates,
    .grad_squares = rl_cpu_grad_squares,
    .update = rl_cpu_update,
    .round_stochastically = rl_cpu_round_stochastically,
    .support = rl_cpu_support,
};

typedef struct choice {
    const char *name;
    bool usable;
    rl_cpu_setup setup;
} choice;

#ifdef __x86_64__
/* Asked directly, since not every compiler has a name for it. */
static bool has_amx(void) {
    enum { FEATURES = 7, AMX_BF16 = 1 << 22 };
    unsigned a, b, c, d;
    return __get_cpuid_count(FEATURES, 0, &a, &b, &c, &d) && (d & AMX_BF16);
}
#endif

/* The best that the processor can run, or the one that REEL_CPU names. */
static choice choose_kernels(void) {
#ifdef __x86_64__
    __builtin_cpu_init();
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    bool avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                  __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
    bool bf16 = __builtin_cpu_supports("avx512bf16");
    bool by_onednn = RL_HAS_ONEDNN && bf16 && (has_amx() || rl_env_is("REEL_ONEDNN_PRODUCTS", "1"));
    const choice choices[] = {
        {"avx512",
         avx512,
         {&rl_kernels_avx512_32, &rl_kernels_avx512_64, RL_HAS_ONEDNN, bf16, by_onednn}},
        {"avx2", avx2, {&rl_kernels_avx2_32, &rl_kernels_avx2_64, RL_HAS_ONEDNN}},
        {"portable", true, {&rl_kernels_portable_32, &rl_kernels_portable_64}},
    };
#else
    const choice choices[] = {
        {"portable", true, {&rl_kernels_portable_32, &rl_kernels_portable_64, RL_HAS_ONEDNN}}};
#endif
    const char *asked = getenv("REEL_CPU");
    int best = 0;
    while (!choices[best].usable) best++;
    if (!asked || !*asked) return choices[best];
    for (int i = best; i < RL_COUNT(choices); i++)
        if (strcmp(asked, choices[i].name) == 0) return choices[i];
    rl_log(REEL_LOG_WARNING, "REEL_CPU=%s names no kernels that this processor can run: using %s",
           asked, choices[best].name);
    return choices[best];
}

bool rl_cpu_open(rl_device *device) {
    choice chosen = choose_kernels();
    rl_this_cpu = chosen.setup;
    device->backend = &backend;
    device->best_precision = rl_this_cpu.native_bf16 ? REEL_BF16 : REEL_F32;
    snprintf(device->description, sizeof device->description,
             "CPU with %s kernels, %s oneDNN, bf16 %s", chosen.name,
             rl_this_cpu.onednn ? "with" : "without",
             rl_this_cpu.native_bf16 ? "in hardware" : "widened to f32");
    return true;
}
