/* The loops that are worth vectorising. Each is written once, in this folder's other headers, and
 * variant.c compiles them all for one instruction set and one width: 32 bits (f32 and i32, serving
 * every narrower dtype too) or 64. */
#ifndef RL_BACKEND_CPU_KERNELS_KERNELS_H
#define RL_BACKEND_CPU_KERNELS_KERNELS_H

#include "backend/backend.h"
#include "backend/cpu/threads.h"

/* One step of a program over `count` values. `out` may be an operand. Truth values are i32. */
typedef void (*rl_lane_op)(void *out, const void *a, const void *b, const void *c, int64_t count);

static inline void *rl_element(const void *data, reel_dtype dtype, int64_t index) {
    return (char *)data + index * (int64_t)reel_dtype_size(dtype);
}

/* `row` and `column` are strides, and one of them is 1. */
typedef struct rl_matrix {
    void *data;
    reel_dtype dtype;
    int64_t row, column;
} rl_matrix;

static inline rl_matrix rl_submatrix(rl_matrix matrix, int64_t row, int64_t column) {
    matrix.data = rl_element(matrix.data, matrix.dtype, row * matrix.row + column * matrix.column);
    return matrix;
}

static inline rl_matrix rl_transposed(rl_matrix matrix) {
    return (rl_matrix){matrix.data, matrix.dtype, matrix.column, matrix.row};
}

/* c [m, n] = a [m, k] b [k, n], or c += that. The columns of c are adjacent. */
typedef struct rl_gemm {
    int64_t m, n, k;
    rl_matrix a, b, c;
    bool accumulate;
} rl_gemm;

/* c^T = b^T a^T. */
static inline rl_gemm rl_transposed_gemm(const rl_gemm *g) {
    return (rl_gemm){
        g->n,         g->m, g->k, rl_transposed(g->b), rl_transposed(g->a), rl_transposed(g->c),
        g->accumulate};
}

enum {
    RL_MOST_LANES = 16,
    RL_GEMM_TILE_ROWS = 6,
    RL_GEMM_TILE_COLUMNS = 32, /* a multiple of every variant's tile */
    RL_GEMM_ROWS = 264,        /* with the depth, the block of `a` that stays in the L2 cache */
    RL_GEMM_DEPTH = 272,
    RL_GEMM_HEADER = 2048, /* bytes in which the kernel notes what its scratch memory holds */
};

/* Room for a block of `a`, packed or as lists of its nonzeros, and for the sums of a sparse panel.
 */
static inline size_t rl_gemm_scratch(int64_t m, int64_t k) {
    enum { PADDING = 32, BYTES_PER_ELEMENT = 5, SUM_BYTES_PER_ROW = 512 };
    int64_t row = (k + PADDING) * BYTES_PER_ELEMENT + SUM_BYTES_PER_ROW;
    return RL_GEMM_HEADER + (size_t)rl_round_up((m + PADDING) * row, 64);
}

typedef struct rl_cpu_kernels {
    /* Between two compute dtypes, between a dtype and its compute dtype, or from a compute dtype to
     * bool. In the 32-bit variant alone. */
    void (*convert)(void *to, reel_dtype to_dtype, const void *from, reel_dtype from_dtype,
                    int64_t count);
    rl_lane_op real_op[RL_OPCODE_COUNT], integer_op[RL_OPCODE_COUNT];
    /* x's columns are adjacent. The totals are read and written in whole vectors. */
    void (*add_rows)(double *totals, const rl_matrix *x, int64_t rows, int64_t columns);

    /* As in backend.h. */
    void (*softmax_stats)(const rl_view *x, const rl_view *max, const rl_view *sum);
    void (*depthwise)(rl_device *device, const rl_conv *conv); /* a group for each channel */
    void (*pool)(const rl_pool *pool);
    void (*pool_grad)(const rl_pool *pool);
    void (*channel_moments)(rl_device *device, const rl_view *x, const rl_view *mean,
                            const rl_view *variance);
    void (*channel_norm)(const rl_channel_norm *norm, const rl_view *y);
    void (*channel_sums)(rl_device *device, const rl_channel_norm *norm, const rl_view *dy,
                         const rl_view *sum, const rl_view *centred_sum);
    void (*channel_norm_grad)(const rl_channel_norm *norm, const rl_view *dy, const rl_view *slope,
                              const rl_view *offset, const rl_view *dx);
    void (*row_norm)(const rl_row_norm *norm, const rl_view *y);
    void (*row_norm_grad)(rl_device *device, const rl_row_norm *norm, const rl_row_norm_grad *grad);
    void (*attention)(rl_device *device, const rl_attention *attention);
    void (*lstm_gates)(const rl_lstm_gates *gates);
    void (*pack)(const rl_view *matrix, const rl_view *packed); /* in the 32-bit variant alone */
    void (*unpack)(const rl_view *packed, const rl_view *matrix);
    void (*packed_linear)(rl_device *device, const rl_packed_linear *linear);

    /* Part of one parameter, whose step is already counted. `clip` multiplies its gradient. */
    double (*grad_squares)(const rl_segment *segment, rl_span span);
    void (*update)(const rl_update *update, const rl_segment *segment, double clip, rl_span span);
    void (*round_stochastically)(const rl_rounding *rounding, rl_span span); /* 32-bit alone */

    /* gemm->c = relu?(sums + bias). */
    void (*finish_product)(const rl_gemm *gemm, const rl_matrix *sums, const void *bias, bool relu);
    /* gemm->c = relu?(a b + bias), where k runs along memory in both operands. */
    void (*dot_products)(const rl_gemm *gemm, const void *bias, bool relu);

    /* These are NULL where OpenBLAS does the work. gemm takes at most RL_GEMM_ROWS by
     * RL_GEMM_DEPTH of `a`, an f32 `c`, and rl_gemm_scratch bytes. It computes the panel of c that
     * starts at column `first`; unless `same_a`, it begins by copying `a` into the scratch memory.
     * winograd returns false for a convolution that it does not suit. */
    int64_t gemm_panel; /* in columns */
    void (*gemm)(const rl_gemm *gemm, int64_t first, bool same_a, void *scratch);
    /* The same for two bf16 operands. It needs AVX-512 BF16, and flushes subnormal numbers. */
    void (*bf16_gemm)(const rl_gemm *gemm, int64_t first, bool same_a, void *scratch);
    /* Whether c^T = b^T a^T would be faster, and finish_product for a panel of that. */
    bool (*gains_by_turning)(const rl_gemm *gemm, bool may_skip_zeros);
    void (*turn_product)(const rl_gemm *gemm, const rl_matrix *sums, const void *bias, bool relu);
    bool (*winograd)(rl_device *device, const rl_conv *conv);
} rl_cpu_kernels;

extern const rl_cpu_kernels rl_kernels_portable_32, rl_kernels_portable_64;
extern const rl_cpu_kernels rl_kernels_avx2_32, rl_kernels_avx2_64;
extern const rl_cpu_kernels rl_kernels_avx512_32, rl_kernels_avx512_64;

#endif
