/* Ways to tell a transformer where each token is. Angles are found in f64, since f32 would be a
 * hundredth of a radian off at position 100,000. */
#include "autograd/ops/op.h"

enum { X, COSINE, SINE };

/* The first or the second member of each of `pairs` pairs. */
static reel_tensor members(reel_tensor x, int64_t pairs, bool interleaved, int which) {
    return interleaved ? reel_slice(x, -1, which, 2 * pairs, 2)
                       : reel_slice(x, -1, which * pairs, (which + 1) * pairs, 1);
}

static void rope_forward(reel_op_call *call) {
    bool interleaved = *(const bool *)call->attrs;
    reel_tensor x = call->in[X], cos = call->in[COSINE], sin = call->in[SINE];
    int64_t pairs = reel_size(cos, -1), depth = reel_size(x, -1);
    reel_tensor a = rl_widen(members(x, pairs, interleaved, 0)),
                b = rl_widen(members(x, pairs, interleaved, 1));
    rl_layout layout = rl_layout_of(x);
    reel_tensor y = call->out[0] =
        rl_empty(reel_dtype_of(x), rl_dense_like(&layout.shape, &layout));
    reel_assign(members(y, pairs, interleaved, 0), reel_sub(reel_mul(a, cos), reel_mul(b, sin)));
    reel_assign(members(y, pairs, interleaved, 1), reel_add(reel_mul(b, cos), reel_mul(a, sin)));
    if (2 * pairs < depth)
        reel_assign(reel_slice(y, -1, 2 * pairs, depth, 1), reel_slice(x, -1, 2 * pairs, depth, 1));
}

static void rope_backward(reel_op_call *call);

RL_OP(rope, .forward = rope_forward, .backward = rope_backward, .attrs_size = sizeof(bool),
      .saves = {REEL_IN(COSINE) | REEL_IN(SINE)});

/* A rotation's gradient is the rotation back. */
static void rope_backward(reel_op_call *call) {
    call->grad_in[X] = RL_APPLY(rope, call->attrs, 1, call->grad_out[0], call->in[COSINE],
                                reel_neg(call->in[SINE]));
}

/* base^(-2i / features), for i below `count`. */
static reel_tensor falling_frequencies(double base, int64_t count, int64_t features) {
    return reel_exp(reel_mul(reel_arange(count, REEL_F64),
                             reel_scalar(-2 * log(base) / (double)RL_MAX(features, 1))));
}

static bool check_rope(reel_tensor x, int64_t features, const reel_rope_options *o) {
    reel_shape tokens = reel_shape_of(x),
               positions = o->positions ? reel_shape_of(o->positions) : REEL_NO_DIMS;
    int64_t depth = tokens.dim[--tokens.rank];
    return rl_check_float(x, "the input") &&
           RL_REQUIRE(features >= 0 && features <= depth && features % 2 == 0, REEL_ERROR_ARGUMENT,
                      "the features to turn must be even, and at most the input's %" PRId64
                      ", not %" PRId64,
                      depth, features) &&
           RL_REQUIRE(o->base > 0 && isfinite(o->base), REEL_ERROR_ARGUMENT,
                      "the base must be positive, not %g", o->base) &&
           RL_REQUIRE(rl_broadcasts_to(&positions, &tokens), REEL_ERROR_SHAPE,
                      "positions of shape %s do not broadcast to %s", RL_SHAPE_TEXT(positions),
                      RL_SHAPE_TEXT(tokens)) &&
           rl_check_vector(o->frequencies, features / 2, "the frequencies") &&
           RL_REQUIRE(!reel_is_grad_enabled() ||
                          !((o->positions && reel_requires_grad(o->positions)) ||
                            (o->frequencies && reel_requires_grad(o->frequencies))),
                      REEL_ERROR_GRADIENT,
                      "positions and frequencies cannot have gradients: use reel_detach");
}

static reel_tensor rope(reel_tensor x, const reel_rope_options *o) {
    if (!RL_REQUIRE(reel_rank(x) >= 2, REEL_ERROR_SHAPE,
                    "the input must be [..., T, D], with at least two axes"))
        return rl_invalid;
    int64_t features = o->features == REEL_ALL_FEATURES ? reel_size(x, -1) : o->features;
    if (!check_rope(x, features, o)) return rl_invalid;
    reel_tensor positions = o->positions ? rl_in_dtype(o->positions, REEL_F64)
                                         : reel_arange(reel_size(x, -2), REEL_F64);
    reel_tensor frequencies = o->frequencies ? rl_in_dtype(o->frequencies, REEL_F64)
                                             : falling_frequencies(o->base, features / 2, features);
    reel_tensor angles =
        reel_mul(reel_unsqueeze(reel_add(positions, reel_integer(o->offset)), -1), frequencies);
    reel_dtype wide = rl_compute_dtype(reel_dtype_of(x));
    return RL_APPLY(rope, &o->interleaved, 1, x, rl_in_dtype(reel_cos(angles), wide),
                    rl_in_dtype(reel_sin(angles), wide));
}

reel_tensor reel_rope_with(reel_tensor x, const reel_rope_options *options) {
    RL_READ_OPTIONS(reel_rope_options, chosen, REEL_ROPE_DEFAULTS_, options);
    RL_COMPOSITE("rope", x, rope(x, &chosen));
}

RL_DEFINE_DEFAULTS(reel_rope_defaults, reel_rope_options, REEL_ROPE_DEFAULTS_)

static reel_tensor sinusoids(int64_t length, int64_t width) {
    reel_tensor table = reel_zeros(REEL_SHAPE(length, width), REEL_F32);
    if (!reel_ok()) return rl_invalid;
    reel_tensor angles = reel_mul(reel_unsqueeze(reel_arange(length, REEL_F64), 1),
                                  falling_frequencies(10000, rl_ceil_div(width, 2), width));
    reel_assign(reel_slice(table, 1, 0, width, 2), reel_sin(angles));
    reel_assign(reel_slice(table, 1, 1, width, 2),
                reel_cos(reel_slice(angles, 1, 0, width / 2, 1)));
    return table;
}

reel_tensor reel_sinusoidal_positions(int64_t length, int64_t width) {
    RL_COMPOSITE("sinusoidal_positions", rl_no_input, sinusoids(length, width));
}

/* With n the largest power of two up to `heads`, the slopes are 2^(-8 h / n) for h = 1 to n, and
 * then for h = 1/2, 3/2 and so on. Counting from the last key keeps the nearest biases precise. */
static reel_tensor alibi(int64_t heads, int64_t keys) {
    if (!RL_REQUIRE(heads > 0, REEL_ERROR_ARGUMENT, "heads must be positive, not %" PRId64,
                    heads) ||
        !rl_check_shape(&REEL_SHAPE(heads, keys)))
        return rl_invalid;
    double n = exp2(floor(log2((double)heads)));
    reel_tensor head = reel_arange(heads, REEL_F64);
    reel_tensor h =
        reel_add(head, reel_where(reel_lt(head, reel_scalar(n)), reel_ones(REEL_NO_DIMS, REEL_F64),
                                  reel_scalar(0.5 - n)));
    reel_tensor slopes = reel_exp(reel_mul(h, reel_scalar(-8 * M_LN2 / n)));
    reel_tensor places = reel_sub(reel_arange(keys, REEL_F64), reel_integer(keys - 1));
    return rl_in_dtype(reel_mul(reel_reshape(slopes, REEL_SHAPE(heads, 1, 1)), places), REEL_F32);
}

reel_tensor reel_alibi(int64_t heads, int64_t keys) {
    RL_COMPOSITE("alibi", rl_no_input, alibi(heads, keys));
}
