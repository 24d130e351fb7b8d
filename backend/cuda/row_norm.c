/* The passes of layer and RMS normalisation. */
#include "backend/cuda/gpu.h"

static rl_row_norm_args describe(const rl_row_norm *norm, reel_dtype y_dtype, void *out) {
    enum { LONGEST_ROW_FOR_A_WARP = 8 * RL_PACK * RL_WARP };
    const int64_t *dim = norm->x.layout.shape.dim;
    return (rl_row_norm_args){.x = norm->x.data,
                              .weight = norm->weight.data,
                              .bias = norm->bias.data,
                              .out = out,
                              .mean = norm->mean.data,
                              .inverse_std = norm->inverse_std.data,
                              .dtype = norm->x.dtype,
                              .y_dtype = y_dtype,
                              .rows = dim[0],
                              .length = dim[1],
                              .eps = norm->eps,
                              .lanes = dim[1] > LONGEST_ROW_FOR_A_WARP ? RL_BLOCK : RL_WARP};
}

static int64_t tiles_of(const rl_row_norm_args *args) {
    return rl_ceil_div(args->rows, RL_BLOCK / args->lanes);
}

static void launch(rl_gpu *gpu, rl_kernel_id pair, int64_t blocks, rl_row_norm_args *args) {
    args->packed =
        args->length % RL_PACK == 0 && RL_ALL_ALIGNED(args->x, args->dy, args->weight, args->bias,
                                                      args->gathered, args->out, args->rounded);
    rl_launch(gpu, rl_kernel_for(gpu, pair, args->dtype), blocks, 1, args);
}

void rl_gpu_row_norm(rl_gpu *gpu, const rl_row_norm *norm, const rl_view *y) {
    rl_row_norm_args args = describe(norm, y->dtype, y->data);
    launch(gpu, RL_KERNEL_row_norm, tiles_of(&args), &args);
}

void rl_gpu_row_norm_grad(rl_gpu *gpu, const rl_row_norm *norm, const rl_row_norm_grad *grad) {
    enum { ROWS_THAT_FILL_A_GPU = 2048, BLOCKS_PER_MULTIPROCESSOR = 4 };
    rl_row_norm_args args = describe(norm, grad->dy.dtype, grad->dx.data);
    args.dy = grad->dy.data;
    args.gathered = grad->gathered.data;
    args.rounded = grad->rounded_dx.data;
    /* A taller tile adds to its share less often. */
    if (args.rows >= ROWS_THAT_FILL_A_GPU) args.lanes = RL_WARP;
    int64_t blocks =
        RL_MIN(tiles_of(&args), (int64_t)gpu->multiprocessors * BLOCKS_PER_MULTIPROCESSOR);
    rl_channel_args totals = {.dtype = args.dtype,
                              .channels = args.length,
                              .splits = (int)blocks,
                              .first = grad->d_bias.data,
                              .second = grad->d_weight.data,
                              .result_dtype = rl_compute_dtype(args.dtype)};
    rl_block *shares = totals.first || totals.second ? rl_take_column_shares(gpu, &totals) : NULL;
    args.partial = totals.partial;
    launch(gpu, RL_KERNEL_row_norm_grad, blocks, &args);
    rl_add_column_shares(gpu, &totals, shares);
}
