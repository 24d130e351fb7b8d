/* A vector of `real`, for the variant being compiled. Kernels use C's operators on it; the few
 * things that C cannot say are here, and are all that differs among instruction sets.
 *
 * The build defines RL_BITS (32 or 64), and RL_AVX2 or RL_AVX512 unless it is the portable variant.
 */
#ifndef RL_BACKEND_CPU_KERNELS_SIMD_H
#define RL_BACKEND_CPU_KERNELS_SIMD_H

#include "backend/cpu/kernels/kernels.h"
#include "base/half.h"

#include <math.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")
#define JOIN(a, b, c) JOIN_EXPANDED(a, b, c)
#define JOIN_EXPANDED(a, b, c) a##b##c

#if RL_BITS == 32
typedef float real;
typedef int32_t integer;
typedef uint32_t natural;
#define BY_WIDTH(narrow, wide) narrow
#else
typedef double real;
typedef int64_t integer;
typedef uint64_t natural;
#define BY_WIDTH(narrow, wide) wide
#endif
#define REAL_DTYPE BY_WIDTH(REEL_F32, REEL_F64)
#define LIBM(name) BY_WIDTH(name##f, name)

/* SLEEF's finz functions treat each lane by itself. In its plain sine, cosine and tangent, one
 * large argument changes how its neighbours round, which fusion would expose. */
#if defined(RL_AVX512)
#define VECTOR_BYTES 64
#define INTRINSIC(name) JOIN(_mm512_, name, BY_WIDTH(_ps, _pd))
#define SLEEF(name) JOIN(Sleef_finz_, name, BY_WIDTH(f16_u10avx512f, d8_u10avx512f))
#elif defined(RL_AVX2)
#define VECTOR_BYTES 32
#define INTRINSIC(name) JOIN(_mm256_, name, BY_WIDTH(_ps, _pd))
#define SLEEF(name) JOIN(Sleef_finz_, name, BY_WIDTH(f8_u10avx2, d4_u10avx2))
#else
#define VECTOR_BYTES 16 /* SSE2 or NEON */
#endif

#ifdef INTRINSIC
#include <immintrin.h>
#include <sleef.h>
#endif

typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef integer mask __attribute__((vector_size(VECTOR_BYTES))); /* a comparison gives 0 or -1 */
#define LANES ((int64_t)(VECTOR_BYTES / sizeof(real)))

INLINE vec splat(real value) { return value - (vec){0}; }
INLINE vec pick(mask choice, vec yes, vec no) {
    return (vec)((choice & (mask)yes) | (~choice & (mask)no));
}
INLINE mask is_nan(vec x) { return x != x; /* NOLINT(misc-redundant-expression) */ }
INLINE mask first_lanes(int64_t count) {
    mask lanes = {0};
    UNROLL for (int lane = 0; lane < LANES; lane++) lanes[lane] = lane;
    return lanes < (integer)count;
}
/* NaN stays NaN. */
INLINE vec rectify(vec x) { return (vec)(~(mask)(x <= 0) & (mask)x); }

#if RL_BITS == 32 && defined(INTRINSIC)
/* By halves, so that few additions wait for each other. */
INLINE real add_lanes(vec x) {
#ifdef RL_AVX512
    __m256 eight = _mm512_castps512_ps256(x) + _mm512_extractf32x8_ps(x, 1);
#else
    __m256 eight = x;
#endif
    __m128 four = _mm256_castps256_ps128(eight) + _mm256_extractf128_ps(eight, 1);
    __m128 two = four + _mm_movehl_ps(four, four);
    return two[0] + two[1];
}
#else
INLINE real add_lanes(vec x) {
    real total = 0;
    for (int lane = 0; lane < LANES; lane++) total += x[lane];
    return total;
}
#endif

#ifdef INTRINSIC
INLINE vec multiply_add(vec a, vec b, vec c) { return INTRINSIC(fmadd)(a, b, c); }
INLINE vec root(vec x) { return INTRINSIC(sqrt)(x); }
#define DEFINE_MATH(name) \
    INLINE vec vector_##name(vec x) { return SLEEF(name)(x); }
#define DEFINE_MATH_OF_TWO(name) \
    INLINE vec vector_##name(vec x, vec y) { return SLEEF(name)(x, y); }
#else
INLINE vec multiply_add(vec a, vec b, vec c) { return a * b + c; }
#define DEFINE_MATH(name)                                                       \
    INLINE vec vector_##name(vec x) {                                           \
        for (int lane = 0; lane < LANES; lane++) x[lane] = LIBM(name)(x[lane]); \
        return x;                                                               \
    }
#define DEFINE_MATH_OF_TWO(name)                                                         \
    INLINE vec vector_##name(vec x, vec y) {                                             \
        for (int lane = 0; lane < LANES; lane++) x[lane] = LIBM(name)(x[lane], y[lane]); \
        return x;                                                                        \
    }
DEFINE_MATH(sqrt)
INLINE vec root(vec x) { return vector_sqrt(x); }
#endif

DEFINE_MATH(exp2)
DEFINE_MATH(expm1)
DEFINE_MATH(log)
DEFINE_MATH(log2)
DEFINE_MATH(log10)
DEFINE_MATH(log1p)
DEFINE_MATH(sin)
DEFINE_MATH(cos)
DEFINE_MATH(tan)
DEFINE_MATH(asin)
DEFINE_MATH(acos)
DEFINE_MATH(atan)
DEFINE_MATH(atanh)
DEFINE_MATH(erf)
DEFINE_MATH_OF_TWO(pow)
DEFINE_MATH_OF_TWO(atan2)

INLINE vec load(const real *from) {
    vec x;
    memcpy(&x, from, sizeof x);
    return x;
}

INLINE void store(real *to, vec x) { memcpy(to, &x, sizeof x); }

#if RL_BITS == 32 && defined(INTRINSIC)

typedef uint32_t bits __attribute__((vector_size(VECTOR_BYTES)));

/* As rl_float_to_bf16, leaving each result in the low half of its lane. */
INLINE bits round_to_bf16(vec x) {
    bits high = (bits)x >> 16, nan = (bits)is_nan(x);
    return (nan & (high | 0x40)) | (~nan & ((bits)x + 0x7FFF + (high & 1)) >> 16);
}

#ifdef RL_AVX512
INLINE vec load_half(const uint16_t *from, reel_dtype dtype) {
    __m256i halves = _mm256_loadu_si256((const void *)from);
    return dtype == REEL_F16 ? (vec)_mm512_cvtph_ps(halves)
                             : (vec)((bits)_mm512_cvtepu16_epi32(halves) << 16);
}

INLINE void store_half(uint16_t *to, reel_dtype dtype, vec x) {
    _mm256_storeu_si256((void *)to, dtype == REEL_F16
                                        ? _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT)
                                        : _mm512_cvtepi32_epi16((__m512i)round_to_bf16(x)));
}
#else
INLINE vec load_half(const uint16_t *from, reel_dtype dtype) {
    __m128i halves = _mm_loadu_si128((const void *)from);
    return dtype == REEL_F16 ? (vec)_mm256_cvtph_ps(halves)
                             : (vec)((bits)_mm256_cvtepu16_epi32(halves) << 16);
}

INLINE __m128i pack_low_halves(__m256i x) {
    return _mm_packus_epi32(_mm256_castsi256_si128(x), _mm256_extracti128_si256(x, 1));
}

INLINE void store_half(uint16_t *to, reel_dtype dtype, vec x) {
    _mm_storeu_si128((void *)to, dtype == REEL_F16 ? _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT)
                                                   : pack_low_halves((__m256i)round_to_bf16(x)));
}
#endif

#else

/* A tail's buffer is made of reals, and the compiler must not take these for other memory. */
typedef uint16_t any_half __attribute__((may_alias));

INLINE vec load_half(const any_half *from, reel_dtype dtype) {
    vec x = {0};
    for (int lane = 0; lane < LANES; lane++)
        x[lane] = dtype == REEL_F16 ? rl_f16_to_float(from[lane]) : rl_bf16_to_float(from[lane]);
    return x;
}

INLINE void store_half(any_half *to, reel_dtype dtype, vec x) {
    for (int lane = 0; lane < LANES; lane++)
        to[lane] =
            dtype == REEL_F16 ? rl_float_to_f16((float)x[lane]) : rl_float_to_bf16((float)x[lane]);
}

#endif

INLINE bool is_real(reel_dtype dtype) { return RL_BITS == 64 || dtype == REEL_F32; }

/* The vector at element `index` of an array of any floating-point dtype that computes as `real`. */
INLINE vec load_as(const void *array, reel_dtype dtype, int64_t index) {
    return is_real(dtype) ? load((const real *)array + index)
                          : load_half((const uint16_t *)array + index, dtype);
}

INLINE void store_as(void *array, reel_dtype dtype, int64_t index, vec x) {
    if (is_real(dtype))
        store((real *)array + index, x);
    else
        store_half((uint16_t *)array + index, dtype, x);
}

/* `index` may be past the end of the array. */
INLINE void prefetch(const void *array, reel_dtype dtype, int64_t index) {
    __builtin_prefetch(
        (const void *)((uintptr_t)array +
                       (uintptr_t)index * (is_real(dtype) ? sizeof(real) : sizeof(uint16_t))));
}

#if defined(RL_AVX512) && RL_BITS == 32

INLINE vec load_tail(const void *array, reel_dtype dtype, int64_t index, int64_t count) {
    __mmask16 wanted = (__mmask16)((1U << count) - 1);
    if (is_real(dtype)) return _mm512_maskz_loadu_ps(wanted, (const real *)array + index);
    __m256i halves = _mm256_maskz_loadu_epi16(wanted, (const uint16_t *)array + index);
    return load_half((const uint16_t *)&halves, dtype);
}

INLINE void store_tail(void *array, reel_dtype dtype, int64_t index, int64_t count, vec x) {
    __mmask16 wanted = (__mmask16)((1U << count) - 1);
    __m256i halves;
    if (is_real(dtype)) {
        _mm512_mask_storeu_ps((real *)array + index, wanted, x);
        return;
    }
    store_half((uint16_t *)&halves, dtype, x);
    _mm256_mask_storeu_epi16((uint16_t *)array + index, wanted, halves);
}

#else

static __attribute__((noinline)) vec load_by_buffer(const void *array, reel_dtype dtype,
                                                    int64_t index, int64_t count) {
    real buffer[LANES] = {0};
    size_t size = is_real(dtype) ? sizeof(real) : sizeof(uint16_t);
    memcpy(buffer, (const char *)array + (size_t)index * size, (size_t)count * size);
    return load_as(buffer, dtype, 0);
}

INLINE vec load_tail(const void *array, reel_dtype dtype, int64_t index, int64_t count) {
#if defined(RL_AVX2) && RL_BITS == 32
    if (is_real(dtype))
        return _mm256_maskload_ps((const real *)array + index, (__m256i)first_lanes(count));
#endif
    return load_by_buffer(array, dtype, index, count);
}

static __attribute__((noinline)) void store_tail(void *array, reel_dtype dtype, int64_t index,
                                                 int64_t count, vec x) {
    real buffer[LANES];
    size_t size = is_real(dtype) ? sizeof(real) : sizeof(uint16_t);
    store_as(buffer, dtype, 0, x);
    memcpy((char *)array + (size_t)index * size, buffer, (size_t)count * size);
}

#endif

/* The same with only `left` elements to go. A tail is padded with zeros and takes the same vector
 * arithmetic, so an element's result does not depend on where it lies. */
INLINE vec load_some(const void *array, reel_dtype dtype, int64_t index, int64_t left) {
    return __builtin_expect(left >= LANES, 1) ? load_as(array, dtype, index)
                                              : load_tail(array, dtype, index, left);
}

INLINE void store_some(void *array, reel_dtype dtype, int64_t index, int64_t left, vec x) {
    if (__builtin_expect(left >= LANES, 1))
        store_as(array, dtype, index, x);
    else
        store_tail(array, dtype, index, left, x);
}

/* Runs STATEMENT for each vector of [begin, end), with `i` and `left` set. The tail has its own
 * copy of the statement, which leaves the main loop free of tests and calls. */
#define FOR_VECTORS(i, left, begin, end, STATEMENT)                                 \
    do {                                                                            \
        int64_t i = (begin), left = LANES; /* NOLINT(bugprone-macro-parentheses) */ \
        for (; (i) + LANES <= (end); (i) += LANES)                                  \
            STATEMENT; /* NOLINT(bugprone-macro-parentheses) */                     \
        (left) = (end) - (i);                                                       \
        if ((left) > 0) STATEMENT; /* NOLINT(bugprone-macro-parentheses) */         \
    } while (0)

/* Calls an INLINE function with its first argument, a dtype, known to the compiler. */
#define WITH_DTYPE(function, dtype, ...)                       \
    (is_real(dtype)        ? function(REAL_DTYPE, __VA_ARGS__) \
     : (dtype) == REEL_F16 ? function(REEL_F16, __VA_ARGS__)   \
                           : function(REEL_BF16, __VA_ARGS__))

#endif
