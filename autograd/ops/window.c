#include "autograd/ops/window.h"

bool rl_read_pair(int64_t both, const reel_shape *each, int64_t least, const char *name,
                  int64_t pair[2]) {
    if (!RL_REQUIRE(each->rank == 0 || each->rank == 2, REEL_ERROR_ARGUMENT,
                    "a %s for each axis is 2 numbers, not %d", name, each->rank))
        return false;
    for (int axis = 0; axis < 2; axis++) {
        pair[axis] = each->rank ? each->dim[axis] : both;
        if (pair[axis] < least || pair[axis] > INT32_MAX)
            reel_fail(REEL_ERROR_ARGUMENT, "the %s must be from %" PRId64 " to %d, not %" PRId64,
                      name, least, INT32_MAX, pair[axis]);
    }
    return reel_ok();
}

bool rl_read_pool_window(int64_t kernel, const reel_pool_options *options, rl_window *window) {
    RL_READ_OPTIONS(reel_pool_options, chosen, REEL_POOL_DEFAULTS_, options);
    if (!rl_read_pair(kernel, &chosen.kernel_shape, 1, "kernel size", window->size)) return false;
    const int64_t *size = window->size, *padding = window->padding;
    if (chosen.stride == REEL_KERNEL_STRIDE && chosen.strides.rank == 0)
        chosen.strides = REEL_SHAPE(size[0], size[1]);
    return RL_READ_WINDOW(chosen, *window) &&
           RL_REQUIRE(size[0] * size[1] <= INT32_MAX, REEL_ERROR_ARGUMENT,
                      "the kernel has over 2^31 elements") &&
           RL_REQUIRE(padding[0] <= size[0] / 2 && padding[1] <= size[1] / 2, REEL_ERROR_ARGUMENT,
                      "the padding %s is more than half of the kernel %s",
                      RL_SHAPE_TEXT(REEL_SHAPE(padding[0], padding[1])),
                      RL_SHAPE_TEXT(REEL_SHAPE(size[0], size[1])));
}

bool rl_check_images(reel_tensor x) {
    reel_shape shape = reel_shape_of(x);
    return rl_check_float(x, "the input") &&
           RL_REQUIRE(shape.rank == 4 && shape.dim[2] > 0 && shape.dim[3] > 0, REEL_ERROR_SHAPE,
                      "the input must be images [N, C, H, W] with at least one pixel, not %s",
                      RL_SHAPE_TEXT(shape));
}

bool rl_window_result(const reel_shape *images, int64_t channels, const rl_window *window,
                      rl_layout *result) {
    reel_shape shape = REEL_SHAPE(images->dim[0], channels, 0, 0);
    for (int axis = 0; axis < 2; axis++) {
        int64_t padded = images->dim[2 + axis] + 2 * window->padding[axis];
        int64_t reach = (window->size[axis] - 1) * window->dilation[axis] + 1;
        if (!RL_REQUIRE(reach <= padded, REEL_ERROR_SHAPE,
                        "the kernel spans %" PRId64 " pixels, but the input %s has only %" PRId64
                        " with its padding",
                        reach, RL_SHAPE_TEXT(*images), padded))
            return false;
        shape.dim[2 + axis] = (padded - reach) / window->stride[axis] + 1;
    }
    *result = rl_channels_last(&shape);
    return rl_check_shape(&shape);
}

rl_view rl_read_channels_last(reel_tensor x) {
    reel_shape shape = reel_shape_of(x);
    rl_view view = rl_read(rl_in_layout(x, rl_channels_last(&shape)));
    view.layout = rl_channels_last(&shape); /* also settles the strides of axes of size 1 */
    return view;
}
