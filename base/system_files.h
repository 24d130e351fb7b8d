/* Reading the small text files of /proc and /sys. One that is absent is no error. */
#ifndef RL_BASE_SYSTEM_FILES_H
#define RL_BASE_SYSTEM_FILES_H

#include <stdio.h>

enum { RL_SYSTEM_LINE_SIZE = 8192 };

FILE *rl_open_in(const char *folder, const char *name);
/* What follows `key` and its separator on the first line that begins with it, or NULL. It lies in
 * `line`, which has RL_SYSTEM_LINE_SIZE bytes. */
const char *rl_read_field(const char *folder, const char *name, const char *key, char *line);
size_t rl_read_number(const char *folder, const char *name, const char *key, size_t otherwise);

#endif
