/* The tape and the backward pass. Expected gradients are worked out by hand. */
#include "tests/support/support.h"

#define LEAF(...) reel_set_requires_grad(VECTOR(__VA_ARGS__), true)

static reel_tensor total(reel_tensor x) { return reel_sum(x, REEL_ALL_AXES, false); }
static reel_tensor times(reel_tensor x, double factor) { return reel_mul(x, reel_scalar(factor)); }

TEST(gradients_add_up_over_paths_and_passes) {
    reel_tensor x = LEAF(1, 2), square = reel_square(x);
    assert_null(reel_grad(x));
    reel_backward(total(reel_add(reel_mul(square, x), square))); /* 3x^2 + 2x */
    reel_tensor first = reel_grad(x);
    reel_backward(x, .gradient = VECTOR(10, 20));
    assert_values(first, 0, 5, 16);
    assert_values(reel_grad(x), 0, 15, 36);
    reel_set_grad(x, VECTOR(7, 8));
    assert_values(reel_grad(x), 0, 7, 8);
    reel_set_grad(x, NULL);
    assert_null(reel_grad(x));
}

TEST(the_engine_undoes_broadcasting) {
    reel_tensor m = reel_set_requires_grad(TENSOR(REEL_F32, REEL_SHAPE(2, 1), 4, 5), true);
    reel_backward(total(reel_mul(reel_ones(REEL_SHAPE(2, 3), REEL_F64), m)));
    assert_same_bits(reel_grad(m), TENSOR(REEL_F32, REEL_SHAPE(2, 1), 3, 3));
}

TEST(a_matrix_times_itself_gets_both_gradients) {
    reel_tensor w = reel_set_requires_grad(TENSOR(REEL_F32, REEL_SHAPE(2, 2), 1, 2, 3, 4), true);
    reel_backward(total(reel_matmul(w, w))); /* at [i][j]: the sums of row j and of column i */
    assert_values(reel_grad(w), 0, 7, 11, 9, 13);
}

TEST(no_grad_and_detach_cut_the_tape) {
    reel_tensor x = LEAF(3);
    reel_scope scope = reel_scope_open();
    reel_no_grad();
    reel_tensor unrecorded = reel_scope_return(scope, reel_square(x));
    assert_false(reel_requires_grad(unrecorded) || reel_requires_grad(reel_detach(x)));
    reel_backward(unrecorded);
    assert_error(REEL_ERROR_GRADIENT, "reel_no_grad");
    reel_backward(reel_mul(x, reel_add(unrecorded, reel_detach(x))));
    assert_values(reel_grad(x), 0, 12);
}

TEST(misuse_is_explained) {
    reel_tensor x = LEAF(1, 2), y = reel_neg(x);
    reel_backward(y);
    assert_error(REEL_ERROR_SHAPE, "[2]", ".gradient");
    reel_backward(y, .gradient = VECTOR(1));
    assert_error(REEL_ERROR_SHAPE, "[2]", "[1]");
    reel_backward(total(y), .count = -2);
    assert_error(REEL_ERROR_ARGUMENT, ".count");
    reel_grad(y);
    assert_error(REEL_ERROR_GRADIENT, "only a leaf", "neg");
    reel_set_requires_grad(y, false);
    assert_error(REEL_ERROR_GRADIENT, "not a leaf");
    reel_set_requires_grad(reel_arange(2, REEL_I32), true);
    assert_error(REEL_ERROR_DTYPE, "i32");
    reel_set_grad(x, VECTOR(1));
    assert_error(REEL_ERROR_SHAPE, "[1]", "[2]");
    assert_null(reel_grad(x));
}

TEST(a_saved_value_that_was_changed_names_its_op) {
    reel_tensor x = VECTOR(1, 2), w = LEAF(3, 4), bias = LEAF(0);
    reel_tensor loss = reel_add(total(reel_mul(x, w)), bias);
    reel_assign(reel_select(x, 0, 1), reel_scalar(9));
    reel_backward(loss);
    assert_error(REEL_ERROR_GRADIENT, "input 0 of mul", "changed in place");
    assert_true(!reel_grad(w) && !reel_grad(bias));
}

TEST(a_value_that_was_not_saved_may_change) {
    reel_tensor x = VECTOR(1, 2), w = LEAF(3, 4), loss = total(reel_mul(x, w));
    reel_assign(reel_detach(w), reel_scalar(0));
    reel_backward(loss);
    assert_values(reel_grad(w), 0, 1, 2);
}

TEST(backward_twice_needs_keep_graph) {
    reel_tensor x = LEAF(3), loss = reel_square(x);
    reel_backward(loss, .retain_graph = true);
    reel_backward(loss);
    reel_backward(loss);
    assert_error(REEL_ERROR_GRADIENT, "square", ".retain_graph");
    assert_values(reel_grad(x), 0, 12);
}

TEST(only_the_listed_leaves_get_gradients) {
    reel_tensor a = LEAF(2), b = LEAF(3);
    reel_params params = reel_params_new();
    reel_params_add(params, "a", a);
    reel_backward(reel_mul(a, b), .only = params);
    assert_values(reel_grad(a), 0, 3);
    reel_backward(reel_neg(b), .only = params);
    assert_error(REEL_ERROR_GRADIENT, "none of the parameters");
    assert_null(reel_grad(b));
}

TEST(counted_passes_give_the_mean_over_all_samples) {
    reel_tensor x = LEAF(1);
    reel_backward(times(x, NAN), .count = 0); /* the mean over no samples */
    reel_backward(times(x, 4), .count = 1);
    reel_backward(times(x, NAN), .count = 0);
    reel_backward(times(x, 0), .count = 3);
    assert_values(reel_grad(x), 0, 1);
    reel_set_grad(x, NULL);
    reel_backward(times(x, 5), .count = 2);
    assert_values(reel_grad(x), 0, 5);
}

static reel_tensor add_one(void *context, reel_tensor gradient) {
    (void)context;
    return reel_add(gradient, reel_integer(1));
}

static reel_tensor append_digit(void *seen, reel_tensor gradient) {
    *(double *)seen = 10 * *(double *)seen + reel_item(gradient);
    return NULL;
}

TEST(hooks_see_the_whole_gradient_once_and_in_order) {
    reel_tensor x = LEAF(1), y = times(x, 2);
    double at_y = 0, at_x = 0;
    reel_on_grad(y, append_digit, &at_y);
    int64_t adding = reel_on_grad(y, add_one, NULL);
    reel_on_grad(y, append_digit, &at_y);
    reel_on_grad(x, append_digit, &at_x);
    reel_backward(reel_add(y, y), .retain_graph = true);
    assert_true(at_y == 23 && at_x == 6);
    reel_remove_grad_hook(y, adding);
    reel_backward(reel_add(y, y));
    assert_true(at_y == 2322 && at_x == 64);
    assert_values(reel_grad(x), 0, 10);
    reel_remove_grad_hook(y, adding);
    assert_error(REEL_ERROR_ARGUMENT, "no hook");
    assert_int_equal(reel_on_grad(VECTOR(1), add_one, NULL), 0);
    assert_error(REEL_ERROR_GRADIENT, "requires a gradient");
}

/* Its context may be about to go out of scope. */
TEST(a_hook_is_removed_even_while_an_error_stands) {
    reel_tensor x = LEAF(1);
    int64_t hook = reel_on_grad(x, add_one, NULL);
    reel_fail(REEL_ERROR_IO, "stop");
    reel_remove_grad_hook(x, hook);
    reel_clear_error();
    reel_backward(x);
    assert_values(reel_grad(x), 0, 1);
}

TEST(a_chain_of_a_million_ops_runs_backward_and_is_freed) {
    reel_tensor x = LEAF(2), y = x;
    reel_scope scope = reel_scope_open();
    for (int i = 0; i < 1000001; i++) y = reel_scope_keep_only(scope, reel_neg(y));
    reel_backward(y);
    assert_values(y, 0, -2);
    reel_scope_close(scope);
    assert_values(reel_grad(x), 0, -1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(gradients_add_up_over_paths_and_passes),
        CASE(the_engine_undoes_broadcasting),
        CASE(a_matrix_times_itself_gets_both_gradients),
        CASE(no_grad_and_detach_cut_the_tape),
        CASE(misuse_is_explained),
        CASE(a_saved_value_that_was_changed_names_its_op),
        CASE(a_value_that_was_not_saved_may_change),
        CASE(backward_twice_needs_keep_graph),
        CASE(only_the_listed_leaves_get_gradients),
        CASE(counted_passes_give_the_mean_over_all_samples),
        CASE(hooks_see_the_whole_gradient_once_and_in_order),
        CASE(a_hook_is_removed_even_while_an_error_stands),
        CASE(a_chain_of_a_million_ops_runs_backward_and_is_freed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
