#include "tests/cuda/simulator/files.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* FNV-1a. */
uint64_t sim_hash(const char *text) {
    uint64_t hash = 0xcbf29ce484222325U;
    for (; *text; text++) hash = (hash ^ (unsigned char)*text) * 0x100000001b3U;
    return hash;
}

char *sim_read_file(const char *path) {
    FILE *file = fopen(path, "r");
    if (!file) return NULL;
    char *text = NULL;
    size_t capacity = 0;
    if (getdelim(&text, &capacity, '\0', file) < 0) {
        free(text);
        text = NULL;
    }
    fclose(file);
    return text;
}

bool sim_write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    if (!file) return false;
    bool written = fputs(text, file) >= 0;
    return fclose(file) == 0 && written;
}

void sim_draft_path(char *draft, const char *path, const char *suffix) {
    snprintf(draft, PATH_MAX, "%.4000s.%d.%s", path, (int)gettid(), suffix);
}

void sim_record(const char *text, const char *extension) {
    const char *folder = getenv("REEL_SIMULATOR_RECORD");
    if (!folder || !*folder) return;
    char path[PATH_MAX], draft[PATH_MAX];
    snprintf(path, sizeof path, "%s/%016" PRIx64 ".%s", folder, sim_hash(text), extension);
    if (access(path, F_OK) == 0) return;
    mkdir(folder, 0777);
    sim_draft_path(draft, path, "draft");
    if (sim_write_file(draft, text) && rename(draft, path) == 0) return;
    perror(path); /* going on would leave a silent gap in the proof */
    abort();
}
