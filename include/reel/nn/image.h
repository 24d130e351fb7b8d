/* Convolution, pooling and resizing layers. */
#ifndef REEL_NN_IMAGE_H
#define REEL_NN_IMAGE_H

#include <reel/module.h>
#include <reel/ops/image.h>

REEL_BEGIN_DECLS

typedef struct reel_nn_conv_options {
    size_t struct_size;
    REEL_WINDOW_FIELDS_;
    reel_shape kernel_shape; /* when given, replaces `kernel` */
    int64_t groups;
    bool bias;
    reel_pad_mode padding_mode;
} reel_nn_conv_options;
#define REEL_NN_CONV_DEFAULTS_() REEL_CONV_DEFAULTS_().bias = true,

/* With "weight" [out, in / groups, kernel...] and "bias" [out]. .groups divides both counts of
 * channels. */
#define reel_nn_conv1d(...) \
    REEL_CALL3_(reel_nn_conv1d_with, reel_nn_conv_options, REEL_NN_CONV_DEFAULTS_, __VA_ARGS__, )
#define reel_nn_conv2d(...) \
    REEL_CALL3_(reel_nn_conv2d_with, reel_nn_conv_options, REEL_NN_CONV_DEFAULTS_, __VA_ARGS__, )
#define reel_nn_conv3d(...) \
    REEL_CALL3_(reel_nn_conv3d_with, reel_nn_conv_options, REEL_NN_CONV_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_module reel_nn_conv1d_with(int64_t in_channels, int64_t out_channels, int64_t kernel,
                                         const reel_nn_conv_options *options);
REEL_API reel_module reel_nn_conv2d_with(int64_t in_channels, int64_t out_channels, int64_t kernel,
                                         const reel_nn_conv_options *options);
REEL_API reel_module reel_nn_conv3d_with(int64_t in_channels, int64_t out_channels, int64_t kernel,
                                         const reel_nn_conv_options *options);
REEL_API void reel_nn_conv_defaults(reel_nn_conv_options *options, size_t size);

typedef struct reel_nn_conv_transpose_options {
    size_t struct_size;
    REEL_WINDOW_FIELDS_;
    reel_shape kernel_shape; /* when given, replaces `kernel` */
    int64_t groups;
    bool bias;
    int64_t output_padding;
    reel_shape output_paddings;
} reel_nn_conv_transpose_options;

/* Here "weight" is [in, out / groups, kernel...]. */
#define reel_nn_conv_transpose1d(...)                                          \
    REEL_CALL3_(reel_nn_conv_transpose1d_with, reel_nn_conv_transpose_options, \
                REEL_NN_CONV_DEFAULTS_, __VA_ARGS__, )
#define reel_nn_conv_transpose2d(...)                                          \
    REEL_CALL3_(reel_nn_conv_transpose2d_with, reel_nn_conv_transpose_options, \
                REEL_NN_CONV_DEFAULTS_, __VA_ARGS__, )
#define reel_nn_conv_transpose3d(...)                                          \
    REEL_CALL3_(reel_nn_conv_transpose3d_with, reel_nn_conv_transpose_options, \
                REEL_NN_CONV_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_module reel_nn_conv_transpose1d_with(int64_t in_channels, int64_t out_channels,
                                                   int64_t kernel,
                                                   const reel_nn_conv_transpose_options *options);
REEL_API reel_module reel_nn_conv_transpose2d_with(int64_t in_channels, int64_t out_channels,
                                                   int64_t kernel,
                                                   const reel_nn_conv_transpose_options *options);
REEL_API reel_module reel_nn_conv_transpose3d_with(int64_t in_channels, int64_t out_channels,
                                                   int64_t kernel,
                                                   const reel_nn_conv_transpose_options *options);
REEL_API void reel_nn_conv_transpose_defaults(reel_nn_conv_transpose_options *options, size_t size);

#define reel_nn_max_pool1d(...) \
    REEL_CALL1_(reel_nn_max_pool1d_with, reel_pool_options, REEL_POOL_DEFAULTS_, __VA_ARGS__, )
#define reel_nn_max_pool2d(...) \
    REEL_CALL1_(reel_nn_max_pool2d_with, reel_pool_options, REEL_POOL_DEFAULTS_, __VA_ARGS__, )
#define reel_nn_max_pool3d(...) \
    REEL_CALL1_(reel_nn_max_pool3d_with, reel_pool_options, REEL_POOL_DEFAULTS_, __VA_ARGS__, )
#define reel_nn_avg_pool1d(...) \
    REEL_CALL1_(reel_nn_avg_pool1d_with, reel_pool_options, REEL_POOL_DEFAULTS_, __VA_ARGS__, )
#define reel_nn_avg_pool2d(...) \
    REEL_CALL1_(reel_nn_avg_pool2d_with, reel_pool_options, REEL_POOL_DEFAULTS_, __VA_ARGS__, )
#define reel_nn_avg_pool3d(...) \
    REEL_CALL1_(reel_nn_avg_pool3d_with, reel_pool_options, REEL_POOL_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_module reel_nn_max_pool1d_with(int64_t kernel, const reel_pool_options *options);
REEL_API reel_module reel_nn_max_pool2d_with(int64_t kernel, const reel_pool_options *options);
REEL_API reel_module reel_nn_max_pool3d_with(int64_t kernel, const reel_pool_options *options);
REEL_API reel_module reel_nn_avg_pool1d_with(int64_t kernel, const reel_pool_options *options);
REEL_API reel_module reel_nn_avg_pool2d_with(int64_t kernel, const reel_pool_options *options);
REEL_API reel_module reel_nn_avg_pool3d_with(int64_t kernel, const reel_pool_options *options);

REEL_API reel_module reel_nn_adaptive_max_pool1d(int64_t length);
REEL_API reel_module reel_nn_adaptive_max_pool2d(int64_t height, int64_t width);
REEL_API reel_module reel_nn_adaptive_max_pool3d(int64_t depth, int64_t height, int64_t width);
REEL_API reel_module reel_nn_adaptive_avg_pool1d(int64_t length);
REEL_API reel_module reel_nn_adaptive_avg_pool2d(int64_t height, int64_t width);
REEL_API reel_module reel_nn_adaptive_avg_pool3d(int64_t depth, int64_t height, int64_t width);
/* [N, C, H, W] to [N, C]. */
REEL_API reel_module reel_nn_global_avg_pool2d(void);

#define reel_nn_upsample(...) \
    REEL_CALL0_(reel_nn_upsample_with, reel_interpolate_options, REEL_NO_DEFAULTS_, __VA_ARGS__)
REEL_API reel_module reel_nn_upsample_with(const reel_interpolate_options *options);
REEL_API reel_module reel_nn_pixel_shuffle(int64_t factor);
REEL_API reel_module reel_nn_pixel_unshuffle(int64_t factor);

REEL_END_DECLS
#endif
