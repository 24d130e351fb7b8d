#include "tests/reference/reference.h"

MODULE(nn_embedding) {
    return reel_nn_embedding(integer(c, "num_embeddings"), integer(c, "embedding_dim"),
                             .padding_idx = integer(c, "padding_idx"));
}

MODULE(nn_layer_norm) {
    OPTIONS(reel_nn_layer_norm_options, reel_nn_layer_norm_defaults);
    OPTION(eps);
    OPTION(elementwise_affine);
    OPTION(bias);
    if (list(c, "normalized_shape").rank > 1) o.shape = list(c, "normalized_shape");
    return reel_nn_layer_norm_with(integer(c, "normalized_shape"), &o);
}

MODULE(nn_rms_norm) {
    OPTIONS(reel_nn_rms_norm_options, reel_nn_rms_norm_defaults);
    OPTION(eps);
    OPTION(elementwise_affine);
    if (list(c, "normalized_shape").rank > 1) o.shape = list(c, "normalized_shape");
    return reel_nn_rms_norm_with(integer(c, "normalized_shape"), &o);
}

MODULE(nn_multihead_attention) {
    OPTIONS(reel_nn_attention_options, reel_nn_attention_defaults);
    OPTION(bias);
    OPTION(batch_first);
    OPTION(dropout);
    OPTION(kdim);
    OPTION(vdim);
    return reel_nn_multihead_attention_with(integer(c, "embed_dim"), integer(c, "num_heads"), &o);
}

static reel_nn_transformer_options layer_options(const trial *c) {
    OPTIONS(reel_nn_transformer_options, reel_nn_transformer_defaults);
    o.dim_feedforward = 6;
    o.dropout = 0;
    if (text_is(c, "activation", "gelu")) o.activation = reel_gelu;
    OPTION(dropout);
    OPTION(causal);
    OPTION(batch_first);
    OPTION(norm_first);
    OPTION(bias);
    OPTION(layer_norm_eps);
    return o;
}

MODULE(nn_transformer_layer) {
    reel_nn_transformer_options o = layer_options(c);
    return reel_nn_transformer_encoder_layer_with(4, 2, &o);
}

MODULE(nn_transformer_decoder_layer) {
    reel_nn_transformer_options o = layer_options(c);
    return reel_nn_transformer_decoder_layer_with(4, 2, &o);
}

MODULE(llama_layer) {
    return reel_nn_transformer_encoder_layer(
        8, 2, .dim_feedforward = 3, .activation = reel_silu, .gated = true, .rms_norm = true,
        .norm_first = true, .batch_first = true, .bias = false, .dropout = 0, .causal = true,
        .window = 3, .kv_heads = 1, .rope_base = 100,
        .rope_interleaved = integer(c, "rope_interleaved"));
}

enum { VOCABULARY = 11, CONTEXT = 12, WIDTH = 16, STEPS = 20 };

typedef struct gpt {
    reel_module tokens, positions, blocks, norm;
} gpt;

static reel_tensor gpt_forward(void *self, reel_tensor tokens) {
    const gpt *m = self;
    reel_tensor x =
        reel_add(reel_forward(m->tokens, tokens), reel_module_tensor(m->positions, "weight"));
    return reel_linear(reel_forward(m->norm, reel_forward(m->blocks, x)),
                       reel_module_tensor(m->tokens, "weight"), NULL);
}

static reel_module gpt_block(void) {
    return reel_nn_transformer_encoder_layer(WIDTH, 2, .dim_feedforward = 2L * WIDTH, .dropout = 0,
                                             .activation = reel_gelu_tanh, .batch_first = true,
                                             .norm_first = true, .causal = true);
}

static reel_module small_gpt(void) {
    gpt m = {reel_nn_embedding(VOCABULARY, WIDTH), reel_nn_embedding(CONTEXT, WIDTH),
             reel_sequential(gpt_block(), gpt_block()), reel_nn_layer_norm(WIDTH)};
    reel_module model = reel_module_new("GPT", &m, sizeof m, .forward = gpt_forward);
    reel_add_module(model, "tokens", m.tokens);
    reel_add_module(model, "positions", m.positions);
    reel_add_module(model, "blocks", m.blocks);
    reel_add_module(model, "norm", m.norm);
    return model;
}

SCRIPT(gpt_training) {
    reel_tensor losses = tensor(c, "losses"), batches = tensor(c, "text");
    c->dtype = REEL_F32;
    reel_module model = small_gpt();
    load_state(c, model);
    reel_optim adamw = reel_adamw(reel_parameters(model), .lr = 1e-2, .beta2 = 0.99,
                                  .weight_decay = 0.1, .clip_norm = 1);
    for (int step = 0; step < STEPS; step++) {
        reel_tensor batch = reel_select(batches, 0, step);
        reel_tensor logits = reel_forward(model, reel_slice(batch, 1, 0, CONTEXT, 1));
        reel_tensor loss = reel_cross_entropy(reel_transpose(logits, 1, 2),
                                              reel_slice(batch, 1, 1, CONTEXT + 1, 1));
        assert_values(loss, 1e-4, reel_item(reel_select(losses, 0, step)));
        reel_backward(loss);
        reel_optim_step(adamw);
    }
}
