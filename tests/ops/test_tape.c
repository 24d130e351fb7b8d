/* Ways in which tapes have gone wrong, whichever kernels run the ops. */
#include "tests/ops/place.h"

static reel_tensor leaf(reel_tensor x) { return reel_set_requires_grad(x, true); }

static reel_tensor total(reel_tensor x) { return reel_sum(x, REEL_ALL_AXES, false); }

TEST(changing_a_saved_tensor_through_a_view_is_an_error) {
    reel_tensor x = VECTOR(1, 2), w = leaf(VECTOR(3, 4)), y = reel_mul(x, w);
    reel_assign(reel_select(x, 0, 1), reel_scalar(9));
    assert_values(y, 0, 3, 8);
    reel_backward(total(y));
    assert_error(REEL_ERROR_GRADIENT, "mul", "changed");
}

TEST(backward_through_a_freed_tape_says_how_to_keep_it) {
    reel_tensor x = leaf(VECTOR(3)), y = total(reel_square(x));
    reel_backward(y, .retain_graph = true);
    reel_backward(y);
    assert_values(reel_grad(x), 0, 12);
    reel_backward(y);
    assert_error(REEL_ERROR_GRADIENT, "retain_graph");
}

TEST(a_chain_of_a_million_ops_needs_no_deep_stack) {
    reel_tensor x = leaf(VECTOR(3)), y = x;
    reel_scope scope = reel_scope_open();
    for (int i = 0; i < 1000000; i++) y = reel_scope_keep_only(scope, reel_neg(y));
    reel_backward(y, .retain_graph = true);
    reel_scope_close(scope);
    assert_values(reel_grad(x), 0, 1);
}

TEST(forward_without_backward_leaves_memory_flat) {
    reel_tensor w = leaf(reel_randn(REEL_SHAPE(8, 8), REEL_F32));
    size_t before = reel_memory(test_device(), REEL_MEMORY_LIVE);
    for (int i = 0; i < 100; i++) {
        reel_scope step = reel_scope_open();
        reel_item(total(reel_tanh(reel_matmul(w, w))));
        reel_scope_close(step);
        assert_int_equal(reel_memory(test_device(), REEL_MEMORY_LIVE), before);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DEVICE_CASE(changing_a_saved_tensor_through_a_view_is_an_error),
        DEVICE_CASE(backward_through_a_freed_tape_says_how_to_keep_it),
        DEVICE_CASE(a_chain_of_a_million_ops_needs_no_deep_stack),
        DEVICE_CASE(forward_without_backward_leaves_memory_flat),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
