/* Parsing a file that holds one JSON object. */
#ifndef EXAMPLES_JSON_OBJECT_H
#define EXAMPLES_JSON_OBJECT_H

#include <jansson.h>
#include <reel/reel.h>
#include <string.h>

/* The length of the byte-order mark that an editor may have put first, or 0. */
static inline int mark_length(const char *text, int64_t length) {
    return length >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
}

/* The contents of the file `name`, or NULL on failure. Release with json_decref. */
static inline json_t *parse_json_object(const char *name, const char *text, int64_t length) {
    if (!reel_ok()) return NULL;
    json_error_t error;
    int mark = mark_length(text, length);
    json_t *parsed =
        json_loadb(text + mark, (size_t)(length - mark), JSON_REJECT_DUPLICATES, &error);
    if (json_is_object(parsed)) return parsed;
    if (parsed)
        reel_fail(REEL_ERROR_FORMAT, "%s holds a list, not an object", name);
    else
        reel_fail(REEL_ERROR_FORMAT, "%s is not JSON: line %d: %s", name, error.line,
                  reel_printable(error.text, (char[256]){0}, 256));
    json_decref(parsed);
    return NULL;
}

#endif
