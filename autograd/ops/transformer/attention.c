/* Scaled dot-product attention: its checks, and the way to a backend's fused kernel. */
#include "autograd/ops/transformer/attention.h"

#include "backend/flops.h"
#include "base/checks.h"

enum { STATISTICS = REEL_OUT(RL_MAX_SCORE) | REEL_OUT(RL_WEIGHT_SUM) };
enum { EVERYTHING = (REEL_IN(RL_ATTENTION_MASK + 1) - 1) | REEL_OUT(RL_OUT) | STATISTICS };

static reel_shape shape_of_scores(reel_tensor q, reel_tensor k) {
    reel_shape shape = reel_shape_of(q);
    shape.dim[3] = reel_size(k, 2);
    return shape;
}

/* In the memory order of `like`, so that heads which were cut from one row join again for free. */
static rl_layout layout_like(reel_shape shape, reel_tensor like) {
    rl_layout model = rl_layout_of(like), layout = rl_dense_like(&shape, &model);
    return layout.stride[3] == 1 ? layout : rl_row_major(&shape);
}

static rl_view read_rows(reel_tensor x) {
    rl_layout layout = rl_layout_of(x);
    bool usable = layout.stride[3] == 1 && layout.stride[2] >= layout.shape.dim[3];
    rl_view view = rl_read(usable ? x : reel_contiguous(x));
    if (!usable) view.layout = rl_row_major(&layout.shape);
    return view;
}

static rl_view read_for_scores(const reel_op_call *call, reel_tensor x, reel_dtype dtype) {
    return rl_read(x ? reel_expand(rl_in_dtype(x, dtype), shape_of_scores(call->in[RL_ATTENTION_Q],
                                                                          call->in[RL_ATTENTION_K]))
                     : NULL);
}

static rl_attention describe(const reel_op_call *call) {
    const rl_attending *how = call->attrs;
    const reel_tensor *in = call->in;
    return (rl_attention){read_rows(in[RL_ATTENTION_Q]),
                          read_rows(in[RL_ATTENTION_K]),
                          read_rows(in[RL_ATTENTION_V]),
                          rl_read(call->out[RL_OUT]),
                          read_for_scores(call, in[RL_ATTENTION_MASK], REEL_BOOL),
                          read_for_scores(call, in[RL_ATTENTION_BIAS],
                                          rl_compute_dtype(reel_dtype_of(in[RL_ATTENTION_Q]))),
                          rl_read(call->out[RL_MAX_SCORE]),
                          rl_read(call->out[RL_WEIGHT_SUM]),
                          how->scale,
                          how->first,
                          how->last,
                          how->dropout,
                          how->draws.seed,
                          how->draws.counter};
}

static bool has_empty_input(const reel_op_call *call) {
    return reel_numel(call->in[RL_ATTENTION_Q]) == 0 || reel_numel(call->in[RL_ATTENTION_V]) == 0;
}

static bool ran_fused(const rl_attention *attention) {
    rl_device *device = rl_default_device();
    RL_SPAN(RL_SPAN_KERNEL, "attention", device);
    return !reel_ok() || device->backend->attention(device, attention);
}

/* Of forward's two products. It replaces the count of those that ran in blocks, which take in keys
 * that no query sees, so that the count is the same on every device. */
static double forward_flops(const reel_op_call *call) {
    if (!reel_ok()) return 0;
    const rl_attending *how = call->attrs;
    reel_shape q = reel_shape_of(call->in[RL_ATTENTION_Q]),
               v = reel_shape_of(call->in[RL_ATTENTION_V]);
    return 2 * (double)(q.dim[0] * q.dim[1] * (q.dim[3] + v.dim[3])) *
           rl_pairs_in_window(q.dim[2], v.dim[2], how->first, how->last);
}

static void attention_forward(reel_op_call *call) {
    reel_tensor q = call->in[RL_ATTENTION_Q];
    if (!rl_check_float(q, "q") || !rl_check_same_dtype(q, call->in[RL_ATTENTION_K], "k") ||
        !rl_check_same_dtype(q, call->in[RL_ATTENTION_V], "v"))
        return;
    reel_shape shape = reel_shape_of(q);
    shape.dim[3] = reel_size(call->in[RL_ATTENTION_V], 3);
    rl_output(call, RL_OUT, reel_dtype_of(q), layout_like(shape, q));
    shape.rank = 3;
    for (int i = RL_MAX_SCORE; i <= RL_WEIGHT_SUM; i++)
        rl_output(call, i, rl_compute_dtype(reel_dtype_of(q)), rl_row_major(&shape));
    rl_attention attention = describe(call);
    double before = rl_flops;
    if (has_empty_input(call) || !ran_fused(&attention)) rl_attend_in_blocks(call);
    rl_flops = before + forward_flops(call);
}

/* Whether q, k and v are the three parts of one projection's rows. If so, `rows` is its layout. */
static bool are_cut_from_one(const reel_tensor *in, rl_layout *rows) {
    const rl_array *q = rl_array_of(in[RL_ATTENTION_Q]);
    const int64_t *dim = q->layout.shape.dim, *stride = q->layout.stride;
    int64_t width = 0;
    for (int i = RL_ATTENTION_Q; i <= RL_ATTENTION_V; i++) {
        const rl_array *part = rl_array_of(in[i]);
        const int64_t *own = part->layout.shape.dim;
        rl_layout expected = {REEL_SHAPE(dim[0], own[1], dim[2], own[3]),
                              {stride[0], own[3], stride[2], 1}};
        if (part->storage != q->storage || part->offset != q->offset + width ||
            !rl_same_layout(&part->layout, &expected))
            return false;
        width += own[1] * own[3];
    }
    *rows = (rl_layout){REEL_SHAPE(dim[0], dim[2], width), {stride[0], stride[2], 1}};
    return rl_is_dense(rows);
}

/* The gradients of such parts lie together likewise, so that joining them copies nothing. */
static void place_gradients(reel_op_call *call) {
    const reel_tensor *in = call->in;
    reel_dtype dtype = reel_dtype_of(in[RL_ATTENTION_Q]);
    rl_layout rows;
    reel_tensor whole = are_cut_from_one(in, &rows) ? rl_empty(dtype, rows) : NULL;
    for (int i = RL_ATTENTION_Q; i <= RL_ATTENTION_V; i++)
        call->grad_in[i] =
            whole
                ? rl_restride(whole, rl_layout_of(in[i]),
                              rl_array_of(in[i])->offset - rl_array_of(in[RL_ATTENTION_Q])->offset)
                : rl_empty(dtype, layout_like(call->in_shape[i], in[i]));
}

static bool fused_backward(reel_op_call *call) {
    rl_attention attention = describe(call);
    attention.d_out = read_rows(call->grad_out[RL_OUT]);
    place_gradients(call);
    attention.d_q = rl_read(call->grad_in[RL_ATTENTION_Q]);
    attention.d_k = rl_read(call->grad_in[RL_ATTENTION_K]);
    attention.d_v = rl_read(call->grad_in[RL_ATTENTION_V]);
    return ran_fused(&attention);
}

static void attention_backward(reel_op_call *call) {
    double before = rl_flops;
    if (has_empty_input(call) || call->needs_grad[RL_ATTENTION_BIAS] || !fused_backward(call))
        rl_attention_gradients_in_blocks(call);
    rl_flops = before + 2 * forward_flops(call);
}

static void attention_twin(reel_op_call *call) { rl_differentiate(call, rl_attend_at_once); }

RL_OP(attention, .forward = attention_forward, .backward = attention_backward,
      .twin = attention_twin, .cast = REEL_CAST_LOW, .uncast = REEL_IN(RL_ATTENTION_BIAS),
      .attrs_size = sizeof(rl_attending), .saves = {EVERYTHING, EVERYTHING, EVERYTHING, EVERYTHING},
      .optional = REEL_IN(RL_ATTENTION_BIAS) | REEL_IN(RL_ATTENTION_MASK), .no_grad = STATISTICS);

static bool check_shapes(reel_shape q, reel_shape k, reel_shape v) {
    int rank = q.rank, heads = rank - 3, last = rank - 1;
    bool fits =
        rank >= 2 && rank <= 4 && k.rank == rank && v.rank == rank && q.dim[last] == k.dim[last];
    for (int axis = 0; fits && axis < last; axis++) fits = k.dim[axis] == v.dim[axis];
    return RL_REQUIRE(fits && (rank < 4 || q.dim[0] == k.dim[0]), REEL_ERROR_SHAPE,
                      "q %s, k %s and v %s are not [B, H, T, D], [B, G, S, D] and [B, G, S, E]",
                      RL_SHAPE_TEXT(q), RL_SHAPE_TEXT(k), RL_SHAPE_TEXT(v)) &&
           RL_REQUIRE(rank < 3 || (k.dim[heads] > 0 && q.dim[heads] % k.dim[heads] == 0),
                      REEL_ERROR_SHAPE, "k's %" PRId64 " heads must divide q's %" PRId64,
                      k.dim[heads], q.dim[heads]);
}

static bool check_options(const reel_attention_options *o) {
    return RL_REQUIRE(!o->mask || reel_dtype_of(o->mask) == REEL_BOOL, REEL_ERROR_DTYPE,
                      "the mask must be bool, not %s: numbers to add go in .bias",
                      reel_dtype_name(reel_dtype_of(o->mask))) &&
           (!o->bias || rl_check_float(o->bias, "the bias")) &&
           rl_check_below_1("dropout", o->dropout) &&
           RL_REQUIRE(!isinf(o->scale), REEL_ERROR_ARGUMENT, "the scale must be finite") &&
           RL_REQUIRE(o->window > 0, REEL_ERROR_ARGUMENT,
                      "the window must be positive, not %" PRId64, o->window) &&
           RL_REQUIRE(o->query_offset >= 0, REEL_ERROR_ARGUMENT,
                      "query_offset must not be negative: %" PRId64, o->query_offset);
}

static reel_tensor with_four_axes(reel_tensor x) {
    while (x && reel_ok() && reel_rank(x) < 4) x = reel_unsqueeze(x, 0);
    return x;
}

static reel_tensor fitted_to(const reel_shape *scores, reel_tensor x, const char *name) {
    reel_shape shape = x ? reel_shape_of(x) : *scores;
    return RL_REQUIRE(rl_broadcasts_to(&shape, scores), REEL_ERROR_SHAPE,
                      "%s of shape %s does not broadcast to [B, H, T, S] = %s", name,
                      RL_SHAPE_TEXT(shape), RL_SHAPE_TEXT(*scores))
               ? with_four_axes(x)
               : rl_invalid;
}

static rl_attending settle_options(const reel_attention_options *o, const reel_shape *scores,
                                   int64_t depth) {
    int64_t queries = scores->dim[2], keys = scores->dim[3], reach = o->window - 1;
    rl_attending how = {isnan(o->scale) ? 1 / sqrt((double)RL_MAX(depth, 1)) : o->scale,
                        o->dropout};
    how.first = RL_MIN(RL_MAX(o->query_offset - reach, -queries), keys);
    how.last = RL_MIN(RL_MIN(o->query_offset, keys) + (o->causal ? 0 : RL_MIN(reach, keys)), keys);
    if (how.dropout > 0)
        how.draws =
            rl_reserve_draws(scores->dim[0] * scores->dim[1] * queries * rl_ceil_div(keys, 4));
    return how;
}

static reel_tensor attention(reel_tensor q, reel_tensor k, reel_tensor v,
                             const reel_attention_options *o) {
    int rank = reel_rank(q);
    if (!check_shapes(reel_shape_of(q), reel_shape_of(k), reel_shape_of(v)) || !check_options(o))
        return rl_invalid;
    q = with_four_axes(q), k = with_four_axes(k), v = with_four_axes(v);
    reel_shape scores = shape_of_scores(q, k);
    reel_tensor bias = fitted_to(&scores, o->bias, "the bias"),
                mask = fitted_to(&scores, o->mask, "the mask");
    if (!rl_check_shape(&scores) || !reel_ok()) return rl_invalid;
    rl_attending how = settle_options(o, &scores, reel_size(q, 3));
    reel_tensor out = RL_APPLY(attention, &how, 3, q, k, v, bias, mask);
    for (; rank < 4; rank++) out = reel_squeeze(out, 0);
    return out;
}

reel_tensor reel_attention_with(reel_tensor q, reel_tensor k, reel_tensor v,
                                const reel_attention_options *options) {
    RL_READ_OPTIONS(reel_attention_options, chosen, REEL_ATTENTION_DEFAULTS_, options);
    RL_COMPOSITE("attention", q, attention(q, k, v, &chosen));
}

RL_DEFINE_DEFAULTS(reel_attention_defaults, reel_attention_options, REEL_ATTENTION_DEFAULTS_)
