/* RNN, LSTM and GRU: cells stacked in layers, each run in one direction or in both. */
#include "base/log.h"
#include "nn/unroll.h"

typedef struct settings {
    int layers, directions;
    bool bias, batch_first;
    double dropout;
} settings;

/* From any of the three kinds of options. */
#define SETTINGS(o) \
    ((settings){(o).num_layers, (o).bidirectional ? 2 : 1, (o).bias, (o).batch_first, (o).dropout})

typedef struct recurrent {
    settings settings;
    rl_cell cells[]; /* layer by layer, forward before reverse: the order of the states */
} recurrent;

static int count_cells(const settings *s) { return s->layers * s->directions; }

/* One cell's state, as it is advanced. */
typedef reel_tensor cell_state[RL_MAX_STATES];

/* `batch` is N, or negative for an input that has no such axis. */
static void split_states(const recurrent *self, const reel_tensor *given, int64_t batch,
                         cell_state *states, reel_tensor *scratch) {
    int count = count_cells(&self->settings);
    reel_shape leading = batch < 0 ? REEL_SHAPE(count) : REEL_SHAPE(count, batch);
    for (int which = 0; which < self->cells->kind->states; which++) {
        reel_tensor all = rl_initial_state(self->cells, which, given[which], leading);
        reel_unbind(batch < 0 ? reel_unsqueeze(all, 1) : all, 0, count, scratch);
        for (int i = 0; i < count; i++) states[i][which] = scratch[i];
    }
}

static void join_states(const recurrent *self, cell_state *states, reel_tensor *scratch,
                        reel_tensor *out) {
    int count = count_cells(&self->settings);
    for (int which = 0; which < self->cells->kind->states; which++) {
        for (int i = 0; i < count; i++) scratch[i] = states[i][which];
        out[which] = rl_final_state(self->cells, reel_stack(scratch, count, 0));
    }
}

/* x is [T, N, input_size]. */
static reel_tensor run_layers(const recurrent *self, reel_tensor x, reel_tensor lengths,
                              cell_state *states) {
    const settings *s = &self->settings;
    bool drops = s->dropout > 0 && reel_is_training(reel_running_module());
    rl_sequence_ends ends = rl_sequence_ends_for(x, lengths);
    x = rl_without_padding(&ends, x);
    for (int i = 0; i < count_cells(s) && reel_ok(); i += s->directions) {
        if (i > 0 && drops) x = reel_dropout(x, s->dropout);
        reel_tensor y[2] = {0};
        for (int way = 0; way < s->directions; way++)
            y[way] = rl_unroll(&self->cells[i + way], x, &ends, way == 1, states[i + way]);
        x = y[1] ? reel_cat(y, 2, -1) : y[0];
    }
    return x;
}

/* To [T, N, input_size]. */
static reel_tensor time_first(const recurrent *self, reel_tensor x, reel_tensor lengths) {
    bool batched = reel_rank(x) == 3;
    if (!rl_check_cell_input(self->cells, x, 3) ||
        !RL_REQUIRE(batched || !lengths, REEL_ERROR_SHAPE,
                    "lengths need an input with a batch axis"))
        return rl_invalid;
    if (!batched)
        x = reel_unsqueeze(x, 1);
    else if (self->settings.batch_first)
        x = reel_transpose(x, 0, 1);
    int64_t steps = reel_size(x, 0);
    RL_REQUIRE(steps > 0 && steps <= INT32_MAX, REEL_ERROR_SHAPE,
               "the input must have from 1 to 2^31 - 1 steps, not %" PRId64, steps);
    return x;
}

/* The inputs are x, the states and the lengths; the outputs are y and the states. */
static void forward(void *module, const reel_tensor *in, reel_tensor *out) {
    const recurrent *self = module;
    int outputs = 1 + self->cells->kind->states;
    bool batched = reel_rank(in[0]) == 3;
    reel_tensor lengths = in[outputs], x = time_first(self, in[0], lengths);
    size_t count = (size_t)count_cells(&self->settings);
    cell_state *states = rl_calloc(count, sizeof *states);
    reel_tensor *scratch = rl_calloc(count, sizeof(reel_tensor));
    if (states && scratch && reel_ok()) {
        split_states(self, in + 1, batched ? reel_size(x, 1) : -1, states, scratch);
        out[0] = run_layers(self, x, lengths, states);
        join_states(self, states, scratch, out + 1);
    }
    free(states);
    free(scratch);
    for (int i = 0; i < outputs && !batched; i++) out[i] = reel_squeeze(out[i], 1);
    if (batched && self->settings.batch_first) out[0] = reel_transpose(out[0], 0, 1);
}

static bool check_settings(const settings *s) {
    enum { MOST_LAYERS = 1 << 16 };
    return RL_REQUIRE(s->layers >= 1 && s->layers <= MOST_LAYERS, REEL_ERROR_ARGUMENT,
                      "num_layers must be from 1 to %d, not %d", MOST_LAYERS, s->layers) &&
           RL_REQUIRE(s->dropout >= 0 && s->dropout <= 1, REEL_ERROR_ARGUMENT,
                      "dropout must be from 0 to 1, not %g", s->dropout);
}

static reel_module assemble(const char *name, const rl_cell_kind *kind, int64_t input_size,
                            int64_t hidden_size, int64_t proj_size, settings s) {
    size_t bytes = sizeof(recurrent) + (size_t)count_cells(&s) * sizeof(rl_cell);
    recurrent *self = rl_calloc(1, bytes);
    if (!self) return rl_invalid;
    self->settings = s;
    for (int i = 0; i < count_cells(&s) && reel_ok(); i++) {
        int64_t size = i < s.directions ? input_size : s.directions * self->cells->state_size[RL_H];
        self->cells[i] = rl_cell_new(kind, size, hidden_size, proj_size, s.bias);
    }
    reel_module module =
        reel_module_new(name, self, bytes, .forward_many = forward, .inputs = 2 + kind->states,
                        .outputs = 1 + kind->states, .required_inputs = 1);
    for (int i = 0; i < count_cells(&s); i++) {
        char suffix[32];
        snprintf(suffix, sizeof suffix, "_l%d%s", i / s.directions,
                 i % s.directions ? "_reverse" : "");
        rl_add_cell(module, &self->cells[i], suffix);
    }
    free(self);
    return module;
}

static reel_module new_recurrent(const char *name, const rl_cell_kind *kind, int64_t input_size,
                                 int64_t hidden_size, int64_t proj_size, settings s) {
    rl_construction construction;
    rl_begin_layer(&construction, name);
    reel_module module = check_settings(&s)
                             ? assemble(name, kind, input_size, hidden_size, proj_size, s)
                             : rl_invalid;
    if (reel_ok() && s.dropout > 0 && s.layers == 1)
        rl_log(REEL_LOG_WARNING, "%s: dropout comes between layers, so one layer has none", name);
    return rl_end_layer(&construction, module, NULL);
}

reel_module reel_nn_rnn_with(int64_t input_size, int64_t hidden_size,
                             const reel_nn_rnn_options *options) {
    RL_READ_OPTIONS(reel_nn_rnn_options, chosen, REEL_NN_RECURRENT_DEFAULTS_, options);
    return new_recurrent("RNN", rl_rnn_kind(chosen.nonlinearity), input_size, hidden_size, 0,
                         SETTINGS(chosen));
}

reel_module reel_nn_lstm_with(int64_t input_size, int64_t hidden_size,
                              const reel_nn_lstm_options *options) {
    RL_READ_OPTIONS(reel_nn_lstm_options, chosen, REEL_NN_RECURRENT_DEFAULTS_, options);
    return new_recurrent("LSTM", &rl_lstm_kind, input_size, hidden_size, chosen.proj_size,
                         SETTINGS(chosen));
}

reel_module reel_nn_gru_with(int64_t input_size, int64_t hidden_size,
                             const reel_nn_gru_options *options) {
    RL_READ_OPTIONS(reel_nn_gru_options, chosen, REEL_NN_RECURRENT_DEFAULTS_, options);
    return new_recurrent("GRU", &rl_gru_kind, input_size, hidden_size, 0, SETTINGS(chosen));
}

RL_DEFINE_DEFAULTS(reel_nn_rnn_defaults, reel_nn_rnn_options, REEL_NN_RECURRENT_DEFAULTS_)
RL_DEFINE_DEFAULTS(reel_nn_lstm_defaults, reel_nn_lstm_options, REEL_NN_RECURRENT_DEFAULTS_)
RL_DEFINE_DEFAULTS(reel_nn_gru_defaults, reel_nn_gru_options, REEL_NN_RECURRENT_DEFAULTS_)
