/* Quantized weights: unpacking them, and their product with a few rows. */
#include "backend/cuda/gpu.h"

static rl_packed_args args_for(const rl_view *packed, int64_t k, const rl_view *out) {
    const int64_t *sizes = packed->layout.shape.dim;
    return (rl_packed_args){.weight = packed->data,
                            .out = out->data,
                            .dtype = out->dtype,
                            .n = sizes[0],
                            .k = k,
                            .quads = sizes[1] * RL_BLOCK_QUADS,
                            .row_bytes = packed->layout.stride[0],
                            .block_bytes = (int)sizes[2]};
}

void rl_gpu_unpack(rl_gpu *gpu, const rl_view *packed, const rl_view *matrix) {
    rl_packed_args args = args_for(packed, matrix->layout.shape.dim[1], matrix);
    rl_launch(gpu, gpu->kernels[RL_KERNEL_unpack], rl_blocks_for(gpu, args.n * args.quads), 1,
              &args);
}

/* Long rows get a whole block each, unless there are enough of them to fill the GPU with warps. */
void rl_gpu_packed_linear(rl_gpu *gpu, const rl_packed_linear *linear) {
    enum { WARPS_TO_FILL = 4096 };
    const int64_t *x = linear->x.layout.shape.dim;
    rl_packed_args args = args_for(&linear->weight, x[1], &linear->out);
    args.x = linear->x.data;
    args.bias = linear->bias.data;
    int64_t teams = rl_ceil_div(args.n, RL_PACKED_OUTPUTS);
    args.lanes = args.quads >= RL_BLOCK && teams < WARPS_TO_FILL ? RL_BLOCK : RL_WARP;
    rl_launch(gpu, rl_kernel_for(gpu, RL_KERNEL_packed_linear, args.dtype),
              rl_ceil_div(teams, RL_BLOCK / args.lanes), x[0], &args);
}
