#include "tests/cuda/simulator/device/elements.h"

#include "tests/cuda/simulator/device/formats.h"

int sim_format_bytes(sim_format format) {
    return format == SIM_F64 ? 8 : format < SIM_F16 ? 4 : format < SIM_E4M3 ? 2 : 1;
}

/* Moved into an f16's fields, its bits have an exponent whose bias is 8 too large. */
static double e4m3_to_double(uint8_t code) {
    if ((code & 0x7f) == 0x7f) return __builtin_nan("");
    return 256.0 * f16_to_float((uint16_t)((code & 0x80) << 8 | (code & 0x7f) << 7));
}

double sim_load(sim_format format, const void *array, int64_t index) {
    switch (format) {
    case SIM_F64: return ((const double *)array)[index];
    case SIM_F32: return ((const float *)array)[index];
    case SIM_TF32: return round_to_tf32(((const float *)array)[index]);
    case SIM_F16: return f16_to_float(((const uint16_t *)array)[index]);
    case SIM_E4M3: return e4m3_to_double(((const uint8_t *)array)[index]);
    case SIM_E5M2: return f16_to_float((uint16_t)(((const uint8_t *)array)[index] << 8));
    default: return float_of_bits((unsigned)((const uint16_t *)array)[index] << 16);
    }
}

/* The 16-bit formats go by way of float, the accumulator's type on a GPU. */
void sim_store(sim_format format, void *array, int64_t index, double value) {
    switch (format) {
    case SIM_F64: ((double *)array)[index] = value; break;
    case SIM_F16: ((uint16_t *)array)[index] = float_to_f16((float)value); break;
    case SIM_BF16: ((uint16_t *)array)[index] = float_to_bf16((float)value); break;
    default: ((float *)array)[index] = (float)value;
    }
}

double sim_round(sim_format format, double value) {
    union {
        double f64;
        float f32;
        uint16_t narrow;
    } element;
    sim_store(format, &element, 0, value);
    return sim_load(format, &element, 0);
}

void sim_add_scaled(double *restrict sums, double scale, const double *restrict values,
                    int64_t count) {
    for (int64_t i = 0; i < count; i++) sums[i] += scale * values[i];
}
