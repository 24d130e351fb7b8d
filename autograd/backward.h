/* The backward pass, and what it offers the gradient rules that it runs. */
#ifndef RL_AUTOGRAD_BACKWARD_H
#define RL_AUTOGRAD_BACKWARD_H

#include "autograd/tensor.h"

/* reel_backward of loss_scale * loss. The leaves remember the scale. */
reel_status rl_backward(reel_tensor loss, const reel_backward_options *options, double loss_scale);

/* Inside a gradient rule: sets grad_in[input] to memory for a kernel to fill, and returns it. Where
 * it can, that is the leaf's own gradient, which saves a copy. Its dtype is `dtype`, or f32 if
 * autocast made this input from f32. */
rl_view rl_gradient_memory(reel_op_call *call, int input, reel_dtype dtype, rl_layout layout);

/* Inside a gradient rule: takes over what the input's gradient has gathered from its later uses,
 * such as a residual connection, for a kernel to add to grad_in[input] as it goes. NULL if there is
 * none in `dtype`, or if something watches the two parts. */
reel_tensor rl_take_gathered(const reel_op_call *call, int input, reel_dtype dtype);

/* Inside a gradient rule: what the pass's gradients are multiplied by before those of other passes,
 * and other ranks, are added to them. */
double rl_pass_weight(const reel_op_call *call);

/* Inside a gradient rule: holds an object until the pass ends, however it ends. */
void rl_hold_for_pass(const reel_op_call *call, void *object);

/* For a twin: sets every needed grad_in to the gradient of `value`, which is the op's first output,
 * computed again from call->in by other ops. All those inputs must have been saved. */
void rl_differentiate(reel_op_call *call, reel_tensor (*value)(const reel_op_call *call));

#endif
