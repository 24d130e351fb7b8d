/* Ops that give bool, and so have no gradient. */
#include "autograd/ops/pointwise/formula.h"

#define PREDICATE(NAME, VALUE)                       \
    static void NAME##_forward(reel_op_call *call) { \
        reel_tensor x = call->in[0];                 \
        call->out[0] = VALUE;                        \
    }                                                \
    RL_OP(NAME, .forward = NAME##_forward);          \
    reel_tensor reel_##NAME(reel_tensor x) { return RL_APPLY(NAME, NULL, 1, x); }

#define RELATION(NAME, VALUE)                         \
    static void NAME##_forward(reel_op_call *call) {  \
        reel_tensor a = call->in[0], b = call->in[1]; \
        call->out[0] = VALUE;                         \
    }                                                 \
    RL_OP(NAME, .forward = NAME##_forward);           \
    reel_tensor reel_##NAME(reel_tensor a, reel_tensor b) { return RL_APPLY(NAME, NULL, 1, a, b); }

RELATION(eq, rl_compare(RL_EQ, a, b))
RELATION(ne, rl_compare(RL_NE, a, b))
RELATION(lt, rl_compare(RL_LT, a, b))
RELATION(le, rl_compare(RL_LE, a, b))
RELATION(gt, rl_compare(RL_LT, b, a))
RELATION(ge, rl_compare(RL_LE, b, a))

PREDICATE(isnan, reel_ne(x, x))
PREDICATE(isinf, reel_eq(reel_abs(x), reel_scalar(INFINITY)))
PREDICATE(isfinite, reel_lt(reel_abs(x), reel_scalar(INFINITY)))

static reel_tensor truth(reel_tensor x) { return rl_in_dtype(x, REEL_BOOL); }

RELATION(logical_and, rl_arithmetic(RL_MINIMUM, truth(a), truth(b), NULL))
RELATION(logical_or, rl_arithmetic(RL_MAXIMUM, truth(a), truth(b), NULL))
RELATION(logical_xor, rl_compare(RL_NE, truth(a), truth(b)))
PREDICATE(logical_not, rl_compare(RL_EQ, x, reel_zeros(REEL_NO_DIMS, REEL_BOOL)))

static void isclose_forward(reel_op_call *call) {
    const reel_isclose_options *o = call->attrs;
    if (!RL_REQUIRE(o->rtol >= 0 && o->atol >= 0, REEL_ERROR_ARGUMENT,
                    "rtol and atol must be 0 or more, not %g and %g", o->rtol, o->atol))
        return;
    reel_dtype dtype = rl_result_dtype(call->in[0], call->in[1], NULL);
    reel_tensor a =
        rl_in_dtype(call->in[0], reel_dtype_is_float(dtype) ? rl_compute_dtype(dtype) : REEL_F64);
    reel_tensor b = as(a, call->in[1]), distance = reel_abs(reel_sub(a, b));
    reel_tensor within = reel_le(distance, plus(o->atol, times(o->rtol, reel_abs(b))));
    reel_tensor close =
        reel_logical_or(reel_eq(a, b), reel_logical_and(reel_isfinite(distance), within));
    if (o->equal_nan)
        close = reel_logical_or(close, reel_logical_and(reel_isnan(a), reel_isnan(b)));
    call->out[0] = close;
}

RL_OP(isclose, .forward = isclose_forward);

reel_tensor reel_isclose_with(reel_tensor a, reel_tensor b, const reel_isclose_options *options) {
    RL_READ_OPTIONS(reel_isclose_options, chosen, REEL_ISCLOSE_DEFAULTS_, options);
    return RL_APPLY(isclose, &chosen, 1, a, b);
}

bool reel_allclose_with(reel_tensor a, reel_tensor b, const reel_isclose_options *options) {
    reel_scope scope = rl_scope_enter();
    double all = reel_item(reel_all(reel_isclose_with(a, b, options), REEL_ALL_AXES, false));
    rl_scope_leave(scope);
    return all == 1;
}

RL_DEFINE_DEFAULTS(reel_isclose_defaults, reel_isclose_options, REEL_ISCLOSE_DEFAULTS_)
