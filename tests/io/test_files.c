/* What the formats have in common: archives, whole files, names and limits. */
#include "io/archive.h"
#include "io/printable.h"
#include "tests/io/scratch.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static const char *const paths[] = {"a.safetensors", "a.npz", "a.npy"};

static reel_params list_of(const char *first, const char *second) {
    reel_params all = reel_params_new();
    reel_params_add(all, first, VECTOR(1.5, 2));
    reel_params_add(all, second, reel_arange(3, REEL_I64));
    return all;
}

static void replace_all(const char *path, bytes old, bytes new) {
    bytes file = read_file(path);
    for (unsigned char *at; (at = memmem(file.data, file.size, old.data, old.size));)
        memcpy(at, new.data, new.size);
    write_file(path, file);
}

TEST(every_dtype_and_layout_comes_back_and_the_format_is_told_from_the_bytes) {
    reel_tensor large = reel_reshape(reel_arange(3 * 100001, REEL_F32), REEL_SHAPE(100001, 3));
    for (int i = 0; i < RL_COUNT(paths); i++) {
        for (reel_dtype dtype = REEL_F64; dtype <= REEL_BOOL; dtype++) {
            reel_tensor x =
                reel_expand(reel_arange(3, dtype == REEL_BOOL ? REEL_U8 : dtype), REEL_SHAPE(2, 3));
            x = reel_cast(x, dtype);
            reel_write_tensors(x, paths[i]);
            assert_same_bits(reel_cast(reel_read_tensor(paths[i]), dtype), x);
        }
        for (int axis = 0; axis < 2; axis++) {
            reel_write_tensors(reel_transpose(large, 0, axis), paths[i]);
            assert_int_equal(rename(paths[i], "nameless"), 0);
            assert_same_bits(reel_read_tensor("nameless"), reel_transpose(large, 0, axis));
        }
        assert_string_equal(reel_archive_format(reel_archive_open("nameless")), paths[i] + 2);
    }
}

TEST(an_archive_lists_its_entries_and_says_what_it_lacks) {
    reel_write_tensors(list_of("w", "steps"), "a.npz", .dtype = REEL_F16);
    reel_archive file = reel_archive_open("a.npz");
    assert_int_equal(reel_archive_count(file), 2);
    assert_int_equal(reel_archive_find(file, "steps"), 1);
    assert_int_equal(reel_archive_find(file, "step"), -1);
    assert_int_equal(reel_archive_at(file, 0).dtype, REEL_F16);
    assert_int_equal(reel_archive_at(file, 1).dtype, REEL_I64);
    assert_int_equal(reel_numel(reel_archive_read_rows(file, "w", 2, 2)), 0);
    reel_archive_at(file, 2);
    assert_error(REEL_ERROR_ARGUMENT, "has 2 entries");
    reel_archive_read(file, "x");
    assert_error(REEL_ERROR_FORMAT, "no tensor named \"x\"", "w, steps");
    reel_archive_read_rows(file, "w", 1, 3);
    assert_error(REEL_ERROR_SHAPE, "no rows from 1 up to 3");
    reel_read_tensor("a.npz");
    assert_error(REEL_ERROR_FORMAT, "2 tensors, not one");
    reel_read_tensors("absent.npz");
    assert_error(REEL_ERROR_IO, "absent.npz");
    write_file("a.doc", text_bytes("words"));
    reel_archive_open("a.doc");
    assert_error(REEL_ERROR_FORMAT, "no format that Reel reads", ".npz");
}

TEST(a_conversion_rounds_but_not_to_infinity) {
    reel_write_tensors(VECTOR(65519, -INFINITY, NAN), "a.npy", .dtype = REEL_F16);
    reel_write_tensors(VECTOR(1, -65520), "a.npy", .dtype = REEL_F16);
    assert_error(REEL_ERROR_DTYPE, "value has -65520, which is too large for f16");
    assert_values(reel_read_tensor("a.npy"), 0, 65504, -INFINITY, NAN);
    reel_named_tensor huge = {"w", TENSOR(REEL_F64, REEL_SHAPE(1), 1e39)};
    reel_write_named(&huge, 1, "a.npz", .dtype = REEL_F32);
    assert_error(REEL_ERROR_DTYPE, "w has 1e+39");
}

TEST(names_stay_names) {
    reel_write_tensors(list_of("..-x", "\x1b-y"), "a.npz");
    replace_all("a.npz", text_bytes("..-x"), text_bytes("../x"));
    assert_values(reel_params_get(reel_read_tensors("a.npz"), "...x"), 0, 1.5, 2);
    reel_write_tensors(list_of("a.b.c", "a-b-c"), "a.npz");
    replace_all("a.npz", text_bytes("a-b-c"), text_bytes("a/b/c"));
    reel_read_tensors("a.npz");
    assert_error(REEL_ERROR_FORMAT, "\"a/b/c\"", "no name of its own");
    replace_all("a.npz", text_bytes("a/b/c"), text_bytes("a.b.c"));
    reel_archive_open("a.npz");
    assert_error(REEL_ERROR_FORMAT, "two tensors named a.b.c");
    const char *outside[] = {"../x", "/x", "a/../../x"};
    for (int i = 0; i < RL_COUNT(outside); i++) {
        reel_write_named((&(reel_named_tensor){outside[i], VECTOR(1)}), 1, "a.npz");
        assert_error(REEL_ERROR_FORMAT, "outside its folder");
    }
}

TEST(a_printable_name_has_no_controls_and_is_cut_between_characters) {
    assert_string_equal(RL_PRINTABLE("größe \xf0\x9f\x8e\x9e"), "größe \xf0\x9f\x8e\x9e");
    assert_string_equal(RL_PRINTABLE("\x1b[2J\n\x7f"), "\\x1b[2J\\x0a\\x7f");
    assert_string_equal(RL_PRINTABLE("\xc2\x9b"), "\\xc2\\x9b");
    assert_string_equal(RL_PRINTABLE("\xe2\x80\xa8"), "\\xe2\\x80\\xa8");
    assert_string_equal(RL_PRINTABLE("\xc0\xaf\xed\xa0\x80"), "\\xc0\\xaf\\xed\\xa0\\x80");
    assert_string_equal(RL_PRINTABLE("\xff\xe2\x82"), "\\xff\\xe2\\x82");
    assert_string_equal(reel_printable("abö", (char[4]){0}, 4), "ab");
    assert_string_equal(reel_printable("a\n", (char[5]){0}, 5), "a");
}

static void set_limit(int resource, rlim_t size) {
    struct rlimit limit;
    assert_int_equal(getrlimit(resource, &limit), 0);
    limit.rlim_cur = RL_MIN(size, limit.rlim_max);
    assert_int_equal(setrlimit(resource, &limit), 0);
}

TEST(a_write_that_fails_leaves_the_old_file) {
    for (int i = 0; i < RL_COUNT(paths); i++) {
        reel_write_tensors(VECTOR(1), paths[i]);
        set_limit(RLIMIT_FSIZE, 1 << 16);
        reel_write_tensors(reel_zeros(REEL_SHAPE(1 << 16), REEL_F32), paths[i]);
        set_limit(RLIMIT_FSIZE, RLIM_INFINITY);
        assert_error(REEL_ERROR_IO, paths[i], "too large");
        assert_values(reel_read_tensor(paths[i]), 0, 1);
    }
    reel_write_tensors(list_of("a", "b"), "a.npy");
    assert_error(REEL_ERROR_ARGUMENT, "one tensor, not 2");
    reel_write_tensors(VECTOR(1), "a.npy", .shard_bytes = 1);
    assert_error(REEL_ERROR_ARGUMENT, "shard_bytes");
    reel_write_tensors(VECTOR(1), "a.npy", .compress = true);
    assert_error(REEL_ERROR_ARGUMENT, "only a .npz");
    reel_write_tensors(VECTOR(1), "a.npy", .dtype = REEL_I32);
    assert_error(REEL_ERROR_DTYPE, "not to i32");
    reel_write_tensors(VECTOR(1), "a.pt");
    assert_error(REEL_ERROR_ARGUMENT, "no format that Reel writes");
    assert_int_equal(count_files("."), RL_COUNT(paths));
}

/* The process may grow by 32 MiB. */
static void assert_refused_under_a_cap(const char *path, const char *complaint) {
    char sizes[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    assert_true(file && fgets(sizes, sizeof sizes, file) && fclose(file) == 0);
    set_limit(RLIMIT_AS, strtoull(sizes, NULL, 10) * (rlim_t)getpagesize() + (32 << 20));
    reel_read_tensors(path);
    set_limit(RLIMIT_AS, RLIM_INFINITY);
    assert_error(REEL_ERROR_FORMAT, path, complaint);
}

static void write_repeating_header(const char *start, const char *unit, size_t count,
                                   const char *end) {
    bytes file = new_bytes(8 + strlen(start) + count * strlen(unit) + strlen(end));
    memcpy(file.data, &(uint64_t){file.size - 8}, 8);
    char *at = stpcpy((char *)file.data + 8, start);
    for (size_t i = 0; i < count; i++) at = stpcpy(at, unit);
    stpcpy(at, end);
    write_file("a.safetensors", file);
}

TEST(the_limits_of_headers_refuse_under_a_memory_cap) {
    write_repeating_header("{", "\"\":0,", RL_MAX_ENTRIES + 1, "\"\":0}");
    assert_refused_under_a_cap("a.safetensors", "limit of 1000000 names");
    write_repeating_header("{\"a\":[", "{},", 1000000, "{}]}");
    assert_refused_under_a_cap("a.safetensors", "limit of 65536 bytes");
    write_repeating_header("{\"", "a", RL_MAX_NAME_BYTES + 1,
                           "\":{\"dtype\":\"U8\",\"shape\":[0],\"data_offsets\":[0,0]}}");
    assert_refused_under_a_cap("a.safetensors", "limit of 4096 bytes");

    write_file("a.safetensors", BYTES(0, 0, 0, 0x40, 0, 0, 0, 0, '{'));
    write_file("a.safetensors.index.json", text_bytes("{"));
    write_file("a.npy", BYTES(0x93, 'N', 'U', 'M', 'P', 'Y', 2, 0, 0, 0, 0, 0x40));
    const char *sparse[] = {"a.safetensors", "a.safetensors.index.json", "a.npy"};
    for (int i = 0; i < RL_COUNT(sparse); i++) {
        assert_int_equal(truncate(sparse[i], (1 << 30) + 100), 0);
        assert_refused_under_a_cap(sparse[i], "over the limit");
    }
}

/* A zip archive whose one member has no data, and claims this size in a zip64 field. */
static void write_bomb(uint64_t size) {
    enum { FIELD = 46 + 5, END = FIELD + 12 };
    bytes file = new_bytes(END + 22);
    memcpy(file.data, (char[]){'P', 'K', 1, 2, [10] = 8, [24] = -1, -1, -1, -1, 5, 0, 12}, 31);
    memcpy(file.data + 46, (char[]){'x', '.', 'n', 'p', 'y', 1, 0, 8, 0}, 9);
    memcpy(file.data + FIELD + 4, &size, 8);
    memcpy(file.data + END, (char[]){'P', 'K', 5, 6, [8] = 1, 0, 1, 0, END}, 13);
    write_file("a.npz", file);
}

TEST(a_bomb_is_refused_under_a_memory_cap) {
    write_bomb((UINT64_C(32) << 30) + 1);
    assert_refused_under_a_cap("a.npz", "would decompress to more than the limit");
    write_bomb(UINT64_C(1) << 30);
    assert_refused_under_a_cap("a.npz", "too small to hold");
}

static void write_at(FILE *file, int64_t offset, const void *data, size_t size) {
    assert_true(fseek(file, offset, SEEK_SET) == 0 && fwrite(data, 1, size, file) == size);
}

/* A sparse zip64 archive that is all directory. Each entry written has 65,535 bytes of comment. */
static void write_directory(int64_t written, int64_t claimed) {
    enum { ENTRY = 46 + 0xFFFF };
    FILE *file = fopen("a.npz", "w");
    assert_non_null(file);
    for (int64_t i = 0; i < written; i++)
        write_at(file, i * ENTRY, (char[]){'P', 'K', 1, 2, [32] = -1, -1}, 34);
    int64_t end = written * ENTRY;
    write_at(
        file, end,
        (char[98]){
            'P', 'K',       6,  6,  44, [56] = 'P', 'K', 6,  7,  [72] = 1, [76] = 'P', 'K', 5,
            6,   [84] = -1, -1, -1, -1, -1,         -1,  -1, -1, -1,       -1,         -1,  -1},
        98);
    write_at(file, end + 24, (int64_t[]){claimed, claimed, end}, 24);
    write_at(file, end + 64, &end, 8);
    assert_int_equal(fclose(file), 0);
}

TEST(a_huge_zip_directory_is_refused_under_a_memory_cap) {
    write_directory(1000, RL_MAX_ENTRIES + 1);
    assert_refused_under_a_cap("a.npz", "limit of 1000000 members");
    write_directory(1600, 1600);
    assert_refused_under_a_cap("a.npz", "limit of 100000000 bytes");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILE_CASE(every_dtype_and_layout_comes_back_and_the_format_is_told_from_the_bytes),
        FILE_CASE(an_archive_lists_its_entries_and_says_what_it_lacks),
        FILE_CASE(a_conversion_rounds_but_not_to_infinity),
        FILE_CASE(names_stay_names),
        FILE_CASE(a_printable_name_has_no_controls_and_is_cut_between_characters),
        FILE_CASE(a_write_that_fails_leaves_the_old_file),
        FILE_CASE(the_limits_of_headers_refuse_under_a_memory_cap),
        FILE_CASE(a_huge_zip_directory_is_refused_under_a_memory_cap),
        FILE_CASE(a_bomb_is_refused_under_a_memory_cap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
