/* The files in data/ are NumPy's own, from tests/interop/make_fixtures.py. */
#include "io/archive.h"
#include "tests/io/scratch.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static reel_tensor counting(reel_dtype dtype) {
    return reel_reshape(reel_arange(24, dtype), REEL_SHAPE(2, 3, 4));
}

static void assert_counts(reel_archive file, const char *name, reel_dtype dtype) {
    reel_tensor expected = counting(dtype);
    assert_same_bits(reel_archive_read(file, name), expected);
    assert_same_bits(reel_archive_read_rows(file, name, 1, 2), reel_slice(expected, 0, 1, 2, 1));
    rl_archive *archive = rl_use(file, &rl_archive_class);
    rl_rows rows = {(int64_t[]){1, 0, 1, 1}, .count = 4};
    assert_same_bits(rl_archive_read(archive, rl_archive_find(archive, name), rows),
                     reel_index_select(expected, 0, TENSOR(REEL_I64, REEL_SHAPE(4), 1, 0, 1, 1)));
    assert_same_bits(reel_archive_read(file, name), expected);
}

TEST(either_memory_order_and_byte_order_gives_the_values_that_numpy_shows) {
    assert_counts(reel_archive_open(IO_DATA "version1_fortran.npy"), "value", REEL_F32);
    assert_counts(reel_archive_open(IO_DATA "version2_big_endian.npy"), "value", REEL_F64);
    assert_counts(reel_archive_open(IO_DATA "version3_fortran_big_endian.npy"), "value", REEL_I32);
}

TEST(both_kinds_of_npz_are_read_and_what_no_tensor_holds_is_named) {
    for (int deflated = 0; deflated <= 1; deflated++) {
        reel_archive file =
            reel_archive_open(deflated ? IO_DATA "deflated.npz" : IO_DATA "stored.npz");
        assert_counts(file, "counting", REEL_F16);
        assert_counts(file, "nested/fortran", REEL_I64);
        assert_same_bits(reel_archive_read(file, "scalar"), reel_full(REEL_NO_DIMS, -7, REEL_I8));
        assert_same_bits(reel_archive_read(file, "empty"), reel_zeros(REEL_SHAPE(0, 3), REEL_F64));
        reel_archive_read(file, "objects");
        assert_error(REEL_ERROR_FORMAT, "no tensor holds Python objects");
        reel_archive_read(file, "records");
        assert_error(REEL_ERROR_FORMAT, "no tensor holds structured records");
        reel_archive_read(file, "text");
        assert_error(REEL_ERROR_FORMAT, "no tensor holds <U3");
    }
}

static const char *npy_with(const char *header, size_t data_bytes) {
    size_t length = strlen(header);
    bytes file = new_bytes(10 + length + data_bytes);
    snprintf((char *)file.data, file.size + 1, "\x93NUMPY\1%c%c%c%s", 0, (int)length, 0, header);
    write_file("made.npy", file);
    return "made.npy";
}

#define HEADER(shape) "{'descr': '<f4', 'fortran_order': False, 'shape': (" shape "), }"

TEST(a_header_is_read_as_python_would_and_held_to_the_size) {
    assert_values(reel_read_tensor(npy_with(
                      "{\"shape\":(1L,2L),\"fortran_order\":True,\"descr\":\"=i4\"}\n", 8)),
                  0, 0, 0);
    static const char *const cases[][2] = {
        {HEADER("3,"), "is truncated: f32 [3] needs 12 bytes"},
        {HEADER("1,"), "has trailing bytes"},
        {HEADER("99999999999999999999999,"), "impossible shape"},
        {HEADER("1,1,1,1,1,1,1,1,2"), "limit of 8 axes"},
        {HEADER("-2,"), "damaged header"},
        {HEADER("2,") "\x1b", "\\x1b"},
        {"{'descr': '<f4', 'shape': (2,), 'shape': (2,)}", "damaged header"},
        {"{'descr': '<f4', 'shape': (2,)}", "damaged header"},
        {"{'descr': [('a", "damaged header"},
    };
    for (int i = 0; i < RL_COUNT(cases); i++) {
        reel_read_tensor(npy_with(cases[i][0], 8));
        assert_error(REEL_ERROR_FORMAT, "made.npy", cases[i][1]);
    }
}

TEST(bf16_is_written_as_f32_but_nothing_is_converted_to_it) {
    reel_write_tensors(TENSOR(REEL_BF16, REEL_SHAPE(2), 1.5, -0x1p100), "a.npy");
    assert_same_bits(reel_read_tensor("a.npy"), VECTOR(1.5, -0x1p100));
    bytes file = read_file("a.npy");
    assert_int_equal(file.size, 128 + 8);
    assert_memory_equal(file.data, "\x93NUMPY\1\0\x76\0" HEADER("2,"), 10 + strlen(HEADER("2,")));
    reel_write_tensors(VECTOR(1), "a.npz", .dtype = REEL_BF16);
    assert_error(REEL_ERROR_DTYPE, "bf16");
    assert_int_equal(count_files("."), 1);
}

TEST(damage_to_a_member_is_caught_before_any_row_is_given) {
    for (int compress = 0; compress <= 1; compress++) {
        reel_write_tensors(reel_arange(1000, REEL_I32), "a.npz", .compress = compress);
        bytes file = read_file("a.npz");
        file.data[file.size - 200] ^= 1;
        write_file("a.npz", file);
        reel_archive archive = reel_archive_open("a.npz");
        assert_ok();
        for (int again = 0; again < 2; again++) {
            reel_archive_read_rows(archive, "value", 0, 1);
            assert_error(REEL_ERROR_FORMAT, "cannot read value in a.npz");
            reel_archive_read(archive, "value");
            assert_error(REEL_ERROR_FORMAT, "cannot read value in a.npz");
        }
        write_file("a.npz", (bytes){file.data, file.size - 30});
        reel_archive_open("a.npz");
        assert_error(REEL_ERROR_FORMAT, "a.npz is truncated");
    }
}

TEST(a_deflated_member_is_inflated_once_and_a_stored_one_stays_in_the_file) {
    for (int compress = 0; compress <= 1; compress++) {
        reel_write_tensors(reel_arange(1000, REEL_I32), "a.npz", .compress = compress);
        reel_archive archive = reel_archive_open("a.npz");
        assert_values(reel_archive_read_rows(archive, "value", 5, 6), 0, 5);
        assert_int_equal(truncate("a.npz", 0), 0);
        reel_tensor row = reel_archive_read_rows(archive, "value", 999, 1000);
        if (compress)
            assert_values(row, 0, 999);
        else
            assert_error(REEL_ERROR_IO, "a.npz");
    }
}

static void *count_wrong_rows(void *archive) {
    uintptr_t wrong = 0;
    reel_scope scope = reel_scope_open();
    for (int row = 0; row < 300; row++)
        wrong += reel_item(reel_archive_read_rows(archive, "value", row, row + 1)) != row;
    reel_scope_close(scope);
    return (void *)wrong;
}

TEST(threads_share_a_npz) {
    for (int compress = 0; compress <= 1; compress++) {
        reel_write_tensors(reel_arange(300, REEL_I32), "a.npz", .compress = compress);
        reel_archive archive = reel_archive_open("a.npz");
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, count_wrong_rows, archive), 0);
        void *here = count_wrong_rows(archive), *there = NULL;
        pthread_join(thread, &there);
        assert_true(!here && !there);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILE_CASE(either_memory_order_and_byte_order_gives_the_values_that_numpy_shows),
        FILE_CASE(both_kinds_of_npz_are_read_and_what_no_tensor_holds_is_named),
        FILE_CASE(a_header_is_read_as_python_would_and_held_to_the_size),
        FILE_CASE(bf16_is_written_as_f32_but_nothing_is_converted_to_it),
        FILE_CASE(damage_to_a_member_is_caught_before_any_row_is_given),
        FILE_CASE(a_deflated_member_is_inflated_once_and_a_stored_one_stays_in_the_file),
        FILE_CASE(threads_share_a_npz),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
