/* Which files a path, a folder or a pattern stands for. */
#include "io/paths.h"
#include "io/token_files.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>

/* Takes over `path`, which may be NULL after a failure. */
static void add_path(rl_token_files *files, char *path) {
    if (path && !RL_PUSH(files->list, (rl_token_file){path})) free(path);
}

static void add_folder(rl_token_files *files, const char *path) {
    DIR *folder = opendir(path);
    int error = folder ? 0 : errno;
    while (folder && reel_ok()) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        error = errno;
        if (!entry) break;
        const char *name = entry->d_name;
        if (*name != '.' && rl_has_extension(name, ".bin .npy"))
            add_path(files, rl_format("%s/%s", path, name));
    }
    if (folder) closedir(folder);
    if (rl_check_io(error, "list", path) && files->list.count == 0)
        reel_fail(REEL_ERROR_IO, "the folder %s has no .bin or .npy file: name others by a pattern",
                  path);
}

/* A folder that cannot be listed would leave a gap in the stream. */
static int stop_unless_absent(const char *folder, int error) {
    (void)folder;
    return error != ENOENT && error != ENOTDIR;
}

static void add_matches(rl_token_files *files, const char *pattern) {
    glob_t found = {0};
    int status = glob(pattern, GLOB_NOSORT, stop_unless_absent, &found);
    RL_REQUIRE(status == 0, REEL_ERROR_IO, "%s %s",
               status == GLOB_NOMATCH ? "no file matches" : "cannot list all that matches",
               pattern);
    for (size_t i = 0; reel_ok() && i < found.gl_pathc; i++)
        add_path(files, rl_format("%s", found.gl_pathv[i]));
    globfree(&found);
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(((const rl_token_file *)a)->path, ((const rl_token_file *)b)->path);
}

void rl_token_files_list(rl_token_files *files, const char *pattern) {
    struct stat info;
    if (stat(pattern, &info) != 0)
        add_matches(files, pattern);
    else if (S_ISDIR(info.st_mode))
        add_folder(files, pattern);
    else
        add_path(files, rl_format("%s", pattern));
    if (files->list.items)
        qsort(files->list.items, (size_t)files->list.count, sizeof(rl_token_file), compare_paths);
}
