/* A file's bytes in memory, and a checksum by which to know them again. */
#ifndef EXAMPLES_WHOLE_FILE_H
#define EXAMPLES_WHOLE_FILE_H

#include <reel/reel.h>

/* Release with free. NULL on failure. */
void *read_whole_file(const char *path, int64_t *length);
int64_t checksum_of(const void *bytes, int64_t length);

#endif
