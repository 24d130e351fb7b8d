/* The engines on offer. Each behaves as badly as its numerical notes allow. */
#ifndef TESTS_CUDA_SIMULATOR_CUDNN_ENGINES_H
#define TESTS_CUDA_SIMULATOR_CUDNN_ENGINES_H

#include "tests/cuda/simulator/cudnn/convolution.h"

/* The convolution of a finalized plan, as its engine would run it, but without any memory. */
dnn_convolution dnn_planned_convolution(const dnn_descriptor *plan);

#endif
