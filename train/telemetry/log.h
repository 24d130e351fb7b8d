/* A log on the disk, in either format. Its failures warn once, and are never errors. */
#ifndef RL_TRAIN_TELEMETRY_LOG_H
#define RL_TRAIN_TELEMETRY_LOG_H

#include "base/heap.h"
#include "base/names.h"
#include "io/append.h"
#include "train/telemetry/line.h"

enum { RL_NEW_RUN = -1 }; /* as the last step to keep */

typedef struct rl_run_log {
    const struct rl_log_format *format;
    char *path; /* NULL if the log is off */
    rl_appender out;
    int64_t step;   /* the latest in the log, */
    rl_names names; /* and what it has of that step */
    bool has_warned;
} rl_run_log;

/* These run in the "C" locale. */
typedef struct rl_log_format {
    /* Cuts what lies beyond `log->step`, notes that step's names, and opens `log->out`. Returns an
     * errno value or 0. */
    int (*open)(rl_run_log *log, double time);
    bool (*encode)(FILE *stream, const rl_line *line); /* false if memory ran out */
} rl_log_format;

extern const rl_log_format rl_jsonl_format, rl_tensorboard_format;

rl_run_log rl_run_log_new(const rl_log_format *format, const char *path);
/* Goes on after `last_step`. */
void rl_run_log_open(rl_run_log *log, int64_t last_step, double time);
/* Leaves out the names that the log already has at that step. */
void rl_run_log_write(rl_run_log *log, const rl_line *line);
void rl_run_log_sync(rl_run_log *log);
void rl_run_log_free(rl_run_log *log);

/* For the formats. */
void rl_run_log_note(void *log, const char *name, size_t length);
/* Scans a file with `sound_length`, and moves the rest to "STEM.old-N", which it says. */
int rl_run_log_cut(rl_run_log *log, const char *path, const char *stem,
                   int64_t (*sound_length)(rl_run_log *log, FILE *file));
/* Appends, whole, what `encode` writes. */
int rl_run_log_append(rl_run_log *log, bool (*encode)(FILE *, const rl_line *),
                      const rl_line *line);

#endif
