#include "machine/host.h"

#include "base/arithmetic.h"
#include "base/cgroup.h"
#include "base/system_files.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef struct memory_files {
    const char *limit, *usage, *file_pages[2];
} memory_files;

static const memory_files files_of[] = {
    [RL_CGROUP_V1] = {"memory.limit_in_bytes",
                      "memory.usage_in_bytes",
                      {"total_active_file ", "total_inactive_file "}},
    [RL_CGROUP_V2] = {"memory.max", "memory.current", {"active_file ", "inactive_file "}},
};

/* Cached files count as used, but the kernel drops them before it refuses memory. */
static void apply_group(const char *group, rl_cgroup_version version, void *context) {
    reel_hardware *host = context;
    const memory_files *files = &files_of[version];
    size_t limit = rl_read_number(group, files->limit, "", SIZE_MAX);
    size_t used = rl_read_number(group, files->usage, "", 0);
    for (int i = 0; i < RL_COUNT(files->file_pages); i++) {
        size_t cached = rl_read_number(group, "memory.stat", files->file_pages[i], 0);
        used -= RL_MIN(used, cached);
    }
    host->total_bytes = RL_MIN(host->total_bytes, limit);
    host->free_bytes = RL_MIN(host->free_bytes, limit - RL_MIN(used, limit));
}

static size_t read_kibibytes(const char *root, const char *key, int pages_otherwise) {
    size_t bytes = (size_t)sysconf(pages_otherwise) * (size_t)sysconf(_SC_PAGESIZE);
    return rl_read_number(root, "proc/meminfo", key, bytes >> 10) << 10;
}

reel_hardware rl_examine_host(const char *root) {
    reel_hardware host = {.free_bytes = read_kibibytes(root, "MemAvailable", _SC_AVPHYS_PAGES),
                          .total_bytes = read_kibibytes(root, "MemTotal", _SC_PHYS_PAGES)};
    char line[RL_SYSTEM_LINE_SIZE];
    const char *model = rl_read_field(root, "proc/cpuinfo", "model name", line);
    snprintf(host.model, sizeof host.model, "%.255s", model ? model : "CPU");
    rl_for_cgroups(root, "memory", apply_group, &host);
    return host;
}

static char instruction_sets[256];

static void find_instruction_sets(void) {
    static const char relevant[] =
        " sse2 avx avx2 fma f16c avx512f avx512dq avx512bw avx512vl avx512_bf16 avx512_fp16 "
        "amx_tile amx_bf16 asimd asimdhp bf16 sve sve2 ";
    char line[RL_SYSTEM_LINE_SIZE], word[32], spaced[sizeof word + 2];
    const char *flags = rl_read_field("", "proc/cpuinfo", "flags", line);
    if (!flags) flags = rl_read_field("", "proc/cpuinfo", "Features", line);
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
