#include "io/paths.h"

#include "base/ascii.h"
#include "base/heap.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

enum { MAX_LINKS = 40 };

int rl_folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

bool rl_has_extension(const char *path, const char *extensions) {
    size_t length = strlen(path);
    for (const char *at = extensions; *at; at += strspn(at, " ")) {
        size_t size = strcspn(at, " ");
        if (size <= length && rl_is_word_of(path + length - size, at, size)) return true;
        at += size;
    }
    return false;
}

char *rl_follow_links(const char *path) {
    char *target = rl_format("%s", path);
    for (int links = 0; target && links < MAX_LINKS; links++) {
        char link[PATH_MAX];
        ssize_t length = readlink(target, link, sizeof link);
        if (length <= 0) break;
        int folder = link[0] == '/' ? 0 : rl_folder_length(target);
        char *next = rl_format("%.*s%.*s", folder, target, (int)length, link);
        free(target);
        target = next;
    }
    return target;
}

/* NULL at the end, where errno tells whether that came early. */
static const char *next_name(DIR *listing) {
    errno = 0;
    const struct dirent *entry = readdir(listing);
    return entry ? entry->d_name : NULL;
}

int rl_for_paths_beginning(const char *prefix, rl_path_visitor visit, void *context) {
    int folder_length = rl_folder_length(prefix);
    char *folder = rl_format("%.*s.", folder_length, prefix);
    if (!folder) return ENOMEM;
    const char *start = prefix + folder_length;
    DIR *listing = opendir(folder);
    for (const char *name; listing && (name = next_name(listing));) {
        if (strncmp(name, start, strlen(start)) != 0) continue;
        char *path = rl_format("%.*s%s", folder_length, prefix, name);
        if (path) visit(path, name + strlen(start), context);
        free(path);
    }
    int error = errno;
    if (listing) closedir(listing);
    free(folder);
    return error;
}

char *rl_path_of_rank(const char *path, int rank) {
    const char *slash = strrchr(path, '/'), *dot = strrchr(slash ? slash : path, '.');
    if (!dot) dot = path + strlen(path);
    return rl_format("%.*s.rank%d%s", (int)(dot - path), path, rank, dot);
}
