/* Files that grow by whole records, and pipes in their place. These return an errno value or 0,
 * record no error, and raise no signal. */
#ifndef RL_IO_APPEND_H
#define RL_IO_APPEND_H

#include "io/file.h"

typedef struct rl_appender {
    rl_file file;
    bool is_stream; /* a pipe, a device or a standard stream, which has no past to read or cut */
    bool unsynced;
} rl_appender;
#define RL_NO_APPENDER ((rl_appender){.file = {.descriptor = -1}})

/* Makes the file if need be. Never waits for a pipe's reader, now or in a write. */
int rl_append_open(rl_appender *appender, const char *path);
/* Writes all or nothing. A stream that took only a part is closed. */
int rl_append(rl_appender *appender, const void *record, size_t bytes);
int rl_append_sync(rl_appender *appender);

/* Cuts the file to `length`, once the rest is safe in a new file "STEM.old-N". `*saved` is its
 * path, or NULL if there was no rest; release it with free. */
int rl_set_tail_aside(const char *path, int64_t length, const char *stem, char **saved);

#endif
