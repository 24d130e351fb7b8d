#include "tests/io/scratch.h"

#include "base/heap.h"

#include <dirent.h>
#include <ftw.h>
#include <limits.h>
#include <spawn.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static char folder_path[PATH_MAX], previous_path[PATH_MAX];
static RL_LIST(void *) buffers;

int scratch_begin(void **state) {
    const char *parent = getenv("TMPDIR");
    snprintf(folder_path, sizeof folder_path, "%s/reel-test-XXXXXX", parent ? parent : P_tmpdir);
    if (!getcwd(previous_path, sizeof previous_path) || !mkdtemp(folder_path) ||
        chdir(folder_path) != 0)
        return -1;
    return test_begin(state);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk) {
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

int scratch_end(void **state) {
    while (buffers.count > 0) free(buffers.items[--buffers.count]);
    bool removed =
        chdir(previous_path) == 0 && nftw(folder_path, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0;
    return test_end(state) == 0 && removed ? 0 : -1;
}

bytes new_bytes(size_t size) {
    bytes made = {rl_calloc(size + 1, 1), size};
    assert_true(made.data && RL_PUSH(buffers, made.data));
    return made;
}

bytes text_bytes(const char *text) {
    bytes made = new_bytes(strlen(text));
    memcpy(made.data, text, made.size);
    return made;
}

bytes read_file(const char *path) {
    struct stat info = {0};
    assert_int_equal(stat(path, &info), 0);
    bytes contents = new_bytes((size_t)info.st_size);
    FILE *file = fopen(path, "rb");
    assert_true(file && fread(contents.data, 1, contents.size, file) == contents.size);
    assert_true(file && fclose(file) == 0);
    return contents;
}

/* Into a new file: some file systems flush one that is emptied and written again. */
void write_file(const char *path, bytes contents) {
    unlink(path);
    FILE *file = fopen(path, "wb");
    assert_true(file && fwrite(contents.data, 1, contents.size, file) == contents.size);
    assert_true(file && fclose(file) == 0);
}

bool file_holds(const char *path, bytes contents) {
    bytes found = read_file(path);
    return found.size == contents.size && memcmp(found.data, contents.data, found.size) == 0;
}

int count_files(const char *folder) {
    DIR *listing = opendir(folder);
    if (!listing) return -1;
    int count = -2; /* "." and ".." */
    while (readdir(listing)) count++;
    closedir(listing);
    return count;
}

int run_self(const char *const *arguments) {
    char program[PATH_MAX];
    assert_non_null(realpath("/proc/self/exe", program));
    pid_t child = 0;
    int status = 0;
    assert_int_equal(posix_spawn(&child, program, NULL, NULL, (char *const *)arguments, environ),
                     0);
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}
