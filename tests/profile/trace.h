/* Reading a trace with a JSON parser that knows nothing of its writer. */
#ifndef TESTS_PROFILE_TRACE_H
#define TESTS_PROFILE_TRACE_H

#include "tests/support/support.h"

#include <jansson.h>
#include <string.h>

static inline const char *text_of(const json_t *event, const char *key) {
    const char *text = json_string_value(json_object_get(event, key));
    return text ? text : "";
}

static inline double number_of(const json_t *event, const char *key) {
    assert_true(json_is_number(json_object_get(event, key)));
    return json_number_value(json_object_get(event, key));
}

static inline int64_t start_of(const json_t *span) { return llround(1e3 * number_of(span, "ts")); }
static inline int64_t end_of(const json_t *span) {
    return start_of(span) + llround(1e3 * number_of(span, "dur"));
}

/* Writes each span as a line of the names from the outermost to its own: "a>b>c". It fails if two
 * spans of a track overlap with neither inside the other. */
static inline void list_track(const json_t *events, double track, FILE *lines) {
    enum { DEEPEST = 32 };
    const json_t *open[DEEPEST];
    int depth = 0;
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *span = json_array_get(events, i);
        if (strcmp(text_of(span, "ph"), "X") != 0 || number_of(span, "tid") != track) continue;
        while (depth > 0 && start_of(span) >= end_of(open[depth - 1])) depth--;
        assert_true(depth < DEEPEST && end_of(span) >= start_of(span));
        if (depth > 0)
            assert_true(start_of(span) >= start_of(open[depth - 1]) &&
                        end_of(span) <= end_of(open[depth - 1]));
        open[depth++] = span;
        for (int j = 0; j < depth; j++) fprintf(lines, j ? ">%s" : "%s", text_of(open[j], "name"));
        fputc('\n', lines);
    }
}

typedef struct trace {
    int events, tracks;
    double most_bytes, dropped;
    char lines[1 << 17]; /* each track's name in brackets, and then its spans */
} trace;

/* Valid until the next call. */
static inline const trace *read_trace(const char *path) {
    static trace found;
    found = (trace){0};
    json_error_t error;
    json_t *root = json_load_file(path, JSON_REJECT_DUPLICATES, &error);
    if (!root) fail_msg("%s: %s", path, error.text);
    const json_t *events = json_object_get(root, "traceEvents");
    FILE *lines = fmemopen(found.lines, sizeof found.lines - 1, "w");
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i), *args = json_object_get(event, "args");
        found.events += strcmp(text_of(event, "ph"), "M") != 0;
        if (strcmp(text_of(event, "ph"), "C") == 0)
            found.most_bytes = fmax(found.most_bytes, number_of(args, "bytes"));
        if (strcmp(text_of(event, "name"), "thread_name") != 0) continue;
        found.tracks++;
        fprintf(lines, "[%s]\n", text_of(args, "name"));
        list_track(events, number_of(event, "tid"), lines);
    }
    assert_int_equal(fclose(lines), 0);
    found.dropped = number_of(json_object_get(root, "otherData"), "events_dropped");
    json_decref(root);
    return &found;
}

/* How many whole lines of `text` are this one. */
static inline int count_lines(const char *text, const char *line) {
    int count = 0;
    for (const char *at = text; (at = strstr(at, line)); at++)
        count += (at == text || at[-1] == '\n') && at[strlen(line)] == '\n';
    return count;
}

#endif
