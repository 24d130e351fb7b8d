/* Measuring tensors against a narrow format. The values are read to the host. */
#ifndef RL_AMP_DOCTOR_MEASURE_H
#define RL_AMP_DOCTOR_MEASURE_H

#include <reel/amp/doctor.h>

/* The range of a narrow format. Any other has no limits. */
typedef struct rl_limits {
    double largest;
    double flushes; /* a magnitude up to this rounds to zero */
} rl_limits;
rl_limits rl_limits_of(reel_dtype format);

typedef struct rl_census {
    int64_t values, overflowed, flushed;
    double largest;
    double squared_error, squared_size;
} rl_census;

void rl_census_add(rl_census *sum, const rl_census *part);
double rl_relative_error(const rl_census *census);
/* The same, but NaN if anything overflowed. */
double rl_gradient_error(const rl_census *census);
reel_range_report rl_range_of(const rl_census *census);

/* low / scale against `exact`, of the same shape. A value that is not finite has overflowed, unless
 * the exact one is not finite either. Values of `low` below `mask` are left out. */
rl_census rl_compare_values(reel_tensor low, double scale, reel_tensor exact, double mask);
/* Where there is no exact value: NaN and +inf have overflowed, and -inf may be a mask. */
rl_census rl_inspect_values(reel_tensor low);

/* How many values have each of f32's exponents, which tells what any scale would do to them. */
typedef struct rl_spectrum {
    int64_t values;
    double largest;
    uint32_t count[256]; /* but for zeros */
} rl_spectrum;
void rl_take_spectrum(reel_tensor x, rl_spectrum *spectrum);
/* What rounding them, times `scale`, to a format does. The error is that of underflow alone.
 * fp8 gives each tensor a scale of its own, so nothing overflows there. */
rl_census rl_predict(const rl_spectrum *spectrum, double scale, reel_dtype format);

#endif
