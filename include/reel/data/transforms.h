/* Preparing pictures for a model, as torchvision does. An image is [C, H, W], with any more axes in
 * front. A random transform draws once from the current stream, for the whole tensor. */
#ifndef REEL_DATA_TRANSFORMS_H
#define REEL_DATA_TRANSFORMS_H

#include <reel/data.h>
#include <reel/ops/shape.h>

REEL_BEGIN_DECLS

typedef enum reel_filter { REEL_FILTER_BILINEAR, REEL_FILTER_BICUBIC } reel_filter;

typedef struct reel_resize_options {
    size_t struct_size;
    reel_filter filter;
} reel_resize_options;

/* Antialiased resizing of a floating-point image, or of a u8 one on the CPU. The second keeps the
 * proportions, and rounds the longer side down. */
#define reel_resize(...) \
    REEL_CALL3_(reel_resize_with, reel_resize_options, REEL_NO_DEFAULTS_, __VA_ARGS__, )
#define reel_resize_shorter(...) \
    REEL_CALL2_(reel_resize_shorter_with, reel_resize_options, REEL_NO_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_resize_with(reel_tensor image, int64_t height, int64_t width,
                                      const reel_resize_options *options);
REEL_API reel_tensor reel_resize_shorter_with(reel_tensor image, int64_t side,
                                              const reel_resize_options *options);
REEL_API void reel_resize_defaults(reel_resize_options *options, size_t size);

/* A view of the middle; or a copy with zeros around it, if the image is too small. */
REEL_API reel_tensor reel_center_crop(reel_tensor image, int64_t height, int64_t width);

typedef struct reel_random_crop_options {
    size_t struct_size;
    int64_t padding; /* on all four sides, first */
    reel_pad_mode mode;
    double value; /* for REEL_PAD_CONSTANT */
} reel_random_crop_options;

/* A view at a random place. It must fit in the padded image. */
#define reel_random_crop(...) \
    REEL_CALL3_(reel_random_crop_with, reel_random_crop_options, REEL_NO_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_random_crop_with(reel_tensor image, int64_t height, int64_t width,
                                           const reel_random_crop_options *options);
REEL_API void reel_random_crop_defaults(reel_random_crop_options *options, size_t size);

typedef struct reel_random_resized_crop_options {
    size_t struct_size;
    double min_area, max_area;   /* as shares of the image's */
    double min_ratio, max_ratio; /* of width to height */
    reel_filter filter;
} reel_random_resized_crop_options;
#define REEL_RANDOM_RESIZED_CROP_DEFAULTS_() \
    .min_area = 0.08, .max_area = 1, .min_ratio = 3.0 / 4, .max_ratio = 4.0 / 3,

/* A part of random area, proportions and place, resized. */
#define reel_random_resized_crop(...)                                            \
    REEL_CALL3_(reel_random_resized_crop_with, reel_random_resized_crop_options, \
                REEL_RANDOM_RESIZED_CROP_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_random_resized_crop_with(reel_tensor image, int64_t height, int64_t width,
                                                   const reel_random_resized_crop_options *options);
REEL_API void reel_random_resized_crop_defaults(reel_random_resized_crop_options *options,
                                                size_t size);

/* The image, or with this probability its reverse along `axis`: -1 mirrors left and right. */
REEL_API reel_tensor reel_random_flip(reel_tensor image, int axis, double probability);

/* One number for all channels, or one for each. */
typedef struct reel_per_channel {
    int count;
    double value[16];
} reel_per_channel;
#define REEL_PER_CHANNEL(...) \
    REEL_VALUE_(reel_per_channel, REEL_COUNT_(double, __VA_ARGS__), {__VA_ARGS__})

/* (image - mean) / std. A u8 image is first divided by 255, and gives f32. */
REEL_API reel_tensor reel_normalize_image(reel_tensor image, reel_per_channel mean,
                                          reel_per_channel std);

typedef enum reel_augment {
    REEL_AUGMENT_NONE,  /* resize the shorter side, and crop the centre */
    REEL_AUGMENT_ZOOM,  /* a random resized crop and a flip, as is usual for photographs */
    REEL_AUGMENT_SHIFT, /* NONE, then a padded random crop and a flip, as is usual for CIFAR */
} reel_augment;

typedef struct reel_prepare_options {
    size_t struct_size;
    reel_augment augment;
    reel_filter filter;
    double crop_fraction;       /* NONE and SHIFT: the share of the shorter side that is kept */
    double min_area;            /* ZOOM */
    int64_t padding;            /* SHIFT */
    double flip;                /* ZOOM and SHIFT: the probability of a mirror image */
    reel_per_channel mean, std; /* by default ImageNet's */
} reel_prepare_options;
#define REEL_PREPARE_DEFAULTS_()                                     \
    .crop_fraction = 1, .min_area = 0.08, .padding = 4, .flip = 0.5, \
    .mean = {3, {0.485, 0.456, 0.406}}, .std = {3, {0.229, 0.224, 0.225}},

/* The usual steps in one call: an image [C, H, W] or [H, W] becomes a normalised [C, side, side].
 * The second does that to the field x of each sample of a dataset. */
#define reel_prepare_image(...)                                                        \
    REEL_CALL2_(reel_prepare_image_with, reel_prepare_options, REEL_PREPARE_DEFAULTS_, \
                __VA_ARGS__, )
#define reel_dataset_prepare_images(...)                                                        \
    REEL_CALL2_(reel_dataset_prepare_images_with, reel_prepare_options, REEL_PREPARE_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_tensor reel_prepare_image_with(reel_tensor image, int64_t side,
                                             const reel_prepare_options *options);
REEL_API reel_dataset reel_dataset_prepare_images_with(reel_dataset dataset, int64_t side,
                                                       const reel_prepare_options *options);
REEL_API void reel_prepare_defaults(reel_prepare_options *options, size_t size);

REEL_END_DECLS
#endif
