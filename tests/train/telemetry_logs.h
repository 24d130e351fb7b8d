/* Reading telemetry's logs back, with none of the code that wrote them. */
#ifndef TESTS_TRAIN_TELEMETRY_LOGS_H
#define TESTS_TRAIN_TELEMETRY_LOGS_H

#include "tests/io/scratch.h"

#include <glob.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_POINTS = 256 };

typedef struct curve {
    int count;
    int64_t step[MOST_POINTS];
    double value[MOST_POINTS];
} curve;

static void add_point(curve *points, int64_t step, double value) {
    assert_in_range(points->count, 0, MOST_POINTS - 1);
    points->step[points->count] = step;
    points->value[points->count++] = value;
}

/* Every line must be whole, and valid JSON. */
static curve jsonl_curve(const char *path, const char *name) {
    curve points = {0};
    for (char *text = (char *)read_file(path).data, *end; *text; text = end + 1) {
        end = strchr(text, '\n');
        assert_non_null(end);
        json_t *line = json_loadb(text, (size_t)(end - text), JSON_REJECT_DUPLICATES, NULL);
        assert_true(json_is_integer(json_object_get(line, "step")));
        assert_true(json_number_value(json_object_get(line, "time")) > 1e9);
        const json_t *value = json_object_get(line, name);
        if (value)
            add_point(&points, json_integer_value(json_object_get(line, "step")),
                      json_is_string(value) ? strtod(json_string_value(value), NULL)
                                            : json_number_value(value));
        json_decref(line);
    }
    return points;
}

static uint64_t take_fixed(bytes *rest, size_t size) {
    assert_true(rest->size >= size);
    uint64_t value = 0;
    for (size_t i = size; i-- > 0;) value = value << 8 | rest->data[i];
    *rest = (bytes){rest->data + size, rest->size - size};
    return value;
}

static uint64_t take_varint(bytes *rest) {
    uint64_t byte = take_fixed(rest, 1);
    return byte < 128 ? byte : byte - 128 + 128 * take_varint(rest);
}

static bytes take_bytes(bytes *rest, uint64_t size) {
    assert_true(rest->size >= size);
    *rest = (bytes){rest->data + size, rest->size - size};
    return (bytes){rest->data - size, size};
}

/* As the textbook has it: long division by the polynomial, with the bits of each byte reversed. */
static uint32_t textbook_crc32c(bytes data) {
    uint32_t remainder = UINT32_MAX, reversed = 0;
    for (size_t bit = 0; bit < 8 * data.size; bit++) {
        bool carry = (remainder >> 31 ^ data.data[bit / 8] >> bit % 8) & 1;
        remainder = remainder << 1 ^ (carry ? 0x1EDC6F41U : 0);
    }
    for (int bit = 0; bit < 32; bit++) reversed |= (remainder >> bit & 1) << (31 - bit);
    return ~reversed;
}

static bytes take_checked(bytes *rest, uint64_t size) {
    bytes data = take_bytes(rest, size);
    uint32_t unmasked = (uint32_t)take_fixed(rest, 4) - 0xA282EAD8U;
    assert_int_equal(unmasked >> 17 | unmasked << 15, textbook_crc32c(data));
    return data;
}

static bytes take_message(bytes *rest, int key) {
    assert_int_equal(take_varint(rest), key);
    return take_bytes(rest, take_varint(rest));
}

static bool spells(bytes data, const char *text) {
    return data.size == strlen(text) && memcmp(data.data, text, data.size) == 0;
}

static void add_summary(curve *points, int64_t step, bytes summary, const char *name) {
    while (summary.size > 0) {
        bytes value = take_message(&summary, 0x0A), tag = take_message(&value, 0x0A);
        assert_int_equal(take_varint(&value), 0x15);
        union {
            uint32_t bits;
            float real;
        } number = {(uint32_t)take_fixed(&value, 4)};
        assert_int_equal(value.size, 0);
        if (spells(tag, name)) add_point(points, step, number.real);
    }
}

/* The steps of the files' start markers are the curve of the name NULL. */
static void add_events(curve *points, bytes file, const char *name) {
    for (int index = 0; file.size > 0; index++) {
        bytes length = take_checked(&file, 8), event = take_checked(&file, take_fixed(&length, 8));
        assert_int_equal(take_varint(&event), 0x09);
        take_fixed(&event, 8);
        assert_int_equal(take_varint(&event), 0x10);
        int64_t step = (int64_t)take_varint(&event);
        bytes body = take_message(&event, index == 0 ? 0x1A : index == 1 ? 0x3A : 0x2A);
        assert_int_equal(event.size, 0);
        if (index < 2) assert_true(spells(body, index == 0 ? "brain.Event:2" : "\x08\x01"));
        if (index == 1 && !name) add_point(points, step, 0);
        if (index > 1 && name) add_summary(points, step, body, name);
    }
}

/* Of every file that TensorBoard would read, in its order. Each record must be sound. */
static curve board_curve(const char *folder, const char *name) {
    char pattern[256];
    snprintf(pattern, sizeof pattern, "%s/*tfevents*", folder);
    glob_t found;
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    curve points = {0};
    for (size_t i = 0; i < found.gl_pathc; i++)
        add_events(&points, read_file(found.gl_pathv[i]), name);
    globfree(&found);
    return points;
}

#endif
