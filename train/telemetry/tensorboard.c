/* A folder of event files. Going back to a step takes two things. The old files are cut, for
 * whoever reads them later. A running TensorBoard never reads a file twice, so a new one follows,
 * whose name sorts last and whose header says what to forget. None is removed: that would stall its
 * reader. */
#include "base/folders.h"
#include "io/paths.h"
#include "io/tensorboard/events.h"
#include "train/telemetry/log.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define FILE_PREFIX "events.out.tfevents."
#define OUR_SUFFIX ".reel"

static bool encode(FILE *stream, const rl_line *line) {
    rl_event_scalar *scalars = rl_calloc((size_t)line->count, sizeof *scalars);
    for (int i = 0; scalars && i < line->count; i++)
        scalars[i] = (rl_event_scalar){line->values[i].name, (float)line->values[i].value};
    bool whole =
        scalars && rl_put_event_scalars(stream, line->time, line->step, scalars, line->count);
    free(scalars);
    return whole;
}

static bool encode_header(FILE *stream, const rl_line *line) {
    return rl_put_event_header(stream, line->time, line->step);
}

static int64_t sound_length(rl_run_log *log, FILE *file) {
    return rl_scan_events(file, log->step, rl_run_log_note, log);
}

typedef struct survey {
    rl_run_log *log;
    long long stamp; /* for the new file: the time, or more if that would not sort last */
    int error;
} survey;

/* TensorBoard reads any file with "tfevents" in its name, so what is set aside has none. */
static void cut_if_ours(const char *path, const char *suffix, void *context) {
    survey *self = context;
    enum { STAMP_DIGITS = 10 };
    if (strspn(suffix, RL_DIGITS) != STAMP_DIGITS) return;
    long long stamp = strtoll(suffix, NULL, 10);
    self->stamp = RL_MAX(self->stamp, stamp + 1);
    struct stat info;
    if (self->error || strcmp(suffix + STAMP_DIGITS, OUR_SUFFIX) != 0 || stat(path, &info) != 0 ||
        !S_ISREG(info.st_mode))
        return;
    char *stem = rl_format("%s/events.%010lld", self->log->path, stamp);
    self->error = stem ? rl_run_log_cut(self->log, path, stem, sound_length) : ENOMEM;
    free(stem);
}

static int begin_file(rl_run_log *log, const char *prefix, long long stamp, double time) {
    char *path = rl_format("%s%010lld" OUR_SUFFIX, prefix, stamp);
    int error = path ? rl_append_open(&log->out, path) : ENOMEM;
    log->out.file.path = log->path;
    free(path);
    return error ? error : rl_run_log_append(log, encode_header, &(rl_line){log->step + 1, time});
}

static int open_log(rl_run_log *log, double time) {
    char *prefix = rl_format("%s/" FILE_PREFIX, log->path);
    survey found = {log, (long long)time};
    int error = prefix ? rl_make_folders_above(prefix, 0777) : ENOMEM;
    if (!error) error = rl_for_paths_beginning(prefix, cut_if_ours, &found);
    if (!error) error = found.error ? found.error : begin_file(log, prefix, found.stamp, time);
    free(prefix);
    return error;
}

const rl_log_format rl_tensorboard_format = {open_log, encode};
