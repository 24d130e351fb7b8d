/* The narrow floating-point formats, written from their definitions and not from Reel's code.
 * Kernels include this too, so it is C and C++ and includes nothing. */
#ifndef TESTS_CUDA_SIMULATOR_DEVICE_FORMATS_H
#define TESTS_CUDA_SIMULATOR_DEVICE_FORMATS_H

static inline unsigned bits_of_float(float x) {
    unsigned bits;
    __builtin_memcpy(&bits, &x, sizeof bits);
    return bits;
}

static inline float float_of_bits(unsigned bits) {
    float x;
    __builtin_memcpy(&x, &bits, sizeof x);
    return x;
}

/* bits / 2^shift, to the nearest and ties to even. */
static inline unsigned shift_to_nearest(unsigned bits, unsigned shift) {
    unsigned kept = bits >> shift, rest = bits - (kept << shift), half = 1U << (shift - 1);
    return kept + (rest > half || (rest == half && kept % 2));
}

/* As on a GPU, conversions turn every NaN into the one with all bits set but the sign. */
static inline float f16_to_float(unsigned short half) {
    unsigned exponent = half >> 10 & 31, fraction = half & 1023;
    if (exponent == 31 && fraction) return float_of_bits(0x7fffffff);
    float size = exponent == 31  ? __builtin_inff()
                 : exponent == 0 ? (float)fraction * 0x1p-24F
                                 : (float)(1024 + fraction) * (float)(1U << exponent) * 0x1p-25F;
    return half >> 15 ? -size : size;
}

static inline unsigned short float_to_f16(float x) {
    if (__builtin_isnan(x)) return 0x7fff;
    unsigned sign = bits_of_float(x) >> 31 << 15, size = bits_of_float(x) & 0x7fffffff;
    int exponent = (int)(size >> 23) - 127;
    if (exponent > 15) return sign | 0x7c00;
    if (exponent >= -14) return sign | shift_to_nearest(size - ((127U - 15) << 23), 13);
    if (exponent < -25) return sign;
    return sign | shift_to_nearest(0x800000 | (size & 0x7fffff), -1 - exponent);
}

static inline unsigned short float_to_bf16(float x) {
    return __builtin_isnan(x) ? 0x7fff : shift_to_nearest(bits_of_float(x), 16);
}

static inline float round_to_tf32(float x) {
    return __builtin_isnan(x) ? x : float_of_bits(shift_to_nearest(bits_of_float(x), 13) << 13);
}

#endif
