/* The steps of a pointwise program: one loop each. */
#include "backend/cpu/kernels/simd.h"

/* NOLINTBEGIN(bugprone-macro-parentheses) */
/* `expression` is of a[i], b[i] and c[i]. The compiler vectorises these loops. */
#define LANE_OP(name, out_type, a_type, type, expression)                                  \
    static void name(void *out, const void *first, const void *second, const void *third,  \
                     int64_t count) {                                                      \
        const a_type *a = first;                                                           \
        const type *b = second, *c = third;                                                \
        (void)b, (void)c;                                                                  \
        _Pragma("omp simd")                                                                \
        for (int64_t i = 0; i < count; i++) ((out_type *)out)[i] = (out_type)(expression); \
    }

/* `expression` is of the vector x, from the first operand. */
#define VECTOR_OP(name, expression)                                                           \
    INLINE void name##_at(void *out, const void *a, const void *b, int64_t i, int64_t left) { \
        vec x = load_some(a, REAL_DTYPE, i, left);                                            \
        (void)b;                                                                              \
        store_some(out, REAL_DTYPE, i, left, expression);                                     \
    }                                                                                         \
    static void name(void *out, const void *a, const void *b, const void *c, int64_t count) { \
        (void)c;                                                                              \
        FOR_VECTORS(i, left, 0, count, name##_at(out, a, b, i, left));                        \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define REAL_OP(name, expression) LANE_OP(real_##name, real, real, real, expression)
/* Unsigned, so that overflow wraps. */
#define WRAPPING_OP(name, expression) LANE_OP(integer_##name, natural, natural, natural, expression)
#define INTEGER_OP(name, expression) LANE_OP(integer_##name, integer, integer, integer, expression)
#define COMPARISON(name, expression)                      \
    LANE_OP(real_##name, int32_t, real, real, expression) \
    LANE_OP(integer_##name, int32_t, integer, integer, expression)

/* Both sides are read first, so that the choice is a blend and not a branch. */
INLINE natural choose(int32_t condition, natural yes, natural no) { return condition ? yes : no; }
INLINE real larger(real a, real b) { return (a > b) | (a != a) ? a : b; }
INLINE real smaller(real a, real b) { return (a < b) | (a != a) ? a : b; }
typedef natural any_bits __attribute__((may_alias));

/* SLEEF's log1p overflows near the largest number. Far below that, 1 + x is already x. */
INLINE vec log_of_one_plus(vec x) {
    mask huge = x > splat(0x1p100F);
    return vector_log1p(pick(huge, x * splat(0x1p-8F), x)) +
           pick(huge, splat((real)(8 * M_LN2)), splat(-0.0F));
}

/* clang-format off */
REAL_OP(neg, -a[i])
REAL_OP(abs, LIBM(fabs)(a[i]))
REAL_OP(add, a[i] + b[i])
REAL_OP(sub, a[i] - b[i])
REAL_OP(mul, a[i] * b[i])
REAL_OP(div, a[i] / b[i])
REAL_OP(fma, LIBM(fma)(a[i], b[i], c[i]))
REAL_OP(maximum, larger(a[i], b[i]))
REAL_OP(minimum, smaller(a[i], b[i]))
REAL_OP(floor, LIBM(floor)(a[i]))

VECTOR_OP(real_sqrt, root(x))
VECTOR_OP(real_exp, vector_exp(x))
VECTOR_OP(real_log, vector_log(x))
VECTOR_OP(real_log1p, log_of_one_plus(x))
VECTOR_OP(real_sin, vector_sin(x))
VECTOR_OP(real_cos, vector_cos(x))
VECTOR_OP(real_tanh, vector_tanh(x))
VECTOR_OP(real_erf, vector_erf(x))
VECTOR_OP(real_pow, vector_pow(x, load_some(b, REAL_DTYPE, i, left)))

WRAPPING_OP(neg, 0 - a[i])
WRAPPING_OP(abs, (integer)a[i] < 0 ? 0 - a[i] : a[i])
WRAPPING_OP(add, a[i] + b[i])
WRAPPING_OP(sub, a[i] - b[i])
WRAPPING_OP(mul, a[i] * b[i])
WRAPPING_OP(fma, a[i] * b[i] + c[i])
INTEGER_OP(maximum, RL_MAX(a[i], b[i]))
INTEGER_OP(minimum, RL_MIN(a[i], b[i]))

COMPARISON(eq, a[i] == b[i])
COMPARISON(ne, a[i] != b[i])
COMPARISON(lt, a[i] < b[i])
COMPARISON(le, a[i] <= b[i])

LANE_OP(where, any_bits, int32_t, any_bits, choose(a[i], b[i], c[i]))

#define OPS_ON_ANY(kind)                                                            \
    [RL_NEG] = kind##_neg, [RL_ABS] = kind##_abs, [RL_ADD] = kind##_add,            \
    [RL_SUB] = kind##_sub, [RL_MUL] = kind##_mul, [RL_FMA] = kind##_fma,            \
    [RL_MAXIMUM] = kind##_maximum, [RL_MINIMUM] = kind##_minimum,                   \
    [RL_EQ] = kind##_eq, [RL_NE] = kind##_ne, [RL_LT] = kind##_lt,                  \
    [RL_LE] = kind##_le, [RL_WHERE] = where

#define OPS_ON_REALS                                                                \
    [RL_DIV] = real_div, [RL_POW] = real_pow, [RL_SQRT] = real_sqrt,                \
    [RL_FLOOR] = real_floor, [RL_EXP] = real_exp, [RL_LOG] = real_log,              \
    [RL_LOG1P] = real_log1p, [RL_SIN] = real_sin, [RL_COS] = real_cos,              \
    [RL_TANH] = real_tanh, [RL_ERF] = real_erf
/* clang-format on */
