/* Linear layers in fp8: their arithmetic, the life of their scales, and which layers they are. */
#include "tests/io/scratch.h"

#include <math.h>
#include <pthread.h>

enum { HISTORY = 16, WIDTH = 16 };

static reel_amp fp8_for(reel_module model) {
    return reel_amp_new(.dtype = REEL_F8_E4M3, .model = model);
}

static reel_tensor total(reel_tensor x) { return reel_sum(x, REEL_ALL_AXES, false); }
static double amax(reel_tensor x) { return reel_item(reel_max(reel_abs(x), REEL_ALL_AXES, false)); }

static reel_tensor forward_in(reel_amp amp, reel_module net, reel_tensor x) {
    reel_scope scope = reel_scope_open();
    reel_autocast(amp);
    return reel_scope_return(scope, reel_forward(net, x));
}

static reel_tensor exact(reel_tensor x) {
    return reel_cast(reel_to_device(reel_detach(x), REEL_CPU), REEL_F64);
}

/* What is left of a matrix that is scaled until its amax is `largest`, and rounded to `digits`
 * significant bits, but to no finer than 2^`finest`. */
static reel_tensor rounded(reel_tensor x, float largest, int digits, int finest) {
    static double values[32 * 32];
    float scale = largest / (float)amax(x);
    reel_copy_out(exact(x), values, REEL_F64, NULL);
    for (int64_t i = 0; i < reel_numel(x); i++) {
        int exponent = 0;
        double scaled = (float)values[i] * scale;
        frexp(scaled, &exponent);
        double spacing = ldexp(1, exponent - digits > finest ? exponent - digits : finest);
        values[i] = rint(scaled / spacing) * spacing / scale;
    }
    return exact(reel_from_array(values, reel_shape_of(x), REEL_F64));
}

/* `actual` is a b + bias, rounded to `digits` bits. A GPU may cut each of 32 terms and the sum so
 * far to 14 bits. */
static void assert_product(const char *name, reel_tensor actual, reel_tensor a, reel_tensor b,
                           reel_tensor bias, int digits) {
    double slack = test_device().kind == REEL_DEVICE_CPU ? 33 * 0x1p-23 : 33 * 0x1p-13;
    reel_tensor expected = reel_add(reel_matmul(a, b), bias ? bias : reel_scalar(0)),
                allowed = reel_fma(reel_matmul(reel_abs(a), reel_abs(b)), reel_scalar(slack),
                                   reel_mul(reel_abs(expected), reel_scalar(ldexp(1, -digits)))),
                error = reel_abs(
                    reel_sub(reel_reshape(exact(actual), reel_shape_of(expected)), expected));
    assert_ok();
    if (reel_item(total(reel_le(error, allowed))) != (double)reel_numel(error))
        fail_msg("%s is off by %g, where at most %g is allowed", name, amax(error), amax(allowed));
}

/* The sizes are no multiples of 16, and the magnitudes are outside fp8's own range. */
TEST(the_first_step_is_the_formula_on_e4m3_values_and_e5m2_gradients) {
    reel_module layer = reel_nn_linear(21, 19);
    reel_tensor weight = reel_module_tensor(layer, "weight"),
                bias = reel_module_tensor(layer, "bias"),
                x = reel_mul(reel_randn(REEL_SHAPE(6, 21), REEL_F32), reel_scalar(900)),
                g = reel_cast(reel_mul(reel_randn(REEL_SHAPE(6, 19), REEL_F32), reel_scalar(1e-9)),
                              REEL_BF16);
    reel_set_requires_grad(x, true);
    reel_tensor y = forward_in(fp8_for(layer), layer, reel_reshape(x, REEL_SHAPE(2, 3, 21)));
    reel_backward(y, .gradient = reel_reshape(g, REEL_SHAPE(2, 3, 19)));
    assert_int_equal(reel_dtype_of(y), REEL_BF16);
    reel_tensor x8 = rounded(x, 448, 4, -9), weight8 = rounded(weight, 448, 4, -9),
                g8 = rounded(g, 57344, 3, -16);
    assert_product("y", y, x8, reel_transpose(weight8, 0, 1), exact(reel_cast(bias, REEL_BF16)), 8);
    assert_product("dx", reel_grad(x), g8, weight8, NULL, 8);
    assert_product("dW", reel_grad(weight), reel_transpose(g8, 0, 1), x8, NULL, 23);
    assert_product("db", reel_grad(bias), exact(reel_ones(REEL_SHAPE(1, 6), REEL_F32)), exact(g),
                   NULL, 23);
}

TEST(a_fused_relu_and_a_transposed_input_change_no_bit) {
    reel_module layer = reel_nn_linear(20, 32), fused = reel_sequential(layer, reel_nn_relu());
    reel_amp amp = fp8_for(fused);
    reel_tensor x = reel_randn(REEL_SHAPE(20, 5), REEL_F32),
                weight = reel_module_tensor(layer, "weight"),
                together = forward_in(amp, fused, reel_transpose(x, 0, 1)),
                apart = reel_relu(forward_in(amp, layer, reel_contiguous(reel_transpose(x, 0, 1))));
    assert_same_bits(together, apart);
    assert_same_bits(reel_gradient(total(together), weight), reel_gradient(total(apart), weight));
}

/* y = 2 x, whose weight stays as it is. */
typedef struct doubler {
    reel_module layer;
    reel_amp amp;
    reel_optim optim;
} doubler;

static doubler new_doubler(reel_scaling scaling) {
    reel_module layer = reel_nn_linear(1, 1, .bias = false);
    reel_scope scope = reel_scope_open();
    reel_no_grad();
    reel_assign(reel_module_tensor(layer, "weight"), reel_scalar(2));
    reel_scope_close(scope);
    return (doubler){
        layer,
        reel_amp_new(.dtype = REEL_F8_E4M3, .model = layer, .scaling = scaling, .init_scale = 1),
        reel_sgd(reel_parameters(layer), .lr = 0)};
}

static reel_tensor pass(const doubler *self, double first, double second, double gradient) {
    reel_tensor y =
        forward_in(self->amp, self->layer, TENSOR(REEL_F32, REEL_SHAPE(2, 1), first, second));
    if (reel_is_grad_enabled())
        reel_amp_backward(self->amp, y, .gradient = reel_full_like(y, gradient));
    return y;
}

static void assert_scales(const doubler *self, double x, double gradient) {
    assert_values(reel_amp_fp8_scales(self->amp, "weight"), 0, 224 / x, 112, 28672 / gradient);
}

TEST(scales_follow_the_largest_of_the_last_steps_with_room_for_twice_as_much) {
    doubler d = new_doubler(REEL_SCALING_OFF);
    pass(&d, 1, -4, 0.25);
    pass(&d, 1, 2, 0.5);
    assert_values(reel_amp_fp8_scales(d.amp, "weight"), 0, 0, 0, 0);
    reel_amp_step(d.amp, d.optim);
    assert_scales(&d, 4, 0.5);
    assert_values(pass(&d, 8, -64, 0.5), 0, 16, -16);
    for (int step = 0; step < HISTORY; step++) {
        reel_amp_step(d.amp, d.optim);
        assert_scales(&d, 64, 0.5);
        pass(&d, 1, 1, 0.125);
    }
    reel_amp_step(d.amp, d.optim);
    assert_scales(&d, 1, 0.125);
}

TEST(a_history_of_zeros_does_not_flush_the_first_small_gradient) {
    doubler d = new_doubler(REEL_SCALING_OFF);
    pass(&d, 1, 1, 0);
    reel_amp_step(d.amp, d.optim);
    pass(&d, 1, 1, 0x1p-40);
    assert_values(reel_grad(reel_module_tensor(d.layer, "weight")), 0x1p-60, 0x1p-39);
}

TEST(what_is_not_finite_shows_in_the_result_and_never_in_a_scale) {
    doubler d = new_doubler(REEL_SCALING_STATIC);
    assert_values(pass(&d, INFINITY, 4, 1), 0, NAN, 8);
    assert_false(reel_amp_step(d.amp, d.optim));
    assert_values(reel_amp_fp8_scales(d.amp, "weight"), 0, 0, 0, 0);
    pass(&d, 1, 2, 1);
    assert_true(reel_amp_step(d.amp, d.optim));
    assert_values(pass(&d, NAN, -INFINITY, 1), 0, NAN, NAN);
    assert_false(reel_amp_step(d.amp, d.optim));
    pass(&d, 1e30, 1, INFINITY);
    assert_false(reel_amp_step(d.amp, d.optim));
    pass(&d, 1, 1, 1);
    assert_true(reel_amp_step(d.amp, d.optim));
    assert_scales(&d, 2, 1);
}

static void *evaluate(void *context) {
    const doubler *self = context;
    reel_scope scope = reel_scope_open();
    reel_use_device(test_device());
    reel_no_grad();
    bool right = true;
    for (int i = 0; i < 20; i++) right &= reel_item(total(pass(self, 1, 64, 0))) == 6;
    return reel_scope_close(scope) == REEL_OK && right ? context : NULL;
}

TEST(evaluation_uses_the_scales_from_any_thread_and_leaves_them) {
    doubler d = new_doubler(REEL_SCALING_OFF);
    pass(&d, 1, 1, 1);
    reel_amp_step(d.amp, d.optim);
    assert_non_null(evaluate(&d));
    reel_eval(d.layer);
    pthread_t other;
    void *others_result = NULL;
    assert_int_equal(pthread_create(&other, NULL, evaluate, &d), 0);
    assert_non_null(evaluate(&d));
    pthread_join(other, &others_result);
    assert_non_null(others_result);
    pass(&d, 64, 64, 64);
    reel_amp_step(d.amp, d.optim);
    assert_scales(&d, 1, 1);
}

typedef struct run {
    reel_module net;
    reel_amp amp;
    reel_optim optim;
} run;

/* A tiny language model with a tied head. It is drawn on the CPU, to be the same everywhere. */
static run new_run(reel_dtype dtype, reel_policy policy, int64_t min_size) {
    reel_device device = reel_default_device();
    reel_use_device(REEL_CPU);
    reel_seed(7);
    reel_module words = reel_nn_embedding(11, WIDTH),
                net = reel_sequential(
                    words,
                    reel_nn_transformer_encoder_layer(WIDTH, 2, .dim_feedforward = 24, .dropout = 0,
                                                      .batch_first = true),
                    reel_nn_linear(WIDTH, 11, .weight = reel_module_tensor(words, "weight")));
    reel_module_to_device(net, device);
    reel_use_device(device);
    return (run){net,
                 reel_amp_new(.dtype = dtype, .model = net, .policy = policy, .min_size = min_size),
                 reel_adamw(reel_parameters(net), .lr = 1e-2)};
}

/* Steps of two micro-batches. Returns the last loss. */
static double train(const run *self, int steps) {
    double loss = 0;
    for (int batch = 0; batch < 2 * steps; batch++) {
        reel_scope scope = reel_scope_open();
        int64_t tokens[2][12], first = reel_optim_steps(self->optim) + batch % 2;
        for (int i = 0; i < 24; i++) tokens[i / 12][i % 12] = (first + 3L * (i % 12) + i / 12) % 11;
        reel_tensor y = forward_in(self->amp, self->net,
                                   reel_from_array(tokens[0], REEL_SHAPE(2, 6), REEL_I64)),
                    error =
                        reel_cross_entropy(reel_cast(reel_reshape(y, REEL_SHAPE(12, 11)), REEL_F32),
                                           reel_from_array(tokens[1], REEL_SHAPE(12), REEL_I64));
        reel_amp_backward(self->amp, error);
        if (batch % 2) reel_amp_step(self->amp, self->optim);
        loss = reel_item(error);
        reel_scope_close(scope);
    }
    assert_ok();
    return loss;
}

static void assert_same_weights(const run *a, const run *b) {
    reel_params first = reel_parameters(a->net), second = reel_parameters(b->net);
    for (int i = 0; i < reel_params_count(first); i++)
        assert_same_bits(reel_params_at(first, i), reel_params_at(second, i));
}

static bool ran_in_fp8(reel_amp amp, const char *weight) {
    double least = reel_item(reel_min(reel_amp_fp8_scales(amp, weight), REEL_ALL_AXES, false));
    assert_ok();
    return least > 0;
}

/* One E4M3 rounding is up to 2^-4 of a value, and the loss is held to that share of where it began.
 */
TEST(a_transformer_trains_as_in_fp32_and_as_on_the_cpu) {
    run fp8 = new_run(REEL_F8_E4M3, NULL, 0);
    double first = train(&fp8, 1), last = train(&fp8, 11);
    reel_use_device(REEL_CPU);
    const reel_dtype dtypes[] = {REEL_F8_E4M3, REEL_F32};
    for (int i = 0; i < 2; i++) {
        run on_cpu = new_run(dtypes[i], NULL, 0);
        double its_first = train(&on_cpu, 1), its_last = train(&on_cpu, 11), allowed = first / 16;
        if (!(fabs(first - its_first) < allowed && fabs(last - its_last) < allowed &&
              last < first / 2))
            fail_msg("the loss went from %g to %g, and in %s on the CPU from %g to %g", first, last,
                     reel_dtype_name(dtypes[i]), its_first, its_last);
    }
    const char *weights[] = {"1.self_attn.in_proj_weight", "1.self_attn.out_proj.weight",
                             "1.linear1.weight", "1.linear2.weight", "2.weight"};
    for (int i = 0; i < 5; i++) assert_true(ran_in_fp8(fp8.amp, weights[i]));
}

TEST(cross_attention_and_recurrent_layers_are_reached_too) {
    reel_module attention = reel_nn_multihead_attention(WIDTH, 2), rnn = reel_nn_rnn(WIDTH, WIDTH),
                both = reel_sequential(attention, rnn);
    reel_amp amp = fp8_for(both);
    reel_autocast(amp);
    reel_tensor memory = reel_randn(REEL_SHAPE(4, 2, WIDTH), REEL_F32), y = NULL;
    reel_forward_many(
        attention, (reel_tensor[]){reel_randn(REEL_SHAPE(3, 2, WIDTH), REEL_F32), memory, memory},
        3, &y, 1);
    reel_amp_backward(amp, total(reel_forward(rnn, y)));
    reel_amp_step(amp, reel_sgd(reel_parameters(both), .lr = 0));
    const char *weights[] = {"0.in_proj_weight", "1.weight_ih_l0", "1.weight_hh_l0"};
    for (int i = 0; i < 3; i++) assert_true(ran_in_fp8(amp, weights[i]));
}

TEST(the_policy_and_min_size_choose_the_layers) {
    reel_policy policy = reel_policy_new();
    reel_policy_set_module(policy, "1.self_attn", REEL_BF16);
    run most = new_run(REEL_F8_E4M3, policy, 12);
    train(&most, 1);
    assert_true(ran_in_fp8(most.amp, "1.linear1.weight"));
    assert_false(ran_in_fp8(most.amp, "2.weight"));
    reel_amp_fp8_scales(most.amp, "1.self_attn.out_proj.weight");
    assert_error(REEL_ERROR_ARGUMENT, "1.self_attn.out_proj.weight", "in fp8");

    reel_policy_set_module(policy, "2", REEL_F8_E4M3);
    run head = new_run(REEL_BF16, policy, 0);
    train(&head, 1);
    assert_true(ran_in_fp8(head.amp, "2.weight"));

    policy = reel_policy_new();
    reel_policy_set_op(policy, "linear", REEL_BF16);
    run none = new_run(REEL_F8_E4M3, policy, 0), plain = new_run(REEL_BF16, NULL, 0);
    assert_true(train(&none, 2) == train(&plain, 2));
}

TEST(recomputation_changes_no_bit) {
    run kept = new_run(REEL_F8_E4M3, NULL, 0), recomputed = new_run(REEL_F8_E4M3, NULL, 0);
    reel_set_recompute(reel_submodule(recomputed.net, "1"), true);
    assert_true(train(&kept, 3) == train(&recomputed, 3));
    assert_same_weights(&kept, &recomputed);
}

static reel_checkpoint file_for(const run *self, const char *path) {
    return reel_checkpoint_new(path, .model = self->net, .optim = self->optim, .amp = self->amp);
}

TEST(a_run_resumes_bit_for_bit_but_not_without_its_scales) {
    run whole = new_run(REEL_F8_E4M3, NULL, 0), resumed = new_run(REEL_F8_E4M3, NULL, 0),
        forgetful = new_run(REEL_F8_E4M3, NULL, 0);
    train(&whole, 3);
    assert_int_equal(reel_checkpoint_save(file_for(&whole, "run.h5")), REEL_OK);
    reel_checkpoint_load(file_for(&resumed, "run.h5"));
    reel_checkpoint_load_only(file_for(&forgetful, "run.h5"), "model", "optim");
    double loss = train(&whole, 3);
    assert_true(train(&resumed, 3) == loss && train(&forgetful, 3) != loss);
    assert_same_weights(&whole, &resumed);
    assert_same_bits(reel_amp_fp8_scales(whole.amp, "2.weight"),
                     reel_amp_fp8_scales(resumed.amp, "2.weight"));
}

TEST(checkpoints_pass_between_fp8_and_other_precisions) {
    run fp8 = new_run(REEL_F8_E4M3, NULL, 0), bf16 = new_run(REEL_BF16, NULL, 0);
    train(&fp8, 2);
    reel_checkpoint_save(file_for(&fp8, "run.h5"));
    assert_int_equal(reel_checkpoint_load(file_for(&bf16, "run.h5")), REEL_OK);
    assert_same_weights(&fp8, &bf16);
    train(&bf16, 1);
    reel_checkpoint_save(file_for(&bf16, "run.h5"));
    assert_int_equal(reel_checkpoint_load(file_for(&fp8, "run.h5")), REEL_OK);
    assert_same_weights(&fp8, &bf16);
    assert_values(reel_amp_fp8_scales(fp8.amp, "2.weight"), 0, 0, 0, 0);
}

TEST(frozen_weights_and_empty_batches_pass_and_mistakes_are_named) {
    reel_module layer = reel_nn_linear(3, 2);
    reel_amp amp = fp8_for(layer);
    reel_tensor x = reel_set_requires_grad(reel_randn(REEL_SHAPE(4, 3), REEL_F32), true),
                trained = reel_gradient(total(forward_in(amp, layer, x)), x);
    reel_set_requires_grad(reel_module_tensor(layer, "weight"), false);
    assert_same_bits(reel_gradient(total(forward_in(amp, layer, x)), x), trained);
    assert_int_equal(reel_numel(forward_in(amp, layer, reel_zeros(REEL_SHAPE(0, 3), REEL_F32))), 0);
    forward_in(amp, layer, reel_zeros(REEL_SHAPE(4, 5), REEL_F32));
    assert_error(REEL_ERROR_SHAPE, "[4, 5]", "does not fit");
    reel_gradient(total(forward_in(amp, layer, x)), x, .create_graph = true);
    assert_error(REEL_ERROR_GRADIENT, "fp8 has no second derivative", "bf16");
    if (test_device().kind == REEL_DEVICE_CPU) return;
    reel_module_to_device(layer, REEL_CPU);
    forward_in(amp, layer, reel_to_device(x, REEL_CPU));
    assert_error(REEL_ERROR_DEVICE, "fp8 scales are on cuda:0", "before reel_amp_new");
}

TEST(a_model_with_nothing_for_fp8_is_refused) {
    fp8_for(reel_nn_conv2d(2, 4, 3));
    assert_error(REEL_ERROR_ARGUMENT, "fp8 is for linear layers", "the model has none");
    fp8_for(reel_nn_quantized_linear(32, 4));
    assert_error(REEL_ERROR_ARGUMENT, "not quantized");
}

static int64_t fp8_products(reel_amp amp, reel_module net) {
    reel_amp_trace(amp, true);
    forward_in(amp, net, reel_randn(REEL_SHAPE(4, WIDTH), REEL_F32));
    return reel_amp_products(amp, REEL_F8_E4M3);
}

TEST(adapters_run_in_fp8_only_if_they_come_before_the_amp) {
    reel_module layer = reel_nn_linear(WIDTH, WIDTH);
    reel_amp before = fp8_for(layer);
    reel_add_lora(layer);
    assert_int_equal(fp8_products(before, layer), 1);
    assert_int_equal(reel_amp_products(before, REEL_BF16), 2);
    assert_int_equal(fp8_products(fp8_for(layer), layer), 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(the_first_step_is_the_formula_on_e4m3_values_and_e5m2_gradients),
        CASE(a_fused_relu_and_a_transposed_input_change_no_bit),
        CASE(scales_follow_the_largest_of_the_last_steps_with_room_for_twice_as_much),
        CASE(a_history_of_zeros_does_not_flush_the_first_small_gradient),
        CASE(what_is_not_finite_shows_in_the_result_and_never_in_a_scale),
        CASE(evaluation_uses_the_scales_from_any_thread_and_leaves_them),
        CASE(a_transformer_trains_as_in_fp32_and_as_on_the_cpu),
        CASE(cross_attention_and_recurrent_layers_are_reached_too),
        CASE(the_policy_and_min_size_choose_the_layers),
        CASE(a_model_with_nothing_for_fp8_is_refused),
        CASE(adapters_run_in_fp8_only_if_they_come_before_the_amp),
        CASE(recomputation_changes_no_bit),
        FILE_CASE(a_run_resumes_bit_for_bit_but_not_without_its_scales),
        FILE_CASE(checkpoints_pass_between_fp8_and_other_precisions),
        CASE(frozen_weights_and_empty_batches_pass_and_mistakes_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
