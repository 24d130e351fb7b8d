/* Rounding weights to blocks (backend/packed.h). No sum runs across lanes, so every instruction set
 * gives the same bytes. */
#include "backend/cpu/kernels/simd.h"

enum { TRIALS = 16 };

typedef struct code_range {
    float lowest, highest;
    float first_reach, reach_step; /* trial t takes the largest weight to code -(first + t step) */
} code_range;

static const code_range int4_codes = {-8, 7, 6.75F, 0.15625F},
                        int8_codes = {-128, 127, 120.5F, 0.5F};

INLINE float nearest_code(float value, code_range codes) {
    const float rounder = 0x1.8p23F; /* adding it leaves no bits for a fraction */
    value = value < codes.lowest ? codes.lowest : value;
    value = value > codes.highest ? codes.highest : value;
    return value + rounder - rounder;
}

/* Each trial rounds the weights w to codes q. The best scale for those is sum(w q) / sum(q q), and
 * it takes sum(w q)^2 / sum(q q) off the squared error. The scale's sign gives the largest weight
 * the side that has one more code. */
INLINE float best_scale(const float *weights, float largest, code_range codes) {
    float inverse[TRIALS], products[TRIALS] = {0}, squares[TRIALS] = {0}, gains[TRIALS];
    for (int t = 0; t < TRIALS; t++)
        inverse[t] = -(codes.first_reach + (float)t * codes.reach_step) / largest;
    for (int i = 0; i < RL_PACKED_BLOCK; i++) {
#pragma omp simd
        for (int t = 0; t < TRIALS; t++) {
            float code = nearest_code(weights[i] * inverse[t], codes);
            products[t] += weights[i] * code;
            squares[t] += code * code;
        }
    }
    for (int t = 0; t < TRIALS; t++) gains[t] = products[t] * products[t] / squares[t];
    int best = 0;
    for (int t = 1; t < TRIALS; t++) best = gains[t] > gains[best] ? t : best;
    return products[best] / squares[best];
}

typedef struct rounded_block {
    uint16_t scale;
    int32_t codes[RL_PACKED_BLOCK];
    float error; /* squared; infinite if a weight would unpack beyond f16's range */
} rounded_block;

INLINE rounded_block round_block(const float *weights, uint16_t scale_bits, code_range codes) {
    rounded_block block = {scale_bits};
    float scale = rl_f16_to_float(scale_bits), inverse = scale == 0 ? 0 : 1 / scale;
    float errors[RL_PACKED_BLOCK];
#pragma omp simd
    for (int i = 0; i < RL_PACKED_BLOCK; i++) {
        float code = nearest_code(weights[i] * inverse, codes), error = weights[i] - code * scale;
        block.codes[i] = (int32_t)code;
        errors[i] = fabsf(code * scale) > RL_LARGEST_PACKED ? INFINITY : error * error;
    }
    UNROLL
    for (int width = RL_PACKED_HALF; width > 0; width /= 2)
        for (int i = 0; i < width; i++) errors[i] += errors[i + width];
    block.error = errors[0];
    return block;
}

/* The search does not see a scale round to f16, which matters at both ends of that range. So the
 * two f16 values around the plain scale, largest / lowest code, compete with its result. */
INLINE rounded_block choose_block(const float *weights, code_range codes) {
    float most = 0, least = 0;
#pragma omp simd reduction(max : most) reduction(min : least)
    for (int i = 0; i < RL_PACKED_BLOCK; i++) {
        most = RL_MAX(most, weights[i]);
        least = RL_MIN(least, weights[i]);
    }
    float largest = most > -least ? most : least, plain = largest / codes.lowest;
    if (fabsf(largest) < 0x1p-25F) return (rounded_block){0}; /* half of the least scale */
    uint16_t inner = rl_float_to_f16(plain);
    inner -= fabsf(rl_f16_to_float(inner)) > fabsf(plain);
    rounded_block best =
        round_block(weights, rl_float_to_f16(best_scale(weights, largest, codes)), codes);
    for (int outward = 0; outward < 2; outward++) {
        rounded_block rival = round_block(weights, (uint16_t)(inner + outward), codes);
        if (rival.error < best.error) best = rival;
    }
    return best;
}

static void pack_block(const float *weights, int64_t bytes, uint8_t *out) {
    rounded_block block = choose_block(weights, bytes == RL_INT4_BYTES ? int4_codes : int8_codes);
    memcpy(out, &block.scale, RL_SCALE_BYTES);
    out += RL_SCALE_BYTES;
    if (bytes == RL_INT8_BYTES)
        for (int i = 0; i < RL_PACKED_BLOCK; i++) out[i] = (uint8_t)block.codes[i];
    else
        for (int i = 0; i < RL_PACKED_HALF; i++)
            out[i] = (uint8_t)((block.codes[i] + RL_INT4_ZERO) |
                               (block.codes[i + RL_PACKED_HALF] + RL_INT4_ZERO) << 4);
}

static void pack_part(const void *context, int part, int parts) {
    const rl_view *matrix = context, *packed = matrix + 1;
    int64_t k = matrix->layout.shape.dim[1], bytes = packed->layout.shape.dim[2];
    rl_span rows = rl_share(matrix->layout.shape.dim[0], 1, part, parts);
    for (int64_t row = rows.begin; row < rows.end; row++) {
        uint8_t *out = (uint8_t *)packed->data + row * packed->layout.stride[0];
        for (int64_t first = 0; first < k; first += RL_PACKED_BLOCK, out += bytes) {
            float weights[RL_PACKED_BLOCK] = {0};
            memcpy(weights, (const float *)matrix->data + row * k + first,
                   (size_t)RL_MIN(k - first, RL_PACKED_BLOCK) * sizeof(float));
            pack_block(weights, bytes, out);
        }
    }
}

static void pack_weights(const rl_view *matrix, const rl_view *packed) {
    rl_parallel(rl_parts_for(TRIALS * rl_numel(&matrix->layout.shape)), pack_part,
                (const rl_view[]){*matrix, *packed});
}
