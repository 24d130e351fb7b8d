#include "tests/io/scratch.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *made(const char *header, bytes data) {
    size_t length = strlen(header);
    bytes file = new_bytes(8 + length + data.size);
    memcpy(file.data, &length, 8);
    memcpy(file.data + 8, header, length + 1);
    memcpy(file.data + 8 + length, data.data, data.size);
    write_file("made.safetensors", file);
    return "made.safetensors";
}

#define ENTRY(name, dtype, shape, offsets) \
    "\"" name "\":{\"dtype\":\"" dtype "\",\"shape\":[" shape "],\"data_offsets\":[" offsets "]}"

static reel_params three_tensors(double first) {
    reel_params all = reel_params_new();
    reel_params_add(all, "a", VECTOR(first, 2));
    reel_params_add(all, "b", VECTOR(3, 4));
    reel_params_add(all, "c", VECTOR(5, 6, 7, 8, 9, first));
    return all;
}

TEST(a_written_file_has_the_bytes_that_the_format_asks) {
    char flags[] = {0, 7};
    reel_params all = reel_params_new();
    reel_params_add(all, "flag", reel_wrap(flags, REEL_SHAPE(2), REEL_BOOL));
    reel_params_add(all, "w", VECTOR(1));
    reel_write_tensors(all, "out.safetensors", .dtype = REEL_BF16);
    const char *header = "{\"__metadata__\":{\"format\":\"pt\"}," /**/
        ENTRY("flag", "BOOL", "2", "2,4") "," ENTRY("w", "BF16", "1", "0,2") "}";
    char padded[256];
    snprintf(padded, sizeof padded, "%-*s", (int)(strlen(header) + 7) / 8 * 8, header);
    assert_true(file_holds("out.safetensors", read_file(made(padded, BYTES(0x80, 0x3F, 0, 1)))));
}

/* The file is from tests/interop/make_fixtures.py. */
TEST(every_type_that_the_safetensors_package_wrote_has_its_values) {
    reel_params all = reel_read_tensors(IO_DATA "types.safetensors");
    reel_params floats = reel_params_matching(all, "*float*");
    assert_int_equal(reel_params_count(floats), 6);
    for (int i = 0; i < 6; i++) assert_values(reel_params_at(floats, i), 0, -1.5, 0x1p-9, 448);
    for (int bits = 8; bits <= 64; bits *= 2) {
        char name[16];
        snprintf(name, sizeof name, "uint%d", bits);
        double half = ldexp(1, bits - 1);
        assert_values(reel_params_get(all, name), 0, 0, bits < 64 ? 2 * half - 1 : half - 1);
        assert_values(reel_params_get(all, name + 1), 0, -half, half - 1);
    }
    assert_same_bits(reel_params_get(all, "bool"), TENSOR(REEL_BOOL, REEL_SHAPE(2), 0, 1));
}

TEST(offsets_that_disagree_are_refused_before_any_allocation) {
    static const struct {
        const char *header, *complaint;
    } cases[] = {
        {"{" ENTRY("a", "F32", "1000000000", "0,8") "}", "disagrees with f32 [1000000000]"},
        {"{" ENTRY("a", "F32", "1000000000", "0,4000000000") "}", "truncated"},
        {"{" ENTRY("a", "F32", "4611686018427387906", "0,8") "}", "impossible shape"},
        {"{" ENTRY("a", "F32", "2", "8,0") "}", "no valid"},
        {"{" ENTRY("a", "F32", "-2", "0,8") "}", "no valid"},
        {"{" ENTRY("a", "F32", "2.0", "0,8") "}", "no valid"},
        {"{" ENTRY("a", "F32", "1", "0,4") "}", "4 trailing bytes"},
        {"{" ENTRY("a", "F32", "1", "4,8") "}", "a hole"},
        {"{" ENTRY("a", "F32", "2", "0,8") "," ENTRY("b", "F32", "1", "4,8") "}", "overlap"},
        {"{" ENTRY("a", "F32", "1", "0,4") "," ENTRY("a", "F32", "1", "4,8") "}", "twice"},
        {"{\"a\":{\"dtype\":\"U8\",\"dtype\":\"I8\"}}", "duplicate"},
        {"{" ENTRY("a", "F32", "1,1,1,1,1,1,1,1,2", "0,8") "}", "9 axes, over the limit of 8"},
        {"{" ENTRY("\\u001b[2J", "F32", "3", "0,8") "}", "\\x1b[2J"},
        {"{" ENTRY("a", "F32", "2", "0,8") "} x", "more follows"},
        {"{" ENTRY("a", "F32", "2", "0,8") ",}", "bad JSON"},
        {"{\"__metadata__\":{\"a\":\"b\\\"}}", "does not end"},
    };
    reel_reset_peak_memory(REEL_CPU);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        reel_read_tensors(made(cases[i].header, new_bytes(8)));
        assert_error(REEL_ERROR_FORMAT, "made.safetensors", cases[i].complaint);
    }
    assert_int_equal(reel_memory(REEL_CPU, REEL_MEMORY_PEAK), 0);
}

TEST(a_type_that_no_tensor_holds_is_listed_and_spoils_nothing_else) {
    reel_archive file = reel_archive_open(
        made("{\"__metadata__\":null," ENTRY("z", "C64", "1", "0,8") "," /**/
             ENTRY("huge", "U64", "", "8,16") "," ENTRY("n", "I16", "1", "16,18") "}",
             BYTES(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x80, 0xFE, 0xFF)));
    assert_int_equal(reel_archive_at(file, 0).dtype, REEL_AUTO);
    assert_string_equal(reel_archive_at(file, 2).stored_type, "i16");
    assert_values(reel_archive_read(file, "n"), 0, -2);
    reel_archive_read(file, "z");
    assert_error(REEL_ERROR_FORMAT, "no tensor holds C64");
    reel_archive_read(file, "huge");
    assert_error(REEL_ERROR_FORMAT, "huge", "too large for i64");
}

TEST(a_file_that_is_truncated_while_open_gives_an_error) {
    reel_write_tensors(reel_zeros(REEL_SHAPE(4, 4096), REEL_F32), "a.safetensors");
    reel_archive file = reel_archive_open("a.safetensors");
    assert_int_equal(truncate("a.safetensors", 100), 0);
    reel_archive_read_rows(file, "value", 3, 4);
    assert_error(REEL_ERROR_IO, "truncated while open");
}

TEST(shards_replace_a_model_whole_and_leave_nothing_stale) {
    assert_int_equal(mkdir("m", 0700), 0);
    reel_write_tensors(three_tensors(0), "m/model.safetensors");
    reel_write_tensors(three_tensors(1), "m/model.safetensors", .shard_bytes = 16);
    assert_int_equal(count_files("m"), 3);
    assert_non_null(strstr((char *)read_file("m/model.safetensors.index.json").data,
                           "\"c\": \"model-00002-of-00002.safetensors\""));
    assert_values(reel_read_tensor("m/model-00002-of-00002.safetensors"), 0, 5, 6, 7, 8, 9, 1);

    reel_params failing = three_tensors(2);
    reel_params_add(failing, "\xff", VECTOR(1));
    reel_write_tensors(failing, "m/model.safetensors", .shard_bytes = 28);
    assert_error(REEL_ERROR_ARGUMENT, "UTF-8", "\\xff");
    assert_int_equal(count_files("m"), 3);
    assert_values(reel_archive_read(reel_archive_open("m"), "a"), 0, 1, 2);

    reel_write_tensors(three_tensors(3), "m/model.safetensors", .shard_bytes = 16);
    assert_int_equal(count_files("m"), 3);
    reel_archive model = reel_archive_open("m/model.safetensors");
    assert_values(reel_archive_read(model, "a"), 0, 3, 2);
    assert_values(reel_archive_read_rows(model, "c", 4, 6), 0, 9, 3);

    reel_write_tensors(three_tensors(4), "m/model.safetensors");
    assert_values(reel_archive_read(reel_archive_open("m"), "a"), 0, 4, 2);
}

static reel_archive index_naming(const char *tensor, const char *shard) {
    char text[256];
    snprintf(text, sizeof text, "{\"metadata\":{},\"weight_map\":{\"%s\":\"%s\"}}", tensor, shard);
    write_file("m/model.safetensors.index.json", text_bytes(text));
    return reel_archive_open("m");
}

TEST(an_index_follows_links_but_names_no_other_folder) {
    reel_write_tensors(three_tensors(1), "blob.safetensors");
    assert_int_equal(mkdir("m", 0700) | symlink("../blob.safetensors", "m/shard"), 0);
    assert_values(reel_archive_read(index_naming("b", "shard"), "b"), 0, 3, 4);
    const char *outside[] = {"../blob.safetensors", "/blob.safetensors", "..", "", "\\u001b"};
    for (size_t i = 0; i < sizeof outside / sizeof *outside; i++) {
        index_naming("b", outside[i]);
        assert_error(REEL_ERROR_FORMAT, "not the name of a file in its own folder");
    }
    write_file("m/model.safetensors.index.json",
               text_bytes("\xEF\xBB\xBF{\r\n\"weight_map\": {\"b\": \"shard\"}\r\n}\r\n"));
    assert_values(reel_read_tensor("m"), 0, 3, 4);
    index_naming("d", "shard");
    assert_error(REEL_ERROR_FORMAT, "says that d is in shard");
    index_naming("b", "absent");
    assert_error(REEL_ERROR_IO, "m/absent");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILE_CASE(a_written_file_has_the_bytes_that_the_format_asks),
        FILE_CASE(every_type_that_the_safetensors_package_wrote_has_its_values),
        FILE_CASE(offsets_that_disagree_are_refused_before_any_allocation),
        FILE_CASE(a_type_that_no_tensor_holds_is_listed_and_spoils_nothing_else),
        FILE_CASE(a_file_that_is_truncated_while_open_gives_an_error),
        FILE_CASE(shards_replace_a_model_whole_and_leave_nothing_stale),
        FILE_CASE(an_index_follows_links_but_names_no_other_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
