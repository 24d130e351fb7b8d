/* The steps of a pointwise program: one loop each. */
#include "backend/cpu/kernels/exponential.h"

/* NOLINTBEGIN(bugprone-macro-parentheses) */
/* The compiler vectorises this loop. */
#define FOR_LANES(i, begin, end) \
    _Pragma("omp simd")          \
    for (int64_t i = (begin); i < (end); i++)

/* `expression` is of a[i], b[i] and c[i]. It goes four vectors at a time, since for one, counting
 * would cost as much as the work. */
#define LANE_OP(name, out_type, a_type, type, expression)                                 \
    static void name(void *out, const void *first, const void *second, const void *third, \
                     int64_t count) {                                                     \
        const a_type *a = first;                                                          \
        const type *b = second, *c = third;                                               \
        (void)b, (void)c;                                                                 \
        out_type *results = out;                                                          \
        int64_t done = 0;                                                                 \
        for (; done + 4 * LANES <= count; done += 4 * LANES) {                            \
            FOR_LANES(i, done, done + 4 * LANES) results[i] = (out_type)(expression);     \
        }                                                                                 \
        FOR_LANES(i, done, count) results[i] = (out_type)(expression);                    \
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

/* `expression` is of a[i] and b[i], and has no vector form. */
#define SCALAR_OP(name, type, expression)                                                 \
    static void name(void *out, const void *first, const void *second, const void *third, \
                     int64_t count) {                                                     \
        const type *a = first, *b = second;                                               \
        (void)b, (void)third;                                                             \
        for (int64_t i = 0; i < count; i++) ((type *)out)[i] = (type)(expression);        \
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

/* Plain lgamma writes the sign to a global, on which threads would race. */
INLINE real log_gamma(real x) { return BY_WIDTH(lgammaf_r, lgamma_r)(x, &(int){0}); }

/* The processor traps on a divisor of 0, and on the lowest integer over -1. */
INLINE natural quotient(integer a, integer b) {
    return b == 0 ? 0 : b == -1 ? 0 - (natural)a : (natural)(a / b);
}

/* By squaring. Of negative powers, only those of 1 and -1 survive truncation. */
static natural power(integer base, integer exponent) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    natural result = 1, factor = (natural)base;
    for (natural rest = (natural)exponent; rest; rest >>= 1, factor *= factor)
        if (rest & 1) result *= factor;
    return result;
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
REAL_OP(rint, LIBM(rint)(a[i]))
REAL_OP(copysign, LIBM(copysign)(a[i], b[i]))

VECTOR_OP(real_sqrt, root(x))
VECTOR_OP(real_exp, vector_exp(x))
VECTOR_OP(real_exp2, vector_exp2(x))
VECTOR_OP(real_expm1, vector_expm1(x))
VECTOR_OP(real_log, vector_log(x))
VECTOR_OP(real_log2, vector_log2(x))
VECTOR_OP(real_log10, vector_log10(x))
VECTOR_OP(real_log1p, log_of_one_plus(x))
VECTOR_OP(real_sin, vector_sin(x))
VECTOR_OP(real_cos, vector_cos(x))
VECTOR_OP(real_tan, vector_tan(x))
VECTOR_OP(real_asin, vector_asin(x))
VECTOR_OP(real_acos, vector_acos(x))
VECTOR_OP(real_atan, vector_atan(x))
VECTOR_OP(real_tanh, vector_tanh(x))
VECTOR_OP(real_atanh, vector_atanh(x))
VECTOR_OP(real_erf, vector_erf(x))
VECTOR_OP(real_pow, vector_pow(x, load_some(b, REAL_DTYPE, i, left)))
VECTOR_OP(real_atan2, vector_atan2(x, load_some(b, REAL_DTYPE, i, left)))

/* SLEEF promises its accuracy for these on only a part of the range, or promises less. */
SCALAR_OP(real_sinh, real, LIBM(sinh)(a[i]))
SCALAR_OP(real_cosh, real, LIBM(cosh)(a[i]))
SCALAR_OP(real_asinh, real, LIBM(asinh)(a[i]))
SCALAR_OP(real_acosh, real, LIBM(acosh)(a[i]))
SCALAR_OP(real_erfc, real, LIBM(erfc)(a[i]))
SCALAR_OP(real_lgamma, real, log_gamma(a[i]))
SCALAR_OP(real_fmod, real, LIBM(fmod)(a[i], b[i]))
SCALAR_OP(real_hypot, real, LIBM(hypot)(a[i], b[i]))

WRAPPING_OP(neg, 0 - a[i])
WRAPPING_OP(abs, (integer)a[i] < 0 ? 0 - a[i] : a[i])
WRAPPING_OP(add, a[i] + b[i])
WRAPPING_OP(sub, a[i] - b[i])
WRAPPING_OP(mul, a[i] * b[i])
WRAPPING_OP(fma, a[i] * b[i] + c[i])
INTEGER_OP(maximum, RL_MAX(a[i], b[i]))
INTEGER_OP(minimum, RL_MIN(a[i], b[i]))
SCALAR_OP(integer_div, integer, quotient(a[i], b[i]))
SCALAR_OP(integer_fmod, integer, b[i] == 0 || b[i] == -1 ? 0 : a[i] % b[i])
SCALAR_OP(integer_pow, integer, power(a[i], b[i]))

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
    [RL_LE] = kind##_le, [RL_WHERE] = where, [RL_DIV] = kind##_div,                 \
    [RL_FMOD] = kind##_fmod, [RL_POW] = kind##_pow

#define OPS_ON_REALS                                                                \
    [RL_SQRT] = real_sqrt, [RL_FLOOR] = real_floor, [RL_RINT] = real_rint,          \
    [RL_EXP] = real_exp, [RL_EXP2] = real_exp2, [RL_EXPM1] = real_expm1,            \
    [RL_LOG] = real_log, [RL_LOG2] = real_log2, [RL_LOG10] = real_log10,            \
    [RL_LOG1P] = real_log1p, [RL_SIN] = real_sin, [RL_COS] = real_cos,              \
    [RL_TAN] = real_tan, [RL_ASIN] = real_asin, [RL_ACOS] = real_acos,              \
    [RL_ATAN] = real_atan, [RL_SINH] = real_sinh, [RL_COSH] = real_cosh,            \
    [RL_TANH] = real_tanh, [RL_ASINH] = real_asinh, [RL_ACOSH] = real_acosh,        \
    [RL_ATANH] = real_atanh, [RL_ERF] = real_erf, [RL_ERFC] = real_erfc,            \
    [RL_LGAMMA] = real_lgamma, [RL_COPYSIGN] = real_copysign, [RL_ATAN2] = real_atan2,\
    [RL_HYPOT] = real_hypot
/* clang-format on */
