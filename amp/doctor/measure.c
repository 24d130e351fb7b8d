#include "amp/doctor/measure.h"

#include "base/dtype.h"
#include "base/heap.h"

#include <math.h>
#include <string.h>

rl_limits rl_limits_of(reel_dtype format) {
    switch (format) {
    case REEL_F16: return (rl_limits){65504, 0x1p-25};
    case REEL_BF16: return (rl_limits){0x1.FEp127, 0x1p-134};
    case REEL_F8_E4M3: return (rl_limits){448, 0x1p-10};
    case REEL_F8_E5M2: return (rl_limits){57344, 0x1p-17};
    default: return (rl_limits){INFINITY, 0};
    }
}

void rl_census_add(rl_census *sum, const rl_census *part) {
    sum->values += part->values;
    sum->overflowed += part->overflowed;
    sum->flushed += part->flushed;
    sum->largest = RL_MAX(sum->largest, part->largest);
    sum->squared_error += part->squared_error;
    sum->squared_size += part->squared_size;
}

/* Against all zeros, any difference is the whole value. */
double rl_relative_error(const rl_census *census) {
    if (census->squared_size == 0) return census->squared_error > 0;
    return sqrt(census->squared_error / census->squared_size);
}

double rl_gradient_error(const rl_census *census) {
    return census->overflowed > 0 ? NAN : rl_relative_error(census);
}

reel_range_report rl_range_of(const rl_census *census) {
    double values = (double)RL_MAX(census->values, 1);
    return (reel_range_report){census->values, (double)census->overflowed / values,
                               (double)census->flushed / values, census->largest};
}

/* For the caller to free; NULL after a failure. */
static float *on_host(reel_tensor x) {
    float *values = reel_ok() ? rl_calloc((size_t)reel_numel(x) + 1, sizeof(float)) : NULL;
    if (values && reel_copy_out(x, values, REEL_F32, NULL) == REEL_OK) return values;
    free(values);
    return NULL;
}

rl_census rl_compare_values(reel_tensor low, double scale, reel_tensor exact, double mask) {
    float *got = on_host(low), *wanted = on_host(exact);
    double flushes = rl_limits_of(reel_dtype_of(low)).flushes;
    rl_census census = {got && wanted ? reel_numel(low) : 0};
    for (int64_t i = 0; i < census.values; i++) {
        double size = fabsf(wanted[i]), error = got[i] / scale - wanted[i];
        if (!isfinite(size) || got[i] < mask) continue;
        census.largest = RL_MAX(census.largest, size);
        census.flushed += got[i] == 0 && size > 0 && size <= flushes;
        census.overflowed += !isfinite(error);
        if (!isfinite(error)) continue;
        census.squared_error += error * error;
        census.squared_size += size * size;
    }
    free(got);
    free(wanted);
    return census;
}

rl_census rl_inspect_values(reel_tensor low) {
    float *got = on_host(low);
    rl_census census = {got ? reel_numel(low) : 0};
    for (int64_t i = 0; i < census.values; i++) {
        census.overflowed += !(got[i] < INFINITY);
        if (isfinite(got[i])) census.largest = RL_MAX(census.largest, fabsf(got[i]));
    }
    free(got);
    return census;
}

void rl_take_spectrum(reel_tensor x, rl_spectrum *spectrum) {
    float *values = on_host(x);
    *spectrum = (rl_spectrum){values ? reel_numel(x) : 0};
    for (int64_t i = 0; i < spectrum->values; i++) {
        if (values[i] == 0 || !isfinite(values[i])) continue;
        uint32_t bits;
        memcpy(&bits, &values[i], sizeof bits);
        spectrum->count[bits >> 23 & 0xFF]++;
        spectrum->largest = RL_MAX(spectrum->largest, fabsf(values[i]));
    }
    free(values);
}

/* Each value is taken to be in the middle of its bin. Where the format's numbers are 2h apart,
 * rounding adds a squared error of h^2 / 3 on average. */
rl_census rl_predict(const rl_spectrum *spectrum, double scale, reel_dtype format) {
    rl_limits limits = rl_limits_of(format);
    rl_census census = {spectrum->values, .largest = spectrum->largest * scale};
    if (!rl_is_half(format) && spectrum->largest > 0)
        scale = limits.largest / 2 / spectrum->largest;
    for (int bin = 0; bin < RL_COUNT(spectrum->count); bin++) {
        uint32_t count = spectrum->count[bin];
        if (count == 0) continue;
        double size = ldexp(M_SQRT2 * scale, bin - 127);
        bool flushed = size <= limits.flushes;
        census.overflowed += size > limits.largest ? count : 0;
        census.flushed += flushed ? count : 0;
        census.squared_size += count * size * size;
        census.squared_error += count * (flushed ? size * size : pow(limits.flushes, 2) / 3);
    }
    return census;
}
