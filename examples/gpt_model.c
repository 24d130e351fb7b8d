#include "gpt_model.h"

#include <stdlib.h>
#include <string.h>

typedef struct gpt {
    reel_module tokens, positions, drop, blocks, norm, head;
} gpt;

static reel_tensor forward(void *self, reel_tensor tokens) {
    const gpt *m = self;
    int64_t past = reel_kv_cache_length(reel_current_kv_cache(), NULL);
    reel_tensor places = reel_add(reel_arange(reel_size(tokens, 1), REEL_I64), reel_integer(past));
    reel_tensor x = reel_add(reel_forward(m->tokens, tokens), reel_forward(m->positions, places));
    x = reel_forward(m->blocks, reel_forward(m->drop, x));
    return reel_forward(m->head, reel_forward(m->norm, x));
}

/* Each is quantized as soon as it is made, so that they are never all in f32. */
static reel_module blocks(const gpt_config *c) {
    reel_module *each = calloc((size_t)c->layers, sizeof(reel_module));
    if (!each) reel_fail(REEL_ERROR_MEMORY, "out of memory for the list of layers");
    for (int i = 0; each && i < c->layers && reel_ok(); i++) {
        each[i] = reel_nn_transformer_encoder_layer(
            c->width, c->heads, .dim_feedforward = 4 * c->width, .activation = reel_gelu_tanh,
            .dropout = c->dropout, .layer_norm_eps = c->norm_eps, .bias = c->bias,
            .norm_first = true, .batch_first = true, .causal = true);
        reel_set_recompute(each[i], c->recompute);
        if (c->quantized != REEL_AUTO) reel_quantize_linears(each[i], .format = c->quantized);
    }
    reel_module all = reel_sequential_of(each, (int)c->layers);
    free(each);
    return all;
}

/* Each block adds two branches to the stream. Their last weights are scaled down, so that the
 * stream's variance at the start does not grow with the depth. */
void gpt_initialise(reel_module model, int64_t layers) {
    reel_params params = reel_parameters(model);
    for (int i = 0; i < reel_params_count(params); i++) {
        const char *name = reel_params_name(params, i);
        reel_tensor weight = reel_params_at(params, i);
        bool ends_branch = strstr(name, "out_proj") || strstr(name, "linear2");
        if (strstr(name, "bias")) reel_init_constant(weight, 0);
        if (reel_rank(weight) == 2)
            reel_init_normal(weight, 0, 0.02 / (ends_branch ? sqrt(2 * (double)layers) : 1));
    }
}

reel_module gpt_new(const gpt_config *c) {
    gpt m = {.tokens = reel_nn_embedding(c->vocabulary, c->width)};
    m.positions = reel_nn_embedding(c->context, c->width);
    m.drop = c->dropout > 0 ? reel_nn_dropout(c->dropout) : NULL;
    m.blocks = blocks(c);
    m.norm = reel_nn_layer_norm(c->width, .eps = c->norm_eps, .bias = c->bias);
    m.head = reel_nn_linear(c->width, c->vocabulary,
                            .weight = reel_module_tensor(m.tokens, "weight"), .bias = false);
    reel_module model = reel_module_new("GPT", &m, sizeof m, .forward = forward);
    reel_add_module(model, "tokens", m.tokens);
    reel_add_module(model, "positions", m.positions);
    reel_add_module(model, "drop", m.drop);
    reel_add_module(model, "blocks", m.blocks);
    reel_add_module(model, "norm", m.norm);
    reel_add_module(model, "head", m.head);
    return model;
}

static reel_tensor draw_token(reel_tensor logits, gpt_sampling how) {
    if (how.temperature == 0) return reel_argmax(logits, 0, true);
    int64_t k = how.top_k < reel_numel(logits) ? how.top_k : reel_numel(logits);
    reel_tensor tokens, best = reel_cast(reel_topk(logits, 0, k, true, &tokens), REEL_F64);
    reel_tensor behind = reel_sub(best, reel_select(best, 0, 0)); /* so no temperature overflows */
    reel_tensor chances = reel_softmax(reel_div(behind, reel_scalar(how.temperature)), 0);
    return reel_gather(tokens, 0, reel_multinomial(chances, 1, true));
}

/* The model sees each token once. When its positions run out, it starts again from the last half.
 */
reel_tensor gpt_generate(reel_module model, reel_tensor prompt, int64_t count, gpt_sampling how) {
    reel_scope scope = reel_scope_open();
    reel_no_grad();
    reel_kv_cache cache = reel_kv_cache_new();
    reel_use_kv_cache(cache);
    int64_t context = reel_size(reel_module_tensor(model, "positions.weight"), 0),
            given = reel_numel(prompt);
    reel_tensor text = reel_pad(prompt, REEL_AMOUNTS(0, count));
    for (int64_t next = given, first = 0; next < given + count && reel_ok(); next++) {
        reel_scope step = reel_scope_open();
        if (next - first > context) {
            first = next - (next == given ? context : (context + 1) / 2);
            reel_kv_cache_truncate(cache, 0);
        }
        reel_tensor unseen =
            reel_slice(text, 0, first + reel_kv_cache_length(cache, NULL), next, 1);
        reel_tensor logits = reel_select(reel_forward(model, reel_unsqueeze(unseen, 0)), 0, 0);
        reel_assign(reel_slice(text, 0, next, next + 1, 1),
                    draw_token(reel_select(logits, 0, -1), how));
        reel_scope_close(step);
    }
    return reel_scope_return(scope, reel_slice(text, 0, given, given + count, 1));
}
