#include "io/tensorboard/records.h"

#include <endian.h>
#include <stdbool.h>
#include <stdlib.h>

enum { LONGEST_RECORD = 1 << 30 };

/* Castagnoli's polynomial, reflected. Records are short and rare, so it goes bit by bit. */
uint32_t rl_crc32c(const void *data, size_t bytes) {
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < bytes; i++) {
        crc ^= ((const unsigned char *)data)[i];
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (0x82F63B78U & -(crc & 1));
    }
    return ~crc;
}

static uint32_t masked_crc(const void *data, size_t bytes) {
    uint32_t crc = rl_crc32c(data, bytes);
    return (crc >> 15 | crc << 17) + 0xA282EAD8U;
}

void rl_put_little_endian(FILE *stream, uint64_t value, int bytes) {
    for (int i = 0; i < bytes; i++) fputc((int)(value >> 8 * i & 0xFF), stream);
}

static void put_checked(FILE *stream, const void *data, size_t bytes) {
    (void)fwrite(data, 1, bytes, stream);
    rl_put_little_endian(stream, masked_crc(data, bytes), 4);
}

void rl_put_record(FILE *stream, const void *data, size_t bytes) {
    uint64_t length = htole64(bytes);
    put_checked(stream, &length, sizeof length);
    put_checked(stream, data, bytes);
}

static bool get_checked(FILE *stream, void *data, size_t bytes) {
    uint32_t crc = 0;
    return fread(data, 1, bytes, stream) == bytes && fread(&crc, sizeof crc, 1, stream) == 1 &&
           le32toh(crc) == masked_crc(data, bytes);
}

unsigned char *rl_get_record(FILE *stream, size_t *bytes) {
    uint64_t length = 0;
    if (!get_checked(stream, &length, sizeof length) || le64toh(length) > LONGEST_RECORD)
        return NULL;
    *bytes = le64toh(length);
    unsigned char *data = malloc(*bytes + 1);
    if (data && get_checked(stream, data, *bytes)) return data;
    free(data);
    return NULL;
}
