/* Compiling and loading kernels at run time. */
#ifndef RL_BACKEND_CUDA_JIT_H
#define RL_BACKEND_CUDA_JIT_H

#include "backend/cuda/gpu.h"

/* CUDA loads code lazily, so the image stays for as long as the library. */
typedef struct rl_loaded_source {
    cudaLibrary_t library;
    void *image;
} rl_loaded_source;

/* Loads the source as compiled for this GPU: from the disk cache, or else through NVRTC. */
rl_loaded_source rl_load_source(const rl_gpu *gpu, const char *source);
/* Also takes what a failed load returned. */
void rl_unload_source(const rl_gpu *gpu, rl_loaded_source loaded);

#endif
