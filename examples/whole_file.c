#include "whole_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* It reads to the end, and does not ask for the size, so a pipe serves too. */
static uint8_t *read_all(FILE *file, int64_t *length) {
    uint8_t *bytes = NULL;
    for (int64_t room = 1 << 20; !feof(file); room *= 2) {
        uint8_t *larger = realloc(bytes, (size_t)room);
        if (larger) *length += (int64_t)fread(larger + *length, 1, (size_t)(room - *length), file);
        if (!larger || ferror(file)) {
            free(larger ? larger : bytes);
            return NULL;
        }
        bytes = larger;
    }
    return bytes;
}

void *read_whole_file(const char *path, int64_t *length) {
    *length = 0;
    FILE *file = fopen(path, "rb");
    uint8_t *bytes = file ? read_all(file, length) : NULL;
    if (!bytes) reel_fail(REEL_ERROR_IO, "cannot read %s: %s", path, strerror(errno));
    if (file) fclose(file);
    return bytes;
}

int64_t checksum_of(const void *bytes, int64_t length) {
    int64_t sum = 0;
    for (int64_t i = 0; i < length; i++)
        sum = (sum * 257 + ((const uint8_t *)bytes)[i]) % ((INT64_C(1) << 53) - 111);
    return sum;
}
