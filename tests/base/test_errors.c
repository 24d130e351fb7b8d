/* Sticky errors: what is recorded, who hears of it, and what later calls do. */
#include "tests/support/support.h"

#include <pthread.h>
#include <string.h>

static void count_errors(void *count, reel_log_level level, const char *message) {
    *(int *)count += level == REEL_LOG_ERROR && strcmp(message, reel_error_message()) == 0;
}

static reel_tensor bad_sum(void) { return reel_add(VECTOR(1, 2), VECTOR(1, 2, 3)); }

TEST(the_first_error_wins_and_is_logged_once) {
    static int logged;
    reel_set_logger(count_errors, &logged);
    reel_fail(REEL_ERROR_IO, "disk %d", 7);
    reel_fail(REEL_ERROR_SHAPE, "later");
    reel_exp(NULL);
    assert_int_equal(logged, 1);
    assert_string_equal(reel_error_message(), "disk 7");
    assert_error(REEL_ERROR_IO, "disk 7");
    assert_string_equal(reel_error_message(), "");
    bad_sum();
    assert_int_equal(logged, 2);
    assert_error(REEL_ERROR_SHAPE, "add: ", "[2]", "[3]");
}

TEST(failing_with_ok_is_still_an_error) {
    reel_fail(REEL_OK, "odd");
    assert_error(REEL_ERROR_ARGUMENT, "odd");
}

TEST(a_long_message_is_cut) {
    reel_fail(REEL_ERROR_IO, "begins%9000s", "ends");
    assert_in_range(strlen(reel_error_message()), 1000, 8000);
    assert_error(REEL_ERROR_IO, "begins");
}

TEST(the_message_names_the_op_and_the_module_path) {
    reel_module net =
        reel_sequential(reel_nn_tanh(), reel_sequential(NULL, NULL, reel_nn_linear(3, 2)));
    reel_forward(net, VECTOR(1, 2));
    assert_error(REEL_ERROR_SHAPE, "linear: ", "[2]", "[2, 3]", "(in module 1.2)");
    reel_fail(REEL_ERROR_IO, "outside");
    assert_string_equal(reel_error_message(), "outside");
    reel_clear_error();
}

TEST(an_invalid_handle_is_passed_along) {
    reel_tensor good = VECTOR(1, 2), bad = bad_sum();
    assert_non_null(bad);
    assert_false(reel_is_live(bad));
    assert_ptr_equal(reel_exp(bad), bad);
    assert_ptr_equal(reel_exp(good), bad);
    assert_ptr_equal(reel_nn_linear(2, 2), bad);
    assert_true(isnan(reel_item(bad)));
    assert_error(REEL_ERROR_SHAPE, "add: ");
    reel_exp(bad);
    assert_error(REEL_ERROR_HANDLE, "exp: ", "the call that made it failed");
}

TEST(while_an_error_stands_queries_answer_and_nothing_is_written) {
    reel_tensor x = VECTOR(1, 2), other = VECTOR(3, 4);
    bad_sum();
    assert_int_equal(reel_size(x, 0), 2);
    assert_int_equal(reel_assign(x, other), REEL_ERROR_SHAPE);
    assert_int_equal(reel_copy_in(x, (float[]){5, 6}, REEL_F32, NULL), REEL_ERROR_SHAPE);
    reel_clear_error();
    assert_values(x, 0, 1, 2);
}

static void *fail_elsewhere(void *statuses) {
    ((reel_status *)statuses)[0] = reel_error_status();
    reel_zeros(REEL_SHAPE(-1), REEL_F32);
    ((reel_status *)statuses)[1] = reel_error_status();
    return NULL;
}

TEST(each_thread_has_its_own_error) {
    reel_status statuses[2];
    pthread_t thread;
    reel_fail(REEL_ERROR_IO, "here");
    assert_int_equal(pthread_create(&thread, NULL, fail_elsewhere, statuses), 0);
    pthread_join(thread, NULL);
    assert_int_equal(statuses[0], REEL_OK);
    assert_int_equal(statuses[1], REEL_ERROR_SHAPE);
    assert_error(REEL_ERROR_IO, "here");
}

TEST(sizes_that_overflow_are_refused) {
    const int64_t big = INT64_C(1) << 32;
    reel_zeros(REEL_SHAPE(big, big), REEL_U8); /* 2^64 wraps to 0 */
    assert_error(REEL_ERROR_MEMORY, "overflows", "[4294967296, 4294967296]");
    reel_rand(REEL_SHAPE(INT64_C(1) << 61), REEL_F64); /* and so do these bytes */
    assert_error(REEL_ERROR_MEMORY, "overflows");
    reel_zeros(REEL_SHAPE(0, INT64_MAX, INT64_MAX), REEL_F32);
    assert_error(REEL_ERROR_MEMORY, "overflows");
    reel_add(reel_ones(REEL_SHAPE(big, 1), REEL_F32), reel_ones(REEL_SHAPE(big), REEL_F32));
    assert_error(REEL_ERROR_MEMORY, "add: ", "overflows");
    reel_nn_linear(big, big);
    assert_error(REEL_ERROR_MEMORY, "Linear: ", "overflows");
}

TEST(bad_shapes_and_dtypes_are_refused) {
    reel_zeros(REEL_SHAPE(2, -1), REEL_F32);
    assert_error(REEL_ERROR_SHAPE, "[2, -1]", "negative");
    reel_zeros((reel_shape){.rank = REEL_MAX_RANK + 1}, REEL_F32);
    assert_error(REEL_ERROR_SHAPE, "0 to 8 axes");
    reel_zeros(REEL_SHAPE(2), REEL_AUTO);
    assert_error(REEL_ERROR_DTYPE, "not an element type");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(the_first_error_wins_and_is_logged_once),
        CASE(failing_with_ok_is_still_an_error),
        CASE(a_long_message_is_cut),
        CASE(the_message_names_the_op_and_the_module_path),
        CASE(an_invalid_handle_is_passed_along),
        CASE(while_an_error_stands_queries_answer_and_nothing_is_written),
        CASE(each_thread_has_its_own_error),
        CASE(sizes_that_overflow_are_refused),
        CASE(bad_shapes_and_dtypes_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
