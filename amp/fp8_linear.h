/* The linear op in fp8: E4M3 for the input and the weight, and E5M2 for the incoming gradient. */
#ifndef RL_AMP_FP8_LINEAR_H
#define RL_AMP_FP8_LINEAR_H

#include <reel/tensor.h>

/* The three tensors of a layer that have scales. */
enum { RL_FP8_INPUT, RL_FP8_WEIGHT, RL_FP8_GRADIENT, RL_FP8_ROLES };
/* The first rows of a table of scales. A scale of 0 is taken from the tensor itself. */
enum { RL_FP8_SCALES, RL_FP8_AMAX };

static inline reel_dtype rl_fp8_format_of(int role) {
    return role == RL_FP8_GRADIENT ? REEL_F8_E5M2 : REEL_F8_E4M3;
}

typedef struct rl_fp8_use {
    reel_tensor table; /* dense f32 [rows, layers, RL_FP8_ROLES], on the inputs' device */
    int layer;
    bool records; /* whether it raises the layer's amax, forward and backward */
    bool relu;
} rl_fp8_use;

/* reel_linear or reel_linear_relu, to bf16. The caller has checked the shapes: they fit, and none
 * is empty. Each input is f32, f16 or bf16. */
reel_tensor rl_fp8_linear(reel_tensor x, reel_tensor weight, reel_tensor bias, rl_fp8_use use);

#endif
