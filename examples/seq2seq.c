/* A transformer that learns to reverse strings of 1 to 10 digits, from padded batches. */
#include <reel/reel.h>

enum { BOS = 10, EOS, PAD, TOKENS, LONGEST = 10, WIDTH = 48, HEADS = 4, STEPS = 400 };

typedef struct seq2seq {
    reel_module embed, encoder, decoder, head;
} seq2seq;

/* x is the digits, and y is BOS, their reverse, EOS. */
static void make_pair(void *context, int64_t index, reel_sample sample) {
    (void)context, (void)index;
    int64_t length = (int64_t)reel_item(reel_randint(REEL_NO_DIMS, 1, LONGEST + 1));
    reel_tensor x = reel_randint(REEL_SHAPE(length), 0, 10);
    reel_tensor y = reel_pad(reel_flip(x, REEL_AXES(0)), REEL_AMOUNTS(1, 0), .value = BOS);
    reel_sample_set(sample, "x", x);
    reel_sample_set(sample, "y", reel_pad(y, REEL_AMOUNTS(0, 1), .value = EOS));
}

static reel_loader pairs(int batch_size, uint64_t seed) {
    return reel_loader_new(reel_dataset_from(REEL_ENDLESS, make_pair, NULL), .seed = seed,
                           .batch_size = batch_size,
                           .pad = {{"x", PAD, .padding_mask = "padding"}, {"y", PAD}});
}

static reel_tensor embed(const seq2seq *s, reel_tensor tokens) {
    return reel_add(reel_forward(s->embed, tokens),
                    reel_sinusoidal_positions(reel_size(tokens, 1), WIDTH));
}

/* (source, its padding, the target so far) to logits [N, T, TOKENS]. The target needs no mask:
 * its padding comes last, where causal attention hides it. */
static void seq2seq_forward(void *self, const reel_tensor *in, reel_tensor *out) {
    const seq2seq *s = self;
    reel_tensor padding = in[1], memory = reel_call(s->encoder, embed(s, in[0]), NULL, padding);
    reel_tensor y = reel_call(s->decoder, embed(s, in[2]), memory, NULL, NULL, NULL, padding);
    out[0] = reel_forward(s->head, y);
}

#define LAYER .dim_feedforward = 2 * WIDTH, .dropout = 0, .batch_first = true

static reel_module seq2seq_new(void) {
    seq2seq s;
    s.embed = reel_nn_embedding(TOKENS, WIDTH);
    s.encoder = reel_nn_transformer_encoder_layer(WIDTH, HEADS, LAYER);
    s.decoder = reel_nn_transformer_decoder_layer(WIDTH, HEADS, LAYER, .causal = true);
    s.head = reel_nn_linear(WIDTH, TOKENS);
    reel_module m =
        reel_module_new("Seq2Seq", &s, sizeof s, .forward_many = seq2seq_forward, .inputs = 3);
    reel_add_module(m, "embed", s.embed);
    reel_add_module(m, "encoder", s.encoder);
    reel_add_module(m, "decoder", s.decoder);
    reel_add_module(m, "head", s.head);
    return m;
}

static reel_tensor predict(reel_module model, reel_batch batch, reel_tensor prefix) {
    return reel_call(model, batch.x, reel_batch_field(batch, "padding"), prefix);
}

/* Teacher forcing: each token is predicted from the true ones before it. */
static reel_tensor loss_of(reel_module model, reel_batch batch) {
    reel_tensor logits = predict(model, batch, reel_slice(batch.y, 1, 0, -1, 1));
    reel_tensor next = reel_slice(batch.y, 1, 1, REEL_END, 1);
    return reel_cross_entropy(reel_transpose(logits, 1, 2), next, .ignore_index = PAD);
}

/* The share of strings that greedy decoding gets right, up to and with their EOS. */
static double exact_match(reel_module model, reel_loader data) {
    reel_scope scope = reel_scope_open();
    reel_no_grad();
    reel_eval_in_scope(model);
    reel_batch batch = reel_loader_next(data);
    reel_tensor said = reel_full(REEL_SHAPE(batch.size, 1), BOS, REEL_I64);
    while (reel_ok() && reel_size(said, 1) < reel_size(batch.y, 1)) {
        reel_tensor next = reel_argmax(reel_select(predict(model, batch, said), 1, -1), 1, true);
        said = reel_cat(REEL_TENSORS(said, next), 1);
    }
    reel_tensor ok = reel_logical_or(reel_eq(said, batch.y), reel_eq(batch.y, reel_integer(PAD)));
    double share = reel_item(reel_mean_all(reel_cast(reel_all(ok, REEL_AXES(1), false), REEL_F32)));
    reel_scope_close(scope);
    return share;
}

int main(void) {
    reel_scope all = reel_scope_open();
    reel_module model = seq2seq_new();
    reel_optim adam = reel_adam(reel_parameters(model), .lr = 5e-3, .clip_norm = 1);
    reel_cosine_lr(adam, STEPS, .warmup_steps = 50);
    reel_loader train = pairs(64, 1), test = pairs(1000, 2);
    for (int step = 1; reel_ok() && step <= STEPS; step++) {
        reel_scope scope = reel_scope_open();
        reel_tensor loss = loss_of(model, reel_loader_next(train));
        reel_backward(loss);
        reel_optim_step(adam);
        if (step % 100 == 0)
            printf("step %4d  loss %.4f  exact match %.3f\n", step, reel_item(loss),
                   exact_match(model, test));
        reel_scope_close(scope);
    }
    return reel_scope_close(all) != REEL_OK;
}
