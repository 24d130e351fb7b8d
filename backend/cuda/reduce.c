/* Shapes the grids of reductions. */
#include "backend/cuda/gpu.h"
#include "backend/views.h"

/* With fewer terms than this for each thread, combining them costs more than reading them. */
enum { TERMS_PER_THREAD = 16 };

/* Neighbouring threads read neighbouring memory, whether that is terms or results. */
static rl_reduce_args describe(rl_reduce_op op, const rl_view *x, const rl_view *out) {
    rl_reduce_args args = {.op = op, .divisor = 1};
    rl_split_reduction(x, out, &args.x, &args.terms, &args.out);
    args.result_count = rl_numel(&out->layout.shape);
    args.term_count = rl_numel(&args.terms.shape);
    args.terms_adjacent =
        args.result_count == 1 || rl_inner_stride(&args.terms) < rl_inner_stride(&args.x.layout);
    int most = args.terms_adjacent ? RL_BLOCK
                                   : RL_BLOCK / rl_power_of_two_from(args.result_count, RL_WARP);
    args.term_lanes =
        rl_power_of_two_from(args.term_count / (args.terms_adjacent ? 4 : TERMS_PER_THREAD), most);
    return args;
}

static int64_t blocks_for(const rl_gpu *gpu, const rl_reduce_args *args) {
    return rl_blocks_for(gpu, args->result_count * args->term_lanes);
}

static void launch(rl_gpu *gpu, const rl_reduce_args *args, int64_t splits) {
    rl_kernel_id kernel =
        reel_dtype_is_float(args->x.dtype) ? RL_KERNEL_reduce_real : RL_KERNEL_reduce_integer;
    rl_launch(gpu, gpu->kernels[kernel], blocks_for(gpu, args), splits, args);
}

/* Few results of many terms would leave most of the GPU idle: reduce shares of the terms, then
 * those. */
static void reduce_in_shares(rl_gpu *gpu, rl_reduce_args first, int64_t splits) {
    int64_t results = first.result_count;
    rl_block *block = rl_block_take(gpu->device, (size_t)(splits * results) * sizeof(double));
    if (!block) return;
    rl_view shares = {block->data, reel_dtype_is_float(first.x.dtype) ? REEL_F64 : REEL_I64,
                      rl_row_major(&REEL_SHAPE(splits, results))};
    rl_view totals = {NULL, first.out.dtype, rl_row_major(&REEL_SHAPE(1, results))};
    rl_reduce_args second = describe(first.op, &shares, &totals);
    second.out = first.out;
    second.divisor = first.divisor;
    first.out = (rl_view){shares.data, shares.dtype, rl_row_major(&REEL_SHAPE(results))};
    first.split_stride = results;
    first.divisor = 1;
    launch(gpu, &first, splits);
    launch(gpu, &second, 1);
    rl_block_give(block);
}

static bool is_run(const rl_layout *walk) { return walk->shape.rank == 1 && walk->stride[0] == 1; }

/* As a bias's gradient is. A small one is better served by one launch. */
static bool is_large_column_sum(const rl_reduce_args *args) {
    enum { FEWEST_ROWS = 512 };
    return args->op == RL_REDUCE_SUM && reel_dtype_is_float(args->x.dtype) &&
           is_run(&args->x.layout) && is_run(&args->out.layout) && args->terms.shape.rank == 1 &&
           args->result_count > 1 && args->term_count >= FEWEST_ROWS;
}

static void sum_columns(rl_gpu *gpu, const rl_reduce_args *args) {
    rl_view matrix = {
        args->x.data,
        args->x.dtype,
        {REEL_SHAPE(args->term_count, args->result_count), {args->terms.stride[0], 1}}};
    rl_sum_columns(
        gpu, &matrix,
        (rl_channel_args){RL_VALUES, .result_dtype = args->out.dtype, .first = args->out.data});
}

void rl_gpu_reduce(rl_gpu *gpu, rl_reduce_op op, const rl_view *x, const rl_view *out) {
    rl_reduce_args args = describe(op, x, out);
    if (args.result_count == 0) return;
    if (op == RL_REDUCE_MEAN) args.divisor = (double)args.term_count;
    int64_t splits = RL_MIN(4L * gpu->multiprocessors / blocks_for(gpu, &args),
                            args.term_count / args.term_lanes / TERMS_PER_THREAD);
    if (is_large_column_sum(&args))
        sum_columns(gpu, &args);
    else if (splits >= 4 && op < RL_REDUCE_ARGMAX)
        reduce_in_shares(gpu, args, splits);
    else
        launch(gpu, &args, 1);
}

void rl_gpu_softmax_stats(rl_gpu *gpu, const rl_view *x, const rl_view *max, const rl_view *sum) {
    rl_softmax_args args = {x->data,
                            x->dtype,
                            x->layout.shape.dim[0],
                            x->layout.shape.dim[1],
                            x->layout.stride[0],
                            .max = max->data,
                            .sum = sum->data};
    args.lanes = args.length > 4L * RL_BLOCK ? RL_BLOCK : RL_WARP;
    args.packed =
        RL_ALL_ALIGNED(args.x) && args.row_stride * (int64_t)reel_dtype_size(x->dtype) % 16 == 0;
    rl_launch(gpu, rl_kernel_for(gpu, RL_KERNEL_softmax_stats, x->dtype),
              rl_ceil_div(args.rows, RL_BLOCK / args.lanes), 1, &args);
}
