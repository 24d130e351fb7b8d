/* The op behind convolutions, transposed convolutions and all their derivatives. */
#ifndef RL_AUTOGRAD_OPS_IMAGE_CONV_PASS_H
#define RL_AUTOGRAD_OPS_IMAGE_CONV_PASS_H

#include "autograd/ops/image/window.h"

/* The three tensors of y = conv(x, weight). */
typedef enum rl_conv_role { RL_CONV_X, RL_CONV_Y, RL_CONV_WEIGHT, RL_CONV_ROLES } rl_conv_role;

typedef struct rl_convolution {
    rl_slide slide;
    int64_t groups;
    reel_shape shape[RL_CONV_ROLES]; /* these fit each other and the window */
    rl_conv_role result;
} rl_convolution;

/* Computes the result from the other two, which come in the order of their roles. `bias`, which may
 * be NULL, is added to the result's channels. */
reel_tensor rl_convolve(const rl_convolution *convolution, reel_tensor first, reel_tensor second,
                        reel_tensor bias);

/* Whether a call of `op` has an rl_convolution as its attrs. */
bool rl_is_convolution(const reel_op *op);

#endif
