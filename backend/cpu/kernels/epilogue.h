/* What follows a block of a matrix product: bias, ReLU and rounding. */
#ifndef RL_BACKEND_CPU_KERNELS_EPILOGUE_H
#define RL_BACKEND_CPU_KERNELS_EPILOGUE_H

#include "backend/cpu/kernels/simd.h"

INLINE vec finished(reel_dtype dtype, const real *sums, const void *bias, bool relu, int64_t i,
                    int64_t left) {
    vec y = load_some(sums, REAL_DTYPE, i, left);
    if (bias) y += load_some(bias, dtype, i, left);
    return relu ? rectify(y) : y;
}

INLINE void finish_rows(reel_dtype dtype, rl_gemm gemm, rl_matrix sums, const void *bias,
                        bool relu) {
    for (int64_t row = 0; row < gemm.m; row++) {
        const real *from = (const real *)sums.data + row * sums.row;
        FOR_VECTORS(i, left, 0, gemm.n,
                    store_some(gemm.c.data, dtype, row * gemm.c.row + i, left,
                               finished(dtype, from, bias, relu, i, left)));
    }
}

static void finish_product(const rl_gemm *gemm, const rl_matrix *sums, const void *bias,
                           bool relu) {
    WITH_DTYPE(finish_rows, gemm->c.dtype, *gemm, *sums, bias, relu);
}

#endif
