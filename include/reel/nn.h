/* Ready-made layers, with PyTorch's parameter names, defaults and initial distributions. They are
 * f32, on the default device. reel/functional.h gives the shapes that they take. */
#ifndef REEL_NN_H
#define REEL_NN_H

#include <reel/functional.h>
#include <reel/module.h>

REEL_BEGIN_DECLS

typedef struct reel_nn_linear_options {
    size_t size;
    bool bias;
} reel_nn_linear_options;
#define REEL_NN_LINEAR_DEFAULTS_() .bias = true,

#define reel_nn_linear(...)                                                            \
    REEL_CALL2_(reel_nn_linear_with, reel_nn_linear_options, REEL_NN_LINEAR_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_module reel_nn_linear_with(int64_t in_features, int64_t out_features,
                                         const reel_nn_linear_options *options);
REEL_API void reel_nn_linear_defaults(reel_nn_linear_options *options, size_t size);

typedef struct reel_nn_conv_options {
    size_t size;
    REEL_WINDOW_FIELDS_;
    reel_shape kernel_shape; /* when given, replaces `kernel` */
    int64_t groups;
    bool bias;
} reel_nn_conv_options;
#define REEL_NN_CONV_DEFAULTS_() REEL_CONV_DEFAULTS_().bias = true,

#define reel_nn_conv2d(...) \
    REEL_CALL3_(reel_nn_conv2d_with, reel_nn_conv_options, REEL_NN_CONV_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_module reel_nn_conv2d_with(int64_t in_channels, int64_t out_channels, int64_t kernel,
                                         const reel_nn_conv_options *options);
REEL_API void reel_nn_conv_defaults(reel_nn_conv_options *options, size_t size);

typedef struct reel_nn_batch_norm_options {
    size_t size;
    double momentum, eps;
    bool affine, track_running_stats;
} reel_nn_batch_norm_options;
#define REEL_NN_BATCH_NORM_DEFAULTS_() \
    .momentum = 0.1, .eps = 1e-5, .affine = true, .track_running_stats = true,

/* For inputs of any rank from 2. */
#define reel_nn_batch_norm(...)                                                                    \
    REEL_CALL1_(reel_nn_batch_norm_with, reel_nn_batch_norm_options, REEL_NN_BATCH_NORM_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_module reel_nn_batch_norm_with(int64_t channels,
                                             const reel_nn_batch_norm_options *options);
REEL_API void reel_nn_batch_norm_defaults(reel_nn_batch_norm_options *options, size_t size);

#define reel_nn_max_pool2d(...) \
    REEL_CALL1_(reel_nn_max_pool2d_with, reel_pool_options, REEL_POOL_DEFAULTS_, __VA_ARGS__, )
#define reel_nn_avg_pool2d(...) \
    REEL_CALL1_(reel_nn_avg_pool2d_with, reel_pool_options, REEL_POOL_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_module reel_nn_max_pool2d_with(int64_t kernel, const reel_pool_options *options);
REEL_API reel_module reel_nn_avg_pool2d_with(int64_t kernel, const reel_pool_options *options);
/* [N, C, H, W] to [N, C]. */
REEL_API reel_module reel_nn_global_avg_pool2d(void);

REEL_API reel_module reel_nn_dropout(double p); /* the identity in eval mode */
REEL_API reel_module reel_nn_flatten(void);     /* [N, ...] to [N, the rest] */

/* Any other activation is reel_nn_function(its function). */
REEL_API reel_module reel_nn_relu(void);
REEL_API reel_module reel_nn_leaky_relu(double negative_slope);
REEL_API reel_module reel_nn_gelu(void);
REEL_API reel_module reel_nn_silu(void);
REEL_API reel_module reel_nn_sigmoid(void);
REEL_API reel_module reel_nn_tanh(void);

REEL_END_DECLS
#endif
