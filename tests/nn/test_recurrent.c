/* Recurrent layers: what the comparison with PyTorch cannot show. */
#include "tests/support/support.h"

#define LENGTHS(...) TENSOR(REEL_I64, REEL_SHAPE(REEL_COUNT_(double, __VA_ARGS__)), __VA_ARGS__)

static reel_tensor noise(int64_t steps, int64_t batch, int64_t size) {
    return reel_randn(REEL_SHAPE(steps, batch, size), REEL_F32);
}

static reel_tensor total(reel_tensor x) { return reel_sum(x, REEL_ALL_AXES, false); }

static void assert_close(reel_tensor a, reel_tensor b) {
    assert_values(total(reel_abs(reel_sub(a, b))), 1e-4, 0);
}

static size_t memory(reel_memory_count count) { return reel_memory(test_device(), count); }

TEST(truncated_backpropagation_runs_in_flat_memory) {
    enum { WINDOWS = 300, SETTLED = 3 };
    reel_module lstm = reel_nn_lstm(4, 8, .num_layers = 2);
    reel_optim adam = reel_adam(reel_parameters(lstm));
    reel_slot h = reel_slot_new(), c = reel_slot_new();
    size_t live = 0, peak = 0;
    for (int window = 0; window < WINDOWS; window++) {
        reel_scope scope = reel_scope_open();
        reel_tensor io[] = {noise(3, 2, 4), reel_slot_get(h), reel_slot_get(c)};
        reel_forward_many(lstm, io, 3, io, 3);
        reel_slot_set(h, reel_detach(io[1]));
        reel_slot_set(c, reel_detach(io[2]));
        reel_backward(total(reel_square(io[0])));
        reel_optim_step(adam);
        assert_int_equal(reel_scope_close(scope), REEL_OK);
        if (window <= SETTLED) {
            live = memory(REEL_MEMORY_LIVE);
            peak = memory(REEL_MEMORY_PEAK);
        }
        assert_int_equal(memory(REEL_MEMORY_LIVE), live);
        assert_int_equal(memory(REEL_MEMORY_PEAK), peak);
    }
}

enum { BATCH = 8, HIDDEN = 32 };

/* The peak of one pass, in states of [BATCH, HIDDEN]. */
static double peak_of_pass(reel_module lstm, int64_t steps) {
    reel_scope scope = reel_scope_open();
    reel_tensor x = noise(steps, BATCH, 4);
    size_t before = memory(REEL_MEMORY_LIVE);
    reel_reset_peak_memory(test_device());
    reel_tensor loss = reel_materialize(total(reel_forward(lstm, x)));
    if (reel_is_grad_enabled()) reel_backward(loss);
    reel_scope_close(scope);
    return (double)(memory(REEL_MEMORY_PEAK) - before) / (BATCH * HIDDEN * sizeof(float));
}

/* Without gradients a step leaves its 4 input gates, and its output before and after stacking. */
TEST(peak_memory_is_linear_in_the_length) {
    reel_module lstm = reel_nn_lstm(4, HIDDEN);
    peak_of_pass(lstm, 2); /* makes the gradients' memory */
    for (int64_t steps = 64; steps <= 1024; steps *= 4)
        assert_in_range(peak_of_pass(lstm, steps) / (double)steps, 8, 20);
    reel_no_grad();
    assert_in_range(peak_of_pass(lstm, 1024) / 1024, 4, 6);
}

TEST(windows_with_carried_state_equal_the_whole_sequence) {
    reel_module lstm = reel_nn_lstm(3, 5, .num_layers = 2, .proj_size = 4);
    reel_tensor x = noise(6, 2, 3), whole = reel_forward(lstm, x), io[3] = {0};
    for (int64_t start = 0; start < 6; start += 2) {
        io[0] = reel_slice(x, 0, start, start + 2, 1);
        reel_forward_many(lstm, io, 3, io, 3);
        assert_close(io[0], reel_slice(whole, 0, start, start + 2, 1));
    }
}

TEST(an_empty_sequence_keeps_its_state_and_padding_passes_no_gradient) {
    reel_module gru = reel_nn_gru(1, 2, .bidirectional = true);
    reel_tensor x = TENSOR(REEL_F32, REEL_SHAPE(2, 2, 1), NAN, 1, INFINITY, NAN);
    reel_tensor h = noise(2, 2, 2), lengths = reel_to_device(LENGTHS(0, 1), REEL_CPU), out[2];
    reel_forward_many(gru, (reel_tensor[]){reel_set_requires_grad(x, true), h, lengths}, 3, out, 2);
    assert_same_bits(reel_select(out[1], 1, 0), reel_select(h, 1, 0));
    assert_values(total(reel_abs(reel_select(out[0], 1, 0))), 0, 0);
    reel_backward(out[0], .gradient = reel_expand(x, reel_shape_of(out[0])));
    assert_values(reel_select(reel_grad(x), 0, 1), 0, 0, 0);
    reel_params all = reel_parameters(gru);
    for (int i = 0; i < reel_params_count(all); i++)
        assert_true(isfinite(reel_item(total(reel_grad(reel_params_at(all, i))))));
}

/* The second layer passes its input through, so the output shows the mask. */
TEST(dropout_comes_between_layers) {
    reel_module rnn = reel_nn_rnn(1, 1, .num_layers = 2, .dropout = 0.5, .bias = false,
                                  .nonlinearity = REEL_RNN_RELU);
    reel_no_grad();
    reel_params all = reel_parameters(rnn);
    for (int i = 0; i < reel_params_count(all); i++)
        reel_assign(reel_params_at(all, i), reel_integer(i % 2 == 0));
    reel_tensor y = reel_forward(rnn, reel_ones(REEL_SHAPE(4, 500, 1), REEL_F32));
    assert_values(total(reel_abs(reel_mul(y, reel_sub(y, reel_integer(2))))), 0, 0);
    assert_values(total(y), 200, 2000);
    assert_values(total(reel_square(y)), 400, 4000);
}

/* With its gates open and a candidate of 2^-10, c counts the steps. In bf16 it would stay at 1. */
TEST(under_autocast_the_state_and_the_weights_gradients_are_f32) {
    reel_module lstm = reel_nn_lstm(2, 2);
    reel_params all = reel_parameters(lstm);
    for (int i = 0; i < reel_params_count(all); i++)
        reel_copy_in(reel_params_at(all, i), &(float){0}, REEL_F32, (int64_t[]){0, 0});
    reel_copy_in(reel_params_get(all, "bias_ih_l0"),
                 (float[]){30, 30, 30, 30, 0x1p-10F, 0x1p-10F, 0, 0}, REEL_F32, NULL);
    reel_autocast(reel_amp_new(.dtype = REEL_BF16));
    reel_tensor io[] = {noise(16, 1, 2), NULL, reel_ones(REEL_SHAPE(1, 1, 2), REEL_F32)};
    reel_forward_many(lstm, io, 3, io, 3);
    assert_true(reel_dtype_of(io[0]) == REEL_BF16 && reel_dtype_of(io[1]) == REEL_F32);
    assert_values(io[2], 1e-5, 1 + 0x1p-6, 1 + 0x1p-6);
    reel_backward(total(io[0]));
    reel_tensor g = reel_grad(reel_params_get(all, "weight_hh_l0"));
    assert_true(reel_item(total(reel_ne(g, reel_cast(reel_cast(g, REEL_BF16), REEL_F32)))) > 0);
}

/* The weight's gradient is gathered over the steps in a way of its own. */
TEST(repeated_partial_and_frozen_backward_passes_agree) {
    reel_module gru = reel_nn_gru(2, 3);
    reel_tensor weight = reel_module_tensor(gru, "weight_hh_l0"),
                bias = reel_module_tensor(gru, "bias_hh_l0"), x = noise(11, 2, 2);
    reel_tensor loss = total(reel_forward(gru, x));
    reel_tensor of_weight = reel_gradient(loss, weight, .retain_graph = true);
    reel_tensor of_bias = reel_gradient(loss, bias, .retain_graph = true);
    reel_backward(loss, .retain_graph = true);
    reel_backward(loss);
    assert_close(reel_grad(weight), reel_add(of_weight, of_weight));
    reel_set_requires_grad(weight, false);
    assert_close(reel_gradient(total(reel_forward(gru, x)), bias), of_bias);
}

static void cell_by_formula(reel_module cell, reel_tensor *io) {
    reel_tensor gate[4];
    reel_tensor z = reel_linear(io[0], reel_module_tensor(cell, "weight_ih"), NULL);
    reel_chunk(reel_add(z, reel_linear(io[1], reel_module_tensor(cell, "weight_hh"), NULL)), 1, 4,
               gate);
    io[1] = reel_add(reel_mul(reel_sigmoid(gate[1]), io[2]),
                     reel_mul(reel_sigmoid(gate[0]), reel_tanh(gate[2])));
    io[0] = reel_mul(reel_sigmoid(gate[3]), reel_tanh(io[1]));
}

/* Wide enough for whole vectors, a tail and several threads. */
TEST(the_fused_gates_have_the_formulas_first_and_second_derivatives) {
    enum { ROWS = 67, WIDTH = 75, ORDERS = 3 };
    reel_module cell = reel_nn_lstm_cell(WIDTH, WIDTH, .bias = false);
    reel_tensor x = reel_set_requires_grad(reel_randn(REEL_SHAPE(ROWS, WIDTH), REEL_F32), true);
    reel_tensor found[2][ORDERS];
    for (int fused = 0; fused < 2; fused++) {
        reel_tensor io[] = {x, reel_sin(x), reel_cos(x)};
        fused ? (void)reel_forward_many(cell, io, 3, io, 2) : cell_by_formula(cell, io);
        reel_tensor y = found[fused][0] = reel_fma(io[0], io[1], io[0]);
        found[fused][1] = reel_gradient(total(y), x, .retain_graph = true);
        reel_tensor slope = reel_gradient(total(y), x, .create_graph = true);
        found[fused][2] = reel_gradient(total(reel_square(slope)), x);
    }
    for (int order = 0; order < ORDERS; order++) {
        reel_tensor error = reel_abs(reel_sub(found[0][order], found[1][order]));
        assert_values(reel_max(error, REEL_ALL_AXES, false), 1e-5, 0);
    }
}

TEST(a_weight_that_changes_before_backward_is_an_error) {
    reel_module rnn = reel_nn_rnn(1, 1);
    reel_tensor loss = total(reel_forward(rnn, noise(3, 1, 1)));
    reel_copy_in(reel_module_tensor(rnn, "weight_hh_l0"), &(float){0}, REEL_F32, NULL);
    reel_backward(loss);
    assert_error(REEL_ERROR_GRADIENT, "linear");
}

TEST(weights_start_as_pytorchs_do) {
    static const char *const names[] = {"weight_ih_l0", "weight_hh_l0", "bias_ih_l0",
                                        "bias_hh_l0",   "weight_hr_l0", "weight_ih_l0_reverse"};
    reel_params all = reel_parameters(reel_nn_lstm(9, 100, .proj_size = 7, .bidirectional = true));
    for (int i = 0; i < 6; i++) {
        assert_string_equal(reel_params_name(all, i), names[i]);
        assert_values(reel_max(reel_abs(reel_params_at(all, i)), REEL_ALL_AXES, false), 2e-3,
                      0.098);
    }
}

TEST(bad_settings_are_named) {
    reel_nn_rnn(0, 3);
    assert_error(REEL_ERROR_ARGUMENT, "RNN", "input_size");
    reel_nn_gru_cell(2, -1);
    assert_error(REEL_ERROR_ARGUMENT, "GRUCell", "hidden_size");
    reel_nn_lstm(2, INT64_MAX, .num_layers = 2, .bidirectional = true);
    assert_error(REEL_ERROR_ARGUMENT, "hidden_size");
    reel_nn_gru(2, 3, .num_layers = 0);
    assert_error(REEL_ERROR_ARGUMENT, "GRU", "num_layers");
    reel_nn_lstm(2, 3, .dropout = NAN);
    assert_error(REEL_ERROR_ARGUMENT, "LSTM", "dropout");
    reel_nn_lstm(2, 3, .proj_size = 3);
    assert_error(REEL_ERROR_ARGUMENT, "proj_size");
    reel_nn_rnn_cell(2, 3, .nonlinearity = (reel_rnn_nonlinearity)2);
    assert_error(REEL_ERROR_ARGUMENT, "nonlinearity");
}

static void run_lstm(reel_tensor x, reel_tensor h, reel_tensor c, reel_tensor lengths) {
    reel_tensor io[] = {x, h, c, lengths};
    reel_forward_many(reel_nn_lstm(2, 3), io, 4, io, 3);
}

TEST(bad_inputs_are_named) {
    reel_tensor x = noise(4, 2, 2);
    run_lstm(noise(4, 2, 5), NULL, NULL, NULL);
    assert_error(REEL_ERROR_SHAPE, "input_size 2", "[4, 2, 5]");
    run_lstm(VECTOR(1, 2), NULL, NULL, NULL);
    assert_error(REEL_ERROR_SHAPE, "2 or 3 axes");
    run_lstm(noise(0, 2, 2), NULL, NULL, NULL);
    assert_error(REEL_ERROR_SHAPE, "steps, not 0");
    run_lstm(reel_cast(x, REEL_F64), NULL, NULL, NULL);
    assert_error(REEL_ERROR_DTYPE, "the input is f64");
    run_lstm(x, noise(1, 1, 3), NULL, NULL);
    assert_error(REEL_ERROR_SHAPE, "state h", "[1, 2, 3]");
    run_lstm(x, NULL, reel_cast(noise(1, 2, 3), REEL_F64), NULL);
    assert_error(REEL_ERROR_DTYPE, "state c");
    run_lstm(x, NULL, NULL, LENGTHS(1, 5));
    assert_error(REEL_ERROR_ARGUMENT, "lengths[1] is 5");
    run_lstm(x, NULL, NULL, LENGTHS(-1, 4));
    assert_error(REEL_ERROR_ARGUMENT, "lengths[0] is -1");
    run_lstm(x, NULL, NULL, LENGTHS(1));
    assert_error(REEL_ERROR_SHAPE, "lengths", "[2]");
    run_lstm(x, NULL, NULL, VECTOR(1, 2));
    assert_error(REEL_ERROR_DTYPE, "lengths");
    run_lstm(reel_select(x, 1, 0), NULL, NULL, LENGTHS(1));
    assert_error(REEL_ERROR_SHAPE, "batch axis");
    reel_forward(reel_nn_lstm_cell(2, 3), x);
    assert_error(REEL_ERROR_SHAPE, "1 or 2 axes");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(truncated_backpropagation_runs_in_flat_memory),
        CASE(peak_memory_is_linear_in_the_length),
        CASE(windows_with_carried_state_equal_the_whole_sequence),
        CASE(an_empty_sequence_keeps_its_state_and_padding_passes_no_gradient),
        CASE(dropout_comes_between_layers),
        CASE(under_autocast_the_state_and_the_weights_gradients_are_f32),
        CASE(repeated_partial_and_frozen_backward_passes_agree),
        CASE(the_fused_gates_have_the_formulas_first_and_second_derivatives),
        CASE(a_weight_that_changes_before_backward_is_an_error),
        CASE(weights_start_as_pytorchs_do),
        CASE(bad_settings_are_named),
        CASE(bad_inputs_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
