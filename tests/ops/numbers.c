#include "tests/ops/numbers.h"

#include <math.h>

static const struct {
    double roundoff, smallest_normal, largest_power;
} formats[] = {
    [REEL_F64] = {0x1p-53, 0x1p-1022, 0x1p1023},
    [REEL_F32] = {0x1p-24, 0x1p-126, 0x1p127},
    [REEL_F16] = {0x1p-11, 0x1p-14, 0x1p15},
    [REEL_BF16] = {0x1p-8, 0x1p-126, 0x1p127},
};

double unit_roundoff(reel_dtype dtype) { return formats[dtype].roundoff; }

double smallest_normal(reel_dtype dtype) { return formats[dtype].smallest_normal; }

double smallest_subnormal(reel_dtype dtype) {
    return 2 * unit_roundoff(dtype) * smallest_normal(dtype);
}

double largest_finite(reel_dtype dtype) {
    return (2 - 2 * unit_roundoff(dtype)) * formats[dtype].largest_power;
}

reel_dtype arithmetic_dtype(reel_dtype dtype) { return dtype == REEL_F64 ? REEL_F64 : REEL_F32; }

/* The largest power of two that is not above |x|: its exponent bits alone. */
static double power_below(double x) {
    union {
        double value;
        uint64_t bits;
    } number = {x};
    number.bits &= UINT64_C(0x7FF) << 52;
    return number.value;
}

/* The nearest multiple of the format's spacing at x. */
static double round_to_float(reel_dtype dtype, double x) {
    if (!isfinite(x)) return x;
    double power = fabs(x) < smallest_normal(dtype) ? smallest_normal(dtype) : power_below(x);
    double spacing = 2 * unit_roundoff(dtype) * power, rounded = rint(x / spacing) * spacing;
    return fabs(rounded) > largest_finite(dtype) ? x * INFINITY : rounded;
}

static double wrap(double x, double lowest, double count) {
    return x - count * floor((x - lowest) / count);
}

double round_to(reel_dtype dtype, double x) {
    switch (dtype) {
    case REEL_F64: return x;
    case REEL_I64: return trunc(x) + 0.0; /* integers have no -0 */
    case REEL_I32: return wrap(trunc(x), -0x1p31, 0x1p32) + 0.0;
    case REEL_I8: return wrap(trunc(x), -128, 256) + 0.0;
    case REEL_U8: return wrap(trunc(x), 0, 256) + 0.0;
    case REEL_BOOL: return x != 0;
    default: return round_to_float(dtype, x);
    }
}

static uint64_t stream;

void seed_draws(uint64_t seed) { stream = seed; }

/* SplitMix64. */
double draw_between(double low, double high) {
    uint64_t bits = stream += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return low + (high - low) * 0x1p-53 * (double)(int64_t)((bits ^ bits >> 31) >> 11);
}

int64_t draw_below(int64_t count) { return (int64_t)draw_between(0, (double)count); }
