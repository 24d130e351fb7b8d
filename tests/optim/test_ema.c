/* The moving average of weights, and assigning one list to another. */
#include "tests/optim/bowl.h"

static void set(reel_tensor x, double value) { reel_assign(reel_detach(x), reel_scalar(value)); }

TEST(a_half_precision_weight_has_an_f32_average_and_comes_back_whole) {
    reel_tensor w = TENSOR(REEL_BF16, REEL_SHAPE(1), 1);
    reel_ema ema = reel_ema_new(only(w), .decay = 1 - 0x1p-10);
    reel_freeze(reel_ema_average(ema)); /* which makes them leaves */
    reel_ema_update(ema);
    set(w, 2);
    reel_ema_update(ema);
    reel_ema_swap(ema);
    assert_values(w, 0, 1);
    reel_ema_swap(ema);
    assert_values(w, 0, 2);
    assert_values(reel_params_get(reel_ema_average(ema), "w"), 0, 1 + 0x1p-10);
}

TEST(integer_buffers_are_copied_and_masks_stay) {
    reel_params buffers = reel_params_new();
    reel_tensor count = reel_zeros(REEL_NO_DIMS, REEL_I64), mask = VECTOR(0, -INFINITY);
    reel_params_add(buffers, "count", count);
    reel_params_add(buffers, "mask", mask);
    reel_ema ema = reel_ema_new(bowl(), .buffers = buffers);
    for (int step = 1; step <= 3; step++) {
        set(count, step);
        reel_ema_update(ema);
    }
    set(count, 9);
    reel_ema_swap(ema);
    assert_values(count, 0, 3);
    assert_values(reel_eq(mask, VECTOR(0, -INFINITY)), 0, 1, 1);
}

TEST(training_goes_on_after_a_swap_and_back) {
    reel_optim sgd = reel_sgd(bowl(), .lr = 0.1);
    reel_ema ema = reel_ema_new(reel_optim_params(sgd));
    reel_tensor w = descend(sgd);
    reel_ema_swap(ema);
    assert_values(w, 0, 1, -2, 3);
    reel_ema_update(ema);
    assert_error(REEL_ERROR_ARGUMENT, "call reel_ema_swap again");
    reel_ema_swap(ema);
    reel_optim unbroken = reel_sgd(bowl(), .lr = 0.1);
    descend(unbroken);
    assert_same_bits(descend(sgd), descend(unbroken));
}

/* Calls `change` with more and more memory. Until it succeeds, both of `watched` stay at 1. */
static void ration(reel_status (*change)(reel_ema), reel_ema ema, reel_params watched) {
    size_t room = 0;
    for (;; room += 64) {
        reel_set_memory_limit(REEL_CPU, reel_memory(REEL_CPU, REEL_MEMORY_LIVE) + room);
        reel_status status = change(ema);
        reel_set_memory_limit(REEL_CPU, SIZE_MAX);
        if (status == REEL_OK) break;
        assert_error(REEL_ERROR_MEMORY, "out of");
        for (int i = 0; i < 2; i++) assert_values(reel_params_at(watched, i), 0, 1);
    }
    assert_true(room > 64);
}

TEST(an_update_or_a_swap_is_all_or_nothing) {
    reel_tensor a = VECTOR(1), b = VECTOR(1);
    reel_params params = only(a);
    reel_params_add(params, "b", b);
    reel_ema ema = reel_ema_new(params, .decay = 0.5);
    set(a, 3);
    set(b, 5);
    ration(reel_ema_update, ema, reel_ema_average(ema));
    set(a, 1);
    set(b, 1);
    ration(reel_ema_swap, ema, params);
    assert_values(a, 0, 3);
    assert_values(b, 0, 5);
}

TEST(lists_are_assigned_by_name_and_at_once) {
    reel_tensor a = VECTOR(1), b = TENSOR(REEL_F64, REEL_SHAPE(1), 2);
    reel_params params = only(a), crossed = only(b), short_of_b = only(VECTOR(7));
    reel_params_add(params, "b", b);
    reel_params_add(crossed, "b", a);
    reel_params_assign(params, crossed);
    reel_params_assign(params, short_of_b);
    assert_error(REEL_ERROR_ARGUMENT, "no parameter is named 'b'");
    reel_params_add(short_of_b, "b", VECTOR(8, 9));
    reel_params_assign(params, short_of_b);
    assert_error(REEL_ERROR_SHAPE, "'b' has shape [1]", "[2]");
    assert_values(a, 0, 2);
    assert_values(b, 0, 1);
    reel_params recorded = reel_params_new();
    reel_params_add(recorded, "w", reel_square(a));
    reel_params_assign(recorded, params);
    assert_error(REEL_ERROR_GRADIENT, "'w' is the result of square");
}

TEST(bad_options_are_named) {
    reel_ema_new(bowl(), .decay = 1.5);
    assert_error(REEL_ERROR_ARGUMENT, "decay");
    reel_ema_new(bowl(), .warmup_gamma = 0);
    assert_error(REEL_ERROR_ARGUMENT, "warmup_gamma");
    reel_ema_new(bowl(), .update_after_step = -1);
    assert_error(REEL_ERROR_ARGUMENT, "update_after_step");
    reel_ema_new(reel_params_new());
    assert_error(REEL_ERROR_ARGUMENT, "at least one parameter");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_half_precision_weight_has_an_f32_average_and_comes_back_whole),
        CASE(integer_buffers_are_copied_and_masks_stay),
        CASE(training_goes_on_after_a_swap_and_back),
        CASE(an_update_or_a_swap_is_all_or_nothing),
        CASE(lists_are_assigned_by_name_and_at_once),
        CASE(bad_options_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
