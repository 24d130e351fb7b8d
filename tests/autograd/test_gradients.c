/* Gradients that are handed back, gradients of gradients, and the gradient checker. */
#include "tests/support/support.h"

static reel_tensor variable(double value) {
    return reel_set_requires_grad(reel_full(REEL_NO_DIMS, value, REEL_F64), true);
}

TEST(any_tensor_can_be_asked_for_and_leaves_gather_nothing) {
    reel_tensor x = variable(3), w = variable(2), h = reel_mul(x, w),
                y = reel_mul(reel_square(h), x);
    reel_tensor wanted[] = {h, x, y, x}, found[4];
    reel_gradients(y, wanted, 4, found);
    assert_values(reel_stack(found, 4, 0), 0, 36, 108, 1, 108); /* y = h^2 x = w^2 x^3 */
    assert_null(reel_grad(x));
    assert_null(reel_grad(w));
}

TEST(a_weight_that_has_gathered_a_gradient_keeps_it) {
    reel_tensor w = reel_set_requires_grad(TENSOR(REEL_F32, REEL_SHAPE(1, 2), 1, 1), true);
    reel_tensor first = reel_gradient(reel_linear(VECTOR(1, 2), w, NULL), w);
    reel_backward(reel_linear(VECTOR(3, 4), w, NULL));
    assert_values(reel_gradient(reel_linear(VECTOR(5, 6), w, NULL), w), 0, 5, 6);
    assert_values(first, 0, 1, 2);
    assert_values(reel_grad(w), 0, 3, 4);
}

TEST(the_pass_stops_where_it_has_what_it_wants) {
    reel_tensor x = variable(3), h = reel_square(x);
    assert_values(reel_gradient(reel_square(h), h), 0, 18);
    assert_values(reel_gradient(h, x), 0, 6); /* so the first square has not been freed */
}

TEST(derivatives_of_any_order) {
    reel_tensor x = variable(2), y = reel_mul(reel_square(x), reel_square(x));
    static const double expected[] = {32, 48, 48, 24};
    for (int order = 0; order < 4; order++) {
        y = reel_gradient(y, x, .create_graph = true);
        assert_values(y, 0, expected[order]);
    }
}

/* The penalty (dy/dx)^2 of y = tanh(w x), by w, at w = 0.5 and x = 1. */
TEST(a_gradient_penalty_trains_the_weights_under_autocast_and_scaling) {
    reel_tensor w = reel_set_requires_grad(TENSOR(REEL_F32, REEL_SHAPE(1, 1), 0.5), true);
    reel_tensor x = reel_set_requires_grad(VECTOR(1), true);
    reel_amp amp = reel_amp_new(.dtype = REEL_F16, .init_scale = 128);
    reel_autocast(amp);
    reel_amp_backward(amp, reel_square(reel_gradient(reel_tanh(reel_linear(x, w, NULL)), x,
                                                     .create_graph = true)));
    double t = tanh(0.5), slope = 1 - t * t;
    assert_values(reel_grad(w), 8 * 0x1p-11, slope * (slope - t * slope));
}

TEST(what_cannot_have_a_gradient_is_named) {
    reel_tensor x = variable(1), other = variable(2);
    reel_gradient(reel_exp(x), other);
    assert_error(REEL_ERROR_GRADIENT, "does not depend on tensor 0", "allow_unused");
    assert_null(reel_gradient(reel_exp(x), other, .allow_unused = true));
    reel_gradient(reel_exp(x), reel_detach(x));
    assert_error(REEL_ERROR_GRADIENT, "tensor 0 requires none");
    reel_gradient(reel_gradient(reel_exp(x), x), x);
    assert_error(REEL_ERROR_GRADIENT, "requires no gradient");
    reel_gradients(x, NULL, 1, &other);
    assert_error(REEL_ERROR_ARGUMENT, "at least one tensor");
}

/* x^3 of a single value, by rules that leave the tape. */
static void cube_forward(reel_op_call *call) {
    call->out[0] = reel_full_like(call->in[0], pow(reel_item(call->in[0]), 3));
}

static void cube_backward(reel_op_call *call) {
    call->grad_in[0] = reel_mul(call->grad_out[0], reel_scalar(3 * pow(reel_item(call->in[0]), 2)));
}

static void cube_twin(reel_op_call *call) {
    call->grad_in[0] =
        reel_mul(call->grad_out[0], reel_mul(reel_square(call->in[0]), reel_scalar(3)));
}

static void cutting_twin(reel_op_call *call) {
    call->grad_in[0] = reel_mul(call->grad_out[0],
                                reel_mul(reel_square(reel_detach(call->in[0])), reel_scalar(3)));
}

static void wrong_backward(reel_op_call *call) { call->grad_in[0] = call->grad_out[0]; }

static reel_tensor cube(void *op, const reel_tensor *in) { return reel_apply(op, NULL, in, 1); }

TEST(the_checker_tells_right_rules_from_wrong_ones) {
    reel_op op = {sizeof op, "cube", cube_forward, cube_backward, .saves = {REEL_IN(0)}};
    reel_tensor x = variable(2);
    assert_int_equal(reel_check_gradients(cube, &op, &x, 1), REEL_OK);
    reel_check_gradients(cube, &op, &x, 1, .second_order = true);
    assert_error(REEL_ERROR_GRADIENT, "cube", ".twin");
    op.twin = cube_twin;
    assert_int_equal(reel_check_gradients(cube, &op, &x, 1, .second_order = true), REEL_OK);
    op.twin = cutting_twin;
    reel_check_gradients(cube, &op, &x, 1, .second_order = true);
    assert_error(REEL_ERROR_GRADIENT, "of the gradients", "is 0 by the rules");
    op.backward = wrong_backward;
    reel_check_gradients(cube, &op, &x, 1);
    assert_error(REEL_ERROR_GRADIENT, "element 0 of input 0 is 1 by the rules, but 12");
    assert_values(x, 0, 2);
    assert_null(reel_grad(x));

    x = reel_set_requires_grad(VECTOR(2), true);
    reel_check_gradients(cube, &op, &x, 1);
    assert_error(REEL_ERROR_DTYPE, "need f64", "input 0 is f32");
}

static reel_tensor dropped_attention(void *context, const reel_tensor *in) {
    (void)context;
    return reel_attention(in[0], in[1], in[1], .mask = in[2], .dropout = 0.4);
}

TEST(the_checker_repeats_random_numbers) {
    reel_tensor in[] = {reel_randn(REEL_SHAPE(3, 2), REEL_F64),
                        reel_transpose(reel_randn(REEL_SHAPE(2, 5), REEL_F64), 0, 1), NULL};
    for (int i = 0; i < 2; i++) reel_set_requires_grad(in[i], true);
    assert_int_equal(reel_check_gradients(dropped_attention, NULL, in, 3, .second_order = true),
                     REEL_OK);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(any_tensor_can_be_asked_for_and_leaves_gather_nothing),
        CASE(a_weight_that_has_gathered_a_gradient_keeps_it),
        CASE(the_pass_stops_where_it_has_what_it_wants),
        CASE(derivatives_of_any_order),
        CASE(a_gradient_penalty_trains_the_weights_under_autocast_and_scaling),
        CASE(what_cannot_have_a_gradient_is_named),
        CASE(the_checker_tells_right_rules_from_wrong_ones),
        CASE(the_checker_repeats_random_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
