/* Making, copying, overwriting and printing tensors. */
#include "tests/support/support.h"

#include <stdlib.h>

static reel_tensor counting(int64_t rows, int64_t columns) {
    return reel_reshape(reel_arange(rows * columns, REEL_F32), REEL_SHAPE(rows, columns));
}

TEST(a_tensor_tells_its_facts) {
    reel_tensor x = reel_full_like(reel_transpose(counting(2, 3), 0, 1), 7);
    assert_true(reel_rank(x) == 2 && reel_size(x, 0) == 3 && reel_size(x, -1) == 2);
    assert_true(reel_stride(x, 0) == 1 && reel_stride(x, 1) == 3);
    assert_values(x, 0, 7, 7, 7, 7, 7, 7);
    reel_size(x, 2);
    assert_error(REEL_ERROR_ARGUMENT, "[3, 2] has no axis 2");
    assert_true(isnan(reel_item(x)));
    assert_error(REEL_ERROR_SHAPE, "one element", "[3, 2]");
}

TEST(the_callers_memory_is_read_at_once_with_any_strides) {
    int32_t data[] = {1, 2, 3};
    reel_tensor x = reel_from_strided(&data[2], REEL_SHAPE(2, 3), REEL_I32, (int64_t[]){0, -1});
    reel_tensor y = reel_zeros(REEL_SHAPE(2, 2), REEL_F16);
    reel_copy_in(y, &data[2], REEL_I32, (int64_t[]){-2, 0});
    data[0] = data[2] = 9;
    assert_values(x, 0, 3, 2, 1, 3, 2, 1);
    assert_values(y, 0, 3, 3, 1, 1);
}

TEST(copying_out_converts_and_leaves_gaps_alone) {
    int8_t data[] = {9, 9, 9, 9, 9};
    const int8_t expected[] = {3, 9, -2, 9, 1};
    reel_copy_out(VECTOR(1.5, -2.5, 3), &data[4], REEL_I8, (int64_t[]){-2});
    assert_memory_equal(data, expected, sizeof data);
    reel_copy_out(VECTOR(1, 2), data, REEL_I8, (int64_t[]){0});
    assert_error(REEL_ERROR_ARGUMENT, "stride 0");
    assert_memory_equal(data, expected, sizeof data);
}

TEST(values_survive_a_trip_through_each_dtype) {
    for (reel_dtype dtype = REEL_F64; dtype < REEL_BOOL; dtype++) {
        double memory[3];
        reel_copy_out(VECTOR(0, 1, 100), memory, dtype, NULL);
        assert_values(reel_from_array(memory, REEL_SHAPE(3), dtype), 0, 0, 1, 100);
    }
    assert_values(reel_from_array((uint8_t[]){0, 1, 200}, REEL_SHAPE(3), REEL_BOOL), 0, 0, 1, 1);
    int64_t odd = INT64_MAX - 2, back = 0;
    reel_copy_out(reel_from_array(&odd, REEL_NO_DIMS, REEL_I64), &back, REEL_I64, NULL);
    assert_int_equal(back, odd);
}

TEST(only_an_empty_array_may_be_null) {
    reel_tensor empty = reel_from_array(NULL, REEL_SHAPE(0, 3), REEL_F32);
    assert_int_equal(reel_copy_out(empty, NULL, REEL_F64, NULL), REEL_OK);
    reel_from_array(NULL, REEL_SHAPE(3), REEL_F32);
    assert_error(REEL_ERROR_ARGUMENT, "NULL");
}

TEST(a_write_through_a_view_comes_after_the_ops_called_before_it) {
    reel_tensor x = counting(2, 2), row = reel_select(x, 0, 1);
    reel_tensor whole = reel_neg(reel_add(x, x)), part = reel_neg(row);
    reel_assign(reel_select(x, 1, 0), reel_integer(9));
    assert_values(whole, 0, 0, -2, -4, -6);
    assert_values(part, 0, -2, -3);
    assert_values(row, 0, 9, 3);
}

TEST(a_write_to_a_deferred_or_constant_tensor_keeps_the_rest) {
    reel_tensor ones = reel_ones(REEL_SHAPE(2), REEL_F32), twos = reel_add(ones, ones);
    reel_assign(reel_select(ones, 0, 0), reel_scalar(5));
    reel_assign(reel_select(twos, 0, 1), reel_scalar(7));
    assert_values(reel_add(ones, twos), 0, 7, 8);
}

TEST(a_value_that_overlaps_its_target_is_read_first) {
    reel_tensor x = counting(2, 2), line = VECTOR(1, 2, 3, 4);
    reel_assign(x, reel_transpose(x, 0, 1));
    assert_values(x, 0, 0, 2, 1, 3);
    reel_assign(reel_slice(line, 0, 1, 4, 1), reel_slice(line, 0, 0, 3, 1));
    assert_values(line, 0, 1, 1, 2, 3);
}

TEST(bad_writes_change_nothing) {
    reel_tensor x = VECTOR(1, 2);
    reel_assign(x, VECTOR(1, 2, 3));
    assert_error(REEL_ERROR_SHAPE, "[3] to shape [2]");
    reel_assign(reel_expand(x, REEL_SHAPE(3, 2)), reel_scalar(0));
    assert_error(REEL_ERROR_ARGUMENT, "share memory");
    reel_assign(reel_set_requires_grad(x, true), reel_scalar(0));
    assert_error(REEL_ERROR_GRADIENT, "reel_no_grad");
    assert_values(x, 0, 1, 2);
}

static void check_printed(reel_tensor x, const char *expected) {
    char text[256] = "";
    FILE *stream = fmemopen(text, sizeof text, "w");
    assert_non_null(stream);
    reel_print_to(x, stream);
    fclose(stream);
    assert_string_equal(text, expected);
}

TEST(printing_shows_facts_and_values) {
    check_printed(reel_transpose(counting(2, 2), 0, 1), "f32[2, 2] on cpu\n[[0, 2],\n [1, 3]]\n");
    check_printed(reel_set_requires_grad(VECTOR(0.5, -INFINITY), true),
                  "f32[2] on cpu, requires grad\n[0.5, -inf]\n");
    check_printed(reel_integer(INT64_MAX), "i64[] on cpu\n9223372036854775807\n");
    check_printed(reel_arange(2, REEL_BOOL), "bool[2] on cpu\n[false, true]\n");
    check_printed(reel_zeros(REEL_SHAPE(2, 0), REEL_F16), "f16[2, 0] on cpu\n[]\n");
    check_printed(reel_arange(1001, REEL_I32),
                  "i32[1001] on cpu\n[0, 1, 2, ..., 998, 999, 1000]\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_tensor_tells_its_facts),
        CASE(the_callers_memory_is_read_at_once_with_any_strides),
        CASE(copying_out_converts_and_leaves_gaps_alone),
        CASE(values_survive_a_trip_through_each_dtype),
        CASE(only_an_empty_array_may_be_null),
        CASE(a_write_through_a_view_comes_after_the_ops_called_before_it),
        CASE(a_write_to_a_deferred_or_constant_tensor_keeps_the_rest),
        CASE(a_value_that_overlaps_its_target_is_read_first),
        CASE(bad_writes_change_nothing),
        CASE(printing_shows_facts_and_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
