/* The two fp8 formats as bits (Micikevicius and others, 2022). E5M2 is the upper half of an f16.
 * E4M3 has no infinity, and spends all of its top exponent on numbers but for one NaN. */
#ifndef RL_BASE_FP8_H
#define RL_BASE_FP8_H

#include <math.h>
#include <reel/types.h>
#include <string.h>

#ifndef RL_EVERYWHERE /* a GPU compiler defines this, to run the same code on the device */
#define RL_EVERYWHERE static inline
#endif

enum { RL_FP8_NAN = 0x7F }; /* in both formats */

/* A scale goes no higher, so that its inverse is a normal number. */
#define RL_FP8_MAX_SCALE 0x1p126F

RL_EVERYWHERE int rl_fp8_fraction_bits(reel_dtype format) { return format == REEL_F8_E4M3 ? 3 : 2; }
RL_EVERYWHERE int rl_fp8_bias(reel_dtype format) { return format == REEL_F8_E4M3 ? 7 : 15; }
RL_EVERYWHERE float rl_fp8_largest(reel_dtype format) {
    return format == REEL_F8_E4M3 ? 448 : 57344;
}

/* The scale that takes the magnitude `amax` to the format's largest. */
RL_EVERYWHERE float rl_fp8_scale_for(float amax, reel_dtype format) {
    return amax > 0 ? fminf(rl_fp8_largest(format) / amax, RL_FP8_MAX_SCALE) : 1;
}

/* To nearest, ties to even, and saturating, as a GPU's cvt.rn.satfinite. Masks stand for branches,
 * so that a loop over it is vectorised. */
RL_EVERYWHERE uint8_t rl_float_to_fp8(float value, reel_dtype format) {
    int fraction = rl_fp8_fraction_bits(format), bias = rl_fp8_bias(format), cut = 23 - fraction;
    int32_t largest = format == REEL_F8_E4M3 ? 0x7E : 0x7B, bits, sum_bits;
    memcpy(&bits, &value, sizeof bits);
    int32_t rest = bits & 0x7FFFFFFF;
    int32_t code = (rest - ((127 - bias) << 23) + (1 << (cut - 1)) - 1 + (rest >> cut & 1)) >> cut;
    /* Floats next to this power of two are as far apart as subnormal fp8 numbers are, so the
     * addition does the rounding. */
    int spacer = cut + 1 - bias;
    float sum = fabsf(value) + (float)(1 << spacer);
    memcpy(&sum_bits, &sum, sizeof sum);
    int32_t is_subnormal = -(rest < (128 - bias) << 23), is_nan = -(rest > 0x7F800000);
    code = ((sum_bits - ((127 + spacer) << 23)) & is_subnormal) | (code & ~is_subnormal);
    code = (code < largest ? code : largest) | (bits >> 24 & 0x80);
    return (uint8_t)((RL_FP8_NAN & is_nan) | (code & ~is_nan));
}

RL_EVERYWHERE float rl_fp8_to_float(uint8_t code, reel_dtype format) {
    int fraction = rl_fp8_fraction_bits(format), rest = code & 0x7F, exponent = rest >> fraction;
    int units = exponent ? (1 << fraction) + rest % (1 << fraction) : 2 * rest;
    float size = ldexpf((float)units, exponent - rl_fp8_bias(format) - fraction);
    if (size > rl_fp8_largest(format)) size = rest == 0x7C ? INFINITY : NAN;
    return code & 0x80 ? -size : size;
}

#endif
