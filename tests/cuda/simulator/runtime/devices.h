/* The runtime's per-thread state: the current device and the last error. */
#ifndef TESTS_CUDA_SIMULATOR_RUNTIME_DEVICES_H
#define TESTS_CUDA_SIMULATOR_RUNTIME_DEVICES_H

#include "tests/cuda/simulator/control.h"

#include <cuda_runtime_api.h>

int sim_current_device(void);
/* What any call gives without a driver or a device. */
cudaError_t sim_availability(void);
/* Returns the error, having kept it for cudaGetLastError. */
cudaError_t sim_result(cudaError_t error);

#define SIM_RUNTIME_CALL(failure)  \
    SIM_CALL(sim_result(failure)); \
    if (sim_availability()) return sim_result(sim_availability())
#define SIM_MISUSE(error, ...) SIM_REFUSE(sim_result(error), __VA_ARGS__)

#endif
