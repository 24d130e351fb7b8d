#include "diff/compare/precision.h"

rl_diff_precision rl_diff_precision_of(reel_dtype dtype) {
    switch (dtype) {
    case REEL_F64: return (rl_diff_precision){0x1p-52, 1e-10, 1e-9, -1074, -1022, 1024};
    case REEL_F32: return (rl_diff_precision){0x1p-23, 2e-5, 1e-4, -149, -126, 128};
    case REEL_TF32: return (rl_diff_precision){0x1p-10, 1e-2, 3e-2, -136, -126, 128};
    case REEL_F16: return (rl_diff_precision){0x1p-10, 1e-2, 3e-2, -24, -14, 16};
    case REEL_BF16: return (rl_diff_precision){0x1p-7, 6e-2, 0.15, -133, -126, 128};
    case REEL_F8_E4M3: return (rl_diff_precision){0x1p-3, 0.3, 0.6, -9, -6, 9};
    case REEL_F8_E5M2: return (rl_diff_precision){0x1p-2, 0.6, 0.6, -16, -14, 16};
    default: return (rl_diff_precision){0};
    }
}

/* Of two that are as fine, the one with less range. */
reel_dtype rl_diff_coarser(reel_dtype a, reel_dtype b) {
    rl_diff_precision x = rl_diff_precision_of(a), y = rl_diff_precision_of(b);
    if (x.epsilon == y.epsilon) return y.overflow < x.overflow ? b : a;
    return y.epsilon > x.epsilon ? b : a;
}
