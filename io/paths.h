/* Where a path leads, and what stands beside it. */
#ifndef RL_IO_PATHS_H
#define RL_IO_PATHS_H

#include <stdbool.h>

#define RL_DIGITS "0123456789"

/* The length of the folder's part of a path, with its last '/'. */
int rl_folder_length(const char *path);
/* Whether it ends, in whatever case, in one of a list such as ".jpg .png". */
bool rl_has_extension(const char *path, const char *extensions);
/* Unlike realpath, this also follows a link to a file that does not exist yet. Release with free.
 */
char *rl_follow_links(const char *path);
/* "run.rank3.h5" for "run.h5". Release with free. */
char *rl_path_of_rank(const char *path, int rank);

/* Visits what lies in the folder of `prefix` and has a path that begins with it. Returns the errno
 * value of a folder that cannot be listed, or 0. */
typedef void (*rl_path_visitor)(const char *path, const char *suffix, void *context);
int rl_for_paths_beginning(const char *prefix, rl_path_visitor visit, void *context);

#endif
