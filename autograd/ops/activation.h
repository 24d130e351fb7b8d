#ifndef RL_AUTOGRAD_OPS_ACTIVATION_H
#define RL_AUTOGRAD_OPS_ACTIVATION_H

#include <reel/tensor.h>

/* The gradient before a ReLU, from the one after it and its result. */
reel_tensor rl_relu_gradient(reel_tensor g, reel_tensor y);

#endif
