/* Rows for modules and lists of parameters. */
#include "tests/api/random_calls/table.h"

#define M A(module)
#define P A(params)

CALLS(1, (), nn_relu, nn_relu6, nn_squared_relu, nn_selu, nn_sigmoid, nn_log_sigmoid, nn_tanh);
CALLS(1, (), nn_hardsigmoid, nn_softsign, nn_silu, nn_hardswish, nn_mish, nn_gelu, nn_gelu_tanh);
CALLS(1, (), nn_identity, nn_flatten, nn_global_avg_pool2d, running_module);
CALLS(1, (REAL), nn_leaky_relu, nn_elu, nn_celu, nn_drop_path);
CALLS(1, (REAL), nn_dropout, nn_dropout1d, nn_dropout2d, nn_dropout3d);
CALLS(1, (REAL, REAL), nn_hardtanh);
CALLS(1, (AXIS), nn_softmax, nn_log_softmax, nn_glu, nn_geglu, nn_swiglu);
CALLS(1, (INTEGER), nn_adaptive_max_pool1d, nn_adaptive_avg_pool1d);
CALLS(1, (INTEGER, INTEGER), nn_adaptive_max_pool2d, nn_adaptive_avg_pool2d);
CALLS(1, (INTEGER, INTEGER, INTEGER), nn_adaptive_max_pool3d, nn_adaptive_avg_pool3d);
CALLS(1, (INTEGER), nn_pixel_shuffle, nn_pixel_unshuffle);
OPTIONS(nn_prelu, num_parameters, init);
CALL(1, nn_prelu) { NOTE(reel_nn_prelu_with(VARIED(nn_prelu))); }

CALL_WITH(8, nn_linear, (SIZE, SIZE), weight, bias);
CALL_WITH(2, nn_quantized_linear, (SIZE, SIZE), format, weight, bias);
CALL_WITH(1, nn_embedding, (SIZE, SIZE), padding_idx, weight);
OPTIONS(nn_batch_norm, momentum, eps, affine, track_running_stats, bias);
CALLS_WITH(3, nn_batch_norm, (SIZE), nn_batch_norm);
CALL_WITH(1, nn_instance_norm, (SIZE), momentum, eps, affine, track_running_stats);
CALL_WITH(1, nn_group_norm, (INTEGER, SIZE), eps, affine, bias);
CALL_WITH(1, nn_layer_norm, (SIZE), shape, eps, elementwise_affine, bias);
CALL_WITH(1, nn_rms_norm, (SIZE), shape, eps, elementwise_affine);

#define CONVOLUTION stride, padding, dilation, strides, paddings, dilations, kernel_shape, groups
OPTIONS(nn_conv, CONVOLUTION, bias, padding_mode);
OPTIONS(nn_conv_transpose, CONVOLUTION, bias, output_padding, output_paddings);
CALLS_WITH(1, nn_conv, (SIZE, SIZE, INTEGER), nn_conv1d, nn_conv2d, nn_conv3d);
CALLS_WITH(1, nn_conv_transpose, (SIZE, SIZE, INTEGER), nn_conv_transpose1d, nn_conv_transpose2d,
           nn_conv_transpose3d);

#define RECURRENT num_layers, bias, batch_first, bidirectional, dropout
CALL_WITH(1, nn_rnn, (SIZE, SIZE), RECURRENT, nonlinearity);
CALL_WITH(2, nn_lstm, (SIZE, SIZE), RECURRENT, proj_size);
CALL_WITH(1, nn_gru, (SIZE, SIZE), RECURRENT);
CALL_WITH(1, nn_rnn_cell, (SIZE, SIZE), bias, nonlinearity);
OPTIONS(nn_cell, bias);
CALLS_WITH(1, nn_cell, (SIZE, SIZE), nn_lstm_cell, nn_gru_cell);

#define ATTENTION dropout, kv_heads, window, rope_base, causal, bias, batch_first
OPTIONS(nn_attention, ATTENTION, kdim, vdim, rope_interleaved);
OPTIONS(nn_transformer, ATTENTION, dim_feedforward, layer_norm_eps, norm_first, rms_norm, gated);
CALLS_WITH(2, nn_attention, (SIZE, INTEGER), nn_multihead_attention);
CALLS_WITH(1, nn_transformer, (SIZE, INTEGER), nn_transformer_encoder_layer,
           nn_transformer_decoder_layer);
CALLS(1, (), kv_cache_new, current_kv_cache);
CALLS(2, (A(kv_cache)), use_kv_cache);
CALLS(1, (A(kv_cache), M), kv_cache_length);
CALLS(1, (A(kv_cache), INTEGER), kv_cache_truncate);
CALLS(1, (A(kv_cache), any_indices(1)), kv_cache_select);
CALLS(3, (A(kv_cache), M, &(reel_tensor){RANK(4)}, &(reel_tensor){RANK(4)}), kv_cache_extend);

static reel_tensor meddling_function(reel_tensor x) {
    meddle();
    return is_wild() ? T : reel_tanh(x);
}

static reel_tensor own_forward(void *self, reel_tensor x) {
    (void)self;
    return meddling_function(x);
}

static void module_hook(void *context, reel_module_call *call) {
    (void)context;
    meddle();
    if (is_wild()) call->in[0] = T;
    if (is_wild()) call->out[0] = T;
}

CALL(3, module_new) {
    reel_module_options *options = &(reel_module_options){0};
    reel_module_defaults(options, sizeof *options);
    options->forward = is_wild() ? NULL : own_forward;
    if (is_wild()) options->inputs = INT;
    if (is_wild()) options->required_inputs = INT;
    NOTE(reel_module_new_with(NAME, NULL, 0, options));
}

CALLS(2, (is_wild() ? NULL : meddling_function), nn_function);
CALLS(8, ((reel_module[]){M, M, M}, any_count(3)), sequential_of);
CALLS(4, (M, NAME, M), add_module);
CALLS(3, (M, NAME, T), add_parameter, add_buffer);

static reel_module hooked;
static int64_t hook;
CALL(4, on_forward) { hook = reel_on_forward(hooked = M, is_wild() ? NULL : module_hook, NULL); }
CALL(4, on_backward) { hook = reel_on_backward(hooked = M, is_wild() ? NULL : module_hook, NULL); }
CALLS(2, (is_wild() ? M : hooked, is_wild() ? INTEGER : hook), remove_module_hook);

CALLS(40, (M, T), forward);
CALLS(10,
      (M, (reel_tensor[]){T, MAYBE(T), MAYBE(T), MAYBE(T)}, any_count(4), (reel_tensor[3]){0},
       any_count(3)),
      forward_many);
CALLS(1, (M, discarded(), T), summary);
CALLS(1, (M, discarded(), (reel_tensor[]){T, T}, any_count(2)), summary_many);

CALLS(6, (M), parameters);
CALLS(1, (M), buffers, module_kind, module_child_count, train, eval, is_training, eval_in_scope);
CALLS(1, (M, NAME), submodule, module_tensor);
CALLS(1, (M, INT), module_child_at, module_child_name);
CALLS(4, (M, FLAG), set_recompute);
CALLS(1, (M, DEVICE), module_to_device);

CALLS(2, (M), lora_state);
CALLS(1, (M, PATH), load_lora);

CALLS(1, (), params_new);
CALLS(1, (P), params_count, params_numel, freeze, unfreeze, zero_grad);
CALLS(4, (P, NAME, T), params_add);
CALLS(2, (P, NAME, P), params_extend);
CALLS(1, (P, NAME), params_matching, params_has, params_get);
CALLS(3, (P, INT), params_at, params_name);
CALLS(1, (P, INT, INT), params_of_rank);
CALLS(2, (P, P), params_without);
CALLS(1, (P, REAL, REAL), params_clamp);
