/* Conversions, views, and other ways to rearrange a tensor. */
#ifndef REEL_OPS_SHAPE_H
#define REEL_OPS_SHAPE_H

#include <reel/tensor.h>

REEL_BEGIN_DECLS

/* Conversions and copies. When nothing has to change, all but reel_clone share x's memory. */
REEL_API reel_tensor reel_cast(reel_tensor x, reel_dtype dtype);
REEL_API reel_tensor reel_to_device(reel_tensor x, reel_device device);
REEL_API reel_tensor reel_contiguous(reel_tensor x);
REEL_API reel_tensor reel_clone(reel_tensor x);

/* Views share x's memory. reel_reshape and reel_flatten copy when the strides allow no view. */
REEL_API reel_tensor reel_reshape(reel_tensor x, reel_shape shape); /* one size may be -1 */
REEL_API reel_tensor reel_flatten(reel_tensor x, int first_axis);   /* merges first_axis to last */
REEL_API reel_tensor reel_unsqueeze(reel_tensor x, int axis);
REEL_API reel_tensor reel_squeeze(reel_tensor x, int axis); /* if its size is 1 */
REEL_API reel_tensor reel_permute(reel_tensor x, reel_axes order);
REEL_API reel_tensor reel_transpose(reel_tensor x, int axis_a, int axis_b);
REEL_API reel_tensor reel_expand(reel_tensor x, reel_shape shape); /* -1 keeps a size */
/* Python's x[start:stop:step] along `axis`: bounds are clamped, and step is positive. */
#define REEL_END INT64_MAX
REEL_API reel_tensor reel_slice(reel_tensor x, int axis, int64_t start, int64_t stop, int64_t step);
REEL_API reel_tensor reel_select(reel_tensor x, int axis, int64_t index); /* drops `axis` */
/* The elements at (i, i + offset) along two axes, which give way to a new last one. */
REEL_API reel_tensor reel_diagonal(reel_tensor x, int axis_a, int axis_b, int64_t offset);

/* Joins any number of tensors, along an axis that they have or along a new one. The dtypes are
 * promoted. reel_cat keeps a memory order that they share, and skips tensors of shape [0]. */
REEL_API reel_tensor reel_cat(const reel_tensor *tensors, int count, int axis);
REEL_API reel_tensor reel_stack(const reel_tensor *tensors, int count, int axis);

/* Cuts `x` into `count` views, in `parts`. Their gradients are joined at once, which costs far less
 * than that of as many slices.
 *   split:  of the given sizes, which add up to the axis's
 *   chunk:  of size ceil(size / count) while `x` lasts, so the last may be smaller, or empty
 *   unbind: one for each place along the axis, which they lack; `count` is its size */
REEL_API reel_status reel_split(reel_tensor x, int axis, const int64_t *sizes, int count,
                                reel_tensor *parts);
REEL_API reel_status reel_chunk(reel_tensor x, int axis, int count, reel_tensor *parts);
REEL_API reel_status reel_unbind(reel_tensor x, int axis, int count, reel_tensor *parts);

/* What goes to the left of 1 2 3. */
typedef enum reel_pad_mode {
    REEL_PAD_CONSTANT,  /* v v | 1 2 3 */
    REEL_PAD_REFLECT,   /* 3 2 | 1 2 3 */
    REEL_PAD_REPLICATE, /* 1 1 | 1 2 3 */
    REEL_PAD_CIRCULAR,  /* 2 3 | 1 2 3 */
} reel_pad_mode;

/* Before and after the last axis, then before and after the one in front of it, and so on. */
typedef struct reel_pad_amounts {
    int count;
    int64_t amount[2 * REEL_MAX_RANK];
} reel_pad_amounts;
#define REEL_AMOUNTS(...) \
    REEL_VALUE_(reel_pad_amounts, REEL_COUNT_(int64_t, __VA_ARGS__), {__VA_ARGS__})

typedef struct reel_pad_options {
    size_t struct_size;
    reel_pad_mode mode;
    double value; /* for REEL_PAD_CONSTANT */
} reel_pad_options;

/* reel_pad(image, REEL_AMOUNTS(left, right, top, bottom)). A negative amount crops. */
#define reel_pad(...) REEL_CALL2_(reel_pad_with, reel_pad_options, REEL_NO_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_pad_with(reel_tensor x, reel_pad_amounts amounts,
                                   const reel_pad_options *options);
REEL_API void reel_pad_defaults(reel_pad_options *options, size_t size);

/* A copy, reversed along `axes`, or REEL_ALL_AXES. */
REEL_API reel_tensor reel_flip(reel_tensor x, reel_axes axes);
/* Moves each element `shift` places along `axis`. What leaves at one end enters at the other. */
REEL_API reel_tensor reel_roll(reel_tensor x, int axis, int64_t shift);
/* 1 2 1 2: whole copies of `x`, with a count for each axis. More counts add axes in front. */
REEL_API reel_tensor reel_repeat(reel_tensor x, reel_shape counts);
/* 1 1 2 2: each element `count` times along `axis`. */
REEL_API reel_tensor reel_repeat_interleave(reel_tensor x, int axis, int64_t count);

/* The lower or upper triangle of each matrix in the last two axes, up to and with the elements at
 * (i, i + diagonal), and zeros elsewhere. */
REEL_API reel_tensor reel_tril(reel_tensor x, int64_t diagonal);
REEL_API reel_tensor reel_triu(reel_tensor x, int64_t diagonal);

/* Ones at (i, i), and zeros elsewhere. */
REEL_API reel_tensor reel_eye(int64_t rows, int64_t columns, reel_dtype dtype);
/* `count` evenly spaced values. The first is `start`, and any last is `end`. */
REEL_API reel_tensor reel_linspace(double start, double end, int64_t count, reel_dtype dtype);

REEL_END_DECLS
#endif
