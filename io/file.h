/* Open files, and reading and writing them in full. */
#ifndef RL_IO_FILE_H
#define RL_IO_FILE_H

#include "base/error.h"

#include <stdio.h>

typedef struct rl_file {
    int descriptor;   /* negative when closed */
    const char *path; /* as the user spelled it, for messages; borrowed */
} rl_file;

/* Opens for reading. A pipe is accepted only by the first. Call rl_file_close whatever the
 * outcome. */
bool rl_file_open(rl_file *file, const char *path);
bool rl_file_open_regular(rl_file *file, const char *path);
void rl_file_close(rl_file *file);

/* Fails unless `path` is a string that is not empty. */
bool rl_check_path(const char *path);
/* Fails with "cannot VERB PATH: reason" unless `error`, an errno value, is 0. */
bool rl_check_io(int error, const char *verb, const char *path);
/* Flushes the stream, and fails with "cannot write WHAT: reason" if any write to it has failed. */
bool rl_check_stream(FILE *stream, const char *what);

/* These return an errno value or 0, and record no error. To read past the end is ENODATA. */
int rl_file_length(const rl_file *file, int64_t *length);
int rl_file_read(const rl_file *file, int64_t offset, void *data, size_t bytes);
int rl_file_read_in_parallel(const rl_file *file, int64_t offset, void *data, size_t bytes);
int rl_file_write(const rl_file *file, int64_t offset, const void *data, size_t bytes);
int rl_file_resize(const rl_file *file, int64_t length);

/* Has the disk begin on what was written there, so that a sync has less to wait for, and drops from
 * the cache what it has finished before that. */
void rl_file_start_writeback(const rl_file *file, int64_t offset, int64_t bytes);

#endif
