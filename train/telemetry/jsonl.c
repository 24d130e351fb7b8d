/* JSON Lines: one object to a line, with its step, its time and its values. */
#include "train/telemetry/log.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <string.h>

/* JSON has no number for these three, so they are the strings that strtod and float() read. */
static void put_number(FILE *stream, double value) {
    if (!isfinite(value)) {
        fputs(isnan(value) ? "\"NaN\"" : value > 0 ? "\"Infinity\"" : "\"-Infinity\"", stream);
        return;
    }
    char text[32];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value) break;
    }
    fputs(text, stream);
}

static void put_name(FILE *stream, const char *name) {
    fputs(", \"", stream);
    for (; *name; name++) {
        if (*name == '"' || *name == '\\') fputc('\\', stream);
        fputc(*name, stream);
    }
    fputs("\": ", stream);
}

static bool encode(FILE *stream, const rl_line *line) {
    fprintf(stream, "{\"step\": %" PRId64 ", \"time\": %.3f", line->step, line->time);
    for (int i = 0; i < line->count; i++) {
        put_name(stream, line->values[i].name);
        put_number(stream, line->values[i].value);
    }
    return fputs("}\n", stream) >= 0;
}

static void note_names(rl_run_log *log, json_t *object) {
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        rl_run_log_note(log, json_object_iter_key(at), strlen(json_object_iter_key(at)));
}

/* To the end of the last whole line of JSON that comes before any of a later step. */
static int64_t sound_length(rl_run_log *log, FILE *file) {
    char *text = NULL;
    size_t room = 0;
    int64_t sound = 0, read = 0;
    for (bool beyond = log->step == RL_NEW_RUN; !beyond;) {
        ssize_t length = getline(&text, &room, file);
        if (length <= 0 || text[length - 1] != '\n') break;
        read += length;
        json_t *line = json_loadb(text, (size_t)length, 0, NULL);
        const json_t *step = json_object_get(line, "step");
        beyond = json_is_integer(step) && json_integer_value(step) > log->step;
        if (line && !beyond) sound = read;
        if (json_is_integer(step) && json_integer_value(step) == log->step) note_names(log, line);
        json_decref(line);
    }
    free(text);
    return sound;
}

static int open_log(rl_run_log *log, double time) {
    (void)time;
    int error = rl_append_open(&log->out, log->path);
    return error || log->out.is_stream ? error
                                       : rl_run_log_cut(log, log->path, log->path, sound_length);
}

const rl_log_format rl_jsonl_format = {open_log, encode};
