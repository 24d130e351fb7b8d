/* Quantized models and LoRA adapters: making, training, saving, loading and merging them. */
#include "tests/io/scratch.h"
#include "tests/support/same_state.h"

enum { WIDTH = 40, TOKENS = 12 };

static double distance(reel_tensor a, reel_tensor b) {
    return reel_item(reel_max(reel_abs(reel_sub(a, b)), REEL_ALL_AXES, false));
}

static reel_dtype dtype_at(reel_module model, const char *path) {
    return reel_dtype_of(reel_module_tensor(model, path));
}

/* The head is tied to the embedding, and a Sequential joins "2" to its ReLU. */
static reel_module language_model(uint64_t seed) {
    reel_seed(seed);
    reel_module tokens = reel_nn_embedding(TOKENS, WIDTH);
    return reel_sequential(
        tokens, reel_nn_transformer_encoder_layer(WIDTH, 2, .dim_feedforward = 24, .dropout = 0),
        reel_nn_linear(WIDTH, WIDTH), reel_nn_relu(),
        reel_nn_linear(WIDTH, TOKENS, .weight = reel_module_tensor(tokens, "weight")));
}

static reel_module quantized_model(uint64_t seed, reel_dtype format) {
    reel_module model = language_model(seed);
    if (format != REEL_AUTO) reel_quantize_linears(model, .format = format);
    return model;
}

static reel_tensor logits(reel_module model) {
    return reel_materialize(reel_forward(model, reel_arange(TOKENS, REEL_I64)));
}

static reel_tensor loss_of(reel_module model) {
    return reel_cross_entropy(logits(model), reel_arange(TOKENS, REEL_I64));
}

static void train(reel_module model, reel_optim optim, int steps) {
    for (int i = 0; i < steps; i++) {
        reel_scope step = reel_scope_open();
        reel_backward(loss_of(model));
        reel_optim_step(optim);
        reel_scope_close(step);
    }
}

static reel_module tuned_model(reel_dtype format) {
    reel_module model = quantized_model(1, format);
    train(model, reel_adam(reel_add_lora(model, .rank = 3, .alpha = 5), .lr = 0.01), 3);
    return model;
}

TEST(quantizing_keeps_names_and_spares_a_tied_head) {
    reel_module model = language_model(1);
    reel_tensor weight = reel_module_tensor(model, "2.weight"), plain = logits(model),
                packed = reel_quantize(weight, REEL_I8);
    int parameters = reel_params_count(reel_parameters(model));
    reel_quantize_linears(model);
    assert_same_bits(weight, packed);
    assert_int_equal(dtype_at(model, "1.self_attn.in_proj_weight"), REEL_U8);
    assert_int_equal(dtype_at(model, "4.weight"), REEL_F32);
    assert_int_equal(reel_params_count(reel_buffers(model)), 5);
    assert_int_equal(reel_params_count(reel_parameters(model)), parameters - 5);
    reel_tensor rounded = logits(model);
    assert_true(distance(rounded, plain) > 0 && distance(rounded, plain) < 0.1);

    reel_dequantize_linears(model, REEL_F32);
    assert_same_bits(logits(model), rounded);
    assert_int_equal(reel_params_count(reel_parameters(model)), parameters);
    assert_false(reel_requires_grad(weight));
}

TEST(patterns_and_freezing_choose_the_linears) {
    reel_module model = language_model(1);
    reel_quantize_linears(model, .include = "*.linear?  *_proj", .exclude = "*.out_proj");
    assert_int_equal(reel_params_count(reel_buffers(model)), 3);
    assert_int_equal(dtype_at(model, "1.self_attn.out_proj.weight"), REEL_F32);
    reel_quantize_linears(model, .include = "2", .frozen_only = true);
    assert_error(REEL_ERROR_ARGUMENT, "only frozen weights");
    reel_freeze(reel_parameters(reel_submodule(model, "2")));
    reel_quantize_linears(model, .frozen_only = true);
    assert_int_equal(reel_params_count(reel_buffers(model)), 4);
}

TEST(a_refusal_names_its_cause_and_changes_nothing) {
    reel_module model = language_model(1);
    reel_quantize_linears(model, .include = "2 linear1");
    assert_error(REEL_ERROR_ARGUMENT, "\"linear1\" of .include", "1.self_attn.in_proj");
    reel_quantize_linears(model, .include = "*");
    assert_error(REEL_ERROR_ARGUMENT, "4.weight is tied to 0.weight");
    reel_quantize_linears(model, .exclude = "*");
    assert_error(REEL_ERROR_ARGUMENT, "no linear is left");
    reel_quantize_linears(reel_nn_relu());
    assert_error(REEL_ERROR_ARGUMENT, "no linear layer");
    reel_init_constant(reel_module_tensor(model, "2.weight"), 1e5);
    reel_quantize_linears(model);
    assert_error(REEL_ERROR_NUMERIC, "2.weight holds 100000");
    assert_int_equal(reel_params_count(reel_buffers(model)), 0);
    reel_quantize_linears(quantized_model(1, REEL_I8), .format = REEL_I4);
    assert_error(REEL_ERROR_DTYPE, "is i8 already");
}

TEST(linears_that_share_a_weight_go_together) {
    reel_module first = reel_nn_linear(8, 8);
    reel_module model = reel_sequential(
        first, reel_nn_linear(8, 8, .weight = reel_module_tensor(first, "weight")), first);
    reel_quantize_linears(model, .include = "0");
    assert_error(REEL_ERROR_ARGUMENT, "0.weight is tied to 1");
    reel_quantize_linears(model);
    assert_int_equal(reel_params_count(reel_buffers(model)), 1);
    assert_int_equal(reel_params_count(reel_parameters(model)), 2);
    reel_dequantize_linears(model, REEL_F32);
    assert_int_equal(reel_params_count(reel_buffers(model)), 0);
    assert_int_equal(reel_params_count(reel_add_lora(model)), 4);
    reel_merge_lora(model);
    assert_error(REEL_ERROR_ARGUMENT, "0.weight is tied to 1");
}

TEST(the_module_leaves_its_given_weight_alone) {
    reel_tensor weight = reel_randn(REEL_SHAPE(3, 33), REEL_F32),
                x = reel_randn(REEL_SHAPE(33), REEL_F32);
    reel_module layer =
        reel_nn_quantized_linear(33, 3, .format = REEL_I4, .weight = weight, .bias = false);
    assert_false(reel_requires_grad(weight));
    assert_same_bits(reel_forward(layer, x),
                     reel_quantized_linear(x, reel_quantize(weight, REEL_I4), NULL));
    reel_forward(layer, reel_zeros(REEL_SHAPE(34), REEL_F32));
    assert_error(REEL_ERROR_SHAPE, "[34]", "33 inputs");
}

TEST(cross_attention_takes_packed_weights_stacked_or_not) {
    for (int64_t kdim = 8; kdim <= 9; kdim++) {
        reel_module layer = reel_nn_multihead_attention(8, 2, .kdim = kdim, .vdim = kdim);
        reel_tensor in[] = {reel_randn(REEL_SHAPE(3, 8), REEL_F32),
                            reel_randn(REEL_SHAPE(5, kdim), REEL_F32)},
                    packed, merged;
        reel_quantize_linears(layer, .format = REEL_I4);
        reel_params adapters = reel_add_lora(layer, .rank = 2);
        assert_int_equal(reel_params_count(adapters), kdim == 8 ? 4 : 8);
        for (int i = 0; i < reel_params_count(adapters); i++)
            reel_init_normal(reel_params_at(adapters, i), 0, 0.2);
        reel_forward_many(layer, in, 2, &packed, 1);
        reel_dequantize_linears(layer, REEL_F32);
        reel_merge_lora(layer);
        reel_forward_many(layer, in, 2, &merged, 1);
        assert_true(distance(packed, merged) < 1e-5);
    }
}

TEST(changing_the_dtype_leaves_the_packed_bytes) {
    reel_module model = tuned_model(REEL_I4);
    reel_tensor before = logits(model), packed = reel_clone(reel_module_tensor(model, "2.weight"));
    reel_module_to_dtype(model, REEL_F64);
    assert_true(distance(logits(model), before) < 1e-4);
    reel_module_to_dtype(model, REEL_BF16);
    assert_true(distance(logits(model), before) < 0.25);
    assert_same_bits(reel_module_tensor(model, "2.weight"), packed);
}

TEST(a_quantized_model_saves_and_loads) {
    reel_module model = tuned_model(REEL_I4);
    reel_write_tensors(model, "model.safetensors");
    reel_checkpoint_save(reel_checkpoint_new("run.h5", .model = model));
    for (int from_checkpoint = 0; from_checkpoint < 2; from_checkpoint++) {
        reel_module other = quantized_model(2, REEL_I4);
        reel_add_lora(other, .rank = 3);
        if (from_checkpoint)
            reel_checkpoint_load(reel_checkpoint_new("run.h5", .model = other));
        else
            reel_load_weights(other, "model.safetensors");
        assert_same_state(other, model);
    }
    reel_load_weights(quantized_model(2, REEL_I8), "run.h5", .ignore = "*lora_*");
    assert_error(REEL_ERROR_FORMAT, "2.weight ([40, 2, 18] in the file, [40, 2, 34] here)");
}

TEST(plain_weights_are_quantized_as_they_load) {
    reel_module plain = language_model(1), model = quantized_model(2, REEL_I4);
    reel_write_tensors(reel_export_weights(plain, .transpose = "1.linear*"), "plain.safetensors");
    reel_init_constant(reel_module_tensor(plain, "2.weight"), INFINITY);
    reel_write_tensors(plain, "bad.safetensors");
    reel_load_weights(model, "bad.safetensors");
    assert_error(REEL_ERROR_NUMERIC, "2.weight holds inf");
    assert_same_state(model, quantized_model(2, REEL_I4));
    reel_load_weights(model, "plain.safetensors", .transpose = "1.linear*");
    assert_same_state(model, quantized_model(1, REEL_I4));
}

TEST(loading_never_holds_the_plain_model) {
    enum { LAYERS = 16, SIDE = 128, PLAIN_BYTES = LAYERS * SIDE * SIDE * 4 };
    reel_module layers[LAYERS];
    reel_scope writing = reel_scope_open();
    for (int i = 0; i < LAYERS; i++) layers[i] = reel_nn_linear(SIDE, SIDE, .bias = false);
    reel_write_tensors(reel_sequential_of(layers, LAYERS), "plain.safetensors");
    reel_scope_close(writing);
    reel_reset_peak_memory(REEL_CPU);
    for (int i = 0; i < LAYERS; i++)
        layers[i] = reel_nn_quantized_linear(SIDE, SIDE, .format = REEL_I4, .bias = false);
    reel_load_weights(reel_sequential_of(layers, LAYERS), "plain.safetensors");
    assert_true(reel_memory(REEL_CPU, REEL_MEMORY_LIVE) < PLAIN_BYTES / 6);
    assert_true(reel_memory(REEL_CPU, REEL_MEMORY_PEAK) < PLAIN_BYTES / 2);
}

TEST(only_the_adapters_learn) {
    reel_module model = quantized_model(1, REEL_I4);
    reel_params base = reel_parameters(model);
    reel_tensor before = logits(model);
    double loss = reel_item(loss_of(model));
    reel_params adapters = reel_add_lora(model, .rank = 4, .exclude = "*.linear2");
    assert_int_equal(reel_params_count(adapters), 8);
    assert_true(distance(logits(model), before) == 0);
    double largest = distance(reel_params_get(adapters, "2.lora_A"), reel_scalar(0));
    assert_true(largest <= 1 / sqrt(WIDTH) && largest > 0.9 / sqrt(WIDTH));
    train(model, reel_adam(reel_parameters(model), .lr = 0.02), 30);
    assert_true(reel_item(loss_of(model)) < loss / 10);
    assert_same_state(base, reel_parameters(quantized_model(1, REEL_I4)));
}

TEST(dropout_falls_on_the_adapter_alone_and_only_in_training) {
    reel_module layer = reel_nn_linear(6, 5);
    reel_tensor x = reel_randn(REEL_SHAPE(4, 6), REEL_F32), base = reel_forward(layer, x);
    reel_params adapters = reel_add_lora(layer, .rank = 2, .alpha = 3, .dropout = 0.5);
    reel_tensor up = reel_init_normal(reel_params_get(adapters, "lora_B"), 0, 1);
    reel_tensor change =
        reel_mul(reel_matmul(up, reel_params_get(adapters, "lora_A")), reel_scalar(1.5));
    reel_seed(7);
    reel_tensor expected = reel_add(base, reel_linear(reel_dropout(x, 0.5), change, NULL));
    reel_seed(7);
    assert_true(distance(reel_forward(layer, x), expected) < 1e-5);
    reel_eval(layer);
    assert_true(distance(reel_forward(layer, x), reel_add(base, reel_linear(x, change, NULL))) <
                1e-5);
}

static reel_tensor adapter_gradient(reel_dtype precision, bool recompute) {
    reel_scope scope = reel_scope_open();
    reel_module model = quantized_model(1, REEL_I4);
    reel_params adapters = reel_add_lora(model, .dropout = 0.25);
    reel_set_recompute(reel_submodule(model, "1"), recompute);
    reel_autocast(reel_amp_new(.dtype = precision));
    reel_backward(loss_of(model));
    return reel_scope_return(scope,
                             reel_grad(reel_params_get(adapters, "1.self_attn.in_proj_lora_B")));
}

TEST(adapters_train_under_autocast_and_recompute) {
    reel_tensor exact = adapter_gradient(REEL_F32, false), half = adapter_gradient(REEL_F16, false);
    assert_same_bits(adapter_gradient(REEL_F32, true), exact);
    assert_same_bits(adapter_gradient(REEL_F16, true), half);
    double error = distance(half, exact);
    assert_true(error > 0 && error < 0.02 * distance(exact, reel_scalar(0)));
}

TEST(the_minimum_size_and_an_override_reach_a_quantized_linear) {
    reel_module layer = reel_nn_quantized_linear(64, 9);
    reel_tensor x = reel_ones(REEL_SHAPE(16, 64), REEL_F32);
    for (int least = 9; least <= 10; least++) {
        reel_autocast(reel_amp_new(.dtype = REEL_F16, .min_size = least));
        assert_int_equal(reel_dtype_of(reel_forward(layer, x)), least == 9 ? REEL_F16 : REEL_F32);
    }
    reel_policy policy = reel_policy_new();
    reel_policy_set_op(policy, "linear", REEL_BF16);
    reel_autocast(reel_amp_new(.dtype = REEL_F16, .policy = policy));
    assert_int_equal(reel_dtype_of(reel_forward(layer, x)), REEL_BF16);
}

TEST(adapters_stay_f32_over_a_half_precision_base) {
    reel_module model = language_model(1);
    reel_module_to_dtype(model, REEL_BF16);
    reel_add_lora(model);
    assert_int_equal(dtype_at(model, "2.lora_A"), REEL_F32);
    assert_int_equal(reel_dtype_of(logits(model)), REEL_BF16);
    reel_merge_lora(model);
    assert_int_equal(dtype_at(model, "2.weight"), REEL_BF16);
}

TEST(adapters_save_and_load_alone) {
    reel_module model = tuned_model(REEL_I8);
    reel_write_tensors(reel_lora_state(model), "adapters.safetensors");
    reel_checkpoint_save(reel_checkpoint_new("run.h5", .model = reel_lora_state(model)));
    reel_params stored = reel_read_tensors("adapters.safetensors");
    assert_int_equal(reel_params_count(stored), 5 * 3);
    assert_values(reel_params_get(stored, "2.lora_alpha"), 0, 5);
    for (int from_checkpoint = 0; from_checkpoint < 2; from_checkpoint++) {
        reel_module other = quantized_model(1, REEL_I8);
        reel_params adapters =
            reel_load_lora(other, from_checkpoint ? "run.h5" : "adapters.safetensors");
        assert_same_bits(logits(other), logits(model));
        assert_true(reel_requires_grad(reel_params_get(adapters, "2.lora_B")));
        assert_false(reel_requires_grad(reel_module_tensor(other, "2.bias")));
    }
}

TEST(wrong_adapters_leave_the_model_as_it_was) {
    reel_write_tensors(reel_lora_state(tuned_model(REEL_AUTO)), "adapters.safetensors");
    reel_module other = reel_sequential(reel_nn_relu(), reel_nn_relu(), reel_nn_linear(8, WIDTH));
    reel_load_lora(other, "adapters.safetensors");
    assert_error(REEL_ERROR_FORMAT, "2.lora_A ([3, 40] in the file, [3, 8] here)", "1.linear1");
    reel_add_lora(other, .rank = 0);
    assert_error(REEL_ERROR_ARGUMENT, "rank");
    reel_add_lora(other, .dropout = 1);
    assert_error(REEL_ERROR_ARGUMENT, "dropout");
    reel_add_lora(other, .alpha = NAN);
    assert_error(REEL_ERROR_ARGUMENT, "alpha");
    reel_add_lora(other, .rank = INT64_MAX / 2);
    assert_error(REEL_ERROR_MEMORY, "add_lora", "overflows");
    assert_int_equal(reel_params_count(reel_parameters(other)), 2);
    assert_true(reel_requires_grad(reel_module_tensor(other, "2.weight")));
    reel_write_tensors(reel_lora_state(other), "none.safetensors");
    assert_error(REEL_ERROR_ARGUMENT, "no adapters");
    reel_merge_lora(other);
    assert_error(REEL_ERROR_ARGUMENT, "no adapters");
    reel_add_lora(tuned_model(REEL_AUTO), .include = "2");
    assert_error(REEL_ERROR_ARGUMENT, "\"2\" has an adapter already");
}

static reel_tensor with_adapter(reel_module model, reel_tensor weight) {
    reel_tensor change =
        reel_matmul(reel_module_tensor(model, "2.lora_B"), reel_module_tensor(model, "2.lora_A"));
    return reel_materialize(reel_fma(change, reel_scalar(5.0 / 3), weight));
}

TEST(merging_keeps_the_outputs_and_leaves_the_base_names) {
    reel_module model = tuned_model(REEL_AUTO);
    reel_tensor before = logits(model);
    assert_true(distance(before, logits(language_model(1))) > 1);
    reel_merge_lora(model);
    assert_true(distance(logits(model), before) < 1e-4);
    reel_write_tensors(model, "merged.safetensors");
    assert_int_equal(reel_load_weights(language_model(2), "merged.safetensors"), REEL_OK);
}

TEST(merging_into_a_packed_weight_rounds_the_sum) {
    for (int narrow = 0; narrow < 2; narrow++) {
        reel_module model = tuned_model(REEL_I4);
        reel_tensor weight = reel_module_tensor(model, "2.weight");
        reel_tensor sum = with_adapter(model, reel_dequantize(weight, WIDTH, REEL_F32));
        if (narrow)
            reel_merge_lora(model, .format = REEL_I4);
        else
            reel_merge_lora(model);
        assert_same_bits(weight, reel_quantize(sum, narrow ? REEL_I4 : REEL_I8));
    }
}

TEST(a_diverged_adapter_is_not_merged) {
    for (int packed = 0; packed < 2; packed++) {
        reel_module models[2];
        for (int i = 0; i < 2; i++) {
            models[i] = tuned_model(packed ? REEL_I8 : REEL_AUTO);
            reel_init_constant(reel_module_tensor(models[i], "2.lora_B"), INFINITY);
        }
        reel_merge_lora(models[0]);
        assert_error(REEL_ERROR_NUMERIC, "2.weight with its adapter");
        assert_same_state(models[0], models[1]);
    }
}

TEST(a_pattern_for_a_module_covers_its_linears) {
    reel_module model = language_model(1);
    reel_quantize_linears(model, .include = "1", .exclude = "*.self_attn");
    assert_int_equal(reel_params_count(reel_buffers(model)), 2);
    assert_int_equal(dtype_at(model, "1.linear2.weight"), REEL_U8);
    reel_params adapters = reel_add_lora(model, .include = "1.self_attn");
    assert_int_equal(reel_params_count(adapters), 4);
    assert_string_equal(reel_params_name(adapters, 0), "1.self_attn.in_proj_lora_A");
    reel_quantize_linears(model, .include = "1.self");
    assert_error(REEL_ERROR_ARGUMENT, "\"1.self\" of .include matches no linear");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(quantizing_keeps_names_and_spares_a_tied_head),
        CASE(patterns_and_freezing_choose_the_linears),
        CASE(a_refusal_names_its_cause_and_changes_nothing),
        CASE(linears_that_share_a_weight_go_together),
        CASE(the_module_leaves_its_given_weight_alone),
        CASE(cross_attention_takes_packed_weights_stacked_or_not),
        CASE(changing_the_dtype_leaves_the_packed_bytes),
        FILE_CASE(a_quantized_model_saves_and_loads),
        FILE_CASE(plain_weights_are_quantized_as_they_load),
        FILE_CASE(loading_never_holds_the_plain_model),
        CASE(only_the_adapters_learn),
        CASE(dropout_falls_on_the_adapter_alone_and_only_in_training),
        CASE(adapters_train_under_autocast_and_recompute),
        CASE(the_minimum_size_and_an_override_reach_a_quantized_linear),
        CASE(adapters_stay_f32_over_a_half_precision_base),
        FILE_CASE(adapters_save_and_load_alone),
        FILE_CASE(wrong_adapters_leave_the_model_as_it_was),
        FILE_CASE(merging_keeps_the_outputs_and_leaves_the_base_names),
        CASE(merging_into_a_packed_weight_rounds_the_sum),
        CASE(a_diverged_adapter_is_not_merged),
        CASE(a_pattern_for_a_module_covers_its_linears),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
