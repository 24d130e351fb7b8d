/* Recurrent layers, and the cells that are one step of them.
 *
 *   RNN, GRU:  (x, h, lengths)     to (y, h)
 *   LSTM:      (x, h, c, lengths)  to (y, h, c)
 *
 * Only x is required, so reel_forward gives y; reel_forward_many takes and gives the rest.
 *
 *   x        [T, N, input_size]; [N, T, input_size] if batch_first; [T, input_size] with no batch
 *   y        the same, but ending in directions * H, where H is proj_size, or else hidden_size
 *   h, c     [num_layers * directions, N, H or hidden_size], or without N; zeros if NULL
 *   lengths  [N] integers from 0 to T. The host reads them, so they are best kept on the CPU.
 *            Past its length a sequence's x is ignored and its y is zero; its state is that at
 *            its own end, which is also where the reverse direction starts.
 *
 * The parameters are "weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0" and so on, with
 * "_reverse" for the second direction.
 *
 * Under autocast y is in half precision, and the state is f32. For truncated backpropagation, keep
 * reel_detach(h) in a reel_slot and pass it in with the next window. */
#ifndef REEL_NN_RECURRENT_H
#define REEL_NN_RECURRENT_H

#include <reel/module.h>

REEL_BEGIN_DECLS

typedef enum reel_rnn_nonlinearity { REEL_RNN_TANH, REEL_RNN_RELU } reel_rnn_nonlinearity;

#define REEL_NN_RECURRENT_DEFAULTS_() .num_layers = 1, .bias = true,

typedef struct reel_nn_rnn_options {
    size_t struct_size;
    int num_layers;
    bool bias, batch_first, bidirectional;
    double dropout; /* in training, of the output of each layer but the last */
    reel_rnn_nonlinearity nonlinearity;
} reel_nn_rnn_options;

#define reel_nn_rnn(...) \
    REEL_CALL2_(reel_nn_rnn_with, reel_nn_rnn_options, REEL_NN_RECURRENT_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_module reel_nn_rnn_with(int64_t input_size, int64_t hidden_size,
                                      const reel_nn_rnn_options *options);
REEL_API void reel_nn_rnn_defaults(reel_nn_rnn_options *options, size_t size);

typedef struct reel_nn_lstm_options {
    size_t struct_size;
    int num_layers;
    bool bias, batch_first, bidirectional;
    double dropout;
    int64_t proj_size; /* if not 0, each step projects h down to this size */
} reel_nn_lstm_options;

/* The rows of its weights are the input, forget, cell and output gates, in that order. */
#define reel_nn_lstm(...) \
    REEL_CALL2_(reel_nn_lstm_with, reel_nn_lstm_options, REEL_NN_RECURRENT_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_module reel_nn_lstm_with(int64_t input_size, int64_t hidden_size,
                                       const reel_nn_lstm_options *options);
REEL_API void reel_nn_lstm_defaults(reel_nn_lstm_options *options, size_t size);

typedef struct reel_nn_gru_options {
    size_t struct_size;
    int num_layers;
    bool bias, batch_first, bidirectional;
    double dropout;
} reel_nn_gru_options;

/* The rows of its weights are the reset, update and new gates, in that order. */
#define reel_nn_gru(...) \
    REEL_CALL2_(reel_nn_gru_with, reel_nn_gru_options, REEL_NN_RECURRENT_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_module reel_nn_gru_with(int64_t input_size, int64_t hidden_size,
                                      const reel_nn_gru_options *options);
REEL_API void reel_nn_gru_defaults(reel_nn_gru_options *options, size_t size);

/* A cell maps (x, h) to h, or for the LSTM (x, h, c) to (h, c). x is [N, input_size] and the state
 * [N, hidden_size], or both are without N. A state that is NULL is zeros. */
#define REEL_NN_CELL_DEFAULTS_() .bias = true,

typedef struct reel_nn_rnn_cell_options {
    size_t struct_size;
    bool bias;
    reel_rnn_nonlinearity nonlinearity;
} reel_nn_rnn_cell_options;

#define reel_nn_rnn_cell(...)                                                            \
    REEL_CALL2_(reel_nn_rnn_cell_with, reel_nn_rnn_cell_options, REEL_NN_CELL_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_module reel_nn_rnn_cell_with(int64_t input_size, int64_t hidden_size,
                                           const reel_nn_rnn_cell_options *options);
REEL_API void reel_nn_rnn_cell_defaults(reel_nn_rnn_cell_options *options, size_t size);

typedef struct reel_nn_cell_options {
    size_t struct_size;
    bool bias;
} reel_nn_cell_options;

#define reel_nn_lstm_cell(...) \
    REEL_CALL2_(reel_nn_lstm_cell_with, reel_nn_cell_options, REEL_NN_CELL_DEFAULTS_, __VA_ARGS__, )
#define reel_nn_gru_cell(...) \
    REEL_CALL2_(reel_nn_gru_cell_with, reel_nn_cell_options, REEL_NN_CELL_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_module reel_nn_lstm_cell_with(int64_t input_size, int64_t hidden_size,
                                            const reel_nn_cell_options *options);
REEL_API reel_module reel_nn_gru_cell_with(int64_t input_size, int64_t hidden_size,
                                           const reel_nn_cell_options *options);
REEL_API void reel_nn_cell_defaults(reel_nn_cell_options *options, size_t size);

REEL_END_DECLS
#endif
