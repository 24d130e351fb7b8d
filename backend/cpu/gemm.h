/* One matrix product: the piece that matmul and convolution are built from. */
#ifndef RL_BACKEND_CPU_GEMM_H
#define RL_BACKEND_CPU_GEMM_H

#include "backend/cpu/cpu.h"

#include <stdalign.h>

/* c = relu?(a b + bias), or c += a b if c is in the compute dtype and not transposed. */
typedef struct rl_product {
    rl_gemm gemm;
    const void *bias; /* in c's dtype, or NULL */
    bool relu;
    /* It stands for c^T = b^T a^T: the rows of c are adjacent, and the bias has a value for each.
     * Only where the kernels have `turn_product`. */
    bool transposed;
} rl_product;

/* Bytes of scratch memory, a multiple of 64, for this product or any smaller one. */
size_t rl_product_scratch(int64_t m, int64_t n, int64_t k, reel_dtype dtype, bool transposed);
/* All of it, on the calling thread. */
void rl_cpu_product(const rl_product *product, void *scratch);

/* A product as a queue of tasks, so that a thread that is done with its own can help a slower one.
 * A step is a block of `a` times a block of `b`, and a task is one panel of columns in a step. Each
 * waits for that panel of the step before, so every sum keeps its order whoever does the work. */
enum { RL_BLOCK_COLUMNS = 1024, RL_MOST_PANELS = RL_BLOCK_COLUMNS / 64 };

typedef struct rl_product_queue {
    alignas(64) _Atomic int64_t next_task;
    _Atomic int64_t steps_done[RL_MOST_PANELS];
    rl_product product;
    int64_t height, width, depth, panel; /* of a step, and a panel's width */
    int64_t row_blocks, slices, panels, tasks;
    void *sums; /* of a half-precision or transposed c, until the last slice of k */
} rl_product_queue;

/* rl_product_scratch is `sums`, of rl_product_sums bytes, and then a worker's scratch memory. */
size_t rl_product_sums(int64_t m, int64_t n, reel_dtype dtype, bool transposed);
void rl_queue_product(rl_product_queue *queue, const rl_product *product, void *sums);
/* Takes tasks until there are none left. Another thread's may still be running on return. */
void rl_work_on(rl_product_queue *queue, void *scratch);

/* Into how many parts to divide products of this dtype, with `multiplies` in all. */
int rl_product_parts(reel_dtype dtype, double multiplies);

#endif
