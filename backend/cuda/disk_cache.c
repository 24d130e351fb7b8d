/* An entry is a file of a header, the value and the whole key. It appears by a rename, so ranks
 * that write the same one at once leave one whole copy. */
#include "backend/cuda/disk_cache.h"

#include "backend/cuda/cache.h"
#include "base/error.h"
#include "base/folders.h"
#include "base/log.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LARGEST_VALUE = 1 << 26 };

typedef struct header {
    uint64_t value_size, key_size, value_hash;
} header;

/* False if there is to be no cache. */
static bool entry_path(const char *key, char path[PATH_MAX]) {
    const char *own = secure_getenv("REEL_CACHE_DIR"), *caches = secure_getenv("XDG_CACHE_HOME");
    bool has_caches = caches && *caches;
    const char *root = own ? own : has_caches ? caches : secure_getenv("HOME");
    if (!root || !*root) return false;
    int length = snprintf(path, PATH_MAX, "%s%s/%016" PRIx64 ".kernel", root,
                          own          ? ""
                          : has_caches ? "/reel"
                                       : "/.cache/reel",
                          rl_hash(key, strlen(key)));
    return length > 0 && length < PATH_MAX;
}

static void *read_entry(FILE *file, const char *key) {
    header head;
    if (fread(&head, sizeof head, 1, file) != 1 || head.key_size != strlen(key) ||
        head.value_size > LARGEST_VALUE)
        return NULL;
    size_t size = head.value_size + head.key_size;
    char *bytes = malloc(size + 1);
    if (bytes && fread(bytes, 1, size, file) == size &&
        memcmp(bytes + head.value_size, key, head.key_size) == 0 &&
        rl_hash(bytes, head.value_size) == head.value_hash)
        return bytes;
    free(bytes);
    return NULL;
}

void *rl_disk_cache_read(const char *key) {
    char path[PATH_MAX];
    FILE *file = entry_path(key, path) ? fopen(path, "rbe") : NULL;
    if (!file) return NULL;
    void *value = read_entry(file, key);
    fclose(file);
    return value;
}

static bool write_entry(int descriptor, const char *key, const void *value, size_t size) {
    header head = {size, strlen(key), rl_hash(value, size)};
    FILE *file = fdopen(descriptor, "wb");
    if (!file) {
        close(descriptor);
        return false;
    }
    bool written = fwrite(&head, sizeof head, 1, file) == 1 &&
                   fwrite(value, 1, size, file) == size && fputs(key, file) >= 0;
    return fclose(file) == 0 && written;
}

void rl_disk_cache_write(const char *key, const void *value, size_t size) {
    static atomic_bool warned;
    char path[PATH_MAX], temporary[PATH_MAX + 8];
    if (!entry_path(key, path)) return;
    rl_make_folders_above(path, 0700);
    snprintf(temporary, sizeof temporary, "%s.XXXXXX", path);
    int descriptor = mkstemp(temporary);
    if (descriptor >= 0 && write_entry(descriptor, key, value, size) &&
        rename(temporary, path) == 0)
        return;
    if (!atomic_exchange(&warned, true))
        rl_log(REEL_LOG_WARNING,
               "cannot write %s (%s), so every run will compile its kernels: set REEL_CACHE_DIR",
               path, strerror(errno));
    if (descriptor >= 0) unlink(temporary);
}
