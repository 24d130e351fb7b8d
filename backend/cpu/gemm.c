/* Cuts a product into blocks, and finishes each while it is in the cache. A block goes to Reel's
 * own kernel where there is one (f32 and the half types, on AVX2 and AVX-512), else to OpenBLAS. */
#include "backend/cpu/gemm.h"

#include <cblas.h>
#include <stdatomic.h>

typedef struct block_size {
    int64_t m, n, k;
} block_size;

static block_size largest_block(reel_dtype dtype) {
    if (rl_kernels_for(dtype)->gemm) return (block_size){RL_GEMM_ROWS, 1024, RL_GEMM_DEPTH};
    return (block_size){1024, 1024, 1024};
}

/* The scratch memory holds a block of c, then one of a and one of b, in the compute dtype. */
static size_t padded_bytes(int64_t rows, int64_t columns, reel_dtype dtype) {
    return (size_t)rl_round_up(rows * columns * (int64_t)reel_dtype_size(rl_compute_dtype(dtype)),
                               64);
}

size_t rl_product_scratch(int64_t m, int64_t n, int64_t k, reel_dtype dtype) {
    block_size most = largest_block(dtype);
    m = RL_MIN(m, most.m), n = RL_MIN(n, most.n), k = RL_MIN(k, most.k);
    size_t result = rl_is_half(dtype) ? padded_bytes(m, n, dtype) : 0;
    if (rl_kernels_for(dtype)->gemm)
        return result + padded_bytes(m + RL_GEMM_PADDING, k + RL_GEMM_PADDING, dtype);
    return result + padded_bytes(m, k, dtype) + padded_bytes(k, n, dtype);
}

int rl_product_parts(reel_dtype dtype, double multiplies) {
    static atomic_bool warned;
    int parts = rl_parts_for((int64_t)RL_MIN(multiplies / 16, 1e15));
    if (parts == 1 || rl_kernels_for(dtype)->gemm || openblas_get_parallel() == OPENBLAS_OPENMP)
        return parts;
    /* Calling such a build from several threads would start a pool for each, or race. */
    if (!atomic_exchange(&warned, true))
        rl_log(REEL_LOG_WARNING,
               "this OpenBLAS is not the OpenMP build, so it cannot share Reel's threads: "
               "products will be slower");
    return 1;
}

/* A copy in the compute dtype, unless BLAS can take the matrix as it is. */
static rl_matrix for_blas(rl_matrix matrix, int64_t rows, int64_t columns, void *room) {
    reel_dtype dtype = rl_compute_dtype(matrix.dtype);
    if (dtype == matrix.dtype && RL_MAX(matrix.row, matrix.column) <= INT32_MAX) return matrix;
    if (matrix.column != 1)
        return rl_transposed(for_blas(rl_transposed(matrix), columns, rows, room));
    for (int64_t row = 0; row < rows; row++)
        rl_this_cpu.narrow->convert(rl_element(room, dtype, row * columns), dtype,
                                    rl_submatrix(matrix, row, 0).data, matrix.dtype, columns);
    return (rl_matrix){room, dtype, columns, 1};
}

/* BLAS checks the distance between rows even when there is only one. */
typedef struct blas_operand {
    enum CBLAS_TRANSPOSE transpose;
    blasint leading;
} blas_operand;

static blas_operand describe(rl_matrix matrix, int64_t rows, int64_t columns) {
    if (matrix.column == 1 && (matrix.row >= columns || rows == 1))
        return (blas_operand){CblasNoTrans, (blasint)RL_MAX(matrix.row, columns)};
    return (blas_operand){CblasTrans, (blasint)RL_MAX(matrix.column, rows)};
}

static void blas_block(const rl_gemm *g, char *scratch) {
    rl_matrix a = for_blas(g->a, g->m, g->k, scratch);
    rl_matrix b = for_blas(g->b, g->k, g->n, scratch + padded_bytes(g->m, g->k, a.dtype));
    blas_operand left = describe(a, g->m, g->k), right = describe(b, g->k, g->n);
    blasint m = (blasint)g->m, n = (blasint)g->n, k = (blasint)g->k,
            c_row = m == 1 ? n : (blasint)g->c.row;
    rl_library_call call = rl_begin_library_call(1);
    if (a.dtype == REEL_F64)
        cblas_dgemm(CblasRowMajor, left.transpose, right.transpose, m, n, k, 1, a.data,
                    left.leading, b.data, right.leading, g->accumulate, g->c.data, c_row);
    else
        cblas_sgemm(CblasRowMajor, left.transpose, right.transpose, m, n, k, 1, a.data,
                    left.leading, b.data, right.leading, g->accumulate, g->c.data, c_row);
    rl_end_library_call(call);
}

/* The size of equal steps, none above `most`, that cover `total`. */
static int64_t even_step(int64_t total, int64_t most, int64_t unit) {
    return RL_MIN(rl_round_up(rl_ceil_div(total, rl_ceil_div(total, most)), unit), most);
}

static void run_block(const rl_product *block, char *scratch) {
    const rl_cpu_kernels *kernels = rl_kernels_for(block->gemm.a.dtype);
    const rl_gemm *whole = &block->gemm;
    rl_gemm slice = *whole;
    if (rl_is_half(whole->c.dtype)) {
        slice.c = (rl_matrix){scratch, REEL_F32, whole->n, 1};
        scratch += padded_bytes(whole->m, whole->n, REEL_F32);
    }
    int64_t depth = even_step(whole->k, largest_block(whole->a.dtype).k, 16);
    for (int64_t k = 0; k < whole->k; k += depth) {
        slice.k = RL_MIN(whole->k - k, depth);
        slice.a = rl_submatrix(whole->a, 0, k);
        slice.b = rl_submatrix(whole->b, k, 0);
        if (kernels->gemm)
            kernels->gemm(&slice, scratch);
        else
            blas_block(&slice, scratch);
        slice.accumulate = true;
    }
    if (block->bias || block->relu || slice.c.data != whole->c.data)
        kernels->finish_product(whole, &slice.c, block->bias, block->relu);
}

void rl_cpu_product(const rl_product *product, void *scratch) {
    const rl_gemm *whole = &product->gemm;
    if (whole->m == 0 || whole->n == 0) return;
    block_size most = largest_block(whole->a.dtype);
    int64_t height = whole->c.row > INT32_MAX ? 1 : even_step(whole->m, most.m, RL_GEMM_TILE_ROWS);
    int64_t width = even_step(whole->n, most.n, RL_GEMM_TILE_COLUMNS);
    for (int64_t column = 0; column < whole->n; column += width) {
        for (int64_t row = 0; row < whole->m; row += height) {
            rl_product block = *product;
            block.gemm.m = RL_MIN(whole->m - row, height);
            block.gemm.n = RL_MIN(whole->n - column, width);
            block.gemm.a = rl_submatrix(whole->a, row, 0);
            block.gemm.b = rl_submatrix(whole->b, 0, column);
            block.gemm.c = rl_submatrix(whole->c, row, column);
            if (product->bias) block.bias = rl_element(product->bias, whole->c.dtype, column);
            run_block(&block, scratch);
        }
    }
}
