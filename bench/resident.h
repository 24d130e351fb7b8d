/* The process's peak memory, as the system counts it. */
#ifndef BENCH_RESIDENT_H
#define BENCH_RESIDENT_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The most that the process has had resident so far, or 0 if the system does not say. getrusage
 * would count what the parent had before exec. */
static inline size_t peak_resident_bytes(void) {
    char line[128];
    size_t kib = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "VmHWM:", 6) == 0) kib = strtoull(line + 6, NULL, 10);
    if (status) fclose(status);
    return kib * 1024;
}

#endif
