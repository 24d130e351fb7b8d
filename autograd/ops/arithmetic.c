/* Arithmetic, comparisons and the elementary functions. */
#include "autograd/ops/pointwise.h"

#include <math.h>

static reel_tensor zero(void) { return reel_integer(0); }

RL_BINARY_OP(add, REEL_CAST_NONE, rl_arithmetic(RL_ADD, a, b, NULL), RL_NOTHING, g, RL_NOTHING, g)

RL_BINARY_OP(sub, REEL_CAST_NONE, rl_arithmetic(RL_SUB, a, b, NULL), RL_NOTHING, g, RL_NOTHING,
             reel_neg(g))

RL_BINARY_OP(mul, REEL_CAST_NONE, rl_arithmetic(RL_MUL, a, b, NULL), RL_B, reel_mul(g, b), RL_A,
             reel_mul(g, a))

/* a / b / b, because b * b overflows sooner. */
RL_BINARY_OP(div, REEL_CAST_NONE, rl_real(RL_DIV, a, b), RL_B, reel_div(g, b), RL_A | RL_B,
             reel_mul(reel_neg(g), reel_div(reel_div(a, b), b)))

/* The gradient of an operand that has won, lost or tied. */
static reel_tensor share(reel_tensor g, reel_tensor lost, reel_tensor a, reel_tensor b) {
    return reel_where(lost, zero(), reel_where(reel_eq(a, b), reel_mul(g, reel_scalar(0.5)), g));
}

RL_BINARY_OP(maximum, REEL_CAST_NONE, rl_arithmetic(RL_MAXIMUM, a, b, NULL), RL_A | RL_B,
             share(g, reel_lt(a, b), a, b), RL_A | RL_B, share(g, reel_lt(b, a), a, b))

RL_BINARY_OP(minimum, REEL_CAST_NONE, rl_arithmetic(RL_MINIMUM, a, b, NULL), RL_A | RL_B,
             share(g, reel_gt(a, b), a, b), RL_A | RL_B, share(g, reel_gt(b, a), a, b))

/* b a^(b - 1), but 0 for b = 0, where a = 0 would make it NaN. */
static reel_tensor pow_base_gradient(reel_tensor g, reel_tensor a, reel_tensor b) {
    reel_tensor exponent = rl_in_dtype(b, reel_dtype_of(g));
    reel_tensor slope = reel_mul(exponent, reel_pow(a, reel_sub(exponent, reel_integer(1))));
    return reel_where(reel_eq(exponent, zero()), zero(), reel_mul(g, slope));
}

/* y log a, but 0 for a = 0 and b >= 0, where y does not change with b. */
static reel_tensor pow_exponent_gradient(reel_tensor g, reel_tensor a, reel_tensor b,
                                         reel_tensor y) {
    reel_tensor flat = reel_mul(reel_eq(a, zero()), reel_ge(b, zero()));
    reel_tensor slope = reel_mul(y, reel_log(rl_in_dtype(a, reel_dtype_of(g))));
    return reel_mul(g, reel_where(flat, zero(), slope));
}

RL_BINARY_OP(pow, REEL_CAST_F32, rl_real(RL_POW, a, b), RL_A | RL_B, pow_base_gradient(g, a, b),
             RL_A | RL_B | RL_Y, pow_exponent_gradient(g, a, b, y))

static void fma_forward(reel_op_call *call) {
    call->out[0] = rl_arithmetic(RL_FMA, call->in[0], call->in[1], call->in[2]);
}

static void fma_backward(reel_op_call *call) {
    reel_tensor g = rl_widen(call->grad_out[0]);
    if (call->needs_grad[0]) call->grad_in[0] = reel_mul(g, call->in[1]);
    if (call->needs_grad[1]) call->grad_in[1] = reel_mul(g, call->in[0]);
    call->grad_in[2] = g;
}

RL_OP(fma, .forward = fma_forward, .backward = fma_backward, .saves = {RL_B, RL_A});

reel_tensor reel_fma(reel_tensor a, reel_tensor b, reel_tensor c) {
    return RL_APPLY(fma, NULL, 1, a, b, c);
}

RL_UNARY_OP(neg, REEL_CAST_NONE, rl_arithmetic(RL_NEG, x, NULL, NULL), RL_NOTHING, reel_neg(g))

RL_UNARY_OP(abs, REEL_CAST_NONE, rl_arithmetic(RL_ABS, x, NULL, NULL), RL_X,
            reel_where(reel_gt(x, zero()), g, reel_where(reel_lt(x, zero()), reel_neg(g), zero())))

/* As in x^2, the integer makes bool i64. */
RL_UNARY_OP(square, REEL_CAST_F32,
            rl_arithmetic(RL_MUL, x, rl_in_dtype(x, rl_result_dtype(x, zero(), NULL)), NULL), RL_X,
            reel_mul(g, reel_add(x, x)))

RL_UNARY_OP(sqrt, REEL_CAST_NONE, rl_real(RL_SQRT, x, NULL), RL_Y, reel_div(g, reel_add(y, y)))

RL_UNARY_OP(rsqrt, REEL_CAST_F32,
            rl_round_for(x, reel_div(reel_scalar(1), reel_sqrt(rl_as_real(x)))), RL_Y,
            reel_mul(reel_mul(g, reel_scalar(-0.5)), reel_mul(y, reel_square(y))))

RL_UNARY_OP(exp, REEL_CAST_F32, rl_real(RL_EXP, x, NULL), RL_Y, reel_mul(g, y))

RL_UNARY_OP(log, REEL_CAST_F32, rl_real(RL_LOG, x, NULL), RL_X, reel_div(g, x))

RL_UNARY_OP(log1p, REEL_CAST_F32, rl_real(RL_LOG1P, x, NULL), RL_X,
            reel_div(g, reel_add(x, reel_scalar(1))))

RL_UNARY_OP(sin, REEL_CAST_NONE, rl_real(RL_SIN, x, NULL), RL_X, reel_mul(g, reel_cos(x)))

RL_UNARY_OP(cos, REEL_CAST_NONE, rl_real(RL_COS, x, NULL), RL_X, reel_mul(g, reel_neg(reel_sin(x))))

RL_UNARY_OP(tanh, REEL_CAST_NONE, rl_real(RL_TANH, x, NULL), RL_Y,
            reel_mul(g, reel_sub(reel_scalar(1), reel_square(y))))

RL_UNARY_OP(erf, REEL_CAST_NONE, rl_real(RL_ERF, x, NULL), RL_X,
            reel_mul(g, reel_mul(reel_scalar(M_2_SQRTPI), reel_exp(reel_neg(reel_square(x))))))

RL_UNARY_OP(floor, REEL_CAST_NONE,
            reel_dtype_is_float(reel_dtype_of(x)) ? rl_real(RL_FLOOR, x, NULL) : rl_copy(x),
            RL_NOTHING, reel_full_like(g, 0))

#define COMPARISON(NAME, OPCODE, LEFT, RIGHT)                               \
    static void NAME##_forward(reel_op_call *call) {                        \
        call->out[0] = rl_compare(OPCODE, call->in[LEFT], call->in[RIGHT]); \
    }                                                                       \
    RL_OP(NAME, .forward = NAME##_forward);                                 \
    reel_tensor reel_##NAME(reel_tensor a, reel_tensor b) { return RL_APPLY(NAME, NULL, 1, a, b); }

COMPARISON(eq, RL_EQ, 0, 1)
COMPARISON(ne, RL_NE, 0, 1)
COMPARISON(lt, RL_LT, 0, 1)
COMPARISON(le, RL_LE, 0, 1)
COMPARISON(gt, RL_LT, 1, 0)
COMPARISON(ge, RL_LE, 1, 0)

static void where_forward(reel_op_call *call) {
    call->out[0] = rl_choose(call->in[0], call->in[1], call->in[2]);
}

static void where_backward(reel_op_call *call) {
    reel_tensor condition = call->in[0], g = call->grad_out[0];
    if (call->needs_grad[1]) call->grad_in[1] = reel_where(condition, g, zero());
    if (call->needs_grad[2]) call->grad_in[2] = reel_where(condition, zero(), g);
}

RL_OP(where, .forward = where_forward, .backward = where_backward,
      .saves = {RL_NOTHING, REEL_IN(0), REEL_IN(0)});

reel_tensor reel_where(reel_tensor condition, reel_tensor a, reel_tensor b) {
    return RL_APPLY(where, NULL, 1, condition, a, b);
}
