/* f16 and bf16 as bits. Narrowing rounds to nearest, ties to even. */
#ifndef RL_BASE_HALF_H
#define RL_BASE_HALF_H

#include <stdint.h>
#include <string.h>

static inline uint32_t rl_float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float rl_bits_float(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* bf16 is the upper half of an f32. */
static inline float rl_bf16_to_float(uint16_t half) { return rl_bits_float((uint32_t)half << 16); }

static inline uint16_t rl_float_to_bf16(float value) {
    uint32_t bits = rl_float_bits(value);
    if (value != value) return (uint16_t)(bits >> 16 | 0x40); /* rounding could make it inf */
    return (uint16_t)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

/* f16 has 5 exponent bits with bias 15, and 10 of fraction. f32's bias is 112 more. */
static inline float rl_f16_to_float(uint16_t half) {
    uint32_t sign = (uint32_t)(half & 0x8000) << 16, rest = half & 0x7FFF;
    uint32_t bits = (rest << 13) + (112U << 23);
    if (rest >= 0x7C00) bits |= 0x7F800000;
    if (rest < 0x0400) bits = rl_float_bits((float)rest * 0x1p-24F);
    return rl_bits_float(sign | bits);
}

static inline uint16_t rl_float_to_f16(float value) {
    uint32_t sign = rl_float_bits(value) >> 16 & 0x8000, rest = rl_float_bits(value) & 0x7FFFFFFF;
    float magnitude = rl_bits_float(rest);
    uint32_t half = (rest - (112U << 23) + 0xFFF + (rest >> 13 & 1)) >> 13;
    /* Floats next to 0.5 are 2^-24 apart, as subnormal halves are: the addition does the rounding.
     */
    if (magnitude < 0x1p-14F) half = rl_float_bits(magnitude + 0.5F) - rl_float_bits(0.5F);
    if (magnitude >= 65520) half = 0x7C00;
    if (value != value) half = 0x7E00;
    return (uint16_t)(sign | half);
}

#endif
