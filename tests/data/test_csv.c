#include "tests/io/scratch.h"

#include <iconv.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *csv(const char *text) {
    write_file("t.csv", text_bytes(text));
    return "t.csv";
}

static const char *encoded(const char *encoding, const char *text) {
    bytes contents = new_bytes(4 * strlen(text));
    char *from = (char *)text, *to = (char *)contents.data;
    size_t left = strlen(text), room = contents.size;
    iconv_t encoder = iconv_open(encoding, "UTF-8");
    assert_int_equal(iconv(encoder, &from, &left, &to, &room), 0);
    iconv_close(encoder);
    contents.size -= room;
    write_file("t.csv", contents);
    return "t.csv";
}

static reel_batch all_of(reel_dataset rows) {
    return reel_loader_next(reel_loader_new(rows, .batch_size = 1000));
}

#define BOM "\xEF\xBB\xBF"
#define CLEAN "a,b\n1.5,-2\n1234.5,0.25\n"

static void check_clean(const char *path, const char *description) {
    reel_tensor table = reel_read_csv(path);
    if (!reel_ok()) fail_msg("%s: %s", description, reel_error_message());
    assert_same_bits(table, TENSOR(REEL_F64, REEL_SHAPE(2, 2), 1.5, -2, 1234.5, 0.25));
}

TEST(reads_each_way_of_saving_alike) {
    static const char *const forms[] = {
        CLEAN,
        "1.5,-2\n1234.5,0.25",
        (BOM "1.5,-2\r\n1234.5,0.25\r\n"),
        "a,b\r1.5,-2\r1234.5,0.25\r",
        "a\tb\n1.5\t-2\n1234.5\t0.25\n",
        "a;b\n1.5;-2\n1234.5;0.25\n",
        "1,5;-2\n1234,5;0,25\n",
        "Mass, kg\tSpeed, m/s\n1,5\t-2\n1.234,5\t,25\n",
        "a;b\n1,5;−2\n1\u00A0234,5;0,25\n",
        "a,b\n\"1,5\",-2\n\"1234,5\",\"0,25\"\n",
        "a,b\n+1.5,-2.\n\"1,234.5\",.25\n",
        "\"a \"\"x\"\"\",\"b,\nc\"\n\"1.5\",\" -2 \"\n\"1234.5\" ,\"0.25\"\n",
        " a , b \n 15e-1 ,\t-2\n1.2345E+3, 25E-2\n",
        (BOM "sep=|\r\na|b\r\n1.5|-2\r\n1234.5|0.25\r\n"),
        "\n\na,b\n\n1.5,-2\n  \n,\n1234.5,0.25\n,\n\n",
        "a,b,\n1.5,-2,\n1234.5,0.25,\n",
        ",a,b\n,1.5,-2\n,1234.5,0.25\n",
        ",a,b\n0,1.5,-2\n1,1234.5,0.25\n",
        "\"\",\"a\",\"b\"\n\"Fiat\",1.5,-2\n\"Saab\",1234.5,0.25\n",
        "pred,true\n1.5,-2\n1234.5,0.25\n",
        ("Results\n\n" CLEAN),
        ("Results of 2024,\n,\n" CLEAN),
        "Results, first, second, third\n2024\na;b\n1,5;-2\n1234,5;0,25\n",
    };
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) check_clean(csv(forms[i]), forms[i]);
    check_clean(encoded("UTF-16LE", BOM "Größe\t重さ\r\n1.5\t-2\r\n1234.5\t0.25\r\n"), "UTF-16LE");
    check_clean(encoded("UTF-16BE", BOM CLEAN), "UTF-16BE");
}

TEST(names_the_place_of_each_fault) {
    static const char *const faults[][3] = {
        {"a,b\n1,2\n3,\n", "line 3, column 2 (b): \"\" is a missing", "option missing"},
        {"a,b\r\n\r\n1,NA\r\n3,4\r\n", "line 3, column 2 (b)", "missing"},
        {"a,b\n1,2\n#DIV/0!,4\n", "line 3, column 1 (a)", "missing"},
        {"1,\n3,4\n5,6\n", "line 1, column 2", "missing"},
        {"NA,NA\n3,4\n", "line 1, column 1", "missing"},
        {"a\n1\n\"\"\n2\n", "line 3, column 1", "missing"},
        {"a\n1\noops\n2\n", "line 3, column 1", "not a number"},
        {"a,\"b\nc\"\n1,2\n3,0x10\n", "line 4, column 2 (b\\x0ac)", "not a number"},
        {"a,b\n1,2\n3,1 234\n", "line 3, column 2", "not a number"},
        {"a,b\n1,x\n3,y\n", "line 2, column 2", "option ignore"},
        {"a,b\ncm,kg\n1,2\n3,4\n", "line 2, column 1", "option skip"},
        {"a;b\n1;2\n3;1,234\n", "line 3, column 2", "option decimal"},
        {"a\tb\n1.234\t2\n", "line 2, column 1", "option decimal"},
        {"a,b\n1.5,\"1,234\"\n", "line 2, column 2", "option decimal"},
        {"a;b\n1,5;2,5\n3.5;4,5\n", "line 3, column 1", "decimal mark \",\""},
        {"a,b\n1,5,2,5\n3,5,4,5\n", "line 2, column 3", "decimal"},
        {"a\n1,5\n2,5\n", "line 2, column 2", "decimal"},
        {"Title\n1,2\n3,4\n", "line 2, column 2", "option skip"},
        {"a,b\n1,2\n3\n4,5\n", "line 3, column 2", "1 cell, but the header has 2"},
        {"a,b,\n1,2,\n3,4,5,\n6,7,\n", "line 3, column 3", "3 cells"},
        {"1.5,oops\n3,4\n", "line 1, column 2", "option header"},
        {"1.5x\n3\n", "line 1, column 1", "option header"},
        {"id,2019\n1,4.5\n", "line 1, column 1", "option header"},
        {"0,1,2\n0.5,1.5,2.5\n", "line 1, column 1", "option header"},
        {"0,1,2\n5,7,9\n", "line 1, column 1", "option header"},
        {",0,1\n0,5,7\n1,3,3\n", "line 1, column 2", "option header"},
        {"a,b\n1,2\n3,\"4\n5,6\n", "line 3, column 2", "never closes"},
        {"a,b\n1,2\n\"3\"4,5\n", "line 3, column 1", "closing quote"},
        {"a,b\n1,1e999\n", "line 2, column 2", "too large"},
        {"a,b\n1,9007199254740993\n", "line 2, column 2", "dtype to i64"},
        {"a,b\n1,2\n\xE9,3\n", "line 3 has an invalid byte", "option encoding"},
        {"a,b\n", "t.csv", "no rows"},
        {"", "t.csv", "no rows"},
    };
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        reel_read_csv(csv(faults[i][0]));
        if (reel_ok()) fail_msg("accepted: %s", faults[i][0]);
        assert_error(REEL_ERROR_FORMAT, faults[i][1], faults[i][2]);
    }
}

TEST(options_settle_what_is_in_doubt) {
    assert_values(reel_read_csv(csv("1,234;2\n"), .decimal = ","), 0, 1.234, 2);
    assert_values(reel_read_csv("t.csv", .decimal = "."), 0, 1234, 2);
    assert_values(reel_read_csv(csv("a\n1,5\n2,5\n"), .decimal = ","), 0, 1.5, 2.5);
    assert_values(reel_read_csv(csv("0,1\n0.5,1.5\n"), .header = REEL_HEADER_YES), 0, 0.5, 1.5);
    assert_values(reel_read_csv("t.csv", .header = REEL_HEADER_NO), 0, 0, 1, 0.5, 1.5);
    assert_values(reel_read_csv(csv("Title\n\n1,2\n"), .skip = 1), 0, 1, 2);
    assert_values(reel_read_csv(csv(" 1  2\n3 4 \n"), .separator = " "), 0, 1, 2, 3, 4);
    assert_values(reel_read_csv(csv("a,b\n1,NA\n,4\n"), .missing = "nan"), 0, 1, NAN, NAN, 4);
    assert_values(reel_read_csv("t.csv", .missing = "-1.5"), 0, 1, -1.5, -1.5, 4);
    const char *windows = encoded("WINDOWS-1252", "Größe;b\n1;2\n");
    assert_values(reel_read_csv(windows, .encoding = "WINDOWS-1252", .x = "GRÖßE"), 0, 1);
    /* Other cells settle it too. */
    assert_values(reel_read_csv(csv("1,234;0,5\n")), 0, 1.234, 0.5);
    assert_values(reel_read_csv("t.csv", .x = "1"), 0, 1.234);
    assert_values(reel_read_csv(csv("1.234;1.234,5\n")), 0, 1234, 1234.5);
}

TEST(keeps_a_first_row_of_data) {
    assert_values(reel_read_csv(csv("True,FALSE\nFalse,FALSE\n")), 0, 1, 0, 0, 0);
    assert_values(reel_read_csv(csv("0,1,2\n3,4,5\n")), 0, 0, 1, 2, 3, 4, 5);
}

TEST(refuses_wrong_options) {
    reel_read_csv(csv(CLEAN), .separator = "e");
    assert_error(REEL_ERROR_ARGUMENT, "separator");
    reel_read_csv("t.csv", .decimal = "");
    assert_error(REEL_ERROR_ARGUMENT, "decimal");
    reel_read_csv("t.csv", .missing = "mean");
    assert_error(REEL_ERROR_ARGUMENT, "missing");
    reel_read_csv("t.csv", .encoding = "no-such");
    assert_error(REEL_ERROR_ARGUMENT, "no-such");
    reel_read_csv("t.csv", .y = "a");
    assert_error(REEL_ERROR_ARGUMENT, "reel_dataset_csv");
    reel_read_csv("t.csv", .dtype = REEL_U8);
    assert_error(REEL_ERROR_DTYPE, "u8");
    reel_dataset_csv("absent.csv");
    assert_error(REEL_ERROR_IO, "absent.csv");
}

/* The C library's strtod, in the C locale, is the reference. */
TEST(rounds_as_strtod_does) {
    enum { COUNT = 6000 };
    static double expected[COUNT];
    char *text = (char *)new_bytes(COUNT * 40).data, *end = text;
    uint64_t bits = 1;
    for (int i = 0; i < COUNT; i++) {
        bits = bits * 6364136223846793005U + 1442695040888963407U;
        double value = ldexp((double)(int64_t)bits, i % 3 ? i % 97 - 110 : i % 2050 - 1130);
        char *cell = end;
        end += snprintf(end, 40, i % 3 == 1 ? "%.*f\n" : "%.*e\n", i % 20,
                        i % 3 == 1 ? fmod(value, 1e9) : value);
        expected[i] = strtod(cell, NULL);
    }
    assert_same_bits(reel_read_csv(csv(text)),
                     reel_from_array(expected, REEL_SHAPE(COUNT, 1), REEL_F64));
}

TEST(keeps_integers_exact) {
    int64_t read[4], expected[] = {INT64_MAX, INT64_MIN, 9007199254740993, 1200};
    csv("9223372036854775807,-9223372036854775808,9007199254740993,1.2e3\n");
    reel_copy_out(reel_read_csv("t.csv", .dtype = REEL_I64), read, REEL_I64, NULL);
    assert_memory_equal(read, expected, sizeof read);
    assert_values(reel_read_csv(csv("18014398509481984,1e30,-inf\n")), 0, 0x1p54, 1e30, -INFINITY);
    reel_read_csv(csv("9223372036854775808\n"), .dtype = REEL_I64);
    assert_error(REEL_ERROR_FORMAT, "i64 can hold");
    reel_read_csv(csv("1.5\n"), .dtype = REEL_I64);
    assert_error(REEL_ERROR_FORMAT, "whole number");
}

TEST(chooses_columns) {
    csv("id,Цена,x,X,\"a, b\",flag\nk,1,2,3,4,True\n");
    assert_values(reel_read_csv("t.csv", .x = " цЕНА , X,x"), 0, 1, 3, 2);
    assert_values(reel_read_csv("t.csv", .x = "-1,2-4"), 0, 1, 1, 2, 3);
    assert_values(reel_read_csv("t.csv", .x = "A, B"), 0, 4);
    assert_values(reel_read_csv("t.csv", .ignore = "ID,3"), 0, 1, 3, 4, 1);
    reel_read_csv("t.csv", .x = "price");
    assert_error(REEL_ERROR_FORMAT, "no column \"price\"", "id, Цена");
    reel_read_csv("t.csv", .x = "0");
    assert_error(REEL_ERROR_FORMAT, "numbered from 1");
    reel_dataset_csv("t.csv", .x = "2-3", .y = "x");
    assert_error(REEL_ERROR_ARGUMENT, "column 3", "twice");
    reel_read_csv(csv("a,a\n1,2\n"), .x = "a");
    assert_error(REEL_ERROR_FORMAT, "several columns");
    assert_values(reel_read_csv(csv(",a\n7,2\n"), .x = "1-2"), 0, 7, 2);
}

TEST(numbers_classes_in_sorted_order) {
    reel_dataset train =
        reel_dataset_csv(csv("Kind,a\ndog,1\ncat,2\n eel ,3\ndog,4\n"), .y = "kind");
    assert_same_bits(all_of(train).x, TENSOR(REEL_F32, REEL_SHAPE(4, 1), 1, 2, 3, 4));
    assert_same_bits(all_of(train).y, TENSOR(REEL_I64, REEL_SHAPE(4), 1, 0, 2, 1));
    assert_int_equal(reel_dataset_class_count(train), 3);
    assert_string_equal(reel_dataset_class_name(train, 2), "eel");

    reel_dataset test = reel_dataset_csv(csv("5,eel\n6,dog\n"), .y = "-1", .classes_of = train);
    assert_values(all_of(test).y, 0, 2, 1);
    assert_int_equal(reel_dataset_class_count(test), 3);
    reel_dataset_csv(csv("5,eel\n6,fox\n"), .y = "-1", .classes_of = train);
    assert_error(REEL_ERROR_FORMAT, "line 2, column 2", "\"fox\" is none of the classes");

    csv("a,y\n1,10\n2,None\n3,9\n");
    assert_values(all_of(reel_dataset_csv("t.csv", .y = "y", .labels = REEL_LABELS_CLASSES)).y, 0,
                  1, 2, 0);
}

TEST(tells_numeric_labels_from_classes) {
    csv("a,n,r\n1,7,0.5\n2,3,2\n");
    assert_same_bits(all_of(reel_dataset_csv("t.csv", .y = "n")).y,
                     TENSOR(REEL_I64, REEL_SHAPE(2), 7, 3));
    assert_same_bits(all_of(reel_dataset_csv("t.csv", .y = "r")).y, VECTOR(0.5, 2));
    assert_same_bits(all_of(reel_dataset_csv("t.csv", .y = "n", .labels = REEL_LABELS_NUMBERS)).y,
                     VECTOR(7, 3));
    assert_same_bits(all_of(reel_dataset_csv("t.csv", .y = "r,n")).y,
                     TENSOR(REEL_F32, REEL_SHAPE(2, 2), 0.5, 7, 2, 3));
    static const char *const faults[][2] = {
        {"a,y\n1,1\n2,l\n3,0\n", "\"l\" is not a number"},
        {"a,y\n1,cat\n2,7\n3,dog\n", "\"7\" is a number"},
        {"a,y\n1,cat\n2,NA\n3,dog\n", "missing label"},
        {"a,y\n1,cat\n2,\n3,dog\n", "missing label"},
        {"a,y\n1,1\n2,\n3,0\n", "missing value"},
        {"a,y\n1,4\n2,$5\n3,$6\n", "not a number"},
    };
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        reel_dataset_csv(csv(faults[i][0]), .y = "y", .missing = "0");
        assert_error(REEL_ERROR_FORMAT, "line 3, column 2 (y)", faults[i][1]);
    }
    reel_dataset_csv(csv("1.5x,cat\n2,cat\n"), .y = "2");
    assert_error(REEL_ERROR_FORMAT, "line 1, column 1", "option header");
}

static void count_warning(void *count, reel_log_level level, const char *message) {
    *(int *)count += level == REEL_LOG_WARNING && strstr(message, "two classes");
}

TEST(warns_of_labels_that_are_nearly_the_same) {
    static const char *const twins[] = {"1,Yes\n2,yes\n", "1,no.\n2,no\n", "1,é\n2,e\u0301\n",
                                        "1,ａ\n2,a\n"};
    static int warnings;
    reel_set_logger(count_warning, &warnings);
    for (int i = 0; i < 4; i++) {
        assert_int_equal(reel_dataset_class_count(reel_dataset_csv(csv(twins[i]), .y = "2")), 2);
        assert_int_equal(warnings, i + 1);
    }
    reel_dataset_csv(csv("1,猫\n2,犬\n"), .y = "2");
    assert_int_equal(warnings, 4);
}

/* Rows of an odd length put a character, a quote and a CRLF across the ends of the buffers. */
TEST(reads_across_buffers) {
    enum { ROWS = 40000 };
    char *text = (char *)new_bytes(ROWS * 20).data, *end = stpcpy(text, BOM);
    for (int i = 0; i < ROWS; i++) end += snprintf(end, 20, "%05d,\"😀\"\"é\"\r\n", i);
    reel_tensor expected = reel_reshape(reel_arange(ROWS, REEL_F64), REEL_SHAPE(ROWS, 1));
    assert_same_bits(reel_read_csv(encoded("UTF-16LE", text), .x = "1"), expected);
    assert_int_equal(reel_dataset_class_count(reel_dataset_csv(csv(text), .y = "2")), 1);
    memcpy(end, "x,y", 4);
    reel_read_csv(csv(text), .x = "1");
    assert_error(REEL_ERROR_FORMAT, "line 40001,");
}

TEST(is_an_archive_of_one_array) {
    write_file("T.TSV", text_bytes("a\tb\n1\t2\n3\t4\n"));
    reel_archive archive = reel_archive_open("T.TSV");
    assert_string_equal(reel_archive_format(archive), "csv");
    assert_same_bits(reel_archive_read_rows(archive, "value", 1, 2),
                     TENSOR(REEL_F64, REEL_SHAPE(1, 2), 3, 4));
    reel_read_tensor(csv("9007199254740993\n"));
    assert_error(REEL_ERROR_FORMAT, "would round");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILE_CASE(reads_each_way_of_saving_alike),
        FILE_CASE(names_the_place_of_each_fault),
        FILE_CASE(options_settle_what_is_in_doubt),
        FILE_CASE(keeps_a_first_row_of_data),
        FILE_CASE(refuses_wrong_options),
        FILE_CASE(rounds_as_strtod_does),
        FILE_CASE(keeps_integers_exact),
        FILE_CASE(chooses_columns),
        FILE_CASE(numbers_classes_in_sorted_order),
        FILE_CASE(tells_numeric_labels_from_classes),
        FILE_CASE(warns_of_labels_that_are_nearly_the_same),
        FILE_CASE(reads_across_buffers),
        FILE_CASE(is_an_archive_of_one_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
