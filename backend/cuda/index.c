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

void rl_gpu_scatter_add(rl_gpu *gpu, const rl_view *table, int axis, const rl_view *index,
                        const rl_view *values) {
    enum { ADDITIONS_PER_THREAD = 64 };
    reel_shape lines = index->layout.shape;
    lines.dim[axis] = 1;
    rl_index_args args = describe(gpu, table, axis, index, values, lines);
    /* Few, long lines, as in an embedding's gradient, are shared among threads by index. */
    int64_t blocks = rl_blocks_for(gpu, args.count), owners = 1;
    while (2 * owners <= RL_MIN(args.size, args.length / ADDITIONS_PER_THREAD) &&
           blocks * owners < 2L * gpu->multiprocessors)
        owners *= 2;
    rl_launch(gpu, gpu->kernels[RL_KERNEL_scatter_add], blocks, owners, &args);
}
