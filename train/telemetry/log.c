#include "train/telemetry/log.h"

#include "base/log.h"
#include "base/plain_locale.h"
#include "base/write_guard.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

rl_run_log rl_run_log_new(const rl_log_format *format, const char *path) {
    return (rl_run_log){format, path ? rl_format("%s", path) : NULL, RL_NO_APPENDER};
}

static void warn_once(rl_run_log *log, int error) {
    if (!error || log->has_warned) return;
    log->has_warned = true;
    char reason[128];
    rl_write_guard guard = rl_guard_writes(); /* standard error may be that very pipe or disk */
    rl_log(REEL_LOG_WARNING,
           "cannot write the log %s: %s. Training goes on, and it will lack lines", log->path,
           error == EAGAIN ? "its reader lags" : strerror_r(error, reason, sizeof reason));
    rl_unguard_writes(&guard);
}

static void move_to_step(rl_run_log *log, int64_t step) {
    rl_names_free(&log->names);
    log->step = step;
}

void rl_run_log_note(void *log, const char *name, size_t length) {
    rl_run_log *self = log;
    rl_names_take(&self->names, rl_format("%.*s", (int)length, name));
}

static bool has_name(const rl_run_log *log, const char *name) {
    for (int i = 0; i < log->names.count; i++)
        if (strcmp(log->names.items[i], name) == 0) return true;
    return false;
}

int rl_run_log_cut(rl_run_log *log, const char *path, const char *stem,
                   int64_t (*sound_length)(rl_run_log *log, FILE *file)) {
    FILE *file = fopen(path, "rbe");
    if (!file) return errno;
    int64_t length = sound_length(log, file);
    int error = ferror(file) || length < 0 ? EIO : 0;
    fclose(file);
    char *saved = NULL;
    if (!error) error = rl_set_tail_aside(path, length, stem, &saved);
    rl_write_guard guard = rl_guard_writes();
    if (saved && log->step == RL_NEW_RUN)
        rl_log(REEL_LOG_WARNING, "a new run begins, so what %s held is now in %s", path, saved);
    else if (saved)
        rl_log(REEL_LOG_INFO, "what %s held beyond step %" PRId64 " is now in %s", path, log->step,
               saved);
    rl_unguard_writes(&guard);
    free(saved);
    return error;
}

void rl_run_log_sync(rl_run_log *log) { warn_once(log, rl_append_sync(&log->out)); }

void rl_run_log_open(rl_run_log *log, int64_t last_step, double time) {
    if (!log->path) return;
    move_to_step(log, last_step);
    /* To close a pipe would send its reader away. */
    if (log->out.is_stream && log->out.file.descriptor >= 0) return;
    rl_run_log_sync(log);
    rl_file_close(&log->out.file);
    locale_t before = rl_enter_plain_locale();
    int error = log->format->open(log, time);
    rl_leave_plain_locale(before);
    if (error) rl_file_close(&log->out.file);
    warn_once(log, error);
}

int rl_run_log_append(rl_run_log *log, bool (*encode)(FILE *, const rl_line *),
                      const rl_line *line) {
    char *record = NULL;
    size_t bytes = 0;
    FILE *stream = open_memstream(&record, &bytes);
    if (!stream) return ENOMEM;
    bool whole = encode(stream, line) && !ferror(stream);
    whole = fclose(stream) == 0 && whole && record;
    int error = whole ? rl_append(&log->out, record, bytes) : ENOMEM;
    free(record);
    return error;
}

/* After a failure later lines are still tried, since a full disk may be cleared. */
void rl_run_log_write(rl_run_log *log, const rl_line *line) {
    if (log->out.file.descriptor < 0) return;
    if (line->step != log->step) move_to_step(log, line->step);
    reel_named_value *values = rl_calloc((size_t)line->count, sizeof *values);
    rl_line fresh = {line->step, line->time, values, 0};
    for (int i = 0; values && i < line->count; i++) {
        const char *name = line->values[i].name;
        if (has_name(log, name)) continue;
        rl_run_log_note(log, name, strlen(name));
        values[fresh.count++] = line->values[i];
    }
    locale_t before = rl_enter_plain_locale();
    int error = fresh.count > 0 ? rl_run_log_append(log, log->format->encode, &fresh) : 0;
    rl_leave_plain_locale(before);
    warn_once(log, error);
    free(values);
}

void rl_run_log_free(rl_run_log *log) {
    rl_file_close(&log->out.file);
    rl_names_free(&log->names);
    free(log->path);
}
