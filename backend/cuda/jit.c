#include "backend/cuda/jit.h"

#include "backend/cuda/disk_cache.h"

#include <nvrtc.h>
#include <stdio.h>

/* A fused program must round as its ops would one by one, so nothing may be contracted. */
#define NO_CONTRACTION "--fmad=false"

#define NVRTC(call, ...) (reel_ok() && succeeded(call(__VA_ARGS__), #call))

static bool succeeded(nvrtcResult result, const char *call) {
    return RL_REQUIRE(result == NVRTC_SUCCESS, REEL_ERROR_DEVICE, "%s failed: %s", call,
                      nvrtcGetErrorString(result));
}

static void report_compiler(nvrtcProgram program, nvrtcResult result) {
    size_t size = 0;
    char *log =
        nvrtcGetProgramLogSize(program, &size) == NVRTC_SUCCESS ? rl_calloc(size + 1, 1) : NULL;
    bool has_log = log && nvrtcGetProgramLog(program, log) == NVRTC_SUCCESS;
    reel_fail(REEL_ERROR_DEVICE, "nvrtcCompileProgram failed: %s: %s", nvrtcGetErrorString(result),
              has_log ? log : "");
    free(log);
}

static char *compile(const char *source, const char *architecture, size_t *size) {
    nvrtcProgram program = NULL;
    if (!NVRTC(nvrtcCreateProgram, &program, source, "map.cu", 0, NULL, NULL)) return NULL;
    const char *options[] = {architecture, NO_CONTRACTION};
    nvrtcResult result = nvrtcCompileProgram(program, RL_COUNT(options), options);
    if (result != NVRTC_SUCCESS) report_compiler(program, result);
    char *image = NVRTC(nvrtcGetCUBINSize, program, size) ? rl_calloc(*size, 1) : NULL;
    if (image && !NVRTC(nvrtcGetCUBIN, program, image)) {
        free(image);
        image = NULL;
    }
    succeeded(nvrtcDestroyProgram(&program), "nvrtcDestroyProgram");
    return image;
}

static rl_loaded_source load_cached(const char *key) {
    rl_loaded_source loaded = {.image = rl_disk_cache_read(key)};
    if (!loaded.image || cudaLibraryLoadData(&loaded.library, loaded.image, NULL, NULL, 0, NULL,
                                             NULL, 0) == cudaSuccess)
        return loaded;
    cudaGetLastError();
    free(loaded.image);
    return (rl_loaded_source){0};
}

rl_loaded_source rl_load_source(const rl_gpu *gpu, const char *source) {
    int major = 0, minor = 0;
    char architecture[32];
    snprintf(architecture, sizeof architecture, "-arch=sm_%d", gpu->architecture);
    char *key =
        NVRTC(nvrtcVersion, &major, &minor)
            ? rl_format("NVRTC %d.%d %s " NO_CONTRACTION "\n%s", major, minor, architecture, source)
            : NULL;
    if (!key) return (rl_loaded_source){0};
    rl_loaded_source loaded = load_cached(key);
    size_t size = 0;
    if (!loaded.image && (loaded.image = compile(source, architecture, &size)) != NULL &&
        RL_CUDA(cudaLibraryLoadData, &loaded.library, loaded.image, NULL, NULL, 0, NULL, NULL, 0))
        rl_disk_cache_write(key, loaded.image, size);
    free(key);
    return loaded;
}

void rl_unload_source(const rl_gpu *gpu, rl_loaded_source loaded) {
    if (loaded.library) {
        rl_cuda_succeeded(cudaStreamSynchronize(gpu->stream), "cudaStreamSynchronize");
        rl_cuda_succeeded(cudaLibraryUnload(loaded.library), "cudaLibraryUnload");
    }
    free(loaded.image);
}
