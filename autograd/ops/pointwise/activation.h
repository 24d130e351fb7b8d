/* What activations share with other ops and with the layers. */
#ifndef RL_AUTOGRAD_OPS_POINTWISE_ACTIVATION_H
#define RL_AUTOGRAD_OPS_POINTWISE_ACTIVATION_H

#include <reel/tensor.h>

/* The gradient before a ReLU, from the one after it and its result. */
reel_tensor rl_relu_gradient(reel_tensor g, reel_tensor y);

/* Checks of settings, which the layers make too. */
bool rl_check_hardtanh(double min_val, double max_val);
bool rl_check_celu(double alpha);
bool rl_check_softplus(double beta);
bool rl_check_dropout(double p);

#endif
