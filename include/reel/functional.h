/* The operations that layers are made of. They take floating-point tensors. Images are
 * [N, C, H, W] in shape, and results are channels-last in memory. */
#ifndef REEL_FUNCTIONAL_H
#define REEL_FUNCTIONAL_H

#include <reel/tensor.h>

REEL_BEGIN_DECLS

REEL_API reel_tensor reel_relu(reel_tensor x); /* takes integers too */
REEL_API reel_tensor reel_leaky_relu(reel_tensor x, double negative_slope);
REEL_API reel_tensor reel_sigmoid(reel_tensor x);
REEL_API reel_tensor reel_silu(reel_tensor x);
REEL_API reel_tensor reel_gelu(reel_tensor x);
REEL_API reel_tensor reel_gelu_tanh(reel_tensor x); /* the tanh approximation */
REEL_API reel_tensor reel_softmax(reel_tensor x, int axis);
REEL_API reel_tensor reel_log_softmax(reel_tensor x, int axis);

/* Zeroes each element with probability `p` and divides the others by 1 - p. */
REEL_API reel_tensor reel_dropout(reel_tensor x, double p);

/* x [..., in] times the transpose of weight [out, in], plus bias [out] unless it is NULL.
 * reel_linear_relu gives the bits of reel_relu(reel_linear()) in one pass. */
REEL_API reel_tensor reel_linear(reel_tensor x, reel_tensor weight, reel_tensor bias);
REEL_API reel_tensor reel_linear_relu(reel_tensor x, reel_tensor weight, reel_tensor bias);

/* How a window moves over an image. A number applies to both axes; the field of the same name in
 * the plural, when given as REEL_SHAPE(height, width), replaces it. */
#define REEL_WINDOW_FIELDS_            \
    int64_t stride, padding, dilation; \
    reel_shape strides, paddings, dilations

typedef struct reel_conv_options {
    size_t size;
    REEL_WINDOW_FIELDS_;
    int64_t groups;
} reel_conv_options;
#define REEL_CONV_DEFAULTS_() .stride = 1, .dilation = 1, .groups = 1,

/* Cross-correlates x [N, C, H, W] with weight [K, C / groups, R, S]; bias [K] may be NULL. */
#define reel_conv2d(...) \
    REEL_CALL3_(reel_conv2d_with, reel_conv_options, REEL_CONV_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_conv2d_with(reel_tensor x, reel_tensor weight, reel_tensor bias,
                                      const reel_conv_options *options);
REEL_API void reel_conv_defaults(reel_conv_options *options, size_t size);

enum { REEL_KERNEL_STRIDE = -1 }; /* a stride as long as the window */

typedef struct reel_pool_options {
    size_t size;
    REEL_WINDOW_FIELDS_;
    reel_shape kernel_shape; /* when given, replaces `kernel` */
} reel_pool_options;
#define REEL_POOL_DEFAULTS_() .stride = REEL_KERNEL_STRIDE, .dilation = 1,

/* Pools x [N, C, H, W] over windows of kernel x kernel. The first maximum takes the gradient. An
 * average counts padding as zeros. */
#define reel_max_pool2d(...) \
    REEL_CALL2_(reel_max_pool2d_with, reel_pool_options, REEL_POOL_DEFAULTS_, __VA_ARGS__, )
#define reel_avg_pool2d(...) \
    REEL_CALL2_(reel_avg_pool2d_with, reel_pool_options, REEL_POOL_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_max_pool2d_with(reel_tensor x, int64_t kernel,
                                          const reel_pool_options *options);
REEL_API reel_tensor reel_avg_pool2d_with(reel_tensor x, int64_t kernel,
                                          const reel_pool_options *options);
REEL_API void reel_pool_defaults(reel_pool_options *options, size_t size);

typedef struct reel_batch_norm_options {
    size_t size;
    reel_tensor weight, bias;              /* [C], or NULL */
    reel_tensor running_mean, running_var; /* [C]; in training both may be NULL */
    double momentum, eps;
    bool training; /* use the batch's statistics, and move the running ones toward them */
    bool relu;     /* apply ReLU in the same pass */
} reel_batch_norm_options;
#define REEL_BATCH_NORM_DEFAULTS_() .momentum = 0.1, .eps = 1e-5, .training = true,

/* Normalises each channel of x [N, C, ...]. The result has x's dtype; statistics are at least f32.
 * A channel whose batch statistics are not finite leaves its running ones as they were. */
#define reel_batch_norm(...)                                                              \
    REEL_CALL1_(reel_batch_norm_with, reel_batch_norm_options, REEL_BATCH_NORM_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_tensor reel_batch_norm_with(reel_tensor x, const reel_batch_norm_options *options);
REEL_API void reel_batch_norm_defaults(reel_batch_norm_options *options, size_t size);

typedef enum reel_reduction { REEL_MEAN, REEL_SUM, REEL_NO_REDUCTION } reel_reduction;

typedef struct reel_loss_options {
    size_t size;
    reel_reduction reduction;
} reel_loss_options;

/* Squared differences of two tensors of one shape. */
#define reel_mse_loss(...) \
    REEL_CALL2_(reel_mse_loss_with, reel_loss_options, REEL_NO_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_mse_loss_with(reel_tensor prediction, reel_tensor target,
                                        const reel_loss_options *options);
REEL_API void reel_loss_defaults(reel_loss_options *options, size_t size);

typedef struct reel_cross_entropy_options {
    size_t size;
    reel_reduction reduction;
    int64_t ignore_index; /* targets with this value add nothing, and the mean leaves them out */
} reel_cross_entropy_options;
#define REEL_CROSS_ENTROPY_DEFAULTS_() .ignore_index = -100,

/* Logits [C], [N, C] or [N, C, ...] against integer classes, shaped as the logits without C.
 * The mean over no targets is 0. */
#define reel_cross_entropy(...)                                                                    \
    REEL_CALL2_(reel_cross_entropy_with, reel_cross_entropy_options, REEL_CROSS_ENTROPY_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_tensor reel_cross_entropy_with(reel_tensor logits, reel_tensor target,
                                             const reel_cross_entropy_options *options);
REEL_API void reel_cross_entropy_defaults(reel_cross_entropy_options *options, size_t size);

REEL_END_DECLS
#endif
