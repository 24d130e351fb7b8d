/* One matrix product on one thread: the piece that matmul and convolution are built from. */
#ifndef RL_BACKEND_CPU_GEMM_H
#define RL_BACKEND_CPU_GEMM_H

#include "backend/cpu/cpu.h"

/* c = relu?(a b + bias), or c += a b if c is in the compute dtype. */
typedef struct rl_product {
    rl_gemm gemm;
    const void *bias; /* in c's dtype, or NULL */
    bool relu;
} rl_product;

/* Bytes of scratch memory, a multiple of 64, for this product or any smaller one. */
size_t rl_product_scratch(int64_t m, int64_t n, int64_t k, reel_dtype dtype);
void rl_cpu_product(const rl_product *product, void *scratch);

/* Into how many parts to divide products of this dtype, with `multiplies` in all. */
int rl_product_parts(reel_dtype dtype, double multiplies);

static inline rl_matrix rl_submatrix(rl_matrix matrix, int64_t row, int64_t column) {
    matrix.data = rl_element(matrix.data, matrix.dtype, row * matrix.row + column * matrix.column);
    return matrix;
}

static inline rl_matrix rl_transposed(rl_matrix matrix) {
    return (rl_matrix){matrix.data, matrix.dtype, matrix.column, matrix.row};
}

#endif
