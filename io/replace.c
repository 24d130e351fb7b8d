#include "io/replace.h"

#include "base/heap.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LINKS = 40, SUFFIX_ROOM = 32 };

/* The length of the folder's part of a path, with its last '/'. */
static int folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

/* Unlike realpath, this also follows a link to a file that does not exist yet. */
static char *follow_links(const char *path) {
    char *target = rl_format("%s", path);
    for (int links = 0; target && links < MAX_LINKS; links++) {
        char link[PATH_MAX];
        ssize_t length = readlink(target, link, sizeof link);
        if (length <= 0) break;
        int folder = link[0] == '/' ? 0 : folder_length(target);
        char *next = rl_format("%.*s%.*s", folder, target, (int)length, link);
        free(target);
        target = next;
    }
    return target;
}

/* A name may be taken by what a killed process left, or by a process on another machine. */
static bool create_temporary(rl_replacement *replacement, mode_t mode) {
    static atomic_uint serial;
    int kept = folder_length(replacement->target) + NAME_MAX - SUFFIX_ROOM;
    int error = EEXIST;
    while (error == EEXIST) {
        char *name = rl_format("%.*s.tmp-%d-%u", kept, replacement->target, getpid(), serial++);
        if (!name) return false;
        replacement->file.descriptor = open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        error = replacement->file.descriptor < 0 ? errno : 0;
        if (error)
            free(name);
        else
            replacement->temporary = name;
    }
    return rl_check_io(error, "create a file beside", replacement->file.path);
}

/* Not every user may give a file away, and not every file system has owners or permissions. */
static void copy_permissions(const rl_file *file, const struct stat *old) {
    bool same_group = fchown(file->descriptor, old->st_uid, old->st_gid) == 0 ||
                      fchown(file->descriptor, (uid_t)-1, old->st_gid) == 0;
    if (fchmod(file->descriptor, old->st_mode & ACCESSPERMS) != 0 || !same_group)
        rl_log(REEL_LOG_WARNING, "%s may not keep its group or permissions", file->path);
}

bool rl_replace_begin(rl_replacement *replacement, const char *path) {
    *replacement = (rl_replacement){.file = {-1, path}};
    if (!rl_check_path(path)) return false;
    replacement->target = follow_links(path);
    if (!replacement->target) return false;

    struct stat old;
    if (stat(path, &old) != 0)
        return rl_check_io(errno == ENOENT ? 0 : errno, "write", path) &&
               create_temporary(replacement, DEFFILEMODE);
    if (!RL_REQUIRE(S_ISREG(old.st_mode), REEL_ERROR_IO, "cannot write %s: it is %s", path,
                    S_ISDIR(old.st_mode) ? "a directory" : "not a regular file") ||
        !create_temporary(replacement, S_IRUSR | S_IWUSR))
        return false;
    copy_permissions(&replacement->file, &old);
    return true;
}

/* A rename is a change to the folder, and lasts only once that is synced. */
static int sync_folder(const char *path) {
    char *folder = rl_format("%.*s.", folder_length(path), path);
    if (!folder) return ENOMEM;
    rl_file file = {open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC), path};
    int error = file.descriptor < 0 || fsync(file.descriptor) != 0 ? errno : 0;
    rl_file_close(&file);
    free(folder);
    return error == EINVAL ? 0 : error; /* a file system on which folders cannot be synced */
}

/* A network file system may report a full disk as late as fsync or close. */
static bool move_into_place(rl_replacement *replacement) {
    rl_file *file = &replacement->file;
    int error = fsync(file->descriptor) != 0 ? errno : 0;
    if (close(file->descriptor) != 0 && !error) error = errno;
    file->descriptor = -1;
    if (!error && rename(replacement->temporary, replacement->target) != 0) error = errno;
    return rl_check_io(error, "write", file->path);
}

bool rl_replace_end(rl_replacement *replacement) {
    if (reel_ok() && move_into_place(replacement))
        rl_check_io(sync_folder(replacement->target), "sync the folder of the newly written",
                    replacement->file.path);
    else if (replacement->temporary)
        unlink(replacement->temporary);
    rl_file_close(&replacement->file);
    free(replacement->temporary);
    free(replacement->target);
    return reel_ok();
}
