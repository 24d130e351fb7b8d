#include "machine/host.h"

#include "base/heap.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { LINE_SIZE = 8192 };

static FILE *open_in(const char *folder, const char *name) {
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX ? fopen(path, "re") : NULL;
}

/* What follows `key` and its separator on the first line that begins with it, or NULL. */
static const char *read_field(const char *folder, const char *name, const char *key, char *line) {
    FILE *file = open_in(folder, name);
    const char *value = NULL;
    while (file && !value && fgets(line, LINE_SIZE, file)) {
        line[strcspn(line, "\n")] = '\0';
        if (strncmp(line, key, strlen(key)) == 0)
            value = line + strlen(key) + strspn(line + strlen(key), " \t:");
    }
    if (file) fclose(file);
    return value;
}

static size_t read_number(const char *folder, const char *name, const char *key, size_t otherwise) {
    char line[LINE_SIZE], *end = NULL;
    const char *text = read_field(folder, name, key, line);
    size_t number = text ? strtoull(text, &end, 10) : 0;
    return end != text ? number : otherwise;
}

/* The two versions of cgroups. */
typedef struct hierarchy {
    const char *controller, *mount, *limit, *usage, *file_pages[2];
} hierarchy;

static const hierarchy hierarchies[] = {
    {"::", "sys/fs/cgroup", "memory.max", "memory.current", {"active_file ", "inactive_file "}},
    {":memory:",
     "sys/fs/cgroup/memory",
     "memory.limit_in_bytes",
     "memory.usage_in_bytes",
     {"total_active_file ", "total_inactive_file "}},
};

/* Cached files count as used, but the kernel drops them before it refuses memory. */
static void apply_group(const hierarchy *kind, const char *group, reel_hardware *host) {
    size_t limit = read_number(group, kind->limit, "", SIZE_MAX);
    size_t used = read_number(group, kind->usage, "", 0);
    for (int i = 0; i < RL_COUNT(kind->file_pages); i++) {
        size_t cached = read_number(group, "memory.stat", kind->file_pages[i], 0);
        used -= RL_MIN(used, cached);
    }
    host->total_bytes = RL_MIN(host->total_bytes, limit);
    host->free_bytes = RL_MIN(host->free_bytes, limit - RL_MIN(used, limit));
}

/* Slurm limits a job some levels above its tasks, and a container sees its group as the top. */
static void apply_groups(const char *root, const hierarchy *kind, reel_hardware *host) {
    char line[LINE_SIZE], group[LINE_SIZE + PATH_MAX];
    FILE *file = open_in(root, "proc/self/cgroup");
    const char *own = NULL;
    while (file && !own && fgets(line, sizeof line, file)) own = strstr(line, kind->controller);
    if (file) fclose(file);
    if (!own) return;
    line[strcspn(line, "\n")] = '\0';
    own += strlen(kind->controller);
    size_t top = strlen(root) + 1 + strlen(kind->mount);
    snprintf(group, sizeof group, "%s/%s%s", root, kind->mount, own);
    for (char *end = strchr(group, '\0'); end && end >= group + top; end = strrchr(group, '/')) {
        *end = '\0';
        apply_group(kind, group, host);
    }
}

static size_t read_kibibytes(const char *root, const char *key, int pages_otherwise) {
    size_t bytes = (size_t)sysconf(pages_otherwise) * (size_t)sysconf(_SC_PAGESIZE);
    return read_number(root, "proc/meminfo", key, bytes >> 10) << 10;
}

reel_hardware rl_examine_host(const char *root) {
    reel_hardware host = {.free_bytes = read_kibibytes(root, "MemAvailable", _SC_AVPHYS_PAGES),
                          .total_bytes = read_kibibytes(root, "MemTotal", _SC_PHYS_PAGES)};
    char line[LINE_SIZE];
    const char *model = read_field(root, "proc/cpuinfo", "model name", line);
    snprintf(host.model, sizeof host.model, "%.255s", model ? model : "CPU");
    for (int i = 0; i < RL_COUNT(hierarchies); i++) apply_groups(root, &hierarchies[i], &host);
    return host;
}

static char instruction_sets[256];

static void find_instruction_sets(void) {
    static const char relevant[] =
        " sse2 avx avx2 fma f16c avx512f avx512dq avx512bw avx512vl avx512_bf16 avx512_fp16 "
        "amx_tile amx_bf16 asimd asimdhp bf16 sve sve2 ";
    char line[LINE_SIZE], word[32], spaced[sizeof word + 2];
    const char *flags = read_field("", "proc/cpuinfo", "flags", line);
    if (!flags) flags = read_field("", "proc/cpuinfo", "Features", line);
    size_t used = 0;
    for (int length; flags && sscanf(flags, "%31s%n", word, &length) == 1; flags += length) {
        snprintf(spaced, sizeof spaced, " %s ", word);
        if (strstr(relevant, spaced) && used + sizeof spaced < sizeof instruction_sets)
            used += (size_t)snprintf(instruction_sets + used, sizeof spaced, "%s%s",
                                     used ? " " : "", word);
    }
}

const char *reel_instruction_sets(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_instruction_sets);
    return instruction_sets;
}
