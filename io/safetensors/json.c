#include "io/safetensors/json.h"

#include "io/archive.h"
#include "io/printable.h"

#include <inttypes.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF" /* which an editor may put before an index */
enum { MAX_VALUE_BYTES = 1 << 16 };

static void fail_here(const rl_json *json, const char *problem) {
    reel_fail(REEL_ERROR_FORMAT, "%s has bad JSON, %td bytes into its text: %s", json->path,
              json->at - json->text, RL_PRINTABLE(problem));
}

static void skip_space(rl_json *json) { json->at += strspn(json->at, " \t\n\r"); }

static bool accept(rl_json *json, char mark) {
    skip_space(json);
    bool found = *json->at == mark;
    json->at += found;
    return found;
}

bool rl_json_is_at_object(rl_json *json) {
    skip_space(json);
    return *json->at == '{';
}

static bool expect(rl_json *json, char mark, const char *problem) {
    if (!accept(json, mark)) fail_here(json, problem);
    return reel_ok();
}

json_t *rl_json_value(rl_json *json) {
    if (!reel_ok()) return NULL;
    skip_space(json);
    size_t left = json->length - (size_t)(json->at - json->text);
    json_error_t error;
    json_t *value =
        json_loadb(json->at, RL_MIN(left, MAX_VALUE_BYTES),
                   JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES, &error);
    if (value)
        json->at += error.position;
    else if (error.position >= MAX_VALUE_BYTES)
        fail_here(json, "a value is longer than the limit of 65536 bytes");
    else if (!*error.text) /* Jansson has no words for this */
        reel_fail(REEL_ERROR_MEMORY, "out of host memory to read %s", json->path);
    else
        fail_here(json, error.text);
    return value;
}

/* From after a string's opening quote to its closing one, or to the end of the text. */
static const char *end_of_string(const char *at) {
    while (*at && *at != '"') at += *at == '\\' && at[1] ? 2 : 1;
    return at;
}

void rl_json_skip(rl_json *json) {
    if (!accept(json, '"')) {
        json_decref(rl_json_value(json));
        return;
    }
    json->at = end_of_string(json->at);
    expect(json, '"', "a string does not end");
}

/* From after an object's opening brace. It takes no memory, so a huge object is refused at once. */
static int count_commas(const char *at) {
    int commas = 0;
    for (int depth = 1; depth > 0 && *at; at += *at != 0) {
        if (*at == '"') at = end_of_string(at + 1);
        depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
        commas += depth == 1 && *at == ',';
    }
    return commas;
}

static bool note_key(const rl_json *json, json_t *seen, const char *key) {
    return RL_REQUIRE(!json_object_get(seen, key), REEL_ERROR_FORMAT, "%s has the key \"%s\" twice",
                      json->path, RL_PRINTABLE(key)) &&
           RL_REQUIRE(json_object_set_new(seen, key, json_null()) == 0, REEL_ERROR_MEMORY,
                      "out of host memory to read %s", json->path);
}

void rl_json_walk(rl_json *json, rl_json_visitor visit, void *context) {
    if (!expect(json, '{', "'{' expected") || accept(json, '}') ||
        !RL_REQUIRE(count_commas(json->at) <= RL_MAX_ENTRIES, REEL_ERROR_FORMAT,
                    "%s has more than the limit of %d names", json->path, RL_MAX_ENTRIES))
        return;
    json_t *seen = json_object();
    do {
        json_t *key = rl_json_value(json);
        const char *name = json_string_value(key);
        if (!name)
            fail_here(json, "a key must be a string");
        else if (expect(json, ':', "':' expected") && note_key(json, seen, name))
            visit(json, name, context);
        json_decref(key);
    } while (reel_ok() && accept(json, ','));
    expect(json, '}', "',' or '}' expected");
    json_decref(seen);
}

bool rl_json_walk_file(const rl_file *file, int64_t offset, int64_t length, rl_json_visitor visit,
                       void *context) {
    if (!RL_REQUIRE(length <= RL_MAX_HEADER_BYTES, REEL_ERROR_FORMAT,
                    "%s has %" PRId64 " bytes of JSON, over the limit of %d", file->path, length,
                    RL_MAX_HEADER_BYTES))
        return false;
    char *text = rl_calloc((size_t)length + 1, 1);
    if (text && rl_check_io(rl_file_read(file, offset, text, (size_t)length), "read", file->path)) {
        rl_json json = {file->path, text, text, (size_t)length};
        if (offset == 0 && strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
            json.at += strlen(BYTE_ORDER_MARK);
        rl_json_walk(&json, visit, context);
        skip_space(&json);
        if (json.at != text + length) fail_here(&json, "more follows the object");
    }
    free(text);
    return reel_ok();
}
