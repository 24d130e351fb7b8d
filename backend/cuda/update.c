/* Packs the optimizer's parameters into as few launches as their arguments allow. */
#include "backend/cuda/gpu.h"

_Static_assert(sizeof(rl_update_args) <= 4096, "a kernel's arguments are limited to 4 KiB");

static int64_t blocks_in(const rl_segment *segment) {
    return rl_ceil_div(segment->count, RL_UPDATE_CHUNK);
}

/* Takes the segments from `first` on that fit, and returns how many blocks they need. */
static int pack(rl_update_args *args, const rl_segment *segments, int first, int count) {
    args->count = RL_MIN(count - first, RL_SEGMENTS_PER_LAUNCH);
    args->is_first_launch = first == 0;
    for (int i = 0; i < args->count; i++) {
        args->segment[i] = segments[first + i];
        args->first_block[i + 1] = args->first_block[i] + (int)blocks_in(&args->segment[i]);
    }
    return args->first_block[args->count];
}

void rl_gpu_grad_squares(rl_gpu *gpu, const rl_segment *segments, int count, double *squares) {
    int64_t blocks = 0;
    for (int i = 0; i < count; i++) blocks += blocks_in(&segments[i]);
    rl_block *partial = rl_block_take(gpu->device, (size_t)blocks * sizeof(double));
    if (!partial) return;
    rl_update_args args = {.partial = partial->data};
    for (int first = 0; first < count; first += RL_SEGMENTS_PER_LAUNCH) {
        args.squares = squares + first;
        rl_launch(gpu, gpu->kernels[RL_KERNEL_square_partials], pack(&args, segments, first, count),
                  1, &args);
        rl_launch(gpu, gpu->kernels[RL_KERNEL_square_totals], args.count, 1, &args);
    }
    rl_block_give(partial);
    rl_view each = {squares, REEL_F64, rl_row_major(&REEL_SHAPE(count))};
    rl_view total = {squares + count, REEL_F64, rl_row_major(&REEL_SHAPE(1))};
    rl_gpu_reduce(gpu, RL_REDUCE_SUM, &each, &total);
}

void rl_gpu_update(rl_gpu *gpu, const rl_update *update, const rl_segment *segments, int count) {
    rl_update_args args = {.update = *update, .fault = gpu->fault};
    for (int first = 0; first == 0 || first < count; first += RL_SEGMENTS_PER_LAUNCH) {
        int blocks = pack(&args, segments, first, count);
        rl_launch(gpu, gpu->kernels[RL_KERNEL_count_steps], 1, 1, &args);
        rl_launch(gpu, gpu->kernels[RL_KERNEL_update], blocks, 1, &args);
    }
}

void rl_gpu_round_stochastically(rl_gpu *gpu, const rl_rounding *rounding) {
    rl_launch(gpu, gpu->kernels[RL_KERNEL_round_stochastically],
              rl_ceil_div(rounding->count, RL_UPDATE_CHUNK), 1, rounding);
}
