/* Chooses how to run a convolution. */
#include "backend/cpu/conv.h"

#include "backend/cpu/onednn.h"

void rl_convert_all(const rl_view *to, const rl_view *from) {
    rl_program program = {
        2, 1, 1, {1}, {{RL_INPUT, from->dtype}, {RL_CAST, to->dtype, .operands = 1}}};
    rl_cpu_map(rl_cpu(), &program, from, to);
}

/* oneDNN on f32 copies of those views that are in half precision. False if it declines. */
static bool onednn_in_f32(rl_device *device, const rl_conv *conv) {
    rl_conv wide = *conv;
    rl_view *views[] = {&wide.x, &wide.weight, &wide.y};
    rl_block *copies[RL_COUNT(views)] = {0};
    for (int i = 0; i < RL_COUNT(views) && reel_ok(); i++) {
        rl_view given = *views[i];
        if (given.dtype == REEL_F32) continue;
        copies[i] = rl_block_take(device, (size_t)rl_numel(&given.layout.shape) * sizeof(float));
        if (!copies[i]) break;
        *views[i] = (rl_view){copies[i]->data, REEL_F32, given.layout};
        if (views[i] != rl_conv_result(&wide)) rl_convert_all(views[i], &given);
    }
    bool done = !reel_ok() || rl_onednn_conv(device, &wide);
    if (done && reel_ok() && rl_conv_result(conv)->dtype != REEL_F32)
        rl_convert_all(rl_conv_result(conv), rl_conv_result(&wide));
    for (int i = 0; i < RL_COUNT(views); i++) rl_block_give(copies[i]);
    return done;
}

/* With a few input channels, as in a network's first layer, oneDNN leaves most vector lanes idle.
 */
static bool is_thin(const rl_conv *conv) {
    return conv->groups == 1 && conv->x.layout.shape.dim[1] <= 4;
}

static bool is_depthwise(const rl_conv *conv) {
    return conv->groups > 1 && conv->groups == conv->x.layout.shape.dim[1] &&
           conv->groups == conv->y.layout.shape.dim[1];
}

static bool is_pointwise(const rl_conv *conv) {
    const rl_window *w = &conv->window;
    return conv->groups == 1 && w->size[0] == 1 && w->size[1] == 1 && w->stride[0] == 1 &&
           w->stride[1] == 1 && w->padding[0] == 0 && w->padding[1] == 0;
}

/* As a batch of one matrix, with a column for each channel. */
static rl_view by_channel(const rl_view *view, bool transposed) {
    int64_t channels = view->layout.shape.dim[1];
    rl_view matrix = {
        view->data, view->dtype,
        rl_row_major(&REEL_SHAPE(1, rl_numel(&view->layout.shape) / channels, channels))};
    if (transposed) rl_swap_axes(&matrix.layout, 1, 2);
    return matrix;
}

/* With channels last, a 1x1 convolution is a linear layer as it lies. */
static rl_matmul as_product(const rl_conv *conv) {
    rl_view result = by_channel(rl_conv_result(conv), false);
    if (conv->pass == RL_CONV_FORWARD)
        return (rl_matmul){by_channel(&conv->x, false), by_channel(&conv->weight, true), result};
    if (conv->pass == RL_CONV_INPUT_GRAD)
        return (rl_matmul){by_channel(&conv->y, false), by_channel(&conv->weight, false), result};
    return (rl_matmul){by_channel(&conv->y, true), by_channel(&conv->x, false), result};
}

void rl_cpu_conv(rl_device *device, const rl_conv *conv) {
    reel_dtype dtype = conv->y.dtype;
    const rl_cpu_kernels *kernels = rl_kernels_for(dtype);
    if (is_depthwise(conv)) {
        kernels->depthwise(device, conv);
        return;
    }
    if (is_pointwise(conv)) {
        rl_matmul product = as_product(conv);
        rl_cpu_matmul(device, &product);
        return;
    }
    bool for_onednn = rl_this_cpu.onednn && dtype != REEL_F64 && !is_thin(conv);
    if (for_onednn && dtype == REEL_BF16 && rl_this_cpu.native_bf16 && rl_onednn_conv(device, conv))
        return;
    if (kernels->winograd && kernels->winograd(device, conv)) return;
    if (for_onednn && onednn_in_f32(device, conv)) return;
    rl_conv_by_patches(device, conv);
}
