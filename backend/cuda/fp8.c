/* Rounding to fp8, and fitting its products to what cuBLASLt takes. */
#include "backend/cuda/builder.h"

enum { WIDEST_ACCESS = 16 };

static rl_fp8_args describe(const rl_fp8_cast *cast) {
    const rl_view *x = &cast->x;
    int64_t rows = x->layout.shape.dim[0], columns = x->layout.shape.dim[1],
            row_bytes = x->layout.stride[0] * (int64_t)reel_dtype_size(x->dtype),
            across = rl_ceil_div(columns, RL_FP8_TILE),
            tiles = rl_ceil_div(rows, RL_FP8_TILE) * across;
    return (rl_fp8_args){
        .x = x->data,
        .dtype = x->dtype,
        .format = cast->format,
        .rows = rows,
        .columns = columns,
        .stride = x->layout.stride[0],
        .aligned = rl_alignment(x->data, WIDEST_ACCESS | row_bytes) == WIDEST_ACCESS,
        .padded_rows = rl_fp8_padded(rows),
        .padded_columns = rl_fp8_padded(columns),
        .tiles_across = across,
        .tiles = tiles,
        .scale = cast->scale,
        .amax = cast->amax,
        .plain = cast->plain,
        .transposed = cast->transposed,
        .unit = {cast->plain ? rl_fp8_unit(cast->plain, rows, columns) : NULL,
                 cast->transposed ? rl_fp8_unit(cast->transposed, rows, columns) : NULL},
        .parts = (int)RL_MIN(tiles, RL_BLOCK)};
}

void rl_gpu_fp8_cast(rl_gpu *gpu, const rl_fp8_cast *cast) {
    rl_fp8_args args = describe(cast);
    rl_block *partial = rl_block_take(gpu->device, RL_BLOCK * sizeof(float));
    if (!partial) return;
    args.partial = partial->data;
    rl_kernel_id kernel = args.dtype == REEL_F32   ? RL_KERNEL_fp8_cast_f32
                          : args.dtype == REEL_F16 ? RL_KERNEL_fp8_cast_f16
                                                   : RL_KERNEL_fp8_cast_bf16;
    rl_launch(gpu, gpu->kernels[RL_KERNEL_fp8_measure], args.parts, 1, &args);
    rl_launch(gpu, gpu->kernels[kernel], args.tiles, 1, &args);
    rl_block_give(partial);
}

static rl_view batch_of_one(void *data, reel_dtype dtype, int64_t rows, int64_t columns) {
    return (rl_view){data, dtype, rl_row_major(&REEL_SHAPE(1, rows, columns))};
}

/* `out` and `bias` are `width` wide, which is n or n padded. */
static void multiply(rl_gpu *gpu, const rl_fp8_matmul *job, void *out, void *bias, int64_t width) {
    int64_t m = job->out.layout.shape.dim[0], depth = rl_fp8_padded(job->k);
    rl_matmul product = {batch_of_one(job->a.data, job->a.format, m, depth),
                         batch_of_one(job->b.data, job->b.format, width, depth),
                         batch_of_one(out, job->out.dtype, m, width),
                         {bias, job->out.dtype, rl_row_major(&REEL_SHAPE(width))},
                         job->relu};
    rl_swap_axes(&product.b.layout, 1, 2);
    rl_gpu_fp8_product(gpu, &product, rl_fp8_unit(job->a.data, m, depth),
                       rl_fp8_unit(job->b.data, width, depth));
}

/* `from` is NULL for zeros. */
static void fill(rl_gpu *gpu, const rl_view *to, const rl_view *from) {
    rl_builder b = {to};
    rl_run_built(gpu, &b, from ? rl_build_input(&b, from) : rl_build_zero(&b));
}

/* Through a padded result, whose last row serves as the padded bias. */
static void multiply_padded(rl_gpu *gpu, const rl_fp8_matmul *job) {
    rl_view result = job->out;
    int64_t m = result.layout.shape.dim[0], width = rl_fp8_padded(result.layout.shape.dim[1]);
    size_t row_bytes = (size_t)width * reel_dtype_size(result.dtype);
    rl_block *block = rl_block_take(gpu->device, (size_t)(m + 1) * row_bytes);
    if (!block) return;
    void *bias = job->bias.data ? (char *)block->data + (size_t)m * row_bytes : NULL;
    if (bias) {
        fill(gpu, &(rl_view){bias, result.dtype, rl_row_major(&REEL_SHAPE(width))}, NULL);
        fill(gpu, &(rl_view){bias, result.dtype, job->bias.layout}, &job->bias);
    }
    multiply(gpu, job, block->data, bias, width);
    result.data = block->data;
    result.layout.stride[0] = width;
    fill(gpu, &job->out, &result);
    rl_block_give(block);
}

void rl_gpu_fp8_matmul(rl_gpu *gpu, const rl_fp8_matmul *matmul) {
    int64_t n = matmul->out.layout.shape.dim[1];
    if (n == rl_fp8_padded(n) && rl_alignment(matmul->out.data, WIDEST_ACCESS) == WIDEST_ACCESS &&
        rl_alignment(matmul->bias.data, WIDEST_ACCESS) == WIDEST_ACCESS)
        multiply(gpu, matmul, matmul->out.data, matmul->bias.data, n);
    else
        multiply_padded(gpu, matmul);
}
