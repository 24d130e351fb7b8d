/* What the profiler needs of a GPU: events on its stream, and NVTX ranges. */
#ifndef RL_BACKEND_CUDA_STOPWATCH_H
#define RL_BACKEND_CUDA_STOPWATCH_H

#include "backend/span.h"

extern const rl_stopwatch rl_cuda_stopwatch;

#endif
