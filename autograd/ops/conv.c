/* Convolution. One description serves the forward pass and both gradients. */
#include "autograd/ops/window.h"

static bool read_geometry(const reel_conv_options *options, const reel_shape *x,
                          const reel_shape *weight, rl_conv *conv) {
    int64_t groups = conv->groups = options->groups;
    return RL_REQUIRE(weight->rank == 4, REEL_ERROR_SHAPE,
                      "the weight must be [K, C / groups, R, S], not %s", RL_SHAPE_TEXT(*weight)) &&
           RL_REQUIRE(groups > 0 && weight->dim[0] % groups == 0, REEL_ERROR_ARGUMENT,
                      "%" PRId64 " groups do not divide the weight's %" PRId64 " output channels",
                      groups, weight->dim[0]) &&
           RL_REQUIRE(
               x->dim[1] % groups == 0 && x->dim[1] / groups == weight->dim[1], REEL_ERROR_SHAPE,
               "the input %s has %" PRId64 " channels, but the weight %s takes %" PRId64
               " in each of %" PRId64 " groups",
               RL_SHAPE_TEXT(*x), x->dim[1], RL_SHAPE_TEXT(*weight), weight->dim[1], groups) &&
           rl_read_pair(0, &REEL_SHAPE(weight->dim[2], weight->dim[3]), 1, "kernel size",
                        conv->window.size) &&
           RL_READ_WINDOW(*options, conv->window);
}

/* `result` is the one of the three views that this pass writes. */
static void run_pass(rl_conv *conv, rl_conv_pass pass, reel_tensor result) {
    conv->pass = pass;
    if (!reel_ok()) return;
    if (rl_numel(&conv->x.layout.shape) == 0 || rl_numel(&conv->y.layout.shape) == 0)
        reel_assign(result, reel_integer(0));
    else
        RL_KERNEL(conv, conv);
}

static void conv2d_forward(reel_op_call *call) {
    reel_tensor x = call->in[0], weight = call->in[1], bias = call->in[2];
    reel_shape images = reel_shape_of(x), filters = reel_shape_of(weight);
    rl_conv conv;
    rl_layout layout;
    if (!rl_check_images(x) || !rl_check_same_dtype(x, weight, "the weight") ||
        !rl_check_same_dtype(x, bias, "the bias") ||
        !read_geometry(call->attrs, &images, &filters, &conv) ||
        !rl_check_vector(bias, filters.dim[0], "the bias") ||
        !rl_window_result(&images, filters.dim[0], &conv.window, &layout))
        return;
    conv.x = rl_read_channels_last(x);
    conv.weight = rl_read_channels_last(weight);
    conv.y = rl_output(call, 0, conv.x.dtype, layout);
    run_pass(&conv, RL_CONV_FORWARD, call->out[0]);
    if (bias)
        call->out[0] = reel_add(call->out[0], reel_reshape(bias, REEL_SHAPE(filters.dim[0], 1, 1)));
}

static void conv2d_backward(reel_op_call *call) {
    rl_conv conv;
    read_geometry(call->attrs, &call->in_shape[0], &call->in_shape[1], &conv);
    conv.y = rl_read_channels_last(call->grad_out[0]);
    if (call->needs_grad[2]) {
        rl_view sums = rl_gradient_memory(call, 2, conv.y.dtype, rl_row_major(&call->in_shape[2]));
        sums.layout = rl_row_major(&REEL_SHAPE(1, call->in_shape[2].dim[0], 1, 1));
        RL_KERNEL(reduce, RL_REDUCE_SUM, &conv.y, &sums);
    }
    if (call->needs_grad[1]) {
        conv.x = rl_read_channels_last(call->in[0]);
        conv.weight =
            rl_gradient_memory(call, 1, conv.y.dtype, rl_channels_last(&call->in_shape[1]));
        conv.weight.layout = rl_channels_last(&call->in_shape[1]);
        run_pass(&conv, RL_CONV_WEIGHT_GRAD, call->grad_in[1]);
    }
    if (call->needs_grad[0]) {
        call->grad_in[0] = rl_empty(conv.y.dtype, rl_channels_last(&call->in_shape[0]));
        conv.x = rl_read(call->grad_in[0]);
        conv.weight = rl_read_channels_last(call->in[1]);
        run_pass(&conv, RL_CONV_INPUT_GRAD, call->grad_in[0]);
    }
}

RL_OP(conv2d, .forward = conv2d_forward, .backward = conv2d_backward, .cast = REEL_CAST_LOW,
      .attrs_size = sizeof(reel_conv_options), .saves = {REEL_IN(1), REEL_IN(0)},
      .optional = REEL_IN(2));

reel_tensor reel_conv2d_with(reel_tensor x, reel_tensor weight, reel_tensor bias,
                             const reel_conv_options *options) {
    RL_READ_OPTIONS(reel_conv_options, chosen, REEL_CONV_DEFAULTS_, options);
    return RL_APPLY(conv2d, &chosen, 1, x, weight, bias);
}

RL_DEFINE_DEFAULTS(reel_conv_defaults, reel_conv_options, REEL_CONV_DEFAULTS_)
