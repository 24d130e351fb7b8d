/* What this processor does with each format of a product. */
#include "backend/cpu/cpu.h"

reel_support rl_cpu_support(rl_device *device, reel_dtype format) {
    (void)device;
    switch (format) {
    case REEL_BF16:
        if (!rl_this_cpu.native_bf16)
            return (reel_support){REEL_EMULATED,
                                  "widened to f32, since the kernels in use have no bf16 units"};
        return (reel_support){REEL_ON_MATRIX_UNITS,
                              rl_this_cpu.onednn_products
                                  ? "oneDNN, on the AMX units or else AVX-512 BF16"
                                  : "the dot products of AVX-512 BF16"};
    case REEL_F16: return (reel_support){REEL_EMULATED, "widened to f32"};
    case REEL_TF32: return (reel_support){REEL_UNSUPPORTED, "only NVIDIA's tensor cores have it"};
    case REEL_F8_E4M3:
    case REEL_F8_E5M2:
        return (reel_support){REEL_EMULATED, "rounded as on a GPU, and then widened"};
    default: return (reel_support){REEL_IN_HARDWARE, "the vector units"};
    }
}
