/* One step of a recurrence: its weights and its gates. */
#ifndef RL_NN_CELL_H
#define RL_NN_CELL_H

#include "nn/layer.h"

/* A state is an array of tensors, so that it travels as a module's inputs and outputs do. */
enum { RL_H, RL_C, RL_MAX_STATES };

typedef struct rl_cell_kind {
    int gates, states;
    /* Advances `state`, given W_ih x + b_ih and W_hh h + b_hh. All are at least f32. */
    void (*step)(reel_tensor from_x, reel_tensor from_h, reel_tensor *state);
    bool only_adds; /* the step uses nothing of from_x and from_h but their sum */
} rl_cell_kind;

extern const rl_cell_kind rl_lstm_kind, rl_gru_kind;
/* Fails on a value that is not in the enum. */
const rl_cell_kind *rl_rnn_kind(reel_rnn_nonlinearity nonlinearity);

typedef struct rl_cell {
    const rl_cell_kind *kind;
    int64_t input_size, state_size[RL_MAX_STATES];
    reel_tensor weight_ih, weight_hh;
    reel_tensor bias_ih, bias_hh, weight_hr; /* may be NULL */
} rl_cell;

/* With fresh weights. A `proj_size` of 0 means no projection. */
rl_cell rl_cell_new(const rl_cell_kind *kind, int64_t input_size, int64_t hidden_size,
                    int64_t proj_size, bool bias);
/* Adds the weights to `module`, with `suffix` after each name. */
void rl_add_cell(reel_module module, const rl_cell *cell, const char *suffix);

/* Whether `x` has `rank` axes, or one fewer for want of a batch, and ends in the cell's size. */
bool rl_check_cell_input(const rl_cell *cell, reel_tensor x, int rank);
/* State number `which` in the dtype that the gates compute in: zeros if `given` is NULL. Its shape
 * must be `leading` and then the cell's size. */
reel_tensor rl_initial_state(const rl_cell *cell, int which, reel_tensor given, reel_shape leading);
/* A state as the caller gets it back: in the weights' dtype. */
reel_tensor rl_final_state(const rl_cell *cell, reel_tensor state);

#endif
