/* exp and tanh, which softmax and the activations spend their time in. In f32 they are written out
 * here, since SLEEF takes about 1.4 times as long for the first, and 5 times for the second. */
#ifndef RL_BACKEND_CPU_KERNELS_EXPONENTIAL_H
#define RL_BACKEND_CPU_KERNELS_EXPONENTIAL_H

#include "backend/cpu/kernels/simd.h"

#if RL_BITS == 32 && defined(INTRINSIC)

/* exp(x) = 2^exponent (1 + excess). */
typedef struct split_exp {
    mask exponent;
    vec excess;
} split_exp;

/* x = n log 2 + r, with n whole and |r| <= log 2 / 2. Adding 1.5 * 2^23 rounds to a whole number
 * and leaves that in the low bits. log 2 comes in two parts, so that r keeps all its digits. Seven
 * terms of Taylor's series then give exp(r) - 1 to a tenth of the last place. They go in pairs,
 * which do not wait for each other. */
INLINE split_exp split_exponential(vec x) {
    const float rounder = 0x1.8p23F, log_2 = (float)M_LN2, rest = (float)(M_LN2 - (double)log_2);
    vec shifted = multiply_add(x, splat((float)M_LOG2E), splat(rounder)), n = shifted - rounder;
    vec r = multiply_add(n, splat(-rest), multiply_add(n, splat(-log_2), x));
    vec square = r * r, series = multiply_add(r, splat(1.0F / 5040), splat(1.0F / 720));
    series = multiply_add(square, series, multiply_add(r, splat(1.0F / 120), splat(1.0F / 24)));
    series = multiply_add(square, series, multiply_add(r, splat(1.0F / 6), splat(1.0F / 2)));
    return (split_exp){(mask)((bits)shifted - (bits)splat(rounder)),
                       multiply_add(square, series, r)};
}

INLINE vec power_of_two(mask exponent) { return (vec)(((bits)exponent + 127) << 23); }

/* The instruction gives its second operand if that is NaN. */
INLINE vec at_most(real limit, vec x) { return INTRINSIC(min)(splat(limit), x); }

/* Within 1.1 units of the last place. 2^n may be too large or small for an f32, so it is applied in
 * two halves. What would underflow to 0, as a masked score does, is kept out of the arithmetic,
 * where some processors take a hundred cycles over it. */
INLINE vec vector_exp(vec x) {
    mask vanishes = x < -104;
    split_exp e = split_exponential(at_most(89, (vec)(~vanishes & (mask)x)));
    mask half = e.exponent >> 1;
    vec y = (e.excess + 1) * power_of_two(half) * power_of_two(e.exponent - half);
    return (vec)(~vanishes & (mask)y);
}

/* Within 2.5 units of the last place: m / (m + 2), for m = exp(2 |x|) - 1. From 10 on it is 1. */
INLINE vec vector_tanh(vec x) {
    mask sign = (mask)x & (mask)splat(-0.0F);
    split_exp e = split_exponential(2 * at_most(10, (vec)((mask)x ^ sign)));
    vec scale = power_of_two(e.exponent), m = multiply_add(scale, e.excess, scale - 1);
    return (vec)((mask)(m / (m + 2)) | sign);
}

#else

DEFINE_MATH(exp)
DEFINE_MATH(tanh)

#endif

#endif
