/* Whether a GPU can be used. */
#ifndef RL_BACKEND_CUDA_OPEN_H
#define RL_BACKEND_CUDA_OPEN_H

#include "backend/cuda/gpu.h"

/* Reads the facts of the GPU that `device->id` names, without starting CUDA on it. If it is missing
 * or too old, returns false and says why in `description`. */
bool rl_gpu_suits(rl_device *device, struct cudaDeviceProp *facts);

#endif
