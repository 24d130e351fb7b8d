/* Attention as tensor expressions. backend/cpu/kernels/attention.c has the maths of backward. */
#include "autograd/ops/transformer/attention.h"

enum { SCORES_PER_BLOCK = 1 << 23 };

/* Some queries, and the keys that any of them sees. */
typedef struct block {
    const reel_op_call *call;
    const rl_attending *how;
    int64_t batch, heads, groups, queries, keys; /* of the whole */
    int64_t query_begin, query_end, key_begin, key_end;
} block;

static block block_of(const reel_op_call *call, int64_t begin, int64_t count) {
    const rl_attending *how = call->attrs;
    reel_shape q = reel_shape_of(call->in[RL_ATTENTION_Q]),
               k = reel_shape_of(call->in[RL_ATTENTION_K]);
    block self = {call,     how,      q.dim[0],
                  q.dim[1], k.dim[1], q.dim[2],
                  k.dim[2], begin,    RL_MIN(begin + count, q.dim[2])};
    self.key_begin = RL_MIN(RL_MAX(begin + how->first, 0), self.keys);
    self.key_end = RL_MAX(RL_MIN(self.query_end + how->last, self.keys), self.key_begin);
    return self;
}

static int64_t queries_per_block(const reel_op_call *call) {
    block all = block_of(call, 0, 0);
    return RL_MAX(SCORES_PER_BLOCK / RL_MAX(all.batch * all.heads, 1) / RL_MAX(all.keys, 1), 1);
}

static reel_tensor at_queries(const block *b, reel_tensor x) {
    return reel_slice(x, 2, b->query_begin, b->query_end, 1);
}
static reel_tensor at_keys(const block *b, reel_tensor x) {
    return reel_slice(x, 2, b->key_begin, b->key_end, 1);
}

/* Of a mask or a bias. An axis that it repeats along stays as it is. */
static reel_tensor at_scores(const block *b, reel_tensor x) {
    if (reel_size(x, 2) != 1) x = at_queries(b, x);
    return reel_size(x, 3) != 1 ? reel_slice(x, 3, b->key_begin, b->key_end, 1) : x;
}

/* [B, H, t, n] as [B, G, t * H / G, n], so that a group's heads are rows of one product; and back.
 */
static reel_tensor by_group(const block *b, reel_tensor x) {
    return reel_reshape(
        rl_widen(x),
        REEL_SHAPE(b->batch, b->groups, reel_size(x, 2) * (b->heads / b->groups), reel_size(x, 3)));
}

static reel_tensor by_head(const block *b, reel_tensor x) {
    return reel_reshape(
        x, REEL_SHAPE(b->batch, b->heads, b->query_end - b->query_begin, reel_size(x, 3)));
}

/* For `rows` [B, H, t, ...] and an input like k or v: rows times it, or times its transpose. */
static reel_tensor times_keys(const block *b, reel_tensor rows, int input, bool transposed) {
    reel_tensor keys = rl_widen(at_keys(b, b->call->in[input]));
    return by_head(b,
                   reel_matmul(by_group(b, rows), transposed ? reel_transpose(keys, 2, 3) : keys));
}

static reel_tensor hide_unless(reel_tensor seen, reel_tensor scores) {
    return reel_where(seen, scores, reel_scalar(-INFINITY));
}

static reel_tensor in_window(const block *b) {
    int64_t shift = b->key_begin - b->query_begin;
    reel_tensor ahead =
        reel_sub(reel_arange(b->key_end - b->key_begin, REEL_I64),
                 reel_unsqueeze(reel_arange(b->query_end - b->query_begin, REEL_I64), 1));
    return reel_mul(reel_ge(ahead, reel_integer(b->how->first - shift)),
                    reel_le(ahead, reel_integer(b->how->last - shift)));
}

static reel_tensor find_scores(const block *b) {
    const reel_tensor *in = b->call->in;
    reel_tensor scores =
        reel_mul(times_keys(b, at_queries(b, in[RL_ATTENTION_Q]), RL_ATTENTION_K, true),
                 reel_scalar(b->how->scale));
    if (in[RL_ATTENTION_BIAS])
        scores = reel_add(scores,
                          rl_in_dtype(at_scores(b, in[RL_ATTENTION_BIAS]), reel_dtype_of(scores)));
    if (in[RL_ATTENTION_MASK]) scores = hide_unless(at_scores(b, in[RL_ATTENTION_MASK]), scores);
    bool sees_all = b->how->first <= 1 - b->queries && b->how->last >= b->keys - 1;
    return sees_all ? scores : hide_unless(in_window(b), scores);
}

/* The block's rows of the draw that backend.h describes: one run of counters for each head. */
static reel_tensor kept_by_dropout(const block *b) {
    int64_t rows = b->query_end - b->query_begin, width = rl_round_up(b->keys, 4);
    int64_t runs = rows == b->queries ? 1 : b->batch * b->heads;
    reel_tensor uniform =
        rl_empty(REEL_F32, rl_row_major(&REEL_SHAPE(b->batch, b->heads, rows, width)));
    rl_view run = rl_read(uniform);
    int64_t length = reel_numel(uniform) / RL_MAX(runs, 1);
    run.layout = rl_row_major(&REEL_SHAPE(length));
    for (int64_t i = 0; i < runs && reel_ok(); i++, run.data = (float *)run.data + length)
        RL_KERNEL(random, RL_UNIFORM, b->how->draws.seed,
                  b->how->draws.counter + (uint64_t)((i * b->queries + b->query_begin) * width / 4),
                  &run);
    return reel_ge(reel_slice(uniform, 3, b->key_begin, b->key_end, 1),
                   reel_scalar(b->how->dropout));
}

/* `kept` is NULL without dropout. */
static reel_tensor dropped(const block *b, reel_tensor kept, reel_tensor x) {
    return kept ? reel_mul(reel_mul(x, kept), reel_scalar(1 / (1 - b->how->dropout))) : x;
}

static reel_tensor unless_equal(reel_tensor x, double value, double instead) {
    return reel_where(reel_eq(x, reel_scalar(value)), reel_scalar(instead), x);
}

static void attend(const block *b, reel_tensor out[3]) {
    reel_tensor scores = find_scores(b);
    reel_tensor max = b->key_begin < b->key_end ? reel_max(reel_detach(scores), REEL_AXES(3), true)
                                                : reel_sum(reel_detach(scores), REEL_AXES(3), true);
    out[RL_MAX_SCORE] = unless_equal(max, -INFINITY, 0);
    reel_tensor weights = reel_exp(reel_sub(scores, out[RL_MAX_SCORE]));
    out[RL_WEIGHT_SUM] = unless_equal(reel_sum(weights, REEL_AXES(3), true), 0, 1);
    weights = dropped(b, b->how->dropout > 0 ? kept_by_dropout(b) : NULL, weights);
    out[RL_OUT] = reel_div(times_keys(b, weights, RL_ATTENTION_V, false), out[RL_WEIGHT_SUM]);
}

reel_tensor rl_attend_at_once(const reel_op_call *call) {
    if (!reel_ok()) return rl_invalid;
    block all = block_of(call, 0, reel_size(call->in[RL_ATTENTION_Q], 2));
    reel_tensor out[3];
    attend(&all, out);
    return out[RL_OUT];
}

/* The statistics have no last axis. */
static reel_tensor output_at(const block *b, int output) {
    reel_tensor part = at_queries(b, b->call->out[output]);
    return output == RL_OUT ? part : reel_unsqueeze(part, 3);
}

static void for_each_block(reel_op_call *call, void (*work)(const block *, reel_op_call *)) {
    if (reel_size(call->in[RL_ATTENTION_Q], 0) == 0 || reel_size(call->in[RL_ATTENTION_Q], 1) == 0)
        return;
    int64_t count = queries_per_block(call);
    for (int64_t begin = 0; begin < reel_size(call->in[RL_ATTENTION_Q], 2) && reel_ok();
         begin += count) {
        reel_scope scope = rl_scope_enter();
        block part = block_of(call, begin, count);
        work(&part, call);
        rl_scope_leave(scope);
    }
}

static void store_outputs(const block *b, reel_op_call *call) {
    (void)call;
    reel_tensor out[3];
    attend(b, out);
    for (int i = RL_OUT; i <= RL_WEIGHT_SUM; i++) reel_assign(output_at(b, i), out[i]);
}

void rl_attend_in_blocks(reel_op_call *call) { for_each_block(call, store_outputs); }

static void add_into(reel_tensor sums, reel_tensor terms) {
    reel_assign(sums, reel_add(sums, terms));
}

/* by_key^T by_feature, summed over a group's heads. */
static reel_tensor for_each_key(const block *b, reel_tensor by_key, reel_tensor by_feature) {
    return reel_matmul(reel_transpose(by_group(b, by_key), 2, 3), by_group(b, by_feature));
}

static reel_tensor summed_like(reel_tensor like, reel_tensor x) {
    reel_axes repeated = {0};
    for (int axis = 0; axis < 4; axis++)
        if (reel_size(like, axis) != reel_size(x, axis)) repeated.dim[repeated.rank++] = axis;
    return repeated.rank ? reel_sum(x, repeated, true) : x;
}

static void add_gradients(const block *b, reel_op_call *call) {
    reel_tensor *grad = call->grad_in, d_out = rl_widen(at_queries(b, call->grad_out[RL_OUT]));
    reel_tensor kept = b->how->dropout > 0 ? kept_by_dropout(b) : NULL;
    reel_tensor weights =
        reel_materialize(reel_div(reel_exp(reel_sub(find_scores(b), output_at(b, RL_MAX_SCORE))),
                                  output_at(b, RL_WEIGHT_SUM)));
    if (grad[RL_ATTENTION_V])
        add_into(at_keys(b, grad[RL_ATTENTION_V]),
                 for_each_key(b, dropped(b, kept, weights), d_out));
    reel_tensor delta = reel_sum(reel_mul(d_out, output_at(b, RL_OUT)), REEL_AXES(3), true);
    reel_tensor slopes = reel_mul(
        weights, reel_sub(dropped(b, kept, times_keys(b, d_out, RL_ATTENTION_V, true)), delta));
    if (grad[RL_ATTENTION_BIAS])
        add_into(at_scores(b, grad[RL_ATTENTION_BIAS]),
                 summed_like(at_scores(b, grad[RL_ATTENTION_BIAS]), slopes));
    slopes = reel_mul(slopes, reel_scalar(b->how->scale));
    if (grad[RL_ATTENTION_Q])
        reel_assign(at_queries(b, grad[RL_ATTENTION_Q]),
                    times_keys(b, slopes, RL_ATTENTION_K, false));
    if (grad[RL_ATTENTION_K])
        add_into(at_keys(b, grad[RL_ATTENTION_K]),
                 for_each_key(b, slopes, at_queries(b, call->in[RL_ATTENTION_Q])));
}

void rl_attention_gradients_in_blocks(reel_op_call *call) {
    reel_dtype wide = rl_compute_dtype(reel_dtype_of(call->in[RL_ATTENTION_Q]));
    for (int i = RL_ATTENTION_Q; i <= RL_ATTENTION_BIAS; i++)
        call->grad_in[i] = call->needs_grad[i] ? reel_zeros(call->in_shape[i], wide) : NULL;
    for_each_block(call, add_gradients);
}
