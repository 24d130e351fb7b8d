/* The module's entry: finds out whether a GPU can be used, and prepares it. */
#include "backend/cuda/open.h"

#include "backend/cuda/embedded.h"
#include "backend/cuda/services.h"
#include "backend/cuda/stopwatch.h"

#include <stdarg.h>
#include <stdio.h>

enum { OLDEST_ARCHITECTURE = 80 };

static REEL_PRINTF(2, 3) void describe(rl_device *device, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(device->description, sizeof device->description, format, arguments);
    va_end(arguments);
}

static bool exists(rl_device *device) {
    int count = 0, driver = 0, runtime = 0; /* a failed call leaves its result unwritten */
    cudaError_t status = cudaGetDeviceCount(&count);
    cudaDriverGetVersion(&driver);
    cudaRuntimeGetVersion(&runtime);
    cudaGetLastError();
    if (status == cudaSuccess && device->id.index < count) return true;
    if (status == cudaErrorStubLibrary || (status == cudaErrorInsufficientDriver && driver == 0))
        describe(device, "there is no NVIDIA driver");
    else if (status == cudaErrorInsufficientDriver)
        describe(device, "the NVIDIA driver supports CUDA %d.%d, but Reel was built with CUDA %d",
                 driver / 1000, driver % 1000 / 10, runtime / 1000);
    else if (status == cudaErrorNoDevice || (status == cudaSuccess && count == 0))
        describe(device,
                 "there is no GPU: the driver finds none, or CUDA_VISIBLE_DEVICES hides them");
    else if (status == cudaSuccess)
        describe(device, "there is no such GPU: the last is cuda:%d", count - 1);
    else
        describe(device, "CUDA cannot start: %s", cudaGetErrorString(status));
    return false;
}

bool rl_gpu_suits(rl_device *device, struct cudaDeviceProp *facts) {
    if (!exists(device)) return false;
    cudaError_t status = cudaGetDeviceProperties(facts, device->id.index);
    int architecture = 10 * facts->major + facts->minor;
    cudaGetLastError();
    if (status != cudaSuccess)
        describe(device, "CUDA cannot start on it: %s", cudaGetErrorString(status));
    else if (architecture < OLDEST_ARCHITECTURE)
        describe(device, "%s is sm_%d, and Reel needs sm_%d or newer", facts->name, architecture,
                 OLDEST_ARCHITECTURE);
    return status == cudaSuccess && architecture >= OLDEST_ARCHITECTURE;
}

static cudaError_t load_kernels(rl_gpu *gpu) {
#define NAME(name) #name,
#define PAIR_NAMES(name) #name "_f32", #name "_f64",
    static const char *const names[] = {RL_KERNELS(NAME, PAIR_NAMES)};
    cudaError_t status =
        cudaLibraryLoadData(&gpu->library, rl_kernel_image, NULL, NULL, 0, NULL, NULL, 0);
    for (int i = 0; i < RL_KERNEL_COUNT && status == cudaSuccess; i++)
        status = cudaLibraryGetKernel(&gpu->kernels[i], gpu->library, names[i]);
    return status;
}

static cudaError_t prepare(rl_gpu *gpu) {
    int before = rl_callers_device();
    cudaError_t status = cudaSetDevice(gpu->device->id.index);
    if (status != cudaSuccess) return status;
    status = load_kernels(gpu);
    if (status == cudaSuccess) status = rl_gpu_open_transfers(gpu);
    if (status != cudaSuccess) {
        rl_gpu_close_transfers(gpu);
        if (gpu->library) cudaLibraryUnload(gpu->library);
    }
    if (before != RL_NO_DEVICE) cudaSetDevice(before);
    return status;
}

static bool open_gpu(rl_gpu *gpu, const struct cudaDeviceProp *facts) {
    rl_device *device = gpu->device;
    gpu->architecture = 10 * facts->major + facts->minor;
    gpu->multiprocessors = facts->multiProcessorCount;
    cudaError_t status = prepare(gpu);
    cudaGetLastError();
    if (status == cudaSuccess)
        describe(device, "%s, sm_%d, %zu MiB", facts->name, gpu->architecture,
                 facts->totalGlobalMem >> 20);
    else
        describe(device, "CUDA cannot start on it: %s", cudaGetErrorString(status));
    return status == cudaSuccess;
}

REEL_API rl_module_entry reel_module_open_device;

bool reel_module_open_device(const rl_module_services *services, rl_device *device) {
    if (services->backend_size != sizeof(rl_backend) ||
        services->device_size != sizeof(rl_device)) {
        services->log(REEL_LOG_WARNING, "the CUDA module is from another build of Reel");
        return false;
    }
    rl_use_services(services);
    struct cudaDeviceProp facts = {0};
    rl_gpu *gpu = rl_gpu_suits(device, &facts) ? rl_calloc(1, sizeof *gpu) : NULL;
    if (!gpu) return false;
    gpu->device = device;
    if (!open_gpu(gpu, &facts)) {
        free(gpu);
        return false;
    }
    /* Recursive, because a logger that a failure calls may ask about the device. */
    gpu->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    device->context = gpu;
    device->backend = &rl_cuda_backend;
    device->stopwatch = &rl_cuda_stopwatch;
    device->best_precision = REEL_BF16;
    return true;
}
