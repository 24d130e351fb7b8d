/* A policy as text: a line of `KIND NAME FORMAT` for each override. A name may hold spaces. */
#include "amp/formats.h"
#include "amp/policy.h"
#include "io/replace.h"

#include <string.h>

enum { LONGEST_FILE = 1 << 20 };
#define LINE "%s %s %s\n"

static const char *const kinds[] = {[REEL_OVERRIDE_MODULE] = "module",
                                    [REEL_OVERRIDE_OP] = "op",
                                    [REEL_OVERRIDE_CUSTOM_OP] = "custom"};

reel_status reel_policy_print(reel_policy policy, FILE *stream) {
    const rl_policy *self = rl_use(policy, &rl_policy_class);
    if (!self || !RL_REQUIRE(stream, REEL_ERROR_ARGUMENT, "the stream is NULL"))
        return reel_error_status();
    for (int i = 0; i < self->overrides.count && reel_ok(); i++) {
        const reel_override *it = &self->overrides.items[i];
        fprintf(stream, LINE, kinds[it->kind], it->name, rl_format_name(it->dtype));
    }
    rl_check_stream(stream, "the policy");
    return reel_error_status();
}

/* Frees `text`, which is NULL after a failure. */
static void append(const rl_file *file, int64_t *length, char *text) {
    if (!text) return;
    rl_check_io(rl_file_write(file, *length, text, strlen(text)), "write", file->path);
    *length += (int64_t)strlen(text);
    free(text);
}

reel_status reel_policy_save(reel_policy policy, const char *path) {
    const rl_policy *self = rl_use(policy, &rl_policy_class);
    if (!self) return reel_error_status();
    rl_replacement out;
    int64_t length = 0;
    if (rl_replace_begin(&out, path))
        append(&out.file, &length, rl_format("# A precision policy for Reel. Later lines win.\n"));
    for (int i = 0; i < self->overrides.count && reel_ok(); i++) {
        const reel_override *it = &self->overrides.items[i];
        append(&out.file, &length,
               rl_format(LINE, kinds[it->kind], it->name, rl_format_name(it->dtype)));
    }
    rl_replace_end(&out);
    return reel_error_status();
}

static bool is_blank(char c) { return c == ' ' || c == '\t'; }

static char *trimmed(char *text) {
    while (is_blank(*text)) text++;
    for (char *end = text + strlen(text); end > text && is_blank(end[-1]);) *--end = '\0';
    return text;
}

/* `line` is trimmed, and not empty. */
static void read_override(rl_policy *policy, char *line) {
    char *name = line + strcspn(line, " \t"), *format = line + strlen(line);
    while (format > name && !is_blank(format[-1])) format--;
    if (!RL_REQUIRE(format > name + strspn(name, " \t"), REEL_ERROR_FORMAT,
                    "expected 'module PATH FORMAT', 'op NAME FORMAT' or 'custom NAME FORMAT'"))
        return;
    *name++ = format[-1] = '\0';
    int kind = 0;
    while (kind < RL_COUNT(kinds) && strcmp(line, kinds[kind]) != 0) kind++;
    reel_dtype dtype = rl_format_named(format);
    if (RL_REQUIRE(kind < RL_COUNT(kinds), REEL_ERROR_FORMAT,
                   "a line begins with module, op or custom, not '%.40s'", line) &&
        RL_REQUIRE(dtype != REEL_AUTO, REEL_ERROR_FORMAT,
                   "a line ends with " RL_FORMAT_NAMES ", not '%.40s'", format))
        rl_policy_set(policy, (reel_override){(reel_override_kind)kind, trimmed(name), dtype});
}

static void read_line(rl_policy *policy, char *line, const char *path, int number) {
    line[strcspn(line, "#")] = '\0';
    line = trimmed(line);
    char *place = *line ? rl_format("%s, line %d", path, number) : NULL;
    if (!place) return;
    rl_frame frame;
    rl_frame_enter(&frame, RL_FRAME_OP, place);
    read_override(policy, line);
    rl_frame_leave(&frame);
    free(place);
}

static void read_lines(rl_policy *policy, char *text, const char *path) {
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    if (strncmp(text, byte_order_mark, 3) == 0) text += 3;
    for (int number = 1; *text && reel_ok(); number++) {
        char *end = text + strcspn(text, "\r\n");
        char *next = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
        *end = '\0';
        read_line(policy, text, path, number);
        text = next;
    }
}

static char *read_text(const rl_file *file) {
    int64_t length = 0;
    if (!rl_check_io(rl_file_length(file, &length), "read", file->path) ||
        !RL_REQUIRE(length > 0, REEL_ERROR_FORMAT,
                    "%s is empty: even a policy with no overrides has a comment", file->path) ||
        !RL_REQUIRE(length <= LONGEST_FILE, REEL_ERROR_FORMAT,
                    "%s is not a policy: it is longer than 1 MiB", file->path))
        return NULL;
    char *text = rl_calloc((size_t)length + 1, 1);
    if (text && rl_check_io(rl_file_read(file, 0, text, (size_t)length), "read", file->path))
        RL_REQUIRE(strlen(text) == (size_t)length, REEL_ERROR_FORMAT,
                   "%s is not a policy: it is binary, or UTF-16 in place of UTF-8", file->path);
    return text;
}

reel_policy reel_policy_load(const char *path) {
    rl_policy *policy = rl_use(reel_policy_new(), &rl_policy_class);
    if (!policy) return rl_invalid;
    rl_file file;
    char *text = rl_file_open_regular(&file, path) ? read_text(&file) : NULL;
    rl_file_close(&file);
    if (text) read_lines(policy, text, path);
    free(text);
    return rl_handle_of(policy);
}
