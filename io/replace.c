#include "io/replace.h"

#include "base/heap.h"
#include "base/log.h"
#include "io/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { SUFFIX_ROOM = 32, COPY_BYTES = 1 << 20, ABANDONED_SECONDS = 3600 };

/* What precedes "PID-N" in a temporary name. Release with free. */
static char *temporary_prefix(const char *target) {
    return rl_format("%.*s.tmp-", rl_folder_length(target) + NAME_MAX - SUFFIX_ROOM, target);
}

/* A writer locks its temporary file, and the lock ends with its process: that tells a leftover.
 * Such a lock, unlike flock's, does not stop HDF5 from opening the file once it has its name.
 * Returns 0, EAGAIN if another holds one, or why there are no locks here. */
static int try_lock(int descriptor, short kind) {
    if (fcntl(descriptor, F_OFD_SETLK, &(struct flock){.l_type = kind}) == 0) return 0;
    return errno == EACCES ? EAGAIN : errno;
}

/* False if the new file was taken for a leftover in the moment before it was locked. */
static bool claim(int descriptor) {
    struct stat info;
    return try_lock(descriptor, F_WRLCK) != EAGAIN &&
           (fstat(descriptor, &info) != 0 || info.st_nlink > 0);
}

/* A name may be taken by what a killed process left, or by a process on another machine. */
static bool create_temporary(rl_replacement *replacement, mode_t mode) {
    static atomic_uint serial;
    rl_file *file = &replacement->file;
    char *prefix = temporary_prefix(replacement->target);
    while (reel_ok() && !replacement->temporary) {
        char *name = rl_format("%s%d-%u", prefix, getpid(), serial++);
        if (!name) break;
        file->descriptor = open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (file->descriptor < 0 && errno != EEXIST)
            rl_check_io(errno, "create a file beside", file->path);
        if (file->descriptor >= 0 && claim(file->descriptor)) {
            replacement->temporary = name;
        } else {
            rl_file_close(file);
            free(name);
        }
    }
    free(prefix);
    return reel_ok();
}

static bool is_pid_and_serial(const char *text) {
    size_t pid = strspn(text, RL_DIGITS);
    if (pid == 0 || text[pid] != '-') return false;
    size_t serial = strspn(text + pid + 1, RL_DIGITS);
    return serial > 0 && text[pid + 1 + serial] == '\0';
}

/* Where there are no locks, only its age shows that nobody is writing a file. */
static void remove_if_abandoned(const char *path, const char *suffix, void *context) {
    (void)context;
    if (!is_pid_and_serial(suffix)) return;
    rl_file file = {open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC), path};
    struct stat info;
    if (file.descriptor >= 0 && fstat(file.descriptor, &info) == 0 && S_ISREG(info.st_mode)) {
        int refusal = try_lock(file.descriptor, F_RDLCK);
        bool old = time(NULL) - info.st_mtime > ABANDONED_SECONDS;
        if (!refusal || (refusal != EAGAIN && old)) unlink(path);
    }
    rl_file_close(&file);
}

void rl_clear_leftovers(const char *path) {
    char *target = rl_follow_links(path), *prefix = target ? temporary_prefix(target) : NULL;
    if (prefix) rl_for_paths_beginning(prefix, remove_if_abandoned, NULL);
    free(prefix);
    free(target);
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
    replacement->target = rl_follow_links(path);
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
int rl_sync_folder(const char *path) {
    char *folder = rl_format("%.*s.", rl_folder_length(path), path);
    if (!folder) return ENOMEM;
    rl_file file = {open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC), path};
    int error = file.descriptor < 0 || fsync(file.descriptor) != 0 ? errno : 0;
    rl_file_close(&file);
    free(folder);
    return error == EINVAL ? 0 : error; /* a file system on which folders cannot be synced */
}

/* A network file system may report a full disk as late as fsync or close. It is a duplicate that is
 * closed, because the lock must last until the rename. */
static bool move_into_place(rl_replacement *replacement) {
    const rl_file *file = &replacement->file;
    int error = fsync(file->descriptor) != 0 ? errno : 0;
    int duplicate = fcntl(file->descriptor, F_DUPFD_CLOEXEC, 0);
    if ((duplicate < 0 || close(duplicate) != 0) && !error) error = errno;
    if (!error && rename(replacement->temporary, replacement->target) != 0) error = errno;
    return rl_check_io(error, "write", file->path);
}

bool rl_replace_end(rl_replacement *replacement) {
    if (reel_ok() && move_into_place(replacement))
        rl_check_io(rl_sync_folder(replacement->target), "sync the folder of the newly written",
                    replacement->file.path);
    else if (replacement->temporary)
        unlink(replacement->temporary);
    rl_file_close(&replacement->file);
    free(replacement->temporary);
    free(replacement->target);
    return reel_ok();
}

static void copy_contents(const rl_file *source, const rl_file *copy) {
    struct stat info = {0};
    rl_check_io(fstat(source->descriptor, &info) != 0 ? errno : 0, "read", source->path);
    char *buffer = reel_ok() ? rl_calloc(COPY_BYTES, 1) : NULL;
    if (buffer) copy_permissions(copy, &info);
    for (int64_t at = 0; reel_ok() && at < info.st_size; at += COPY_BYTES) {
        size_t bytes = (size_t)RL_MIN(info.st_size - at, COPY_BYTES);
        if (rl_check_io(rl_file_read(source, at, buffer, bytes), "read", source->path))
            rl_check_io(rl_file_write(copy, at, buffer, bytes), "write", copy->path);
    }
    free(buffer);
}

bool rl_replace_with_copy(const char *path, const rl_file *source) {
    rl_replacement replacement;
    if (rl_replace_begin(&replacement, path)) copy_contents(source, &replacement.file);
    return rl_replace_end(&replacement);
}
