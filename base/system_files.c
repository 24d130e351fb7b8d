#include "base/system_files.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

FILE *rl_open_in(const char *folder, const char *name) {
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX ? fopen(path, "re") : NULL;
}

const char *rl_read_field(const char *folder, const char *name, const char *key, char *line) {
    FILE *file = rl_open_in(folder, name);
    const char *value = NULL;
    while (file && !value && fgets(line, RL_SYSTEM_LINE_SIZE, file)) {
        line[strcspn(line, "\n")] = '\0';
        if (strncmp(line, key, strlen(key)) == 0)
            value = line + strlen(key) + strspn(line + strlen(key), " \t:");
    }
    if (file) fclose(file);
    return value;
}

size_t rl_read_number(const char *folder, const char *name, const char *key, size_t otherwise) {
    char line[RL_SYSTEM_LINE_SIZE], *end = NULL;
    const char *text = rl_read_field(folder, name, key, line);
    size_t number = text ? strtoull(text, &end, 10) : 0;
    return end != text ? number : otherwise;
}
