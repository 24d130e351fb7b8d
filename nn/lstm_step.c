/* A step is too small to repay the dozen passes and views that its formula takes, so where the
 * device has a kernel for it, it is one op. That saves z and c, and computes the gates again. */
#include "nn/lstm_step.h"

#include "autograd/ops/op.h"

enum { Z, CELL };

static void by_formula(reel_tensor z, reel_tensor *state) {
    reel_tensor gate[RL_LSTM_GATES];
    reel_chunk(z, -1, RL_LSTM_GATES, gate);
    reel_tensor written =
        reel_mul(reel_sigmoid(gate[RL_INPUT_GATE]), reel_tanh(gate[RL_CELL_GATE]));
    state[RL_C] =
        reel_materialize(reel_fma(reel_sigmoid(gate[RL_FORGET_GATE]), state[RL_C], written));
    state[RL_H] = reel_mul(reel_sigmoid(gate[RL_OUTPUT_GATE]), reel_tanh(state[RL_C]));
}

static rl_view dense(reel_tensor x) {
    reel_shape shape = reel_shape_of(x);
    return rl_read(rl_in_layout(x, rl_row_major(&shape)));
}

static rl_view room_like(reel_tensor *result, rl_view model) {
    return rl_read(*result = rl_empty(model.dtype, model.layout));
}

static void gates_forward(reel_op_call *call) {
    rl_lstm_gates gates = {dense(call->in[Z]), dense(call->in[CELL])};
    gates.next_h = room_like(&call->out[RL_H], gates.c);
    gates.next_c = room_like(&call->out[RL_C], gates.c);
    RL_KERNEL(lstm_gates, &gates);
}

static void gates_backward(reel_op_call *call) {
    rl_lstm_gates gates = {dense(call->in[Z]), dense(call->in[CELL]), dense(call->grad_out[RL_H]),
                           dense(call->grad_out[RL_C])};
    gates.d_z = room_like(&call->grad_in[Z], gates.z);
    gates.d_c = room_like(&call->grad_in[CELL], gates.c);
    RL_KERNEL(lstm_gates, &gates);
}

static reel_tensor both_states(const reel_op_call *call) {
    reel_tensor state[] = {[RL_C] = call->in[CELL]};
    by_formula(call->in[Z], state);
    return reel_stack(state, RL_MAX_STATES, 0);
}

static void gates_twin(reel_op_call *call) {
    reel_tensor both = reel_stack(call->grad_out, RL_MAX_STATES, 0);
    reel_op_call stacked = *call;
    stacked.grad_out = &both;
    rl_differentiate(&stacked, both_states);
}

static const reel_op gates_op = {
    sizeof(reel_op),    "LSTM gates",
    gates_forward,      gates_backward,
    .twin = gates_twin, .saves = {REEL_IN(Z) | REEL_IN(CELL), REEL_IN(Z) | REEL_IN(CELL)}};

void rl_lstm_step(reel_tensor from_x, reel_tensor from_h, reel_tensor *state) {
    reel_tensor z = reel_add(from_x, from_h);
    if (reel_ok() && rl_array_of(z)->storage->device->backend->lstm_gates &&
        reel_dtype_of(z) == reel_dtype_of(state[RL_C]) && !rl_wants_plain_ops())
        reel_apply_many(&gates_op, NULL, (reel_tensor[]){z, state[RL_C]}, 2, state, RL_MAX_STATES);
    else
        by_formula(z, state);
}
