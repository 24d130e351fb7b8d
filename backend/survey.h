/* Questions about devices that can be asked without opening one. */
#ifndef RL_BACKEND_SURVEY_H
#define RL_BACKEND_SURVEY_H

#include "backend/device.h"

#include <reel/machine.h>

typedef enum rl_cuda_library {
    RL_CUDA_DRIVER,
    RL_CUDA_RUNTIME,
    RL_CUBLASLT,
    RL_CUDNN,
    RL_NVRTC,
    RL_NCCL,
} rl_cuda_library;

/* The CUDA module's second export. These raise no error, and fill in what they can. */
typedef struct rl_cuda_survey {
    size_t size;
    int (*count)(void);
    void (*examine)(int index, reel_hardware *found);
    void (*version)(rl_cuda_library which, reel_library *found);
} rl_cuda_survey;
#define RL_SURVEY_ENTRY "reel_module_survey"

/* NULL, with the reason in `why`, if the module cannot be loaded. */
const rl_cuda_survey *rl_survey_cuda(char *why, size_t size);

/* NULL unless it has been opened. */
rl_device *rl_device_if_open(reel_device id);

#endif
