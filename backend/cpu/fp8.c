/* fp8, emulated. The bytes are a GPU's. Every fp8 value is exact in bf16, so a product widens its
 * operands to that, and the ordinary kernels sum it in f32. */
#include "base/fp8.h"

#include "backend/cpu/cpu.h"
#include "base/half.h"

enum { TILE = 64, CAST_COST = 8 /* simple operations for each element */ };

typedef struct cast_job {
    const rl_fp8_cast *cast;
    int64_t rows, columns; /* padded */
    float scale;           /* 0 while the job only measures */
    atomic_uint *amax;     /* as bits, which sort as the magnitudes do */
} cast_job;

/* A tile's row of x, with zeros for the padding. */
static void read_row(const rl_view *x, int64_t row, int64_t column, float *values) {
    const int64_t *dim = x->layout.shape.dim;
    int64_t count = row < dim[0] ? RL_MIN(dim[1] - column, TILE) : 0;
    if (count > 0)
        rl_this_cpu.narrow->convert(
            values, REEL_F32, rl_element(x->data, x->dtype, row * x->layout.stride[0] + column),
            x->dtype, count);
    memset(values + count, 0, (size_t)(TILE - count) * sizeof *values);
}

static void note_magnitudes(const float *values, float *largest) {
#pragma omp simd
    for (int i = 0; i < TILE; i++) {
        float size = fabsf(values[i] + values[i] * 0); /* NaN unless it is finite */
        largest[i] = size > largest[i] ? size : largest[i];
    }
}

static inline __attribute__((always_inline)) void encode(reel_dtype format, const float *values,
                                                         float scale, uint8_t *codes) {
#pragma omp simd
    for (int i = 0; i < TILE; i++)
        codes[i] = rl_float_to_fp8((values[i] + values[i] * 0) * scale, format);
}

static void cast_tile(const cast_job *job, int64_t top, int64_t left, float *largest) {
    const rl_fp8_cast *cast = job->cast;
    int64_t rows = RL_MIN(job->rows - top, TILE), columns = RL_MIN(job->columns - left, TILE);
    uint8_t codes[TILE][TILE], *plain = cast->plain, *transposed = cast->transposed;
    for (int64_t row = 0; row < rows; row++) {
        float values[TILE];
        read_row(&cast->x, top + row, left, values);
        note_magnitudes(values, largest);
        if (job->scale == 0) continue;
        if (cast->format == REEL_F8_E4M3)
            encode(REEL_F8_E4M3, values, job->scale, codes[row]);
        else
            encode(REEL_F8_E5M2, values, job->scale, codes[row]);
        if (plain) memcpy(plain + (top + row) * job->columns + left, codes[row], (size_t)columns);
    }
    for (int64_t column = 0; job->scale != 0 && transposed && column < columns; column++) {
        uint8_t *line = transposed + (left + column) * job->rows + top;
        for (int64_t row = 0; row < rows; row++) line[row] = codes[row][column];
    }
}

static void raise_bits(atomic_uint *largest, unsigned bits) {
    unsigned seen = *largest;
    while (seen < bits && !atomic_compare_exchange_weak(largest, &seen, bits)) continue;
}

static void cast_tiles(const void *context, int part, int parts) {
    const cast_job *job = context;
    int64_t across = rl_ceil_div(job->columns, TILE);
    rl_span span = rl_share(rl_ceil_div(job->rows, TILE) * across, 1, part, parts);
    float largest[TILE] = {0}, amax = 0;
    for (int64_t i = span.begin; i < span.end; i++)
        cast_tile(job, i / across * TILE, i % across * TILE, largest);
    for (int i = 0; i < TILE; i++) amax = RL_MAX(amax, largest[i]);
    raise_bits(job->amax, rl_float_bits(amax));
}

void rl_cpu_fp8_cast(rl_device *device, const rl_fp8_cast *cast) {
    (void)device;
    const int64_t *dim = cast->x.layout.shape.dim;
    atomic_uint amax = 0;
    cast_job job = {cast, rl_fp8_padded(dim[0]), rl_fp8_padded(dim[1]), *cast->scale, &amax};
    int parts = rl_parts_for(CAST_COST * dim[0] * dim[1]);
    if (job.scale == 0) {
        rl_parallel(parts, cast_tiles, &job);
        job.scale = rl_fp8_scale_for(rl_bits_float(amax), cast->format);
    }
    rl_parallel(parts, cast_tiles, &job);
    if (cast->amax) raise_bits((atomic_uint *)cast->amax, amax);
    if (cast->plain) *rl_fp8_unit(cast->plain, dim[0], dim[1]) = 1 / job.scale;
    if (cast->transposed) *rl_fp8_unit(cast->transposed, dim[1], dim[0]) = 1 / job.scale;
}

static uint16_t as_bf16[2][256]; /* E4M3, then E5M2 */

static void fill_tables(void) {
    for (int code = 0; code < 256; code++) {
        as_bf16[0][code] = rl_float_to_bf16(rl_fp8_to_float((uint8_t)code, REEL_F8_E4M3));
        as_bf16[1][code] = rl_float_to_bf16(rl_fp8_to_float((uint8_t)code, REEL_F8_E5M2));
    }
}

typedef struct widening {
    const uint8_t *codes;
    const uint16_t *table;
    uint16_t *values;
    int64_t count;
} widening;

static void widen_part(const void *context, int part, int parts) {
    const widening job = *(const widening *)context;
    rl_span span = rl_share(job.count, TILE, part, parts);
#pragma GCC unroll 8
    for (int64_t i = span.begin; i < span.end; i++) job.values[i] = job.table[job.codes[i]];
}

/* As a batch of one bf16 matrix, in `memory`. */
static rl_view widen(const rl_fp8_matrix *matrix, int64_t rows, int64_t depth, void *memory) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_tables);
    widening job = {matrix->data, as_bf16[matrix->format == REEL_F8_E5M2], memory, rows * depth};
    rl_parallel(rl_parts_for(2 * job.count), widen_part, &job);
    return (rl_view){memory, REEL_BF16, rl_row_major(&REEL_SHAPE(1, rows, depth))};
}

typedef struct finishing {
    const rl_fp8_matmul *matmul;
    float *sums, unit;
} finishing;

static void finish_rows(const void *context, int part, int parts) {
    const finishing *job = context;
    const rl_view *out = &job->matmul->out;
    int64_t n = out->layout.shape.dim[1];
    rl_span span = rl_share(out->layout.shape.dim[0], 1, part, parts);
    for (int64_t row = span.begin; row < span.end; row++) {
        float *sums = job->sums + row * n, unit = job->unit;
#pragma omp simd
        for (int64_t i = 0; i < n; i++) sums[i] *= unit;
        rl_gemm line = {1, n, .c = {rl_element(out->data, out->dtype, row * n), out->dtype, n, 1}};
        rl_this_cpu.narrow->finish_product(&line, &(rl_matrix){sums, REEL_F32, n, 1},
                                           job->matmul->bias.data, job->matmul->relu);
    }
}

void rl_cpu_fp8_matmul(rl_device *device, const rl_fp8_matmul *matmul) {
    int64_t m = matmul->out.layout.shape.dim[0], n = matmul->out.layout.shape.dim[1],
            depth = rl_fp8_padded(matmul->k);
    rl_block *a = rl_block_take(device, (size_t)(m * depth) * sizeof(uint16_t)),
             *b = rl_block_take(device, (size_t)(n * depth) * sizeof(uint16_t)),
             *sums = rl_block_take(device, (size_t)(m * n) * sizeof(float));
    if (a && b && sums) {
        rl_matmul product = {widen(&matmul->a, m, depth, a->data),
                             widen(&matmul->b, n, depth, b->data),
                             {sums->data, REEL_F32, rl_row_major(&REEL_SHAPE(1, m, n))}};
        rl_swap_axes(&product.b.layout, 1, 2);
        rl_cpu_matmul(device, &product);
        float unit =
            *rl_fp8_unit(matmul->a.data, m, depth) * *rl_fp8_unit(matmul->b.data, n, depth);
        if (reel_ok())
            rl_parallel(rl_parts_for(2 * m * n), finish_rows,
                        &(finishing){matmul, sums->data, unit});
    }
    rl_block_give(a);
    rl_block_give(b);
    rl_block_give(sums);
}
