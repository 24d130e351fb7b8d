/* What this GPU does with each format of a product. */
#include "backend/cuda/gpu.h"

/* The A100, H100 and B200. Their relatives for graphics have none. */
static bool has_f64_tensor_cores(int architecture) {
    return architecture == 80 || architecture == 90 || architecture == 100;
}

reel_support rl_gpu_support(rl_device *device, reel_dtype format) {
    int architecture = ((const rl_gpu *)device->context)->architecture;
    if (format == REEL_F32 || (format == REEL_F64 && !has_f64_tensor_cores(architecture)))
        return (reel_support){REEL_IN_HARDWARE, "the CUDA cores"};
    if ((format == REEL_F8_E4M3 || format == REEL_F8_E5M2) && architecture < RL_OLDEST_WITH_FP8)
        return (reel_support){REEL_UNSUPPORTED, "tensor cores have it from sm_89 on"};
    return (reel_support){REEL_ON_MATRIX_UNITS, "the tensor cores"};
}
