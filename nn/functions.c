/* Layers that only call a function, with its settings or its one weight. */
#include "autograd/ops/pointwise/activation.h"
#include "nn/layer.h"

typedef struct wrapper {
    reel_tensor (*call)(reel_tensor x);
} wrapper;

static reel_tensor function_forward(void *self, reel_tensor x) {
    return ((wrapper *)self)->call(x);
}

reel_module rl_function_layer(const char *kind, reel_tensor (*call)(reel_tensor)) {
    if (!RL_REQUIRE(call, REEL_ERROR_ARGUMENT, "the function for a module is NULL"))
        return rl_invalid;
    rl_module *module = rl_module_use(
        reel_module_new(kind, &(wrapper){call}, sizeof(wrapper), .forward = function_forward));
    if (module) module->is_relu = call == reel_relu;
    return rl_handle_of(module);
}

reel_module reel_nn_function(reel_tensor (*function)(reel_tensor x)) {
    return rl_function_layer("Function", function);
}
reel_module reel_nn_relu(void) { return rl_function_layer("ReLU", reel_relu); }
reel_module reel_nn_relu6(void) { return rl_function_layer("ReLU6", reel_relu6); }
reel_module reel_nn_squared_relu(void) {
    return rl_function_layer("SquaredReLU", reel_squared_relu);
}
reel_module reel_nn_selu(void) { return rl_function_layer("SELU", reel_selu); }
reel_module reel_nn_sigmoid(void) { return rl_function_layer("Sigmoid", reel_sigmoid); }
reel_module reel_nn_log_sigmoid(void) { return rl_function_layer("LogSigmoid", reel_log_sigmoid); }
reel_module reel_nn_hardsigmoid(void) { return rl_function_layer("Hardsigmoid", reel_hardsigmoid); }
reel_module reel_nn_tanh(void) { return rl_function_layer("Tanh", reel_tanh); }
reel_module reel_nn_softsign(void) { return rl_function_layer("Softsign", reel_softsign); }
reel_module reel_nn_silu(void) { return rl_function_layer("SiLU", reel_silu); }
reel_module reel_nn_hardswish(void) { return rl_function_layer("Hardswish", reel_hardswish); }
reel_module reel_nn_mish(void) { return rl_function_layer("Mish", reel_mish); }
reel_module reel_nn_gelu(void) { return rl_function_layer("GELU", reel_gelu); }
reel_module reel_nn_gelu_tanh(void) { return rl_function_layer("GELUTanh", reel_gelu_tanh); }

static reel_tensor unchanged(reel_tensor x) { return x; }
reel_module reel_nn_identity(void) { return rl_function_layer("Identity", unchanged); }

static reel_tensor flatten_samples(reel_tensor x) { return reel_flatten(x, 1); }
reel_module reel_nn_flatten(void) { return rl_function_layer("Flatten", flatten_samples); }

/* The body of a constructor. The layer keeps a copy of the variable `settings`, if VALID holds. */
#define RETURN_LAYER(kind, VALID, settings, function)                                         \
    rl_construction construction;                                                             \
    rl_begin_layer(&construction, kind);                                                      \
    return rl_end_layer(                                                                      \
        &construction,                                                                        \
        (VALID) ? reel_module_new(kind, &(settings), sizeof(settings), .forward = (function)) \
                : rl_invalid,                                                                 \
        NULL)

/* Defines reel_nn_NAME(SETTING), which runs reel_NAME(x, SETTING) if WHEN holds. */
#define LAYER_WITH(NAME, kind, TYPE, SETTING, VALID, WHEN)         \
    static reel_tensor NAME##_forward(void *self, reel_tensor x) { \
        return (WHEN) ? reel_##NAME(x, *(const TYPE *)self) : x;   \
    }                                                              \
    reel_module reel_nn_##NAME(TYPE SETTING) { RETURN_LAYER(kind, VALID, SETTING, NAME##_forward); }

#define AXIS_LAYER(NAME, kind) LAYER_WITH(NAME, kind, int, axis, true, true)
#define DROPOUT_LAYER(NAME, kind) \
    LAYER_WITH(NAME, kind, double, p, rl_check_dropout(p), reel_is_training(reel_running_module()))

LAYER_WITH(leaky_relu, "LeakyReLU", double, negative_slope, true, true)
LAYER_WITH(elu, "ELU", double, alpha, true, true)
LAYER_WITH(celu, "CELU", double, alpha, rl_check_celu(alpha), true)
AXIS_LAYER(softmax, "Softmax")
AXIS_LAYER(log_softmax, "LogSoftmax")
AXIS_LAYER(glu, "GLU")
AXIS_LAYER(geglu, "GEGLU")
AXIS_LAYER(swiglu, "SwiGLU")
DROPOUT_LAYER(dropout, "Dropout")
DROPOUT_LAYER(dropout1d, "Dropout1d")
DROPOUT_LAYER(dropout2d, "Dropout2d")
DROPOUT_LAYER(dropout3d, "Dropout3d")
DROPOUT_LAYER(drop_path, "DropPath")

static reel_tensor hardtanh_forward(void *self, reel_tensor x) {
    const double *bounds = self;
    return reel_hardtanh(x, bounds[0], bounds[1]);
}

reel_module reel_nn_hardtanh(double min_val, double max_val) {
    const double bounds[] = {min_val, max_val};
    RETURN_LAYER("Hardtanh", rl_check_hardtanh(min_val, max_val), bounds, hardtanh_forward);
}

static reel_tensor softplus_forward(void *self, reel_tensor x) {
    return reel_softplus_with(x, self);
}

reel_module reel_nn_softplus_with(const reel_softplus_options *options) {
    RL_READ_OPTIONS(reel_softplus_options, chosen, REEL_SOFTPLUS_DEFAULTS_, options);
    RETURN_LAYER("Softplus", rl_check_softplus(chosen.beta), chosen, softplus_forward);
}

typedef struct prelu {
    reel_tensor weight;
} prelu;

static reel_tensor prelu_forward(void *self, reel_tensor x) {
    return reel_prelu(x, ((prelu *)self)->weight);
}

reel_module reel_nn_prelu_with(const reel_nn_prelu_options *options) {
    RL_READ_OPTIONS(reel_nn_prelu_options, chosen, REEL_NN_PRELU_DEFAULTS_, options);
    rl_construction construction;
    rl_begin_layer(&construction, "PReLU");
    if (chosen.num_parameters < 1)
        reel_fail(REEL_ERROR_ARGUMENT, "num_parameters must be positive, not %" PRId64,
                  chosen.num_parameters);
    prelu layer = {reel_full(REEL_SHAPE(chosen.num_parameters), chosen.init, REEL_F32)};
    reel_module module = reel_module_new("PReLU", &layer, sizeof layer, .forward = prelu_forward);
    reel_add_parameter(module, "weight", layer.weight);
    return rl_end_layer(&construction, module, NULL);
}

RL_DEFINE_DEFAULTS(reel_nn_prelu_defaults, reel_nn_prelu_options, REEL_NN_PRELU_DEFAULTS_)
