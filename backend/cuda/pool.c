/* Launching the pooling kernels. */
#include "backend/cuda/gpu.h"

void rl_gpu_pool(rl_gpu *gpu, const rl_pool *pool) {
    rl_launch(gpu, rl_kernel_for(gpu, RL_KERNEL_pool, pool->x.dtype),
              rl_blocks_for(gpu, rl_numel(&pool->y.layout.shape)), 1, pool);
}

void rl_gpu_pool_grad(rl_gpu *gpu, const rl_pool *pool) {
    rl_launch(gpu, rl_kernel_for(gpu, RL_KERNEL_pool_grad, pool->x.dtype),
              rl_blocks_for(gpu, rl_numel(&pool->x.layout.shape)), 1, pool);
}
