/* Launching the kernel that draws random numbers. */
#include "backend/cuda/gpu.h"

void rl_gpu_random(rl_gpu *gpu, rl_distribution distribution, uint64_t seed, uint64_t counter,
                   const rl_view *out) {
    rl_random_args args = {distribution,
                           seed,
                           counter,
                           out->data,
                           out->dtype,
                           rl_draws_per_counter(distribution, out->dtype),
                           rl_numel(&out->layout.shape)};
    rl_launch(gpu, gpu->kernels[RL_KERNEL_draw],
              rl_blocks_for(gpu, rl_ceil_div(args.count, args.per_counter)), 1, &args);
}
