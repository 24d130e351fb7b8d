#include "io/append.h"

#include "base/heap.h"
#include "base/write_guard.h"
#include "io/replace.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A shell may have sent "/dev/stdout" to a file, which then holds more than records. */
static int standard_stream_at(const struct stat *file) {
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++) {
        struct stat info;
        if (fstat(stream, &info) == 0 && info.st_dev == file->st_dev && info.st_ino == file->st_ino)
            return stream;
    }
    return -1;
}

int rl_append_open(rl_appender *appender, const char *path) {
    struct stat info;
    bool exists = stat(path, &info) == 0;
    int stream = exists ? standard_stream_at(&info) : -1;
    int flags = O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
    int descriptor = stream >= 0 ? fcntl(stream, F_DUPFD_CLOEXEC, 3) : open(path, flags, 0666);
    *appender =
        (rl_appender){{descriptor, path}, stream >= 0 || (exists && !S_ISREG(info.st_mode))};
    if (descriptor < 0) return errno == ENXIO && exists && S_ISFIFO(info.st_mode) ? EPIPE : errno;
    if (!exists) rl_sync_folder(path); /* a folder that cannot be read can still take the file */
    return 0;
}

static int write_fully(int descriptor, const char *data, size_t bytes, size_t *done) {
    rl_write_guard guard = rl_guard_writes();
    int error = 0;
    while (!error && *done < bytes) {
        ssize_t count = write(descriptor, data + *done, bytes - *done);
        if (count == 0) error = ENOSPC;
        if (count < 0 && errno != EINTR) error = errno;
        if (count > 0) *done += (size_t)count;
    }
    rl_unguard_writes(&guard);
    return error;
}

static bool take_back(const rl_appender *appender, size_t bytes) {
    int64_t length = 0;
    return !appender->is_stream && rl_file_length(&appender->file, &length) == 0 &&
           ftruncate(appender->file.descriptor, length - (int64_t)bytes) == 0;
}

int rl_append(rl_appender *appender, const void *record, size_t bytes) {
    size_t done = 0;
    int error = write_fully(appender->file.descriptor, record, bytes, &done);
    appender->unsynced |= done > 0 && !appender->is_stream;
    if (error && done > 0 && !take_back(appender, done)) rl_file_close(&appender->file);
    return error;
}

int rl_append_sync(rl_appender *appender) {
    bool needed = appender->unsynced && appender->file.descriptor >= 0;
    appender->unsynced = false;
    return !needed || fdatasync(appender->file.descriptor) == 0 || errno == EINVAL ? 0 : errno;
}

static int create_unused(const char *stem, mode_t mode, rl_file *file, char **path) {
    for (int number = 1;; number++) {
        *path = rl_format("%s.old-%d", stem, number);
        if (!*path) return ENOMEM;
        *file = (rl_file){open(*path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode), *path};
        if (file->descriptor >= 0) return 0;
        int error = errno;
        free(*path);
        *path = NULL;
        if (error != EEXIST) return error;
    }
}

static int copy_range(const rl_file *from, int64_t begin, int64_t end, const rl_file *to) {
    char piece[1 << 14];
    int error = 0;
    for (int64_t at = begin; !error && at < end; at += (int64_t)sizeof piece) {
        size_t bytes = RL_MIN(sizeof piece, (size_t)(end - at));
        error = rl_file_read(from, at, piece, bytes);
        if (!error) error = rl_file_write(to, at - begin, piece, bytes);
    }
    return error || fsync(to->descriptor) == 0 || errno == EINVAL ? error : errno;
}

static int move_tail(const rl_file *file, int64_t length, const char *stem, char **saved) {
    struct stat info;
    if (fstat(file->descriptor, &info) != 0) return errno;
    if (info.st_size <= length) return 0;
    rl_file copy = {.descriptor = -1};
    int error = create_unused(stem, info.st_mode & 0666, &copy, saved);
    if (!*saved) return error;
    error = copy_range(file, length, info.st_size, &copy);
    rl_file_close(&copy);
    if (!error) error = rl_sync_folder(*saved);
    if (!error && ftruncate(file->descriptor, length) != 0) error = errno;
    if (!error) return fsync(file->descriptor) == 0 || errno == EINVAL ? 0 : errno;
    unlink(*saved);
    free(*saved);
    *saved = NULL;
    return error;
}

/* The file is cut and not replaced, since readers that follow it have it open. */
int rl_set_tail_aside(const char *path, int64_t length, const char *stem, char **saved) {
    *saved = NULL;
    struct stat info;
    if (stat(path, &info) == 0 && info.st_size <= length) return 0;
    rl_file file = {open(path, O_RDWR | O_CLOEXEC), path};
    int error = file.descriptor < 0 ? errno : move_tail(&file, length, stem, saved);
    rl_file_close(&file);
    return error;
}
