/* Filling weights with their first values.
 *
 * Each function overwrites `x` and returns it. `x` is floating point, and may be a parameter or a
 * view of one: the tape sees nothing. The values do not depend on its memory order. A weight is
 * [out, in, ...]; its fan-in and fan-out are `in` and `out`, times the sizes after them. */
#ifndef REEL_NN_INIT_H
#define REEL_NN_INIT_H

#include <reel/tensor.h>

REEL_BEGIN_DECLS

REEL_API reel_tensor reel_init_constant(reel_tensor x, double value);
REEL_API reel_tensor reel_init_uniform(reel_tensor x, double low, double high);
REEL_API reel_tensor reel_init_normal(reel_tensor x, double mean, double std);

typedef struct reel_init_trunc_normal_options {
    size_t struct_size;
    double mean, std; /* before truncation */
    double a, b;      /* values, not multiples of `std`; they may be infinite */
} reel_init_trunc_normal_options;
#define REEL_INIT_TRUNC_NORMAL_DEFAULTS_() .std = 1, .a = -2, .b = 2,

/* A normal distribution limited to [a, b], however far out in a tail that lies. */
#define reel_init_trunc_normal(...)                                          \
    REEL_CALL1_(reel_init_trunc_normal_with, reel_init_trunc_normal_options, \
                REEL_INIT_TRUNC_NORMAL_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_init_trunc_normal_with(reel_tensor x,
                                                 const reel_init_trunc_normal_options *options);
REEL_API void reel_init_trunc_normal_defaults(reel_init_trunc_normal_options *options, size_t size);

typedef enum reel_nonlinearity {
    REEL_NONLINEARITY_LINEAR, /* convolutions too */
    REEL_NONLINEARITY_SIGMOID,
    REEL_NONLINEARITY_TANH,
    REEL_NONLINEARITY_RELU,
    REEL_NONLINEARITY_LEAKY_RELU,
    REEL_NONLINEARITY_SELU,
} reel_nonlinearity;

/* The gain that suits weights before this activation; NaN on failure. The slope is leaky ReLU's. */
REEL_API double reel_init_gain(reel_nonlinearity nonlinearity, double negative_slope);

typedef struct reel_init_xavier_options {
    size_t struct_size;
    double gain;
} reel_init_xavier_options;
#define REEL_INIT_XAVIER_DEFAULTS_() .gain = 1,

/* Mean 0 and deviation gain * sqrt(2 / (fan-in + fan-out)). */
#define reel_init_xavier_uniform(...)                                    \
    REEL_CALL1_(reel_init_xavier_uniform_with, reel_init_xavier_options, \
                REEL_INIT_XAVIER_DEFAULTS_, __VA_ARGS__, )
#define reel_init_xavier_normal(...)                                    \
    REEL_CALL1_(reel_init_xavier_normal_with, reel_init_xavier_options, \
                REEL_INIT_XAVIER_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_init_xavier_uniform_with(reel_tensor x,
                                                   const reel_init_xavier_options *options);
REEL_API reel_tensor reel_init_xavier_normal_with(reel_tensor x,
                                                  const reel_init_xavier_options *options);
REEL_API void reel_init_xavier_defaults(reel_init_xavier_options *options, size_t size);

typedef enum reel_fan_mode { REEL_FAN_IN, REEL_FAN_OUT } reel_fan_mode;

typedef struct reel_init_kaiming_options {
    size_t struct_size;
    double a; /* leaky ReLU's negative slope */
    reel_fan_mode mode;
    reel_nonlinearity nonlinearity;
} reel_init_kaiming_options;
#define REEL_INIT_KAIMING_DEFAULTS_() .nonlinearity = REEL_NONLINEARITY_LEAKY_RELU,

/* Mean 0 and deviation reel_init_gain(nonlinearity, a) / sqrt(fan). */
#define reel_init_kaiming_uniform(...)                                     \
    REEL_CALL1_(reel_init_kaiming_uniform_with, reel_init_kaiming_options, \
                REEL_INIT_KAIMING_DEFAULTS_, __VA_ARGS__, )
#define reel_init_kaiming_normal(...)                                     \
    REEL_CALL1_(reel_init_kaiming_normal_with, reel_init_kaiming_options, \
                REEL_INIT_KAIMING_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_init_kaiming_uniform_with(reel_tensor x,
                                                    const reel_init_kaiming_options *options);
REEL_API reel_tensor reel_init_kaiming_normal_with(reel_tensor x,
                                                   const reel_init_kaiming_options *options);
REEL_API void reel_init_kaiming_defaults(reel_init_kaiming_options *options, size_t size);

typedef struct reel_init_orthogonal_options {
    size_t struct_size;
    double gain;
} reel_init_orthogonal_options;
#define REEL_INIT_ORTHOGONAL_DEFAULTS_() .gain = 1,

/* As a matrix [out, the rest], gain times orthonormal rows, or columns if those are fewer. */
#define reel_init_orthogonal(...)                                        \
    REEL_CALL1_(reel_init_orthogonal_with, reel_init_orthogonal_options, \
                REEL_INIT_ORTHOGONAL_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_init_orthogonal_with(reel_tensor x,
                                               const reel_init_orthogonal_options *options);
REEL_API void reel_init_orthogonal_defaults(reel_init_orthogonal_options *options, size_t size);

REEL_END_DECLS
#endif
