/* The sum of conv(x, weight) * y is linear in each of the three. Its derivatives by y, by x and by
 * the weight are the backend's three passes, each of which makes one tensor from the other two. So
 * a pass's gradient for an input is the pass that makes that input, with the incoming gradient in
 * the result's place; and so on, to any order. */
#include "autograd/ops/image/conv_pass.h"

#include "backend/flops.h"

enum { X = RL_CONV_X, Y = RL_CONV_Y, WEIGHT = RL_CONV_WEIGHT, ROLES = RL_CONV_ROLES };
enum { BIAS = 2 };  /* the op's third input */
enum { DEPTH = 2 }; /* the axis that a backend lacks */

static rl_conv_role role_of_input(const rl_convolution *self, int input) {
    return (rl_conv_role)(input < (int)self->result ? input : input + 1);
}

static void run_on_planes(const rl_convolution *self, const reel_tensor *tensors) {
    static const rl_conv_pass passes[] = {
        [X] = RL_CONV_INPUT_GRAD, [Y] = RL_CONV_FORWARD, [WEIGHT] = RL_CONV_WEIGHT_GRAD};
    rl_conv conv = {passes[self->result],
                    rl_read_planes(tensors[X]),
                    rl_read_planes(tensors[WEIGHT]),
                    rl_read_planes(tensors[Y]),
                    rl_plane_window(&self->slide),
                    self->groups,
                    rl_settings_now()->units.tf32};
    RL_KERNEL(conv, &conv);
    const int64_t *filter = conv.weight.layout.shape.dim;
    rl_count_dot_products(&conv.y, filter[1] * filter[2] * filter[3]); /* alike in each pass */
}

/* One tap along the depth pairs planes of x with planes of y, in a 2-D convolution. This adds its
 * share to the result. */
static void add_depth_tap(const rl_convolution *self, const reel_tensor *tensors, int64_t tap,
                          reel_dtype dtype) {
    int64_t stride = self->slide.stride[0], start = rl_pixel_under(&self->slide, 0, 0, tap);
    int64_t first = rl_ceil_div(RL_MAX(-start, 0), stride);
    int64_t end =
        RL_MIN(rl_ceil_div(self->shape[X].dim[DEPTH] - start, stride), self->shape[Y].dim[DEPTH]);
    if (first >= end) return;
    reel_scope scope = rl_scope_enter();
    reel_tensor parts[ROLES] = {[X] = reel_slice(tensors[X], DEPTH, start + first * stride,
                                                 start + (end - 1) * stride + 1, stride),
                                [Y] = reel_slice(tensors[Y], DEPTH, first, end, 1),
                                [WEIGHT] = reel_select(tensors[WEIGHT], DEPTH, tap)};
    reel_tensor sum = parts[self->result];
    reel_shape shape = reel_shape_of(sum);
    reel_tensor share = parts[self->result] = rl_empty(dtype, rl_channels_last(&shape));
    run_on_planes(self, parts);
    rl_array terms[] = {*rl_array_of(sum), *rl_array_of(rl_in_dtype(share, reel_dtype_of(sum)))};
    rl_compute_into(&terms[0], RL_ADD, terms, 2);
    rl_scope_leave(scope);
}

/* A tap at a time, so that the memory needed does not grow with the kernel's depth. */
static void run_on_volumes(const rl_convolution *self, reel_tensor *tensors) {
    reel_tensor result = tensors[self->result];
    reel_dtype dtype = reel_dtype_of(result);
    reel_tensor sum = rl_is_half(dtype) ? rl_empty(REEL_F32, rl_layout_of(result)) : result;
    reel_assign(tensors[self->result] = sum, reel_integer(0));
    for (int64_t tap = 0; tap < self->slide.size[0] && reel_ok(); tap++)
        add_depth_tap(self, tensors, tap, dtype);
    if (sum != result) reel_assign(result, sum);
}

/* Fills `result`, which is channels-last. */
static void run_pass(const rl_convolution *self, const reel_tensor *in, reel_tensor result) {
    reel_tensor tensors[ROLES];
    tensors[self->result] = result;
    for (int i = 0; i < 2; i++) tensors[role_of_input(self, i)] = in[i];
    if (rl_numel(&self->shape[X]) == 0 || rl_numel(&self->shape[Y]) == 0)
        reel_assign(result, reel_integer(0));
    else if (self->slide.axes == 3)
        run_on_volumes(self, tensors);
    else
        run_on_planes(self, tensors);
}

static void convolution_forward(reel_op_call *call) {
    const rl_convolution *self = call->attrs;
    const reel_shape *shape = &self->shape[self->result];
    reel_tensor bias = call->in[BIAS];
    if (!rl_check_same_dtype(call->in[0], call->in[1], "the weight") ||
        !rl_check_same_dtype(call->in[0], bias, "the bias") ||
        !rl_check_vector(bias, shape->dim[1], "the bias"))
        return;
    call->out[0] = rl_empty(reel_dtype_of(call->in[0]), rl_channels_last(shape));
    run_pass(self, call->in, call->out[0]);
    if (bias) call->out[0] = reel_add(call->out[0], rl_along_channels(bias, shape->rank));
}

/* The pass that gives an input's gradient. Its own two inputs go into `in`. */
static rl_convolution gradient_pass(const reel_op_call *call, int input, reel_tensor g,
                                    reel_tensor *in) {
    const rl_convolution *self = call->attrs;
    rl_convolution pass = *self;
    pass.result = role_of_input(self, input);
    for (int i = 0; i < 2; i++)
        in[i] = role_of_input(&pass, i) == self->result ? g : call->in[1 - input];
    return pass;
}

static void bias_gradient(reel_op_call *call, reel_tensor g) {
    rl_view planes = rl_read_planes(g);
    rl_view sums =
        rl_gradient_memory(call, BIAS, planes.dtype, rl_row_major(&call->in_shape[BIAS]));
    sums.layout = rl_row_major(&REEL_SHAPE(1, call->in_shape[BIAS].dim[0], 1, 1));
    RL_KERNEL(reduce, RL_REDUCE_SUM, &planes, &sums);
}

/* The twin's work, but a parameter's gradient is written unrounded, and where it will stay. */
static void convolution_backward(reel_op_call *call) {
    reel_tensor g = rl_in_channels_last(call->grad_out[0]), in[2];
    if (call->needs_grad[BIAS]) bias_gradient(call, g);
    for (int i = 1; i >= 0; i--) {
        if (!call->needs_grad[i]) continue;
        rl_convolution pass = gradient_pass(call, i, g, in);
        rl_layout layout = rl_channels_last(&call->in_shape[i]);
        if (pass.result == RL_CONV_WEIGHT)
            rl_gradient_memory(call, i, reel_dtype_of(g), layout);
        else
            call->grad_in[i] = rl_empty(reel_dtype_of(g), layout);
        run_pass(&pass, in, call->grad_in[i]);
    }
}

static void convolution_twin(reel_op_call *call) {
    reel_tensor g = call->grad_out[0], in[2];
    if (call->needs_grad[BIAS]) call->grad_in[BIAS] = rl_channel_sums(rl_widen(g));
    for (int i = 0; i < 2; i++) {
        if (!call->needs_grad[i]) continue;
        rl_convolution pass = gradient_pass(call, i, g, in);
        call->grad_in[i] = rl_convolve(&pass, in[0], in[1], NULL);
    }
}

static const reel_op convolution_op = {sizeof(reel_op),
                                       "convolution",
                                       convolution_forward,
                                       convolution_backward,
                                       .twin = convolution_twin,
                                       .cast = REEL_CAST_LOW,
                                       .attrs_size = sizeof(rl_convolution),
                                       .saves = {REEL_IN(1), REEL_IN(0)},
                                       .optional = REEL_IN(BIAS)};

bool rl_is_convolution(const reel_op *op) { return op == &convolution_op; }

reel_tensor rl_convolve(const rl_convolution *convolution, reel_tensor first, reel_tensor second,
                        reel_tensor bias) {
    return RL_APPLY(convolution, convolution, 1, first, second, bias);
}
