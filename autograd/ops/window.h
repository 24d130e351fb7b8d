/* The geometry that convolution and pooling share. */
#ifndef RL_AUTOGRAD_OPS_WINDOW_H
#define RL_AUTOGRAD_OPS_WINDOW_H

#include "autograd/ops/op.h"

/* An option for both axes: `each` if it is given, else `both`. Fails if one is below `least`. */
bool rl_read_pair(int64_t both, const reel_shape *each, int64_t least, const char *name,
                  int64_t pair[2]);

/* Fills all of a window but its size, from any options with REEL_WINDOW_FIELDS_. */
#define RL_READ_WINDOW(options, window)                                                      \
    (rl_read_pair((options).stride, &(options).strides, 1, "stride", (window).stride) &&     \
     rl_read_pair((options).padding, &(options).paddings, 0, "padding", (window).padding) && \
     rl_read_pair((options).dilation, &(options).dilations, 1, "dilation", (window).dilation))

/* The whole window of a pooling op. */
bool rl_read_pool_window(int64_t kernel, const reel_pool_options *options, rl_window *window);

/* Fails unless `x` is floating point and [N, C, H, W]. */
bool rl_check_images(reel_tensor x);
/* The layout of the result of sliding a window over images, or an error if it does not fit. */
bool rl_window_result(const reel_shape *images, int64_t channels, const rl_window *window,
                      rl_layout *result);

/* `x` in dense, channels-last memory. */
rl_view rl_read_channels_last(reel_tensor x);

#endif
