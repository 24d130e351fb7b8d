#include "tests/cuda/simulator/runtime/devices.h"

#include "tests/cuda/simulator/device/grid.h"
#include "tests/cuda/simulator/device/memory.h"

static _Thread_local int current_device;
static _Thread_local cudaError_t last_error;

int sim_current_device(void) { return current_device; }

cudaError_t sim_availability(void) {
    if (sim_setting.driver / 1000 < CUDART_VERSION / 1000) return cudaErrorInsufficientDriver;
    return sim_setting.devices > 0 ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t sim_result(cudaError_t error) {
    if (error) last_error = error;
    return error;
}

cudaError_t cudaGetLastError(void) {
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

const char *cudaGetErrorString(cudaError_t error) {
    switch (error) {
    case cudaSuccess: return "no error";
    case cudaErrorInvalidValue: return "invalid argument";
    case cudaErrorMemoryAllocation: return "out of memory";
    case cudaErrorInvalidConfiguration: return "invalid launch configuration";
    case cudaErrorInsufficientDriver: return "the CUDA driver is missing or too old";
    case cudaErrorNoDevice: return "there is no CUDA device";
    case cudaErrorInvalidDevice: return "invalid device number";
    case cudaErrorInvalidKernelImage: return "invalid kernel image";
    case cudaErrorNoKernelImageForDevice: return "no kernel image suits the device";
    case cudaErrorInvalidResourceHandle: return "invalid handle";
    case cudaErrorSymbolNotFound: return "no such symbol";
    case cudaErrorNotReady: return "not ready";
    case cudaErrorIllegalAddress: return "illegal memory access";
    case cudaErrorMisalignedAddress: return "misaligned address";
    case cudaErrorLaunchFailure: return "launch failure";
    case cudaErrorNotSupported: return "not supported";
    default: return "unknown error";
    }
}

cudaError_t cudaDriverGetVersion(int *driverVersion) {
    SIM_CALL(sim_result(cudaErrorUnknown));
    *driverVersion = sim_setting.driver;
    return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int *runtimeVersion) {
    SIM_CALL(sim_result(cudaErrorUnknown));
    *runtimeVersion = CUDART_VERSION;
    return cudaSuccess;
}

/* Like the real one, it leaves the count unwritten when it fails. */
cudaError_t cudaGetDeviceCount(int *count) {
    SIM_RUNTIME_CALL(cudaErrorUnknown);
    *count = sim_setting.devices;
    return cudaSuccess;
}

cudaError_t cudaGetDevice(int *device) {
    SIM_RUNTIME_CALL(cudaErrorUnknown);
    *device = current_device;
    return cudaSuccess;
}

static bool exists(int device) { return device >= 0 && device < sim_setting.devices; }

cudaError_t cudaSetDevice(int device) {
    SIM_RUNTIME_CALL(cudaErrorUnknown);
    if (!exists(device)) return SIM_MISUSE(cudaErrorInvalidDevice, "there is no device %d", device);
    current_device = device;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device) {
    SIM_RUNTIME_CALL(cudaErrorUnknown);
    if (!exists(device)) return SIM_MISUSE(cudaErrorInvalidDevice, "there is no device %d", device);
    *prop = (struct cudaDeviceProp){
        .name = "Simulated H100",
        .major = sim_setting.capability / 10,
        .minor = sim_setting.capability % 10,
        .totalGlobalMem = sim_memory_size(device),
        .multiProcessorCount = 132,
        .warpSize = SIM_WARP,
        .maxThreadsPerBlock = SIM_MAX_THREADS,
        .maxThreadsPerMultiProcessor = 2048,
        .maxBlocksPerMultiProcessor = 32,
        .maxThreadsDim = {1024, 1024, 64},
        .maxGridSize = {INT32_MAX, 65535, 65535},
        .sharedMemPerBlock = 48 << 10,
        .regsPerBlock = 65536,
        .l2CacheSize = 50 << 20,
        .unifiedAddressing = 1,
        .pciBusID = device,
        .uuid = {{(char)0xF1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, (char)device}},
    };
    return cudaSuccess;
}
