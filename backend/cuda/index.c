/* Gather and scatter. The kernels check the indices, and the host hears of a bad one later. */
#include "backend/cuda/gpu.h"
#include "backend/views.h"

/* Each thread gets one element of `shape`. */
static rl_index_args describe(rl_gpu *gpu, const rl_view *table, int axis, const rl_view *index,
                              const rl_view *values, reel_shape shape) {
    rl_view views[] = {*table, *index, *values};
    for (int i = 0; i < RL_COUNT(views); i++) views[i].layout.shape = shape;
    views[0].layout.stride[axis] = 0;
    rl_merge_axes(views, RL_COUNT(views));
    gpu->fault_possible = true;
    return (rl_index_args){views[0],
                           views[1],
                           views[2],
                           .count = rl_numel(&shape),
                           .size = table->layout.shape.dim[axis],
                           .stride = table->layout.stride[axis],
                           .length = index->layout.shape.dim[axis],
                           .index_step = index->layout.stride[axis],
                           .values_step = values->layout.stride[axis],
                           .element_bytes = (int)reel_dtype_size(table->dtype),
                           .fault = gpu->fault};
}

void rl_gpu_gather(rl_gpu *gpu, const rl_view *table, int axis, const rl_view *index,
                   const rl_view *values) {
    rl_index_args args = describe(gpu, table, axis, index, values, index->layout.shape);
    rl_launch(gpu, gpu->kernels[RL_KERNEL_gather], rl_blocks_for(gpu, args.count), 1, &args);
}

static bool is_worth_sorting(const rl_index_args *args) {
    enum { FEWEST_INDICES = 256 };
    const rl_layout *index = &args->index.layout;
    for (int axis = 0; axis < index->shape.rank; axis++)
        if (index->shape.dim[axis] > 1 && index->stride[axis] != 0) return false;
    return args->count > 0 && args->index_step == 1 && args->length >= FEWEST_INDICES;
}

static void scatter_sorted(rl_gpu *gpu, rl_index_args *args) {
    rl_block *order = rl_block_take(gpu->device, (size_t)args->length * sizeof(int64_t));
    if (!order) return;
    rl_layout line = rl_row_major(&REEL_SHAPE(1, args->length));
    rl_gpu_sort(gpu, &(rl_view){args->index.data, REEL_I64, line}, false,
                &(rl_view){order->data, REEL_I64, line});
    args->order = order->data;
    rl_launch(gpu, gpu->kernels[RL_KERNEL_scatter_sorted],
              rl_blocks_for(gpu, args->count * args->length), 1, args);
    rl_block_give(order);
}

/* Few, long lines are shared among threads by index. */
static void scatter_lines(rl_gpu *gpu, const rl_index_args *args) {
    enum { ADDITIONS_PER_THREAD = 64 };
    int64_t blocks = rl_blocks_for(gpu, args->count), owners = 1;
    while (2 * owners <= RL_MIN(args->size, args->length / ADDITIONS_PER_THREAD) &&
           blocks * owners < 2L * gpu->multiprocessors)
        owners *= 2;
    rl_launch(gpu, gpu->kernels[RL_KERNEL_scatter_add], blocks, owners, args);
}

void rl_gpu_scatter_add(rl_gpu *gpu, const rl_view *table, int axis, const rl_view *index,
                        const rl_view *values) {
    reel_shape lines = index->layout.shape;
    lines.dim[axis] = 1;
    rl_index_args args = describe(gpu, table, axis, index, values, lines);
    if (is_worth_sorting(&args))
        scatter_sorted(gpu, &args);
    else
        scatter_lines(gpu, &args);
}
