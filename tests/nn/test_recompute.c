/* Activation checkpointing must change the memory, and nothing else. */
#include "base/heap.h"
#include "tests/support/support.h"

enum { WIDTH = 16, LAYERS = 8 };

static reel_module layer(void) {
    return reel_sequential(reel_nn_transformer_encoder_layer(WIDTH, 2,
                                                             .dim_feedforward = 4L * WIDTH,
                                                             .dropout = 0.2, .causal = true),
                           reel_nn_batch_norm(WIDTH));
}

static reel_module stack(bool recomputes) {
    reel_seed(1);
    reel_module layers[LAYERS];
    for (int i = 0; i < LAYERS; i++) {
        layers[i] = i == 5 ? layers[2] : layer();
        reel_set_recompute(layers[i], recomputes);
    }
    return reel_sequential_of(layers, LAYERS);
}

static reel_tensor loss_of(reel_module model, int64_t length) {
    return reel_mean(reel_sin(reel_forward(model, reel_randn(REEL_SHAPE(length, WIDTH), REEL_F32))),
                     REEL_ALL_AXES, false);
}

/* Returns the next random number. */
static reel_tensor train(reel_module model, reel_dtype precision) {
    reel_seed(2);
    reel_optim adam = reel_adam(reel_parameters(model));
    reel_amp amp = reel_amp_new(.dtype = precision, .init_scale = 256);
    for (int step = 0; step < 2; step++) {
        for (int64_t length = 5; length < 7; length++) {
            reel_scope forward = reel_scope_open();
            reel_autocast(amp);
            reel_amp_backward(amp, reel_scope_return(forward, loss_of(model, length)),
                              .count = length);
        }
        assert_true(reel_amp_step(amp, adam));
    }
    return reel_rand(REEL_SHAPE(1), REEL_F32);
}

static void assert_same_lists(reel_params a, reel_params b) {
    assert_true(reel_params_count(a) > 0);
    for (int i = 0; i < reel_params_count(a); i++)
        assert_same_bits(reel_params_at(a, i), reel_params_at(b, i));
}

TEST(training_keeps_its_bits_with_dropout_autocast_and_nesting) {
    for (reel_dtype precision = REEL_F32; precision <= REEL_BF16; precision++) {
        reel_module plain = stack(false), recomputed = stack(true);
        reel_set_recompute(recomputed, precision == REEL_BF16);
        assert_same_bits(train(plain, precision), train(recomputed, precision));
        assert_same_lists(reel_parameters(plain), reel_parameters(recomputed));
        assert_same_lists(reel_buffers(plain), reel_buffers(recomputed));
    }
}

static size_t peak_of_a_step(reel_module model) {
    reel_scope scope = reel_scope_open();
    reel_reset_peak_memory(test_device());
    size_t before = reel_memory(test_device(), REEL_MEMORY_LIVE);
    reel_backward(loss_of(model, 2000));
    reel_scope_close(scope);
    return reel_memory(test_device(), REEL_MEMORY_PEAK) - before;
}

TEST(the_peak_is_about_one_layer_and_the_inputs) {
    reel_set_threads(1);
    assert_in_range(peak_of_a_step(stack(true)), 1, peak_of_a_step(stack(false)) / 3);
}

static reel_tensor noisy(reel_tensor x) {
    static uint64_t calls;
    reel_use_rng(reel_rng_new(++calls));
    return reel_tanh(reel_dropout(reel_tanh(x), 0.5));
}

TEST(draws_from_any_stream_are_repeated) {
    reel_module module = reel_nn_function(noisy);
    reel_set_recompute(module, true);
    reel_tensor x = reel_set_requires_grad(reel_ones(REEL_SHAPE(100), REEL_F32), true),
                y = reel_forward(module, x);
    reel_tensor gradient = reel_gradient(y, x, .gradient = reel_full_like(x, 1));
    assert_same_bits(reel_eq(gradient, reel_scalar(0)), reel_eq(y, reel_scalar(0)));
}

static reel_tensor forward_of(void *module, const reel_tensor *in) {
    return reel_forward(module, in[0]);
}

TEST(second_derivatives_pass_through) {
    reel_module model = reel_sequential(reel_nn_linear(3, 4), reel_nn_tanh(), reel_nn_dropout(0.3),
                                        reel_nn_layer_norm(4));
    reel_module_to_dtype(model, REEL_F64);
    reel_set_recompute(model, true);
    reel_tensor x = reel_set_requires_grad(reel_randn(REEL_SHAPE(2, 3), REEL_F64), true);
    assert_int_equal(reel_check_gradients(forward_of, model, &x, 1, .second_order = true), REEL_OK);
}

TEST(a_change_before_backward_is_an_error) {
    reel_module model = stack(true);
    reel_tensor loss = loss_of(model, 4);
    reel_eval(model);
    reel_backward(loss);
    assert_error(REEL_ERROR_GRADIENT, "recomputed module did something else");
    reel_train(model);

    loss = loss_of(model, 4);
    reel_assign(reel_detach(reel_module_tensor(model, "7.0.linear1.bias")), reel_scalar(1));
    reel_backward(loss);
    assert_error(REEL_ERROR_GRADIENT, "parameter of a recomputed module was changed");

    reel_tensor x = reel_ones(REEL_SHAPE(4, WIDTH), REEL_F32);
    loss = reel_sum(reel_forward(reel_submodule(model, "0"), x), REEL_ALL_AXES, false);
    reel_assign(x, reel_scalar(2));
    reel_backward(loss);
    assert_error(REEL_ERROR_GRADIENT, "an input or a parameter");
}

TEST(a_change_of_a_frozen_weight_is_an_error_too) {
    reel_autocast(reel_amp_new(.dtype = REEL_BF16)); /* so that what is saved is only a copy */
    reel_module model = reel_nn_linear(2, 2);
    reel_set_recompute(model, true);
    reel_tensor weight = reel_set_requires_grad(reel_module_tensor(model, "weight"), false);
    reel_tensor x = reel_set_requires_grad(VECTOR(1, 2), true), y = reel_forward(model, x);
    reel_assign(weight, reel_scalar(3));
    reel_gradient(y, x, .gradient = VECTOR(1, 1));
    assert_error(REEL_ERROR_GRADIENT, "parameter of a recomputed module was changed");
}

/* The frozen attention lets the cache be filled, but the second run could not see its past. */
TEST(a_kv_cache_is_refused_while_gradients_are_on) {
    reel_module model =
        reel_nn_transformer_encoder_layer(4, 2, .dim_feedforward = 4, .causal = true);
    reel_params frozen = reel_parameters(reel_submodule(model, "self_attn"));
    for (int i = 0; i < reel_params_count(frozen); i++)
        reel_set_requires_grad(reel_params_at(frozen, i), false);
    reel_set_recompute(model, true);
    reel_use_kv_cache(reel_kv_cache_new());
    reel_tensor x = reel_randn(REEL_SHAPE(3, 4), REEL_F32);
    reel_forward(model, x);
    assert_error(REEL_ERROR_GRADIENT, "recomputed from a KV cache", "reel_no_grad");
    reel_no_grad();
    reel_forward(model, x);
    assert_int_equal(reel_kv_cache_length(reel_current_kv_cache(), NULL), 3);
}

static void double_the_gradients(void *calls, reel_module_call *call) {
    ++*(int *)calls;
    for (int i = 0; i < call->inputs; i++)
        if (call->in[i]) call->in[i] = reel_add(call->in[i], call->in[i]);
}

TEST(backward_hooks_run_once_with_one_tensor_as_every_input) {
    reel_tensor gradients[2];
    for (int recomputes = 0; recomputes < 2; recomputes++) {
        reel_seed(1);
        int calls = 0;
        reel_module model = reel_nn_multihead_attention(4, 2, .dropout = 0.3);
        reel_set_recompute(model, recomputes);
        reel_on_backward(model, double_the_gradients, &calls);
        reel_on_backward(reel_submodule(model, "out_proj"), double_the_gradients, &calls);
        reel_tensor x = reel_set_requires_grad(reel_randn(REEL_SHAPE(3, 4), REEL_F32), true), y;
        reel_forward_many(model, (reel_tensor[]){x, x, x}, 3, &y, 1);
        gradients[recomputes] = reel_gradient(y, x, .gradient = x);
        assert_int_equal(calls, 2);
    }
    assert_same_bits(gradients[0], gradients[1]);
}

static bool fails_now;

static reel_tensor wasteful_and_fragile(reel_tensor x) {
    reel_exp(x); /* a branch that nothing uses */
    reel_tensor y = reel_sin(reel_sin(x));
    if (fails_now) reel_fail(REEL_ERROR_MEMORY, "no room");
    return reel_sin(y);
}

TEST(backward_can_be_repeated_after_a_failed_second_run) {
    reel_module module = reel_nn_function(wasteful_and_fragile);
    reel_set_recompute(module, true);
    reel_tensor x = reel_set_requires_grad(VECTOR(1), true), y = reel_forward(module, x);
    fails_now = true;
    reel_backward(y);
    fails_now = false;
    assert_error(REEL_ERROR_MEMORY, "no room");
    reel_backward(y);
    assert_values(reel_grad(x), 1e-6, cos(sin(sin(1))) * cos(sin(1)) * cos(1));
}

TEST(the_tape_keeps_the_module_alive_and_is_freed_by_backward) {
    reel_scope scope = reel_scope_open();
    reel_tensor loss = reel_scope_return(scope, loss_of(stack(true), 4));
    assert_int_equal(reel_backward(loss, .retain_graph = true), REEL_OK);
    assert_int_equal(reel_backward(loss), REEL_OK);
    reel_backward(loss);
    assert_error(REEL_ERROR_GRADIENT, "retain_graph");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(training_keeps_its_bits_with_dropout_autocast_and_nesting),
        CASE(the_peak_is_about_one_layer_and_the_inputs),
        CASE(draws_from_any_stream_are_repeated),
        CASE(second_derivatives_pass_through),
        CASE(a_change_before_backward_is_an_error),
        CASE(a_change_of_a_frozen_weight_is_an_error_too),
        CASE(a_kv_cache_is_refused_while_gradients_are_on),
        CASE(backward_hooks_run_once_with_one_tensor_as_every_input),
        CASE(backward_can_be_repeated_after_a_failed_second_run),
        CASE(the_tape_keeps_the_module_alive_and_is_freed_by_backward),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
