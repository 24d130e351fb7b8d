/* The passes of batch normalisation. */
#include "backend/cuda/builder.h"

rl_block *rl_take_column_shares(rl_gpu *gpu, rl_channel_args *args) {
    rl_block *shares =
        rl_block_take(gpu->device, (size_t)(2 * args->channels * args->splits) * sizeof(double));
    args->partial = shares ? shares->data : NULL;
    return shares;
}

void rl_add_column_shares(rl_gpu *gpu, const rl_channel_args *args, rl_block *shares) {
    if (!shares) return;
    rl_launch(gpu, rl_kernel_for(gpu, RL_KERNEL_channel_totals, args->dtype),
              rl_ceil_div(args->channels, RL_TOTALS_WIDTH), 1, args);
    rl_block_give(shares);
}

void rl_sum_columns(rl_gpu *gpu, const rl_view *x, rl_channel_args args) {
    enum { ROWS_PER_THREAD = 8, BLOCKS_PER_MULTIPROCESSOR = 8 };
    args.x = x->data;
    args.dtype = x->dtype;
    args.rows = x->layout.shape.dim[0];
    args.channels = x->layout.shape.dim[1];
    args.row_stride = args.rows > 1 ? x->layout.stride[0] : 0;
    args.packed = (args.channels | args.row_stride) % RL_PACK == 0 &&
                  RL_ALL_ALIGNED(args.x, args.dy, args.mean, args.scale, args.shift);
    int64_t packs = args.packed ? args.channels / RL_PACK : args.channels;
    if (packs == 0) return;
    args.width = rl_power_of_two_from(packs, RL_WARP);
    int64_t blocks = rl_ceil_div(packs, args.width);
    int64_t splits =
        RL_MIN(rl_ceil_div(args.rows * args.width, (int64_t)ROWS_PER_THREAD * RL_BLOCK),
               gpu->multiprocessors * BLOCKS_PER_MULTIPROCESSOR / blocks);
    args.splits = (int)RL_MAX(splits, 1);
    rl_block *shares = rl_take_column_shares(gpu, &args);
    rl_kernel_id pair =
        args.terms == RL_VALUES ? RL_KERNEL_column_partials : RL_KERNEL_channel_partials;
    rl_launch(gpu, rl_kernel_for(gpu, pair, x->dtype), blocks, args.splits, &args);
    rl_add_column_shares(gpu, &args, shares);
}

void rl_gpu_channel_moments(rl_gpu *gpu, const rl_view *x, const rl_view *mean,
                            const rl_view *variance) {
    rl_sum_columns(gpu, x,
                   (rl_channel_args){RL_DEVIATIONS, .result_dtype = mean->dtype,
                                     .first = mean->data, .second = variance->data});
}

void rl_gpu_channel_sums(rl_gpu *gpu, const rl_channel_norm *norm, const rl_view *dy,
                         const rl_view *sum, const rl_view *centred_sum) {
    rl_sum_columns(gpu, &norm->x,
                   (rl_channel_args){RL_GRADIENTS, .dy = dy->data, .mean = norm->mean.data,
                                     .scale = norm->relu ? norm->scale.data : NULL,
                                     .shift = norm->relu ? norm->shift.data : NULL,
                                     .result_dtype = sum->dtype, .first = sum->data,
                                     .second = centred_sum->data});
}

static int centred(rl_builder *b, const rl_channel_norm *norm) {
    int x = rl_build_input(b, &norm->x);
    return rl_build(b, RL_SUB, x, rl_build_input(b, &norm->mean), -1);
}

void rl_gpu_channel_norm(rl_gpu *gpu, const rl_channel_norm *norm, const rl_view *y) {
    rl_builder b = {y};
    int x = centred(&b, norm), scale = rl_build_input(&b, &norm->scale);
    int result = rl_build(&b, RL_FMA, x, scale, rl_build_input(&b, &norm->shift));
    rl_run_built(gpu, &b,
                 norm->relu ? rl_build(&b, RL_MAXIMUM, result, rl_build_zero(&b), -1) : result);
}

void rl_gpu_channel_norm_grad(rl_gpu *gpu, const rl_channel_norm *norm, const rl_view *dy,
                              const rl_view *slope, const rl_view *offset, const rl_view *dx) {
    rl_builder b = {dx};
    int x = centred(&b, norm), scale = rl_build_input(&b, &norm->scale), g = rl_build_input(&b, dy);
    if (norm->relu) {
        int y = rl_build(&b, RL_FMA, x, scale, rl_build_input(&b, &norm->shift)),
            zero = rl_build_zero(&b);
        g = rl_build(&b, RL_WHERE, rl_build(&b, RL_LE, y, zero, -1), zero, g);
    }
    int per_x = rl_build_input(&b, slope);
    int through_statistics = rl_build(&b, RL_FMA, x, per_x, rl_build_input(&b, offset));
    rl_run_built(gpu, &b, rl_build(&b, RL_FMA, g, scale, through_statistics));
}
