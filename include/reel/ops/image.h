/* Convolution, pooling and resizing. Images are [N, C, L], [N, C, H, W] or [N, C, D, H, W] in
 * shape, and results are channels-last in memory. */
#ifndef REEL_OPS_IMAGE_H
#define REEL_OPS_IMAGE_H

#include <reel/ops/shape.h>

REEL_BEGIN_DECLS

/* How a window moves over an image. A number applies to all axes; the field of the same name in
 * the plural, when given as REEL_SHAPE(height, width) or the like, replaces it. */
#define REEL_WINDOW_FIELDS_            \
    int64_t stride, padding, dilation; \
    reel_shape strides, paddings, dilations

/* As a convolution's `padding`: what keeps the image's size, with any odd pixel at the end. */
enum { REEL_SAME_PADDING = INT32_MIN };

typedef struct reel_conv_options {
    size_t struct_size;
    REEL_WINDOW_FIELDS_;
    int64_t groups;
    reel_pad_mode padding_mode; /* REEL_PAD_CONSTANT is zeros */
} reel_conv_options;
#define REEL_CONV_DEFAULTS_() .stride = 1, .dilation = 1, .groups = 1,

/* Cross-correlates x [N, C, ...] with weight [K, C / groups, ...]; bias [K] may be NULL. */
#define reel_conv1d(...) \
    REEL_CALL3_(reel_conv1d_with, reel_conv_options, REEL_CONV_DEFAULTS_, __VA_ARGS__, )
#define reel_conv2d(...) \
    REEL_CALL3_(reel_conv2d_with, reel_conv_options, REEL_CONV_DEFAULTS_, __VA_ARGS__, )
#define reel_conv3d(...) \
    REEL_CALL3_(reel_conv3d_with, reel_conv_options, REEL_CONV_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_conv1d_with(reel_tensor x, reel_tensor weight, reel_tensor bias,
                                      const reel_conv_options *options);
REEL_API reel_tensor reel_conv2d_with(reel_tensor x, reel_tensor weight, reel_tensor bias,
                                      const reel_conv_options *options);
REEL_API reel_tensor reel_conv3d_with(reel_tensor x, reel_tensor weight, reel_tensor bias,
                                      const reel_conv_options *options);
REEL_API void reel_conv_defaults(reel_conv_options *options, size_t size);

typedef struct reel_conv_transpose_options {
    size_t struct_size;
    REEL_WINDOW_FIELDS_;
    int64_t groups;
    int64_t output_padding; /* more pixels at each axis's end: below the stride or the dilation */
    reel_shape output_paddings;
} reel_conv_transpose_options;

/* The gradient of a convolution for its input: from x [N, C, ...] and weight [C, K / groups, ...]
 * to K channels. bias [K] may be NULL. Along each axis the result's size is
 *     (size - 1) stride - 2 padding + (kernel - 1) dilation + 1 + output_padding. */
#define reel_conv_transpose1d(...)                                                            \
    REEL_CALL3_(reel_conv_transpose1d_with, reel_conv_transpose_options, REEL_CONV_DEFAULTS_, \
                __VA_ARGS__, )
#define reel_conv_transpose2d(...)                                                            \
    REEL_CALL3_(reel_conv_transpose2d_with, reel_conv_transpose_options, REEL_CONV_DEFAULTS_, \
                __VA_ARGS__, )
#define reel_conv_transpose3d(...)                                                            \
    REEL_CALL3_(reel_conv_transpose3d_with, reel_conv_transpose_options, REEL_CONV_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_tensor reel_conv_transpose1d_with(reel_tensor x, reel_tensor weight, reel_tensor bias,
                                                const reel_conv_transpose_options *options);
REEL_API reel_tensor reel_conv_transpose2d_with(reel_tensor x, reel_tensor weight, reel_tensor bias,
                                                const reel_conv_transpose_options *options);
REEL_API reel_tensor reel_conv_transpose3d_with(reel_tensor x, reel_tensor weight, reel_tensor bias,
                                                const reel_conv_transpose_options *options);
REEL_API void reel_conv_transpose_defaults(reel_conv_transpose_options *options, size_t size);

enum { REEL_KERNEL_STRIDE = -1 }; /* a stride as long as the window */

typedef struct reel_pool_options {
    size_t struct_size;
    REEL_WINDOW_FIELDS_;
    reel_shape kernel_shape; /* when given, replaces `kernel` */
    bool ceil_mode;          /* keep a last window that starts in the image and runs past its end */
    /* For averages alone. */
    bool count_include_pad;   /* padding counts, as zeros */
    int64_t divisor_override; /* if not 0, what each window's sum is divided by */
} reel_pool_options;
#define REEL_POOL_DEFAULTS_() \
    .stride = REEL_KERNEL_STRIDE, .dilation = 1, .count_include_pad = true,

/* Pools x [N, C, ...] over windows of `kernel` pixels along each axis. The first maximum takes the
 * gradient. */
#define reel_max_pool1d(...) \
    REEL_CALL2_(reel_max_pool1d_with, reel_pool_options, REEL_POOL_DEFAULTS_, __VA_ARGS__, )
#define reel_max_pool2d(...) \
    REEL_CALL2_(reel_max_pool2d_with, reel_pool_options, REEL_POOL_DEFAULTS_, __VA_ARGS__, )
#define reel_max_pool3d(...) \
    REEL_CALL2_(reel_max_pool3d_with, reel_pool_options, REEL_POOL_DEFAULTS_, __VA_ARGS__, )
#define reel_avg_pool1d(...) \
    REEL_CALL2_(reel_avg_pool1d_with, reel_pool_options, REEL_POOL_DEFAULTS_, __VA_ARGS__, )
#define reel_avg_pool2d(...) \
    REEL_CALL2_(reel_avg_pool2d_with, reel_pool_options, REEL_POOL_DEFAULTS_, __VA_ARGS__, )
#define reel_avg_pool3d(...) \
    REEL_CALL2_(reel_avg_pool3d_with, reel_pool_options, REEL_POOL_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_max_pool1d_with(reel_tensor x, int64_t kernel,
                                          const reel_pool_options *options);
REEL_API reel_tensor reel_max_pool2d_with(reel_tensor x, int64_t kernel,
                                          const reel_pool_options *options);
REEL_API reel_tensor reel_max_pool3d_with(reel_tensor x, int64_t kernel,
                                          const reel_pool_options *options);
REEL_API reel_tensor reel_avg_pool1d_with(reel_tensor x, int64_t kernel,
                                          const reel_pool_options *options);
REEL_API reel_tensor reel_avg_pool2d_with(reel_tensor x, int64_t kernel,
                                          const reel_pool_options *options);
REEL_API reel_tensor reel_avg_pool3d_with(reel_tensor x, int64_t kernel,
                                          const reel_pool_options *options);
REEL_API void reel_pool_defaults(reel_pool_options *options, size_t size);

/* Pools to the sizes given, where -1 keeps a size. From n pixels to m, window i runs from
 * floor(i n / m) up to ceil((i + 1) n / m). */
REEL_API reel_tensor reel_adaptive_max_pool1d(reel_tensor x, int64_t length);
REEL_API reel_tensor reel_adaptive_max_pool2d(reel_tensor x, int64_t height, int64_t width);
REEL_API reel_tensor reel_adaptive_max_pool3d(reel_tensor x, int64_t depth, int64_t height,
                                              int64_t width);
REEL_API reel_tensor reel_adaptive_avg_pool1d(reel_tensor x, int64_t length);
REEL_API reel_tensor reel_adaptive_avg_pool2d(reel_tensor x, int64_t height, int64_t width);
REEL_API reel_tensor reel_adaptive_avg_pool3d(reel_tensor x, int64_t depth, int64_t height,
                                              int64_t width);

typedef enum reel_interpolation {
    REEL_INTERPOLATE_NEAREST,
    REEL_INTERPOLATE_LINEAR, /* bilinear on two axes, and trilinear on three */
} reel_interpolation;

typedef struct reel_interpolate_options {
    size_t struct_size;
    /* Give one of these three. The first and the last have a number for each axis after C. */
    reel_shape output_size;
    double scale_factor, scale_factors[3];
    reel_interpolation mode;
    bool align_corners; /* for linear: the outermost pixels' centres stay put, not their edges */
    bool recompute_scale_factor; /* sample by the ratio of the sizes, not by the factor given */
} reel_interpolate_options;

/* Resizes images with one to three axes after C. A scaled size is rounded down. Nearest takes any
 * dtype. */
#define reel_interpolate(...) \
    REEL_CALL1_(reel_interpolate_with, reel_interpolate_options, REEL_NO_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_interpolate_with(reel_tensor x, const reel_interpolate_options *options);
REEL_API void reel_interpolate_defaults(reel_interpolate_options *options, size_t size);

/* [..., C factor^2, H, W] to [..., C, H factor, W factor], and back. */
REEL_API reel_tensor reel_pixel_shuffle(reel_tensor x, int64_t factor);
REEL_API reel_tensor reel_pixel_unshuffle(reel_tensor x, int64_t factor);

REEL_END_DECLS
#endif
