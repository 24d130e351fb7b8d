/* Reel's own kernels, compiled into one image that the module carries. */
#include "backend/cuda/kernels/channel.cuh"
#include "backend/cuda/kernels/index.cuh"
#include "backend/cuda/kernels/random.cuh"
#include "backend/cuda/kernels/reduce.cuh"
#include "backend/cuda/kernels/update.cuh"
#include "backend/cuda/kernels/window.cuh"
