/* Ops that a user defines. */
#include "tests/support/support.h"

#define LEAF(...) reel_set_requires_grad(VECTOR(__VA_ARGS__), true)

/* (a, b) to (factor * a * b, exp(a)). */
static void pair_forward(reel_op_call *call) {
    call->out[0] =
        reel_mul(reel_mul(call->in[0], call->in[1]), reel_scalar(*(const double *)call->attrs));
    call->out[1] = reel_exp(call->in[0]);
}

static bool rule_saw_b;

static void pair_backward(reel_op_call *call) {
    reel_tensor g = reel_mul(call->grad_out[0], reel_scalar(*(const double *)call->attrs));
    rule_saw_b = call->in[1] != NULL;
    if (call->needs_grad[0])
        call->grad_in[0] = reel_fma(g, call->in[1], reel_mul(call->grad_out[1], call->out[1]));
    if (call->needs_grad[1]) call->grad_in[1] = reel_mul(g, call->in[0]);
}

static const reel_op pair_op = {sizeof(reel_op),
                                "pair",
                                pair_forward,
                                pair_backward,
                                .attrs_size = sizeof(double),
                                .saves = {REEL_IN(1) | REEL_OUT(1), REEL_IN(0)}};

TEST(several_outputs_share_one_rule) {
    reel_tensor in[] = {LEAF(0, 1), LEAF(5)}, out[2];
    double factor = 2;
    reel_apply_many(&pair_op, &factor, in, 2, out, 2);
    factor = 0; /* the tape has its own copy */
    reel_backward(reel_add(out[0], out[1]), .gradient = VECTOR(1, 1));
    assert_values(out[0], factor, 0, 10);
    assert_values(reel_grad(in[0]), 1e-5, 11, 10 + M_E);
    assert_values(reel_grad(in[1]), 0, 2);
}

TEST(an_unused_output_has_a_gradient_of_zeros) {
    reel_tensor in[] = {LEAF(0), LEAF(5)}, out[2];
    reel_apply_many(&pair_op, &(double){2}, in, 2, out, 2);
    reel_backward(out[1]);
    assert_values(reel_grad(in[0]), 0, 1);
    assert_true(rule_saw_b);
}

TEST(only_what_a_wanted_gradient_needs_is_saved) {
    reel_tensor in[] = {VECTOR(3), LEAF(5)}, out[2];
    reel_apply_many(&pair_op, &(double){2}, in, 2, out, 2);
    reel_backward(out[0]);
    assert_values(reel_grad(in[1]), 0, 6);
    assert_false(rule_saw_b);
}

static void identity(reel_op_call *call) { call->out[0] = call->in[0]; }
static void do_nothing(reel_op_call *call) { (void)call; }
static void give_three(reel_op_call *call) { call->grad_in[0] = VECTOR(1, 2, 3); }

static reel_tensor kept;

static void keep_slope(reel_op_call *call) {
    identity(call);
    call->keep = kept = VECTOR(7);
}

static void give_kept(reel_op_call *call) { call->grad_in[0] = (reel_tensor)call->keep; }

TEST(a_kept_object_lives_until_backward) {
    static const reel_op op = {sizeof op, "keeper", keep_slope, give_kept};
    reel_tensor x = LEAF(1), y = reel_apply(&op, NULL, &x, 1);
    assert_true(y != x && reel_is_live(kept));
    reel_backward(y);
    assert_false(reel_is_live(kept));
    assert_values(reel_grad(x), 0, 7);
}

TEST(optional_inputs_and_outputs_without_gradients) {
    static const reel_op op = {sizeof op, "stop", identity, .optional = REEL_IN(1),
                               .no_grad = REEL_OUT(0)};
    assert_false(reel_requires_grad(reel_apply(&op, NULL, (reel_tensor[]){LEAF(1), NULL}, 2)));
    assert_ok();
    reel_apply(&op, NULL, (reel_tensor[]){NULL, NULL}, 2);
    assert_error(REEL_ERROR_HANDLE, "stop: ", "NULL");
}

static void run_both_ways(const reel_op *op) {
    reel_tensor x = LEAF(1, 2);
    reel_backward(reel_apply(op, NULL, &x, 1), .gradient = VECTOR(1, 1));
}

TEST(a_faulty_definition_is_named) {
    static const reel_op ops[] = {
        {0, "unsized", identity},
        {sizeof(reel_op), "idle", do_nothing},
        {sizeof(reel_op), "one_way", identity},
        {sizeof(reel_op), "silent", identity, do_nothing},
        {sizeof(reel_op), "misshapen", identity, give_three},
    };
    run_both_ways(&ops[0]);
    assert_error(REEL_ERROR_ARGUMENT, "sizeof(reel_op)");
    run_both_ways(&ops[1]);
    assert_error(REEL_ERROR_ARGUMENT, "idle: ", "did not set output 0");
    run_both_ways(&ops[2]);
    assert_error(REEL_ERROR_GRADIENT, "one_way has no gradient rule");
    run_both_ways(&ops[3]);
    assert_error(REEL_ERROR_GRADIENT, "gradient of silent: ", "no gradient for input 0");
    run_both_ways(&ops[4]);
    assert_error(REEL_ERROR_GRADIENT, "gradient of misshapen: ", "[3]", "[2]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(several_outputs_share_one_rule),
        CASE(an_unused_output_has_a_gradient_of_zeros),
        CASE(only_what_a_wanted_gradient_needs_is_saved),
        CASE(a_kept_object_lives_until_backward),
        CASE(optional_inputs_and_outputs_without_gradients),
        CASE(a_faulty_definition_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
