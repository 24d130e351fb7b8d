#include "io/file.h"

#include "backend/cpu/threads.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

bool rl_check_path(const char *path) {
    return RL_REQUIRE(path && *path, REEL_ERROR_ARGUMENT, "the file's path is %s",
                      path ? "empty" : "NULL");
}

bool rl_check_io(int error, const char *verb, const char *path) {
    char reason[128];
    reel_status status = error == ENOMEM ? REEL_ERROR_MEMORY : REEL_ERROR_IO;
    return RL_REQUIRE(error == 0, status, "cannot %s %s: %s", verb, path,
                      strerror_r(error, reason, sizeof reason));
}

bool rl_check_stream(FILE *stream, const char *what) {
    if (fflush(stream) == 0 && !ferror(stream)) return reel_ok();
    return rl_check_io(errno ? errno : EIO, "write", what);
}

static bool open_with(rl_file *file, const char *path, int flags, struct stat *info) {
    *file = (rl_file){-1, path};
    if (!rl_check_path(path)) return false;
    file->descriptor = open(path, O_RDONLY | O_CLOEXEC | flags);
    if (file->descriptor < 0 || fstat(file->descriptor, info) != 0)
        return rl_check_io(errno, "open", path);
    return rl_check_io(S_ISDIR(info->st_mode) ? EISDIR : 0, "open", path);
}

bool rl_file_open(rl_file *file, const char *path) {
    struct stat info = {0};
    return open_with(file, path, 0, &info);
}

bool rl_file_open_regular(rl_file *file, const char *path) {
    struct stat info = {0};
    /* Without O_NONBLOCK, opening a pipe would wait for its writer. */
    return open_with(file, path, O_NONBLOCK, &info) &&
           RL_REQUIRE(S_ISREG(info.st_mode), REEL_ERROR_IO,
                      "cannot open %s: it is not a regular file", path);
}

void rl_file_close(rl_file *file) {
    if (file->descriptor >= 0) close(file->descriptor);
    file->descriptor = -1;
}

int rl_file_length(const rl_file *file, int64_t *length) {
    struct stat info;
    if (fstat(file->descriptor, &info) != 0) return errno;
    *length = info.st_size;
    return 0;
}

int rl_file_read(const rl_file *file, int64_t offset, void *data, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
        ssize_t count =
            pread(file->descriptor, (char *)data + done, bytes - done, offset + (int64_t)done);
        if (count == 0) return ENODATA;
        if (count < 0 && errno != EINTR) return errno;
        if (count > 0) done += (size_t)count;
    }
    return 0;
}

enum { HUGE_PAGE = 2 << 20 };

typedef struct shared_read {
    const rl_file *file;
    int64_t offset, bytes;
    char *data;
    atomic_int *error;
} shared_read;

static void read_share(const void *job, int part, int parts) {
    const shared_read *all = job;
    rl_span own = rl_share(all->bytes, HUGE_PAGE, part, parts);
    int error = rl_file_read(all->file, all->offset + own.begin, all->data + own.begin,
                             (size_t)(own.end - own.begin));
    if (error) *all->error = error;
}

/* Into fresh memory, a read is bound by one core's page faults and copying, not by the disk. */
int rl_file_read_in_parallel(const rl_file *file, int64_t offset, void *data, size_t bytes) {
    atomic_int error = 0;
    int64_t pages = rl_ceil_div((int64_t)bytes, HUGE_PAGE), threads = rl_parts_for((int64_t)bytes);
    rl_parallel((int)RL_MIN(pages, threads), read_share,
                &(shared_read){file, offset, (int64_t)bytes, data, &error});
    return error;
}

/* The system answers a write beyond `ulimit -f` with a signal that ends the process. Signals
 * belong to the host program, so such a write is never made. */
static bool passes_size_limit(int64_t length) {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && (rlim_t)length > limit.rlim_cur;
}

int rl_file_write(const rl_file *file, int64_t offset, const void *data, size_t bytes) {
    if (passes_size_limit(offset + (int64_t)bytes)) return EFBIG;
    for (size_t done = 0; done < bytes;) {
        ssize_t count = pwrite(file->descriptor, (const char *)data + done, bytes - done,
                               offset + (int64_t)done);
        if (count == 0) return ENOSPC;
        if (count < 0 && errno != EINTR) return errno;
        if (count > 0) done += (size_t)count;
    }
    return 0;
}

int rl_file_resize(const rl_file *file, int64_t length) {
    if (passes_size_limit(length)) return EFBIG;
    return ftruncate(file->descriptor, length) == 0 ? 0 : errno;
}

/* A failure here shows again in the sync. A large file then passes through a few pages, which is
 * faster than filling fresh ones, and does not push the training data out of the cache. */
void rl_file_start_writeback(const rl_file *file, int64_t offset, int64_t bytes) {
    sync_file_range(file->descriptor, offset, bytes, SYNC_FILE_RANGE_WRITE);
    if (offset > 0) posix_fadvise(file->descriptor, 0, offset, POSIX_FADV_DONTNEED);
}
