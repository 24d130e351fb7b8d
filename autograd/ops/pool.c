/* Max and average pooling. Max pooling has a second output: which element each window chose. */
#include "autograd/ops/window.h"

typedef struct pooling {
    int64_t kernel;
    reel_pool_options options;
} pooling;

static void pool_forward(reel_op_call *call) {
    const pooling *self = call->attrs;
    reel_shape images = reel_shape_of(call->in[0]);
    rl_pool pool = {0};
    rl_layout layout;
    if (!rl_check_images(call->in[0]) ||
        !rl_read_pool_window(self->kernel, &self->options, &pool.window) ||
        !rl_window_result(&images, images.dim[1], &pool.window, &layout))
        return;
    pool.x = rl_read_channels_last(call->in[0]);
    pool.y = rl_output(call, 0, pool.x.dtype, layout);
    if (call->outputs == 2) pool.choice = rl_output(call, 1, REEL_I32, layout);
    RL_KERNEL(pool, &pool);
}

static bool windows_overlap(const rl_window *window) {
    return (window->size[0] - 1) * window->dilation[0] >= window->stride[0] ||
           (window->size[1] - 1) * window->dilation[1] >= window->stride[1];
}

/* The kernel adds each window's share to memory, so where shares meet that is at least f32. */
static void pool_backward(reel_op_call *call) {
    const pooling *self = call->attrs;
    reel_tensor g = call->grad_out[0];
    rl_pool pool = {0};
    rl_read_pool_window(self->kernel, &self->options, &pool.window);
    pool.y = rl_read_channels_last(windows_overlap(&pool.window) ? rl_widen(g) : g);
    if (call->outputs == 2) pool.choice = rl_read(call->out[1]);
    call->grad_in[0] = rl_empty(pool.y.dtype, rl_channels_last(&call->in_shape[0]));
    pool.x = rl_read(call->grad_in[0]);
    RL_KERNEL(pool_grad, &pool);
}

RL_OP(max_pool2d, .forward = pool_forward, .backward = pool_backward, .attrs_size = sizeof(pooling),
      .saves = {REEL_OUT(1)});
RL_OP(avg_pool2d, .forward = pool_forward, .backward = pool_backward,
      .attrs_size = sizeof(pooling));

reel_tensor reel_max_pool2d_with(reel_tensor x, int64_t kernel, const reel_pool_options *options) {
    RL_READ_OPTIONS(reel_pool_options, chosen, REEL_POOL_DEFAULTS_, options);
    pooling attrs = {kernel, chosen};
    return RL_APPLY(max_pool2d, &attrs, 2, x);
}

reel_tensor reel_avg_pool2d_with(reel_tensor x, int64_t kernel, const reel_pool_options *options) {
    RL_READ_OPTIONS(reel_pool_options, chosen, REEL_POOL_DEFAULTS_, options);
    pooling attrs = {kernel, chosen};
    return RL_APPLY(avg_pool2d, &attrs, 1, x);
}

RL_DEFINE_DEFAULTS(reel_pool_defaults, reel_pool_options, REEL_POOL_DEFAULTS_)
