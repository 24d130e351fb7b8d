/* Activations and dropout, of floating-point tensors. */
#ifndef REEL_OPS_ACTIVATION_H
#define REEL_OPS_ACTIVATION_H

#include <reel/tensor.h>

REEL_BEGIN_DECLS

/* These four take integers too. */
REEL_API reel_tensor reel_relu(reel_tensor x);
REEL_API reel_tensor reel_relu6(reel_tensor x);
REEL_API reel_tensor reel_squared_relu(reel_tensor x);
REEL_API reel_tensor reel_hardtanh(reel_tensor x, double min_val, double max_val); /* often -1, 1 */

REEL_API reel_tensor reel_leaky_relu(reel_tensor x, double negative_slope);
/* The negative slope is `weight`: one element, or [C] for the C channels along axis 1. */
REEL_API reel_tensor reel_prelu(reel_tensor x, reel_tensor weight);
/* Below 0, ELU is alpha (e^x - 1), and CELU alpha (e^(x / alpha) - 1). Often alpha is 1. */
REEL_API reel_tensor reel_elu(reel_tensor x, double alpha);
REEL_API reel_tensor reel_celu(reel_tensor x, double alpha);

REEL_API reel_tensor reel_selu(reel_tensor x);
REEL_API reel_tensor reel_sigmoid(reel_tensor x);
REEL_API reel_tensor reel_log_sigmoid(reel_tensor x);
REEL_API reel_tensor reel_hardsigmoid(reel_tensor x);
REEL_API reel_tensor reel_softsign(reel_tensor x);
REEL_API reel_tensor reel_silu(reel_tensor x);
REEL_API reel_tensor reel_hardswish(reel_tensor x);
REEL_API reel_tensor reel_mish(reel_tensor x);
REEL_API reel_tensor reel_gelu(reel_tensor x);
REEL_API reel_tensor reel_gelu_tanh(reel_tensor x); /* the tanh approximation */
REEL_API reel_tensor reel_softmax(reel_tensor x, int axis);
REEL_API reel_tensor reel_log_softmax(reel_tensor x, int axis);

/* The first half of `x` along `axis`, times the sigmoid, GELU, SiLU or ReLU of the second half. */
REEL_API reel_tensor reel_glu(reel_tensor x, int axis);
REEL_API reel_tensor reel_geglu(reel_tensor x, int axis);
REEL_API reel_tensor reel_swiglu(reel_tensor x, int axis);
REEL_API reel_tensor reel_reglu(reel_tensor x, int axis);
REEL_API reel_tensor reel_bilinear_glu(reel_tensor x, int axis); /* with no activation */

/* `value` wherever x is at most `threshold`, and x elsewhere. */
REEL_API reel_tensor reel_threshold(reel_tensor x, double threshold, double value);

typedef struct reel_softplus_options {
    size_t struct_size;
    double beta, threshold;
} reel_softplus_options;
#define REEL_SOFTPLUS_DEFAULTS_() .beta = 1, .threshold = 20,

/* log(1 + exp(beta x)) / beta, or x itself where beta x is above the threshold. */
#define reel_softplus(...) \
    REEL_CALL1_(reel_softplus_with, reel_softplus_options, REEL_SOFTPLUS_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_softplus_with(reel_tensor x, const reel_softplus_options *options);
REEL_API void reel_softplus_defaults(reel_softplus_options *options, size_t size);

/* Zeroes each element with probability `p` and divides the others by 1 - p. */
REEL_API reel_tensor reel_dropout(reel_tensor x, double p);
/* The same for whole channels of [N, C, L], [N, C, H, W] or [N, C, D, H, W]. */
REEL_API reel_tensor reel_dropout1d(reel_tensor x, double p);
REEL_API reel_tensor reel_dropout2d(reel_tensor x, double p);
REEL_API reel_tensor reel_dropout3d(reel_tensor x, double p);

REEL_END_DECLS
#endif
