/* Free memory, by the runtime and by NVML, and the versions that nothing else needs. */
#include "tests/cuda/simulator/device/memory.h"
#include "tests/cuda/simulator/runtime/devices.h"

#include <cublas_api.h>
#include <stdio.h>
#include <string.h>

enum { NVML_UNINITIALIZED = 1, NVML_NOT_SUPPORTED = 3, NVML_NOT_FOUND = 6, NVML_NO_DRIVER = 9 };

typedef struct nvml_memory {
    unsigned long long total, free, used;
} nvml_memory;

int nvmlInit_v2(void);
int nvmlShutdown(void);
int nvmlDeviceGetHandleByUUID(const char *uuid, void **device);
int nvmlDeviceGetMemoryInfo(void *device, nvml_memory *memory);
size_t cublasLtGetVersion(void);

static int starts;
static char handles[SIM_MAX_DEVICES];

static size_t free_memory(int device) {
    size_t size = sim_memory_size(device), used = simulator_memory_in_use(device);
    return used < size ? size - used : 0;
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total) {
    SIM_RUNTIME_CALL(cudaErrorUnknown);
    *free = free_memory(sim_current_device());
    *total = sim_memory_size(sim_current_device());
    return cudaSuccess;
}

int nvmlInit_v2(void) {
    SIM_CALL(NVML_NO_DRIVER);
    starts++;
    return 0;
}

int nvmlShutdown(void) {
    SIM_CALL(NVML_UNINITIALIZED);
    if (starts == 0) return SIM_REFUSE(NVML_UNINITIALIZED, "NVML is not running");
    starts--;
    return 0;
}

/* cudaGetDeviceProperties gives the same ids, as bytes. */
int nvmlDeviceGetHandleByUUID(const char *uuid, void **device) {
    SIM_CALL(NVML_NOT_FOUND);
    if (starts == 0) return SIM_REFUSE(NVML_UNINITIALIZED, "NVML is not running");
    for (int i = 0; i < sim_setting.devices; i++) {
        char own[64];
        snprintf(own, sizeof own, "GPU-f1020304-0506-0708-090a-0b0c0d0e0f%02x", i);
        *device = &handles[i];
        if (strcmp(uuid, own) == 0) return 0;
    }
    return NVML_NOT_FOUND;
}

int nvmlDeviceGetMemoryInfo(void *device, nvml_memory *memory) {
    SIM_CALL(NVML_NOT_SUPPORTED);
    if (starts == 0) return SIM_REFUSE(NVML_UNINITIALIZED, "NVML is not running");
    int index = (int)((char *)device - handles);
    size_t size = sim_memory_size(index);
    *memory = (nvml_memory){size, free_memory(index), size - free_memory(index)};
    return 0;
}

size_t cublasLtGetVersion(void) { return CUBLAS_VERSION; }
