/* What the ops that multiply matrices share: the way to the backend, and padding. */
#ifndef RL_AUTOGRAD_OPS_TENSOR_PRODUCT_H
#define RL_AUTOGRAD_OPS_TENSOR_PRODUCT_H

#include "autograd/ops/op.h"

/* `x` as [batch, rows, columns] in a layout that a backend takes; copied only if it must be. */
rl_view rl_as_matrices(reel_tensor x, int64_t batch, int64_t rows, int64_t columns);

static inline rl_view rl_transposed(rl_view matrices) {
    rl_swap_axes(&matrices.layout, 1, 2);
    return matrices;
}

/* Fills `result`, which is row-major memory of the product's size. */
void rl_multiply(rl_view a, rl_view b, reel_tensor bias, bool relu, reel_tensor result);

/* Of [m, k] times [k, n]. */
typedef struct rl_product_size {
    int64_t m, n, k;
} rl_product_size;

/* a^T b over all their leading axes at once, as ops. `k` counts those. */
static inline reel_tensor rl_summed_product(reel_tensor a, reel_tensor b, rl_product_size size) {
    return reel_matmul(reel_transpose(reel_reshape(a, REEL_SHAPE(size.k, size.m)), 0, 1),
                       reel_reshape(b, REEL_SHAPE(size.k, size.n)));
}

/* Rounds a size up to the running op's tile. Returns whether that changed it. */
bool rl_fit_to_tile(rl_product_size *size, reel_dtype dtype);

/* `x` in the corner of a larger row-major tensor of zeros, and that corner of one as a view. NULL
 * stays NULL. A pending `x` is computed straight into its place. */
reel_tensor rl_zero_padded(reel_tensor x, reel_shape shape);
reel_tensor rl_corner(reel_tensor x, reel_shape shape);

#endif
