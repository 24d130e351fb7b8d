/* Arithmetic, comparisons and functions, element by element. */
#ifndef REEL_OPS_POINTWISE_H
#define REEL_OPS_POINTWISE_H

#include <float.h>
#include <reel/tensor.h>

REEL_BEGIN_DECLS

/* Arithmetic. reel_div is true division: integers give f32. */
REEL_API reel_tensor reel_add(reel_tensor a, reel_tensor b);
REEL_API reel_tensor reel_sub(reel_tensor a, reel_tensor b);
REEL_API reel_tensor reel_mul(reel_tensor a, reel_tensor b);
REEL_API reel_tensor reel_div(reel_tensor a, reel_tensor b);
/* a * b + c, rounded once. */
REEL_API reel_tensor reel_fma(reel_tensor a, reel_tensor b, reel_tensor c);

REEL_API reel_tensor reel_neg(reel_tensor x);
REEL_API reel_tensor reel_abs(reel_tensor x);
REEL_API reel_tensor reel_sign(reel_tensor x); /* -1, 0 or 1; 0 for NaN */
REEL_API reel_tensor reel_square(reel_tensor x);
/* Integers with integers stay integers, so most of their negative powers are 0. */
REEL_API reel_tensor reel_pow(reel_tensor base, reel_tensor exponent);
/* The value of `x`, whose gradient is multiplied by `factor`. reel_detach stops it instead. */
REEL_API reel_tensor reel_scale_gradient(reel_tensor x, double factor);

/* Rounding. Integers stay as they are. */
REEL_API reel_tensor reel_floor(reel_tensor x);
REEL_API reel_tensor reel_ceil(reel_tensor x);
REEL_API reel_tensor reel_round(reel_tensor x); /* halves go to the even neighbour */
REEL_API reel_tensor reel_trunc(reel_tensor x);
REEL_API reel_tensor reel_frac(reel_tensor x); /* x - trunc(x), of floating point only */

/* Division with a remainder, exact for integers, for which a divisor of 0 gives 0. */
REEL_API reel_tensor reel_floor_divide(reel_tensor a, reel_tensor b);
REEL_API reel_tensor reel_remainder(reel_tensor a, reel_tensor b); /* with the sign of b */
REEL_API reel_tensor reel_fmod(reel_tensor a, reel_tensor b);      /* with the sign of a */

/* Functions of real numbers: integers give f32. */
REEL_API reel_tensor reel_reciprocal(reel_tensor x);
REEL_API reel_tensor reel_sqrt(reel_tensor x);
REEL_API reel_tensor reel_rsqrt(reel_tensor x);
REEL_API reel_tensor reel_hypot(reel_tensor a, reel_tensor b);
REEL_API reel_tensor reel_copysign(reel_tensor magnitude, reel_tensor sign);
/* start + weight * (end - start) */
REEL_API reel_tensor reel_lerp(reel_tensor start, reel_tensor end, reel_tensor weight);

REEL_API reel_tensor reel_exp(reel_tensor x);
REEL_API reel_tensor reel_exp2(reel_tensor x);
REEL_API reel_tensor reel_expm1(reel_tensor x);
REEL_API reel_tensor reel_log(reel_tensor x);
REEL_API reel_tensor reel_log2(reel_tensor x);
REEL_API reel_tensor reel_log10(reel_tensor x);
REEL_API reel_tensor reel_log1p(reel_tensor x);
REEL_API reel_tensor reel_logit(reel_tensor x);                    /* log(x / (1 - x)) */
REEL_API reel_tensor reel_logaddexp(reel_tensor a, reel_tensor b); /* log(e^a + e^b) */
REEL_API reel_tensor reel_xlogy(reel_tensor a, reel_tensor b);     /* a log b, and 0 where a is 0 */

REEL_API reel_tensor reel_sin(reel_tensor x);
REEL_API reel_tensor reel_cos(reel_tensor x);
REEL_API reel_tensor reel_tan(reel_tensor x);
REEL_API reel_tensor reel_asin(reel_tensor x);
REEL_API reel_tensor reel_acos(reel_tensor x);
REEL_API reel_tensor reel_atan(reel_tensor x);
REEL_API reel_tensor reel_atan2(reel_tensor y, reel_tensor x);
REEL_API reel_tensor reel_sinh(reel_tensor x);
REEL_API reel_tensor reel_cosh(reel_tensor x);
REEL_API reel_tensor reel_tanh(reel_tensor x);
REEL_API reel_tensor reel_asinh(reel_tensor x);
REEL_API reel_tensor reel_acosh(reel_tensor x);
REEL_API reel_tensor reel_atanh(reel_tensor x);

REEL_API reel_tensor reel_erf(reel_tensor x);
REEL_API reel_tensor reel_erfc(reel_tensor x);
REEL_API reel_tensor reel_erfinv(reel_tensor x);
REEL_API reel_tensor reel_lgamma(reel_tensor x);  /* log |gamma(x)| */
REEL_API reel_tensor reel_digamma(reel_tensor x); /* its derivative */

/* Comparisons and tests give bool. */
REEL_API reel_tensor reel_eq(reel_tensor a, reel_tensor b);
REEL_API reel_tensor reel_ne(reel_tensor a, reel_tensor b);
REEL_API reel_tensor reel_lt(reel_tensor a, reel_tensor b);
REEL_API reel_tensor reel_le(reel_tensor a, reel_tensor b);
REEL_API reel_tensor reel_gt(reel_tensor a, reel_tensor b);
REEL_API reel_tensor reel_ge(reel_tensor a, reel_tensor b);
REEL_API reel_tensor reel_isnan(reel_tensor x);
REEL_API reel_tensor reel_isinf(reel_tensor x);
REEL_API reel_tensor reel_isfinite(reel_tensor x);

typedef struct reel_isclose_options {
    size_t struct_size;
    double rtol, atol;
    bool equal_nan;
} reel_isclose_options;
#define REEL_ISCLOSE_DEFAULTS_() .rtol = 1e-5, .atol = 1e-8,

/* |a - b| <= atol + rtol |b|. An infinity is close only to itself. */
#define reel_isclose(...) \
    REEL_CALL2_(reel_isclose_with, reel_isclose_options, REEL_ISCLOSE_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_isclose_with(reel_tensor a, reel_tensor b,
                                       const reel_isclose_options *options);
/* Whether that holds for every element; false on failure. It waits for the device. */
#define reel_allclose(...) \
    REEL_CALL2_(reel_allclose_with, reel_isclose_options, REEL_ISCLOSE_DEFAULTS_, __VA_ARGS__, )
REEL_API bool reel_allclose_with(reel_tensor a, reel_tensor b, const reel_isclose_options *options);
REEL_API void reel_isclose_defaults(reel_isclose_options *options, size_t size);

/* These give bool too, and take any dtype: all but 0 is true. */
REEL_API reel_tensor reel_logical_and(reel_tensor a, reel_tensor b);
REEL_API reel_tensor reel_logical_or(reel_tensor a, reel_tensor b);
REEL_API reel_tensor reel_logical_xor(reel_tensor a, reel_tensor b);
REEL_API reel_tensor reel_logical_not(reel_tensor x);

/* `a` where the bool `condition` holds, `b` elsewhere. */
REEL_API reel_tensor reel_where(reel_tensor condition, reel_tensor a, reel_tensor b);
/* `value`, in the dtype of `x`, where the bool `mask` holds, and `x` elsewhere. */
REEL_API reel_tensor reel_masked_fill(reel_tensor x, reel_tensor mask, double value);
/* NaN wins, and ties share the gradient. */
REEL_API reel_tensor reel_maximum(reel_tensor a, reel_tensor b);
REEL_API reel_tensor reel_minimum(reel_tensor a, reel_tensor b);
/* An infinite bound is none. Integers stay integers if both bounds are whole, and else give f32.
 * The gradient at a bound is 0. */
REEL_API reel_tensor reel_clamp(reel_tensor x, double min, double max);

typedef struct reel_nan_to_num_options {
    size_t struct_size;
    double nan, posinf, neginf; /* a finite one that is too large becomes the dtype's largest */
} reel_nan_to_num_options;
#define REEL_NAN_TO_NUM_DEFAULTS_() .posinf = DBL_MAX, .neginf = -DBL_MAX,

/* Replaces NaN and the infinities. */
#define reel_nan_to_num(...)                                                              \
    REEL_CALL1_(reel_nan_to_num_with, reel_nan_to_num_options, REEL_NAN_TO_NUM_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_tensor reel_nan_to_num_with(reel_tensor x, const reel_nan_to_num_options *options);
REEL_API void reel_nan_to_num_defaults(reel_nan_to_num_options *options, size_t size);

REEL_END_DECLS
#endif
