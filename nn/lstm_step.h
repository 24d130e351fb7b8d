/* The LSTM's gates. With z split in four: c' = sigmoid(f) c + sigmoid(i) tanh(g), and
 * h' = sigmoid(o) tanh(c'). */
#ifndef RL_NN_LSTM_STEP_H
#define RL_NN_LSTM_STEP_H

#include "nn/cell.h"

void rl_lstm_step(reel_tensor from_x, reel_tensor from_h, reel_tensor *state);

#endif
