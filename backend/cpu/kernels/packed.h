/* Reading quantized weights (backend/packed.h): into a matrix, or straight into a product. */
#include "backend/allocator.h"
#include "backend/cpu/kernels/simd.h"

#define BLOCK_VECTORS (RL_PACKED_BLOCK / LANES)

#if RL_BITS == 32 && defined(RL_AVX512)
INLINE mask load_codes(const uint8_t *from) {
    return (mask)_mm512_cvtepi8_epi32(_mm_loadu_si128((const void *)from));
}
#elif RL_BITS == 32 && defined(RL_AVX2)
INLINE mask load_codes(const uint8_t *from) {
    return (mask)_mm256_cvtepi8_epi32(_mm_loadl_epi64((const void *)from));
}
#else
INLINE mask load_codes(const uint8_t *from) {
    mask codes = {0};
    for (int lane = 0; lane < LANES; lane++) codes[lane] = (from[lane] ^ 0x80) - 0x80;
    return codes;
}
#endif

INLINE vec load_scale(const uint8_t *block) {
    uint16_t half;
    memcpy(&half, block, sizeof half);
#if RL_BITS == 32 && defined(INTRINSIC)
    return INTRINSIC(broadcastss)(_mm_cvtph_ps(_mm_cvtsi32_si128(half)));
#else
    return splat(rl_f16_to_float(half));
#endif
}

/* The weight for the low four bits of each lane. AVX-512 holds all sixteen in one vector. */
INLINE vec nibble_weights(mask codes, vec scale) {
#if RL_BITS == 32 && defined(RL_AVX512)
    const vec levels = {-8, -7, -6, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7};
    return _mm512_permutexvar_ps((__m512i)codes, levels * scale);
#else
    return __builtin_convertvector((codes & 15) - RL_INT4_ZERO, vec) * scale;
#endif
}

INLINE void decode_block(int bytes, const uint8_t *block, vec weights[BLOCK_VECTORS]) {
    vec scale = load_scale(block);
    UNROLL
    for (int v = 0; v < (bytes - RL_SCALE_BYTES) / LANES; v++) {
        mask codes = load_codes(block + RL_SCALE_BYTES + v * LANES);
        if (bytes == RL_INT8_BYTES) {
            weights[v] = __builtin_convertvector(codes, vec) * scale;
        } else {
            weights[v] = nibble_weights(codes, scale);
            weights[v + BLOCK_VECTORS / 2] = nibble_weights(codes >> 4, scale);
        }
    }
}

INLINE const uint8_t *packed_row(const rl_view *packed, int64_t row) {
    return (const uint8_t *)packed->data + row * packed->layout.stride[0];
}

INLINE void unpack_row(reel_dtype dtype, int bytes, const uint8_t *block, void *out, int64_t k) {
    for (int64_t first = 0; first < k; first += RL_PACKED_BLOCK, block += bytes) {
        vec weights[BLOCK_VECTORS];
        decode_block(bytes, block, weights);
        UNROLL
        for (int64_t v = 0; v < BLOCK_VECTORS; v++)
            if (first + v * LANES < k)
                store_some(out, dtype, first + v * LANES, k - first - v * LANES, weights[v]);
    }
}

static void unpack_part(const void *context, int part, int parts) {
    const rl_view *packed = context, *out = packed + 1;
    int64_t k = out->layout.shape.dim[1];
    rl_span rows = rl_share(out->layout.shape.dim[0], 1, part, parts);
    for (int64_t row = rows.begin; row < rows.end; row++) {
        void *to = rl_element(out->data, out->dtype, row * k);
        if (packed->layout.shape.dim[2] == RL_INT4_BYTES)
            WITH_DTYPE(unpack_row, out->dtype, RL_INT4_BYTES, packed_row(packed, row), to, k);
        else
            WITH_DTYPE(unpack_row, out->dtype, RL_INT8_BYTES, packed_row(packed, row), to, k);
    }
}

static void unpack_weights(const rl_view *packed, const rl_view *out) {
    rl_parallel(rl_parts_for(rl_numel(&out->layout.shape)), unpack_part,
                (const rl_view[]){*packed, *out});
}

enum { ROWS_AT_ONCE = 4 };

typedef struct packed_job {
    const rl_packed_linear *linear;
    const real *x; /* [rows, length] */
    int64_t rows, length;
} packed_job;

/* One row of weights times `rows` rows of x. Each has two sums, which hides the additions' delay.
 */
INLINE void dot_packed(int bytes, int rows, const uint8_t *block, const real *x, int64_t length,
                       real *results) {
    vec sums[ROWS_AT_ONCE][2] = {0};
    for (int64_t first = 0; first < length; first += RL_PACKED_BLOCK, block += bytes) {
        vec weights[BLOCK_VECTORS];
        decode_block(bytes, block, weights);
        UNROLL
        for (int r = 0; r < rows; r++) {
            UNROLL
            for (int v = 0; v < BLOCK_VECTORS; v++)
                sums[r][v % 2] = multiply_add(weights[v], load(x + r * length + first + v * LANES),
                                              sums[r][v % 2]);
        }
    }
    for (int r = 0; r < rows; r++) results[r] = add_lanes(sums[r][0] + sums[r][1]);
}

INLINE void dot_rows(int bytes, const packed_job *job, int64_t output, real *results) {
    const uint8_t *blocks = packed_row(&job->linear->weight, output);
    int64_t row = 0, length = job->length;
    for (; row + ROWS_AT_ONCE <= job->rows; row += ROWS_AT_ONCE)
        dot_packed(bytes, ROWS_AT_ONCE, blocks, job->x + row * length, length, results + row);
    for (; row < job->rows; row++)
        dot_packed(bytes, 1, blocks, job->x + row * length, length, results + row);
}

/* Up to a vector of neighbouring outputs, for every row of x. */
static void packed_outputs(const packed_job *job, int64_t first, int64_t count) {
    const rl_view *bias = &job->linear->bias, *out = &job->linear->out;
    real sums[RL_FEW_ROWS][LANES] = {0}, results[RL_FEW_ROWS];
    for (int64_t i = 0; i < count; i++) {
        if (job->linear->weight.layout.shape.dim[2] == RL_INT4_BYTES)
            dot_rows(RL_INT4_BYTES, job, first + i, results);
        else
            dot_rows(RL_INT8_BYTES, job, first + i, results);
        for (int64_t row = 0; row < job->rows; row++) sums[row][i] = results[row];
    }
    vec shift = bias->data ? load_some(bias->data, bias->dtype, first, count) : (vec){0};
    for (int64_t row = 0; row < job->rows; row++)
        store_some(out->data, out->dtype, row * out->layout.shape.dim[1] + first, count,
                   load(sums[row]) + shift);
}

static void packed_part(const void *context, int part, int parts) {
    const packed_job *job = context;
    rl_span span = rl_share(job->linear->out.layout.shape.dim[1], LANES, part, parts);
    for (int64_t first = span.begin; first < span.end; first += LANES)
        packed_outputs(job, first, RL_MIN(LANES, span.end - first));
}

/* x is widened once, and padded with zeros to whole blocks. */
static void packed_linear(rl_device *device, const rl_packed_linear *linear) {
    const rl_view *x = &linear->x;
    int64_t rows = x->layout.shape.dim[0], k = x->layout.shape.dim[1],
            length = rl_round_up(k, RL_PACKED_BLOCK);
    rl_block *scratch = rl_block_take(device, (size_t)(rows * length) * sizeof(real));
    if (!scratch) return;
    real *padded = scratch->data;
    for (int64_t row = 0; row < rows; row++)
        for (int64_t i = 0; i < length; i += LANES)
            store(padded + row * length + i,
                  i < k ? load_some(x->data, x->dtype, row * k + i, k - i) : (vec){0});
    rl_parallel(rl_parts_for(rl_numel(&linear->out.layout.shape) * length / 4), packed_part,
                &(packed_job){linear, padded, rows, length});
    rl_block_give(scratch);
}
