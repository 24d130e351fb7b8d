/* TFRecord framing: a length of 8 bytes, its checksum, the data, and their checksum. */
#ifndef RL_IO_TENSORBOARD_RECORDS_H
#define RL_IO_TENSORBOARD_RECORDS_H

#include <stdint.h>
#include <stdio.h>

uint32_t rl_crc32c(const void *data, size_t bytes);

/* A failure to write shows in ferror. */
void rl_put_little_endian(FILE *stream, uint64_t value, int bytes);
void rl_put_record(FILE *stream, const void *data, size_t bytes);
/* The next record's data, to be released with free. NULL at the end, or if it is torn or damaged.
 */
unsigned char *rl_get_record(FILE *stream, size_t *bytes);

#endif
