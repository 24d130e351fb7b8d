/* Replacing a file so that, whenever the process or the machine stops, its name leads to the whole
 * old contents or the whole new ones. */
#ifndef RL_IO_REPLACE_H
#define RL_IO_REPLACE_H

#include "io/file.h"

typedef struct rl_replacement {
    rl_file file;    /* empty, and open for writing and reading */
    char *target;    /* the path with symbolic links followed, so that they stay links */
    char *temporary; /* "TARGET.tmp-PID-N", the name of `file` until the end */
} rl_replacement;

/* `path` need not exist. If it does, the new file gets its permissions. Call rl_replace_end
 * whatever the outcome. */
bool rl_replace_begin(rl_replacement *replacement, const char *path);
/* Puts the new file in the target's place or, if an error stands, removes it. */
bool rl_replace_end(rl_replacement *replacement);

/* Both at once, with the contents and permissions of another file. */
bool rl_replace_with_copy(const char *path, const rl_file *source);

/* Makes the name `path` last, by syncing its folder. Returns an errno value or 0. */
int rl_sync_folder(const char *path);

/* Removes the temporary files that killed writers of `path` have left, as far as it may. */
void rl_clear_leftovers(const char *path);

#endif
