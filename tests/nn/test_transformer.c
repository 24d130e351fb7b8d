/* What the recorded cases cannot show of the transformer's parts. */
#include "base/heap.h"
#include "tests/support/support.h"

static double distance(reel_tensor a, reel_tensor b) {
    return reel_item(reel_max(reel_abs(reel_sub(a, b)), REEL_ALL_AXES, false));
}

TEST(layer_norm_keeps_its_precision_beside_a_large_mean) {
    assert_values(reel_layer_norm(VECTOR(40000, 40001, 40002, 40003), REEL_SHAPE(4)), 1e-4, -1.3416,
                  -0.4472, 0.4472, 1.3416);
}

/* The twin is made of other ops, so it is a second opinion at sizes that the threads divide. */
TEST(fused_norms_agree_with_their_twins_on_many_ragged_rows) {
    enum { ROWS = 301, WIDTH = 1037 };
    reel_set_threads(3);
    for (int rms = 0; rms < 2; rms++) {
        reel_tensor in[] = {reel_randn(REEL_SHAPE(ROWS, WIDTH), REEL_F32),
                            reel_randn(REEL_SHAPE(WIDTH), REEL_F32),
                            reel_randn(REEL_SHAPE(WIDTH), REEL_F32)};
        reel_tensor incoming = reel_randn(REEL_SHAPE(ROWS, WIDTH), REEL_F32), results[2][3];
        for (int exact = 0; exact < 2; exact++) {
            reel_tensor x[3];
            for (int i = 0; i < 3; i++)
                x[i] = reel_set_requires_grad(reel_cast(in[i], exact ? REEL_F64 : REEL_F32), true);
            reel_tensor y =
                rms ? reel_rms_norm(x[0], REEL_SHAPE(WIDTH), .weight = x[1], .eps = 1e-5)
                    : reel_layer_norm(x[0], REEL_SHAPE(WIDTH), .weight = x[1], .bias = x[2]);
            reel_gradients(y, x, 3 - rms, results[exact], .gradient = incoming,
                           .create_graph = exact);
        }
        for (int i = 0; i < 3 - rms; i++)
            assert_true(distance(results[0][i], results[1][i]) < 0x1p-24 * (i ? 4 * ROWS : 128));
    }
}

static reel_module llama_layer(void) {
    return reel_nn_transformer_encoder_layer(16, 4, .dim_feedforward = 24, .kv_heads = 2,
                                             .rope_base = 100, .causal = true, .window = 6,
                                             .batch_first = true);
}

static reel_tensor steps(reel_tensor x, int64_t begin, int64_t end) {
    return reel_slice(x, 1, begin, end, 1);
}

TEST(a_cache_gives_the_outputs_of_the_whole_sequence) {
    reel_module model = reel_sequential(llama_layer(), llama_layer());
    reel_eval(model);
    reel_no_grad();
    reel_tensor x = reel_randn(REEL_SHAPE(3, 20, 16), REEL_F32), whole = reel_forward(model, x);
    reel_kv_cache cache = reel_kv_cache_new();
    reel_use_kv_cache(cache);
    static const int64_t cuts[] = {0, 3, 4, 5, 6, 7, 15, 16, 20};
    for (int i = 0; i + 1 < RL_COUNT(cuts); i++) {
        assert_int_equal(reel_kv_cache_length(cache, NULL), cuts[i]);
        assert_true(distance(reel_forward(model, steps(x, cuts[i], cuts[i + 1])),
                             steps(whole, cuts[i], cuts[i + 1])) < 1e-5);
    }

    reel_tensor beams = TENSOR(REEL_I64, REEL_SHAPE(2), 2, 0);
    reel_kv_cache_truncate(cache, 10);
    reel_kv_cache_select(cache, beams);
    assert_true(distance(reel_forward(model, steps(reel_index_select(x, 0, beams), 10, 12)),
                         steps(reel_index_select(whole, 0, beams), 10, 12)) < 1e-5);

    reel_forward(model, x);
    assert_error(REEL_ERROR_SHAPE, "truncate it to 0");
    assert_int_equal(reel_kv_cache_length(cache, NULL), 12);
    reel_kv_cache_truncate(cache, 0);
    assert_true(distance(reel_forward(model, x), whole) < 1e-5);
    reel_enable_grad();
    reel_forward(model, x);
    assert_error(REEL_ERROR_GRADIENT, "KV cache", "reel_no_grad");
}

TEST(a_wrong_mask_is_named_and_leaves_the_cache_as_it_was) {
    reel_module layer = reel_nn_multihead_attention(4, 2);
    reel_no_grad();
    reel_use_kv_cache(reel_kv_cache_new());
    reel_tensor in[5] = {reel_ones(REEL_SHAPE(2, 4), REEL_F32)}, out;
    reel_forward(layer, in[0]);
    in[3] = reel_zeros(REEL_SHAPE(2), REEL_F32);
    reel_forward_many(layer, in, 5, &out, 1);
    assert_error(REEL_ERROR_SHAPE, "key_padding_mask", "is [4], not [2]");
    in[3] = reel_zeros(REEL_SHAPE(4), REEL_F32);
    in[4] = reel_zeros(REEL_SHAPE(2, 4), REEL_U8);
    reel_forward_many(layer, in, 5, &out, 1);
    assert_error(REEL_ERROR_DTYPE, "attn_mask must be bool or floating point, not u8");
    assert_int_equal(reel_kv_cache_length(reel_current_kv_cache(), layer), 2);
    assert_int_equal(reel_forward_many(layer, in, 4, &out, 1), REEL_OK);
}

TEST(a_cache_is_in_use_until_its_scope_closes) {
    reel_scope scope = reel_scope_open();
    reel_kv_cache cache = reel_kv_cache_new();
    reel_use_kv_cache(cache);
    reel_scope_keep_only(scope, NULL);
    assert_true(reel_is_live(cache) && reel_current_kv_cache() == cache);
    reel_scope_close(scope);
    assert_null(reel_current_kv_cache());
}

TEST(a_layer_drops_only_in_training) {
    reel_module attention = reel_nn_multihead_attention(8, 2, .dropout = 0.5);
    reel_tensor x = reel_randn(REEL_SHAPE(9, 8), REEL_F32);
    assert_true(distance(reel_forward(attention, x), reel_forward(attention, x)) > 0.01);
    reel_eval(attention);
    assert_same_bits(reel_forward(attention, x), reel_forward(attention, x));
}

TEST(a_tied_head_is_one_parameter_with_both_gradients) {
    reel_tensor weight = TENSOR(REEL_F32, REEL_SHAPE(2, 1), 1, 2);
    reel_module model = reel_sequential(reel_nn_embedding(2, 1, .weight = weight),
                                        reel_nn_linear(1, 2, .weight = weight, .bias = false));
    assert_int_equal(reel_params_count(reel_parameters(model)), 1);
    reel_backward(
        reel_sum(reel_forward(model, TENSOR(REEL_I64, REEL_SHAPE(1), 0)), REEL_ALL_AXES, false));
    assert_values(reel_grad(weight), 0, 4, 1); /* of w0 (w0 + w1) */
}

TEST(a_new_padding_row_is_zero) {
    assert_values(
        reel_forward(reel_nn_embedding(3, 2, .padding_idx = -1), TENSOR(REEL_I32, REEL_NO_DIMS, 2)),
        0, 0, 0);
}

TEST(invalid_ops_are_named) {
    reel_tensor x = reel_ones(REEL_SHAPE(3, 5), REEL_F32);
    reel_layer_norm(x, REEL_SHAPE(3));
    assert_error(REEL_ERROR_SHAPE, "layer_norm", "[3, 5] must end with", "[3]");
    reel_rms_norm(x, REEL_SHAPE(5), .weight = x);
    assert_error(REEL_ERROR_SHAPE, "rms_norm", "the weight must have shape [5]");
    reel_layer_norm(x, REEL_SHAPE(5), .eps = -1);
    assert_error(REEL_ERROR_ARGUMENT, "eps");
    reel_rope(x);
    assert_error(REEL_ERROR_ARGUMENT, "rope", "even");
    reel_rope(x, .features = 4, .positions = VECTOR(1, 2));
    assert_error(REEL_ERROR_SHAPE, "positions of shape [2]");
    reel_rope(x, .features = 4, .frequencies = reel_set_requires_grad(VECTOR(1, 2), true));
    assert_error(REEL_ERROR_GRADIENT, "frequencies");
    reel_tensor k = reel_reshape(x, REEL_SHAPE(3, 1, 1, 5)), v = reel_transpose(k, 0, 1);
    reel_kv_cache_extend(reel_kv_cache_new(), x, &k, &v);
    assert_error(REEL_ERROR_SHAPE, "kv_cache_extend", "v [1, 3, 1, 5]");
    reel_alibi(0, 4);
    assert_error(REEL_ERROR_ARGUMENT, "heads");
    reel_embedding(x, x);
    assert_error(REEL_ERROR_DTYPE, "embedding", "integers");
    reel_item(
        reel_embedding(TENSOR(REEL_I64, REEL_SHAPE(1), 3), reel_ones(REEL_SHAPE(3, 1), REEL_F32)));
    assert_error(REEL_ERROR_ARGUMENT, "index 3 is out of range");
}

TEST(invalid_layers_are_named) {
    reel_nn_embedding(3, 2, .padding_idx = 3);
    assert_error(REEL_ERROR_ARGUMENT, "Embedding", "padding_idx 3");
    reel_nn_embedding(INT64_MIN, 2, .padding_idx = 0);
    assert_error(REEL_ERROR_SHAPE, "Embedding", "negative size");
    reel_nn_layer_norm(4, .eps = NAN);
    assert_error(REEL_ERROR_ARGUMENT, "LayerNorm", "eps");
    reel_nn_multihead_attention(8, 2, .rope_base = INFINITY);
    assert_error(REEL_ERROR_ARGUMENT, "rope_base (inf)");
    reel_nn_linear(3, 2, .weight = reel_ones(REEL_SHAPE(3, 2), REEL_F32));
    assert_error(REEL_ERROR_SHAPE, "Linear", "must have shape [2, 3]");
    reel_nn_transformer_encoder_layer(10, 3);
    assert_error(REEL_ERROR_ARGUMENT, "TransformerLayer", "heads (3) must divide the width (10)");
    reel_nn_multihead_attention(12, 4, .kv_heads = 3);
    assert_error(REEL_ERROR_ARGUMENT, "kv_heads");
    reel_nn_multihead_attention(12, 4, .rope_base = 1e4);
    assert_error(REEL_ERROR_ARGUMENT, "rope_base", "even");
    reel_tensor x = reel_ones(REEL_SHAPE(5, 2, 4), REEL_F32),
                in[] = {x, NULL, NULL, reel_ones(REEL_SHAPE(5, 2), REEL_BOOL)}, out;
    reel_forward_many(reel_nn_multihead_attention(4, 2), in, 4, &out, 1);
    assert_error(REEL_ERROR_SHAPE, "key_padding_mask must be [B, S]");
    reel_forward(reel_nn_transformer_decoder_layer(4, 2), x);
    assert_error(REEL_ERROR_ARGUMENT, "input 1 is missing");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(layer_norm_keeps_its_precision_beside_a_large_mean),
        CASE(fused_norms_agree_with_their_twins_on_many_ragged_rows),
        CASE(a_cache_gives_the_outputs_of_the_whole_sequence),
        CASE(a_wrong_mask_is_named_and_leaves_the_cache_as_it_was),
        CASE(a_cache_is_in_use_until_its_scope_closes),
        CASE(a_layer_drops_only_in_training),
        CASE(a_tied_head_is_one_parameter_with_both_gradients),
        CASE(a_new_padding_row_is_zero),
        CASE(invalid_ops_are_named),
        CASE(invalid_layers_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
