/* Ops that keep the values, and change the dtype, the device or the memory. */
#include "autograd/ops/op.h"

/* The engine gives a gradient its input's dtype and device, which is all that these need. */
static void pass_gradient(reel_op_call *call) { call->grad_in[0] = call->grad_out[0]; }

static void cast_forward(reel_op_call *call) {
    reel_dtype dtype = *(const reel_dtype *)call->attrs;
    if (rl_check_dtype(dtype)) call->out[0] = rl_in_dtype(call->in[0], dtype);
}

RL_OP(cast, RL_UNCAST, .forward = cast_forward, .backward = pass_gradient);

reel_tensor reel_cast(reel_tensor x, reel_dtype dtype) { return RL_APPLY(cast, &dtype, 1, x); }

static void to_device_forward(reel_op_call *call) {
    rl_device *device = rl_device_for(*(const reel_device *)call->attrs);
    if (device) call->out[0] = rl_on_device(call->in[0], device);
}

RL_OP(to_device, RL_UNCAST, .forward = to_device_forward, .backward = pass_gradient);

reel_tensor reel_to_device(reel_tensor x, reel_device device) {
    return RL_APPLY(to_device, &device, 1, x);
}

static void contiguous_forward(reel_op_call *call) {
    reel_shape shape = reel_shape_of(call->in[0]);
    call->out[0] = rl_in_layout(call->in[0], rl_row_major(&shape));
}

RL_OP(contiguous, RL_UNCAST, .forward = contiguous_forward, .backward = pass_gradient);

reel_tensor reel_contiguous(reel_tensor x) { return RL_APPLY(contiguous, NULL, 1, x); }

static void clone_forward(reel_op_call *call) { call->out[0] = rl_copy(call->in[0]); }

RL_OP(clone, RL_UNCAST, .forward = clone_forward, .backward = pass_gradient);

reel_tensor reel_clone(reel_tensor x) { return RL_APPLY(clone, NULL, 1, x); }
