/* Making folders. It is all in the header, so that the CUDA module has it too. */
#ifndef RL_BASE_FOLDERS_H
#define RL_BASE_FOLDERS_H

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

/* Returns an errno value or 0. `path` is not empty, and is as it was afterwards. */
static inline int rl_make_folders_above(char *path, mode_t mode) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        struct stat info;
        *slash = '\0';
        int error = stat(path, &info) == 0 || mkdir(path, mode) == 0 ? 0 : errno;
        *slash = '/';
        if (error && error != EEXIST) return error;
    }
    return 0;
}

#endif
