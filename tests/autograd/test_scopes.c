/* The lifetime rule: scopes, retained objects, slots, and handles that name nothing. */
#include "tests/support/support.h"

TEST(closing_ends_what_the_scope_and_forgotten_inner_ones_own) {
    reel_tensor outside = VECTOR(1);
    reel_scope outer = reel_scope_open();
    reel_tensor first = VECTOR(2);
    reel_scope inner = reel_scope_open();
    reel_tensor second = VECTOR(3);
    assert_int_equal(reel_scope_close(outer), REEL_OK);
    assert_true(reel_is_live(outside) && !reel_is_live(first) && !reel_is_live(second));
    assert_int_equal(reel_scope_close(inner), REEL_ERROR_HANDLE);
    assert_error(REEL_ERROR_HANDLE, "closed already");
}

TEST(a_result_goes_up_one_scope) {
    reel_scope outer = reel_scope_open(), inner = reel_scope_open();
    reel_tensor x = VECTOR(1, 2), y = reel_scope_return(inner, reel_neg(x));
    assert_false(reel_is_live(x));
    assert_values(y, 0, -1, -2);
    assert_null(reel_scope_return(reel_scope_open(), NULL));
    reel_scope_close(outer);
    assert_false(reel_is_live(y));
}

TEST(a_returned_object_keeps_its_members) {
    reel_scope scope = reel_scope_open();
    reel_module layer = reel_nn_linear(2, 3), net = reel_sequential(layer);
    reel_scope_return_object(scope, net);
    assert_true(reel_is_live(layer));
    assert_int_equal(reel_numel(reel_forward(net, VECTOR(1, 2))), 3);
}

TEST(a_failed_scope_still_closes) {
    reel_scope scope = reel_scope_open();
    reel_tensor x = VECTOR(1);
    reel_no_grad();
    reel_fail(REEL_ERROR_IO, "stop");
    assert_false(reel_is_live(reel_scope_return(scope, x)));
    assert_true(!reel_is_live(x) && reel_is_grad_enabled());
    assert_error(REEL_ERROR_IO, "stop");
}

static reel_dtype product_dtype(void) { return reel_dtype_of(reel_matmul(VECTOR(1), VECTOR(1))); }

TEST(keep_only_keeps_the_settings_and_closing_restores_them) {
    reel_rng own = reel_current_rng();
    reel_scope scope = reel_scope_open();
    reel_rng other = reel_rng_new(1);
    reel_use_rng(other);
    reel_autocast(reel_amp_new(.dtype = REEL_BF16));
    reel_no_grad();
    reel_tensor dropped = VECTOR(1);
    reel_scope_open();
    reel_enable_grad();
    reel_tensor kept = reel_scope_keep_only(scope, VECTOR(2));
    assert_false(reel_is_live(dropped) || reel_is_grad_enabled());
    assert_values(kept, 0, 2);
    assert_ptr_equal(reel_current_rng(), other);
    assert_int_equal(product_dtype(), REEL_BF16);

    reel_scope_close(scope);
    assert_true(reel_is_grad_enabled() && !reel_is_live(kept) && !reel_is_live(other));
    assert_ptr_equal(reel_current_rng(), own);
    assert_int_equal(product_dtype(), REEL_F32);
}

TEST(retains_are_counted) {
    reel_scope scope = reel_scope_open();
    reel_tensor x = VECTOR(5);
    reel_release(x);
    assert_error(REEL_ERROR_HANDLE, "not retained");
    reel_retain(x);
    reel_retain(x);
    reel_scope_close(scope);
    reel_release(x);
    assert_values(x, 0, 5);
    reel_release(x);
    assert_false(reel_is_live(x));
    reel_retain(NULL);
    reel_release(NULL);
    assert_ok();
    reel_release(x);
    assert_error(REEL_ERROR_HANDLE, "stale");
}

TEST(a_slot_carries_one_tensor_between_scopes) {
    reel_slot slot = reel_slot_new();
    assert_null(reel_slot_get(slot));
    reel_tensor previous = NULL;
    for (int step = 0; step < 3; step++) {
        reel_scope scope = reel_scope_open();
        previous = reel_slot_get(slot);
        reel_slot_set(slot, previous ? reel_add(previous, previous) : VECTOR(1));
        assert_true(!previous || reel_is_live(previous));
        reel_scope_close(scope);
    }
    assert_false(reel_is_live(previous));
    reel_slot_set(slot, previous);
    assert_error(REEL_ERROR_HANDLE, "stale");
    assert_values(reel_slot_get(slot), 0, 4);
    reel_slot_set(slot, NULL);
    assert_null(reel_slot_get(slot));
}

TEST(a_bad_handle_says_what_is_wrong_with_it) {
    reel_scope scope = reel_scope_open();
    reel_tensor stale = reel_scalar(1);
    reel_scope_close(scope);
    assert_ptr_not_equal(reel_scalar(2), stale); /* which takes over its place */
    reel_neg(stale);
    assert_error(REEL_ERROR_HANDLE, "neg: ", "stale tensor", "reel_scope_return");
    reel_neg(NULL);
    assert_error(REEL_ERROR_HANDLE, "tensor handle is NULL");
    reel_neg((reel_tensor)reel_slot_new());
    assert_error(REEL_ERROR_HANDLE, "expected a tensor", "got a slot");
    assert_false(reel_is_live(NULL) || reel_is_live(&scope));
}

static reel_tensor close_the_callers_scope(void *scope, reel_tensor x) {
    reel_scope_close(*(reel_scope *)scope);
    return x;
}

TEST(a_module_cannot_close_its_callers_scope) {
    reel_scope scope = reel_scope_open();
    reel_tensor x = VECTOR(1);
    reel_forward(
        reel_module_new("Closer", &scope, sizeof scope, .forward = close_the_callers_scope), x);
    assert_error(REEL_ERROR_HANDLE, "not open here");
    assert_true(reel_is_live(x));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(closing_ends_what_the_scope_and_forgotten_inner_ones_own),
        CASE(a_result_goes_up_one_scope),
        CASE(a_returned_object_keeps_its_members),
        CASE(a_failed_scope_still_closes),
        CASE(keep_only_keeps_the_settings_and_closing_restores_them),
        CASE(retains_are_counted),
        CASE(a_slot_carries_one_tensor_between_scopes),
        CASE(a_bad_handle_says_what_is_wrong_with_it),
        CASE(a_module_cannot_close_its_callers_scope),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
