/* Activations as layers. */
#ifndef REEL_NN_ACTIVATION_H
#define REEL_NN_ACTIVATION_H

#include <reel/module.h>
#include <reel/ops/activation.h>

REEL_BEGIN_DECLS

/* Each is the op of its name. Any other activation is reel_nn_function(its function). */
REEL_API reel_module reel_nn_relu(void);
REEL_API reel_module reel_nn_relu6(void);
REEL_API reel_module reel_nn_squared_relu(void);
REEL_API reel_module reel_nn_selu(void);
REEL_API reel_module reel_nn_sigmoid(void);
REEL_API reel_module reel_nn_log_sigmoid(void);
REEL_API reel_module reel_nn_hardsigmoid(void);
REEL_API reel_module reel_nn_tanh(void);
REEL_API reel_module reel_nn_softsign(void);
REEL_API reel_module reel_nn_silu(void);
REEL_API reel_module reel_nn_hardswish(void);
REEL_API reel_module reel_nn_mish(void);
REEL_API reel_module reel_nn_gelu(void);
REEL_API reel_module reel_nn_gelu_tanh(void);
REEL_API reel_module reel_nn_leaky_relu(double negative_slope);
REEL_API reel_module reel_nn_elu(double alpha);
REEL_API reel_module reel_nn_celu(double alpha);
REEL_API reel_module reel_nn_hardtanh(double min_val, double max_val);
REEL_API reel_module reel_nn_softmax(int axis);
REEL_API reel_module reel_nn_log_softmax(int axis);
REEL_API reel_module reel_nn_glu(int axis);
REEL_API reel_module reel_nn_geglu(int axis);
REEL_API reel_module reel_nn_swiglu(int axis);

#define reel_nn_softplus(...) \
    REEL_CALL0_(reel_nn_softplus_with, reel_softplus_options, REEL_SOFTPLUS_DEFAULTS_, __VA_ARGS__)
REEL_API reel_module reel_nn_softplus_with(const reel_softplus_options *options);

typedef struct reel_nn_prelu_options {
    size_t struct_size;
    int64_t num_parameters; /* 1, or the number of channels */
    double init;
} reel_nn_prelu_options;
#define REEL_NN_PRELU_DEFAULTS_() .num_parameters = 1, .init = 0.25,

/* Its parameter "weight" holds the negative slopes. */
#define reel_nn_prelu(...) \
    REEL_CALL0_(reel_nn_prelu_with, reel_nn_prelu_options, REEL_NN_PRELU_DEFAULTS_, __VA_ARGS__)
REEL_API reel_module reel_nn_prelu_with(const reel_nn_prelu_options *options);
REEL_API void reel_nn_prelu_defaults(reel_nn_prelu_options *options, size_t size);

REEL_END_DECLS
#endif
