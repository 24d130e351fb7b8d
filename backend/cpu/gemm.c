/* Cuts a product into blocks, and finishes each while it is in the cache. A block goes to Reel's
 * own kernel where there is one (f32 and the half types, on AVX2 and AVX-512), else to OpenBLAS. */
#include "backend/cpu/gemm.h"

#include "base/log.h"

#include <cblas.h>
#include <sched.h>
#include <stdatomic.h>

typedef struct block_size {
    int64_t m, n, k;
} block_size;

static block_size largest_block(reel_dtype dtype) {
    if (rl_kernels_for(dtype)->gemm)
        return (block_size){RL_GEMM_ROWS, RL_BLOCK_COLUMNS, RL_GEMM_DEPTH};
    return (block_size){1024, RL_BLOCK_COLUMNS, 1024};
}

/* The scratch memory holds a block of c, then one of a and one of b, in the compute dtype. */
static size_t padded_bytes(int64_t rows, int64_t columns, reel_dtype dtype) {
    return (size_t)rl_round_up(rows * columns * (int64_t)reel_dtype_size(rl_compute_dtype(dtype)),
                               64);
}

/* Whether the sums are gathered in scratch memory, and reach c only when they are finished. */
static bool is_staged(reel_dtype dtype, bool transposed) { return rl_is_half(dtype) || transposed; }

size_t rl_product_sums(int64_t m, int64_t n, reel_dtype dtype, bool transposed) {
    if (!is_staged(dtype, transposed)) return 0;
    block_size most = largest_block(dtype);
    return padded_bytes(RL_MIN(m, most.m), RL_MIN(n, most.n), dtype);
}

static size_t panel_sums(int64_t m, reel_dtype dtype) {
    return padded_bytes(m, rl_kernels_for(dtype)->gemm_panel, dtype);
}

size_t rl_product_scratch(int64_t m, int64_t n, int64_t k, reel_dtype dtype, bool transposed) {
    block_size most = largest_block(dtype);
    m = RL_MIN(m, most.m), n = RL_MIN(n, most.n), k = RL_MIN(k, most.k);
    size_t result = rl_product_sums(m, n, dtype, transposed);
    if (is_staged(dtype, transposed)) result += panel_sums(m, dtype);
    if (rl_kernels_for(dtype)->gemm) return result + rl_gemm_scratch(m, k);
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
    if (total <= most) return total;
    return RL_MIN(rl_round_up(rl_ceil_div(total, rl_ceil_div(total, most)), unit), most);
}

void rl_queue_product(rl_product_queue *queue, const rl_product *product, void *sums) {
    const rl_gemm *whole = &product->gemm;
    *queue = (rl_product_queue){.product = *product, .sums = sums};
    if (whole->m == 0 || whole->n == 0 || whole->k == 0) return;
    block_size most = largest_block(whole->a.dtype);
    int64_t panel = rl_kernels_for(whole->a.dtype)->gemm_panel;
    queue->height = whole->c.row > INT32_MAX ? 1 : even_step(whole->m, most.m, RL_GEMM_TILE_ROWS);
    queue->width = even_step(whole->n, most.n, RL_MAX(panel, RL_GEMM_TILE_COLUMNS));
    queue->depth = even_step(whole->k, most.k, 16);
    queue->panel = panel ? panel : queue->width;
    queue->row_blocks = rl_ceil_div(whole->m, queue->height);
    queue->slices = rl_ceil_div(whole->k, queue->depth);
    queue->panels = rl_ceil_div(queue->width, queue->panel);
    queue->tasks =
        rl_ceil_div(whole->n, queue->width) * queue->row_blocks * queue->slices * queue->panels;
}

typedef struct step {
    rl_gemm gemm;
    int64_t row, column; /* of its corner in c */
    bool is_last;        /* of the slices of k */
} step;

static step describe_step(const rl_product_queue *queue, int64_t index) {
    const rl_gemm *whole = &queue->product.gemm;
    int64_t block = index / queue->slices, k = index % queue->slices * queue->depth;
    int64_t row = block % queue->row_blocks * queue->height,
            column = block / queue->row_blocks * queue->width;
    rl_matrix result = rl_submatrix(whole->c, row, column);
    rl_gemm gemm = {RL_MIN(whole->m - row, queue->height),
                    RL_MIN(whole->n - column, queue->width),
                    RL_MIN(whole->k - k, queue->depth),
                    rl_submatrix(whole->a, row, k),
                    rl_submatrix(whole->b, k, column),
                    result,
                    whole->accumulate || k > 0};
    return (step){gemm, row, column, k + gemm.k == whole->k};
}

static void multiply(const rl_gemm *gemm, int64_t first, bool same_a, void *scratch) {
    const rl_cpu_kernels *kernels = rl_kernels_for(gemm->a.dtype);
    if (rl_this_cpu.native_bf16 && kernels->bf16_gemm && gemm->a.dtype == REEL_BF16 &&
        gemm->b.dtype == REEL_BF16)
        kernels->bf16_gemm(gemm, first, same_a, scratch);
    else if (kernels->gemm)
        kernels->gemm(gemm, first, same_a, scratch);
    else
        blas_block(gemm, scratch);
}

/* The sums of a staged panel lie together. With one slice of k they are finished at once,
 * so every panel uses the worker's own memory, which stays in the cache. */
static rl_matrix sums_of_panel(const rl_product_queue *queue, int64_t first, float *own) {
    float *start = queue->slices == 1 && queue->panels > 1
                       ? own
                       : (float *)queue->sums + first * queue->height;
    return (rl_matrix){start, REEL_F32, RL_MIN(queue->panel, queue->width - first), 1};
}

static void finish_panel(const rl_product *product, const rl_gemm *panel, const rl_matrix *sums,
                         int64_t first_bias) {
    const rl_cpu_kernels *kernels = rl_kernels_for(product->gemm.a.dtype);
    const void *bias = product->bias ? rl_element(product->bias, panel->c.dtype, first_bias) : NULL;
    (product->transposed ? kernels->turn_product : kernels->finish_product)(panel, sums, bias,
                                                                            product->relu);
}

static void run_task(const rl_product_queue *queue, const step *self, int64_t first, bool same_a,
                     char *scratch) {
    rl_gemm gemm = self->gemm, panel = {gemm.m, RL_MIN(gemm.n - first, queue->panel),
                                        .c = rl_submatrix(gemm.c, 0, first)};
    const rl_product *product = &queue->product;
    bool staged = is_staged(gemm.c.dtype, product->transposed);
    rl_matrix sums = staged ? sums_of_panel(queue, first, (float *)scratch) : panel.c;
    gemm.c = rl_submatrix(sums, 0, -first);
    multiply(&gemm, first, same_a,
             scratch + (staged ? panel_sums(queue->height, panel.c.dtype) : 0));
    if (self->is_last && (product->bias || product->relu || staged))
        finish_panel(product, &panel, &sums,
                     product->transposed ? self->row : self->column + first);
}

void rl_work_on(rl_product_queue *queue, void *scratch) {
    if (queue->tasks == 0) return;
    step current = {0};
    for (int64_t task, last_step = -1; (task = queue->next_task++) < queue->tasks;) {
        int64_t index = task / queue->panels, panel = task % queue->panels;
        if (index != last_step) current = describe_step(queue, index);
        while (atomic_load_explicit(&queue->steps_done[panel], memory_order_acquire) < index)
            sched_yield();
        if (panel * queue->panel < current.gemm.n)
            run_task(queue, &current, panel * queue->panel, index == last_step, scratch);
        atomic_store_explicit(&queue->steps_done[panel], index + 1, memory_order_release);
        last_step = index;
    }
}

void rl_cpu_product(const rl_product *product, void *scratch) {
    const rl_gemm *g = &product->gemm;
    rl_product_queue queue;
    rl_queue_product(&queue, product, scratch);
    rl_work_on(&queue,
               (char *)scratch + rl_product_sums(g->m, g->n, g->a.dtype, product->transposed));
}
