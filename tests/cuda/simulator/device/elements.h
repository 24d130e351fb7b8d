/* Elements in memory, for the libraries. Both compute in double and round at the end. */
#ifndef TESTS_CUDA_SIMULATOR_DEVICE_ELEMENTS_H
#define TESTS_CUDA_SIMULATOR_DEVICE_ELEMENTS_H

#include <stdint.h>

/* TF32 is stored as fp32, and loses its 13 low bits on loading. fp8 is only loaded. */
typedef enum sim_format {
    SIM_F64,
    SIM_F32,
    SIM_TF32,
    SIM_F16,
    SIM_BF16,
    SIM_E4M3,
    SIM_E5M2
} sim_format;

int sim_format_bytes(sim_format format);
double sim_load(sim_format format, const void *array, int64_t index);
void sim_store(sim_format format, void *array, int64_t index, double value);
double sim_round(sim_format format, double value);

/* sums += scale * values */
void sim_add_scaled(double *restrict sums, double scale, const double *restrict values,
                    int64_t count);

#endif
