/* Muon follows the momentum with all its singular values brought near 1. */
#include "backend/flops.h"
#include "optim/rules.h"

/* A row-major matrix, or its transpose, as a batch of one. */
static rl_view as_batch(reel_tensor matrix, bool transposed) {
    rl_view view = rl_read(matrix);
    view.layout = rl_row_major(&REEL_SHAPE(1, reel_size(matrix, 0), reel_size(matrix, 1)));
    if (transposed) rl_swap_axes(&view.layout, 1, 2);
    return view;
}

/* a b, or a b^T, in the dtype of its sums. reel_matmul would round it before the next term is
 * added, and in bf16 the iterations have few bits to spare. */
static reel_tensor product(reel_tensor a, reel_tensor b, bool transposed) {
    reel_shape shape = REEL_SHAPE(reel_size(a, 0), reel_size(b, !transposed));
    reel_tensor out = rl_empty(rl_compute_dtype(reel_dtype_of(a)), rl_row_major(&shape));
    rl_matmul matmul = {as_batch(a, false), as_batch(b, transposed), as_batch(out, false)};
    RL_RUN(rl_default_device(), matmul, &matmul);
    rl_count_dot_products(&matmul.out, reel_size(a, 1));
    return out;
}

/* `sum` + k x, rounded once to x's dtype. */
static reel_tensor add_to(reel_tensor sum, double k, reel_tensor x) {
    return reel_cast(rl_add_times(sum, k, reel_cast(x, reel_dtype_of(sum))), reel_dtype_of(x));
}

/* x = a x + (b G + c G^2) x, where G = x x^T, from x of length 1. `x` is no taller than wide, so
 * that G is small. */
static reel_tensor newton_schulz(reel_tensor x, const reel_muon_options *o) {
    reel_scope scope = reel_scope_open();
    x = reel_contiguous(reel_cast(x, o->ns_dtype));
    reel_tensor length = rl_length(reel_cast(x, rl_compute_dtype(o->ns_dtype)));
    length = rl_at_least(reel_cast(length, o->ns_dtype), o->eps);
    x = reel_div(x, length);
    for (int64_t i = 0; i < o->ns_steps && reel_ok(); i++) {
        reel_tensor gram = reel_cast(product(x, x, true), o->ns_dtype);
        reel_tensor terms = add_to(rl_times(product(gram, gram, false), o->ns_c), o->ns_b, gram);
        x = reel_scope_keep_only(scope, add_to(product(terms, x, false), o->ns_a, x));
    }
    return reel_scope_return(scope, x);
}

static double rate_factor(reel_muon_scaling scaling, double rows, double columns) {
    if (scaling == REEL_MUON_MATCH_RMS_ADAMW) return 0.2 * sqrt(fmax(rows, columns));
    return sqrt(scaling == REEL_MUON_ORIGINAL ? fmax(1, rows / columns) : rows / columns);
}

static void muon_start(reel_rule_call *c) {
    reel_shape shape = reel_shape_of(c->weight);
    if (shape.rank != 2)
        reel_fail(REEL_ERROR_SHAPE,
                  "a parameter must be a matrix, not %s: choose with reel_params_of_rank",
                  RL_SHAPE_TEXT(shape));
}

static void muon_update(reel_rule_call *c) {
    const reel_muon_options *o = c->attrs;
    int64_t rows = reel_size(c->weight, 0), columns = reel_size(c->weight, 1);
    if (rows == 0 || columns == 0) return;
    reel_tensor u = c->state[0] = rl_blend(c->state[0], c->momentum, c->grad);
    if (o->nesterov) u = rl_blend(u, c->momentum, c->grad);
    u = rows > columns ? reel_transpose(newton_schulz(reel_transpose(u, 0, 1), o), 0, 1)
                       : newton_schulz(u, o);
    rl_decay_weight(c);
    rl_descend(c, c->lr * rate_factor(o->adjust_lr_fn, (double)rows, (double)columns),
               reel_cast(u, reel_dtype_of(c->weight)));
}

static bool check_muon(const reel_muon_options *o) {
    return rl_check_setting("eps", o->eps) && rl_check_at_least("ns_steps", o->ns_steps, 0) &&
           RL_REQUIRE(isfinite(o->ns_a + o->ns_b + o->ns_c), REEL_ERROR_ARGUMENT,
                      "ns_a (%g), ns_b (%g) and ns_c (%g) must be finite", o->ns_a, o->ns_b,
                      o->ns_c) &&
           RL_REQUIRE(reel_dtype_is_float(o->ns_dtype), REEL_ERROR_DTYPE,
                      "ns_dtype must be floating point, not %s", reel_dtype_name(o->ns_dtype)) &&
           RL_REQUIRE((unsigned)o->adjust_lr_fn <= REEL_MUON_SPECTRAL_UNCLAMPED,
                      REEL_ERROR_ARGUMENT, "adjust_lr_fn, %d, is not a reel_muon_scaling",
                      (int)o->adjust_lr_fn);
}

RL_OPTIMIZER(muon, REEL_MUON_DEFAULTS_, o.momentum, check_muon(&o), .state = {"momentum_buffer"},
             .start = muon_start)
