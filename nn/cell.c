/* The gates of the three recurrences, and the modules that run one step. */
#include "nn/cell.h"

#include "nn/lstm_step.h"

static void tanh_step(reel_tensor from_x, reel_tensor from_h, reel_tensor *state) {
    state[RL_H] = reel_tanh(reel_add(from_x, from_h));
}

static void relu_step(reel_tensor from_x, reel_tensor from_h, reel_tensor *state) {
    state[RL_H] = reel_relu(reel_add(from_x, from_h));
}

/* n = tanh(x_n + r h_n), and h' = (1 - z) n + z h, for the reset gate r and the update gate z. */
static void gru_step(reel_tensor from_x, reel_tensor from_h, reel_tensor *state) {
    enum { RESET, UPDATE, NEW, GATES };
    reel_tensor x[GATES], h[GATES];
    reel_chunk(from_x, -1, GATES, x);
    reel_chunk(from_h, -1, GATES, h);
    reel_tensor r = reel_sigmoid(reel_add(x[RESET], h[RESET]));
    reel_tensor z = reel_sigmoid(reel_add(x[UPDATE], h[UPDATE]));
    reel_tensor n = reel_tanh(reel_fma(r, h[NEW], x[NEW]));
    state[RL_H] = reel_fma(z, reel_sub(state[RL_H], n), n);
}

const rl_cell_kind rl_lstm_kind = {RL_LSTM_GATES, 2, rl_lstm_step, .only_adds = true},
                   rl_gru_kind = {3, 1, gru_step};

const rl_cell_kind *rl_rnn_kind(reel_rnn_nonlinearity nonlinearity) {
    static const rl_cell_kind with_tanh = {1, 1, tanh_step, .only_adds = true},
                              with_relu = {1, 1, relu_step, .only_adds = true};
    RL_REQUIRE(nonlinearity == REEL_RNN_TANH || nonlinearity == REEL_RNN_RELU, REEL_ERROR_ARGUMENT,
               "RNN: nonlinearity must be REEL_RNN_TANH or REEL_RNN_RELU, not %d",
               (int)nonlinearity);
    return nonlinearity == REEL_RNN_RELU ? &with_relu : &with_tanh;
}

static bool check_size(int64_t size, const char *name) {
    return RL_REQUIRE(size > 0 && size <= INT32_MAX, REEL_ERROR_ARGUMENT,
                      "%s must be from 1 to 2^31 - 1, not %" PRId64, name, size);
}

rl_cell rl_cell_new(const rl_cell_kind *kind, int64_t input_size, int64_t hidden_size,
                    int64_t proj_size, bool bias) {
    rl_cell cell = {kind, input_size, {proj_size ? proj_size : hidden_size, hidden_size}};
    if (!check_size(input_size, "input_size") || !check_size(hidden_size, "hidden_size") ||
        !RL_REQUIRE(proj_size >= 0 && proj_size < hidden_size, REEL_ERROR_ARGUMENT,
                    "proj_size must be at least 0 and below hidden_size %" PRId64 ", not %" PRId64,
                    hidden_size, proj_size))
        return cell;
    int64_t rows = kind->gates * hidden_size;
    double fan = (double)hidden_size;
    cell.weight_ih = rl_default_weights(REEL_SHAPE(rows, input_size), fan);
    cell.weight_hh = rl_default_weights(REEL_SHAPE(rows, cell.state_size[RL_H]), fan);
    if (bias) {
        cell.bias_ih = rl_default_weights(REEL_SHAPE(rows), fan);
        cell.bias_hh = rl_default_weights(REEL_SHAPE(rows), fan);
    }
    if (proj_size) cell.weight_hr = rl_default_weights(REEL_SHAPE(proj_size, hidden_size), fan);
    return cell;
}

void rl_add_cell(reel_module module, const rl_cell *cell, const char *suffix) {
    const char *names[] = {"weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr"};
    reel_tensor weights[] = {cell->weight_ih, cell->weight_hh, cell->bias_ih, cell->bias_hh,
                             cell->weight_hr};
    for (int i = 0; i < RL_COUNT(names); i++) {
        char name[64];
        snprintf(name, sizeof name, "%s%s", names[i], suffix);
        reel_add_parameter(module, name, weights[i]);
    }
}

bool rl_check_cell_input(const rl_cell *cell, reel_tensor x, int rank) {
    reel_shape shape = reel_shape_of(x);
    return RL_REQUIRE((shape.rank == rank || shape.rank == rank - 1) &&
                          shape.dim[shape.rank - 1] == cell->input_size,
                      REEL_ERROR_SHAPE,
                      "the input must have %d or %d axes, the last of input_size %" PRId64
                      ", not shape %s",
                      rank - 1, rank, cell->input_size, RL_SHAPE_TEXT(shape));
}

reel_tensor rl_initial_state(const rl_cell *cell, int which, reel_tensor given,
                             reel_shape leading) {
    const char *name = which == RL_H ? "h" : "c";
    reel_dtype own = reel_dtype_of(cell->weight_hh), dtype = rl_compute_dtype(own);
    reel_shape wanted = leading;
    wanted.dim[wanted.rank++] = cell->state_size[which];
    if (!given)
        return rl_on_device(reel_zeros(wanted, dtype),
                            rl_device_for(reel_device_of(cell->weight_hh)));
    reel_shape shape = reel_shape_of(given);
    if (!RL_REQUIRE(rl_same_shape(&shape, &wanted), REEL_ERROR_SHAPE,
                    "the state %s must have shape %s, not %s", name, RL_SHAPE_TEXT(wanted),
                    RL_SHAPE_TEXT(shape)) ||
        !RL_REQUIRE(rl_compute_dtype(reel_dtype_of(given)) == dtype, REEL_ERROR_DTYPE,
                    "the state %s is %s, but the weights are %s", name,
                    reel_dtype_name(reel_dtype_of(given)), reel_dtype_name(own)))
        return rl_invalid;
    return rl_widen(given);
}

reel_tensor rl_final_state(const rl_cell *cell, reel_tensor state) {
    return rl_in_dtype(state, reel_dtype_of(cell->weight_hh));
}

static void forward(void *self, const reel_tensor *in, reel_tensor *out) {
    const rl_cell *cell = self;
    if (!rl_check_cell_input(cell, in[0], 2)) return;
    reel_shape batch = reel_shape_of(in[0]);
    batch.rank--;
    for (int i = 0; i < cell->kind->states; i++)
        out[i] = rl_initial_state(cell, i, in[1 + i], batch);
    reel_tensor from_x = reel_linear(in[0], cell->weight_ih, cell->bias_ih);
    reel_tensor from_h =
        reel_linear(rl_in_dtype(out[RL_H], reel_dtype_of(from_x)), cell->weight_hh, cell->bias_hh);
    cell->kind->step(rl_widen(from_x), rl_widen(from_h), out);
    for (int i = 0; i < cell->kind->states; i++) out[i] = rl_final_state(cell, out[i]);
}

static reel_module new_cell(const char *name, const rl_cell_kind *kind, int64_t input_size,
                            int64_t hidden_size, bool bias) {
    rl_construction construction;
    rl_begin_layer(&construction, name);
    rl_cell cell = rl_cell_new(kind, input_size, hidden_size, 0, bias);
    reel_module module =
        reel_module_new(name, &cell, sizeof cell, .forward_many = forward,
                        .inputs = 1 + kind->states, .outputs = kind->states, .required_inputs = 1);
    rl_add_cell(module, &cell, "");
    return rl_end_layer(&construction, module, NULL);
}

reel_module reel_nn_rnn_cell_with(int64_t input_size, int64_t hidden_size,
                                  const reel_nn_rnn_cell_options *options) {
    RL_READ_OPTIONS(reel_nn_rnn_cell_options, chosen, REEL_NN_CELL_DEFAULTS_, options);
    return new_cell("RNNCell", rl_rnn_kind(chosen.nonlinearity), input_size, hidden_size,
                    chosen.bias);
}

reel_module reel_nn_lstm_cell_with(int64_t input_size, int64_t hidden_size,
                                   const reel_nn_cell_options *options) {
    RL_READ_OPTIONS(reel_nn_cell_options, chosen, REEL_NN_CELL_DEFAULTS_, options);
    return new_cell("LSTMCell", &rl_lstm_kind, input_size, hidden_size, chosen.bias);
}

reel_module reel_nn_gru_cell_with(int64_t input_size, int64_t hidden_size,
                                  const reel_nn_cell_options *options) {
    RL_READ_OPTIONS(reel_nn_cell_options, chosen, REEL_NN_CELL_DEFAULTS_, options);
    return new_cell("GRUCell", &rl_gru_kind, input_size, hidden_size, chosen.bias);
}

RL_DEFINE_DEFAULTS(reel_nn_rnn_cell_defaults, reel_nn_rnn_cell_options, REEL_NN_CELL_DEFAULTS_)
RL_DEFINE_DEFAULTS(reel_nn_cell_defaults, reel_nn_cell_options, REEL_NN_CELL_DEFAULTS_)
