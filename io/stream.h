/* A file or a pipe read from start to end, and decompressed if it begins as gzip does. */
#ifndef RL_IO_STREAM_H
#define RL_IO_STREAM_H

#include <reel/api.h>

typedef struct rl_stream rl_stream;

/* NULL on failure. `path` must outlive the stream. */
rl_stream *rl_stream_open(const char *path);
/* Returns how many bytes it read: fewer than asked only at the end or on failure. A gzip file's
 * checksum is at its end, so read that far before trusting any of it. */
size_t rl_stream_read(rl_stream *stream, void *data, size_t bytes);
void rl_stream_close(rl_stream *stream);

#endif
