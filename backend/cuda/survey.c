/* What can be learnt of the GPUs and NVIDIA's libraries without opening a device. */
#include "backend/survey.h"

#include "backend/cuda/open.h"

#include <cublasLt.h>
#include <cudnn.h>
#include <dlfcn.h>
#include <nvrtc.h>
#include <stdio.h>
#include <string.h>

#define SAY(text, ...) snprintf(text, sizeof(text), __VA_ARGS__)

/* One that is already linked in comes first: the program's own, or the simulator's. */
static bool find(const char *library, const char *name, void *pointer) {
    void *symbol = dlsym(RTLD_DEFAULT, name);
    void *loaded = symbol ? NULL : dlopen(library, RTLD_LAZY | RTLD_LOCAL);
    if (loaded) symbol = dlsym(loaded, name);
    memcpy(pointer, &symbol, sizeof symbol);
    return symbol != NULL;
}

/* NVML's header is not in every toolkit. Each call gives 0 for success. */
typedef struct nvml_memory {
    unsigned long long total, free, used;
} nvml_memory;

static struct {
    int (*start)(void), (*end)(void);
    int (*by_uuid)(const char *uuid, void **gpu);
    int (*memory)(void *gpu, nvml_memory *memory);
    bool is_loaded;
} nvml;

static void load_nvml(void) {
    static const char library[] = "libnvidia-ml.so.1";
    nvml.is_loaded = find(library, "nvmlInit_v2", (void *)&nvml.start) &&
                     find(library, "nvmlShutdown", (void *)&nvml.end) &&
                     find(library, "nvmlDeviceGetHandleByUUID", (void *)&nvml.by_uuid) &&
                     find(library, "nvmlDeviceGetMemoryInfo", (void *)&nvml.memory);
}

/* NVML numbers GPUs otherwise than CUDA, and ignores CUDA_VISIBLE_DEVICES. */
static bool find_in_nvml(const char *kind, const cudaUUID_t *id, void **gpu) {
    char uuid[48];
    int used = SAY(uuid, "%s", kind);
    for (int i = 0; i < (int)sizeof id->bytes; i++) {
        bool begins_group = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
        used += snprintf(uuid + used, sizeof uuid - (size_t)used, begins_group ? "-%02x" : "%02x",
                         (unsigned char)id->bytes[i]);
    }
    return nvml.by_uuid(uuid, gpu) == 0;
}

/* An instance of a partitioned GPU may bear its parent's id, and NVML then speaks of the whole. */
static bool ask_nvml(const struct cudaDeviceProp *facts, size_t *free_bytes) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_nvml);
    if (!nvml.is_loaded || nvml.start() != 0) return false;
    void *gpu = NULL;
    nvml_memory memory = {0};
    bool answered =
        (find_in_nvml("GPU", &facts->uuid, &gpu) || find_in_nvml("MIG", &facts->uuid, &gpu)) &&
        nvml.memory(gpu, &memory) == 0 && memory.total / 3 < facts->totalGlobalMem / 2;
    nvml.end();
    if (answered) *free_bytes = RL_MIN(memory.free, facts->totalGlobalMem);
    return answered;
}

/* This makes a context. It stays, since the program may be using it too. */
static cudaError_t ask_runtime(int index, size_t *free_bytes) {
    int before = rl_callers_device();
    cudaError_t status = cudaSetDevice(index);
    if (status == cudaSuccess) status = cudaMemGetInfo(free_bytes, &(size_t){0});
    if (before != RL_NO_DEVICE) cudaSetDevice(before);
    cudaGetLastError();
    return status;
}

static void examine(int index, reel_hardware *found) {
    rl_device device = {.id = REEL_CUDA(index)};
    struct cudaDeviceProp facts = {0};
    bool suits = rl_gpu_suits(&device, &facts);
    SAY(found->model, "%s", facts.name);
    found->total_bytes = facts.totalGlobalMem;
    if (!suits) SAY(found->obstacle, "%s", device.description);
    if (!suits || ask_nvml(&facts, &found->free_bytes)) return;
    cudaError_t status = ask_runtime(index, &found->free_bytes);
    if (status != cudaSuccess)
        SAY(found->obstacle, "CUDA cannot start on it: %s", cudaGetErrorString(status));
}

static int count(void) {
    int gpus = 0;
    cudaError_t status = cudaGetDeviceCount(&gpus);
    cudaGetLastError();
    return status == cudaSuccess ? gpus : 0;
}

static void say_release(cudaError_t (*ask)(int *version), reel_library *found) {
    int number = 0;
    if (ask(&number) == cudaSuccess && number > 0)
        SAY(found->version, "%d.%d", number / 1000, number % 1000 / 10);
    else
        SAY(found->obstacle, "there is no NVIDIA driver");
    cudaGetLastError();
}

static void say_packed(size_t number, reel_library *found) {
    SAY(found->version, "%zu.%zu.%zu", number / 10000, number / 100 % 100, number % 100);
}

static void say_nvrtc(reel_library *found) {
    int major = 0, minor = 0;
    nvrtcVersion(&major, &minor);
    SAY(found->version, "%d.%d", major, minor);
}

static void say_nccl(reel_library *found) {
    int (*ask)(int *version) = NULL, number = 0;
    if (!rl_cuda_backend.connect)
        SAY(found->obstacle, "this build of Reel has no NCCL, because CMake found no nccl.h");
    else if (find("libnccl.so.2", "ncclGetVersion", (void *)&ask) && ask(&number) == 0)
        say_packed((size_t)number, found);
    else
        SAY(found->obstacle, "libnccl.so.2 cannot be loaded");
}

static void version(rl_cuda_library which, reel_library *found) {
    switch (which) {
    case RL_CUDA_DRIVER: say_release(cudaDriverGetVersion, found); break;
    case RL_CUDA_RUNTIME: say_release(cudaRuntimeGetVersion, found); break;
    case RL_CUBLASLT: say_packed(cublasLtGetVersion(), found); break;
    case RL_CUDNN: say_packed(cudnnGetVersion(), found); break;
    case RL_NVRTC: say_nvrtc(found); break;
    case RL_NCCL: say_nccl(found); break;
    }
}

REEL_API const rl_cuda_survey reel_module_survey = {sizeof(rl_cuda_survey), count, examine,
                                                    version};
