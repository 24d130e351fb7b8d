/* zlib's own gzread would be shorter, but it passes over bytes after the compressed data. */
#include "io/stream.h"

#include "base/heap.h"
#include "io/file.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum { GZIP_ONLY = 16 + MAX_WBITS };

struct rl_stream {
    rl_file file;
    z_stream z; /* its input and output cursors serve plain files too */
    bool is_gzip;
    bool between_members; /* a gzip file is any number of compressed members, end to end */
    unsigned char input[1 << 16];
};

/* Whether any input is at hand, after fetching more if there was none. */
static bool has_input(rl_stream *stream) {
    z_stream *z = &stream->z;
    if (z->avail_in > 0) return true;
    z->next_in = stream->input;
    while (z->avail_in < sizeof stream->input) {
        ssize_t count = read(stream->file.descriptor, stream->input + z->avail_in,
                             sizeof stream->input - z->avail_in);
        if (count == 0) break;
        if (count < 0 && errno != EINTR) return rl_check_io(errno, "read", stream->file.path);
        if (count > 0) z->avail_in += (uInt)count;
    }
    return z->avail_in > 0;
}

static void check_zlib(const rl_stream *stream, int status) {
    const char *path = stream->file.path;
    if (status == Z_MEM_ERROR)
        reel_fail(REEL_ERROR_MEMORY, "out of host memory to decompress %s", path);
    else if (status == Z_BUF_ERROR)
        reel_fail(REEL_ERROR_FORMAT, "%s is truncated: its gzip data ends early", path);
    else if (status != Z_OK && status != Z_STREAM_END)
        reel_fail(REEL_ERROR_FORMAT, "%s holds damaged gzip data: %s", path,
                  stream->z.msg ? stream->z.msg : zError(status));
}

rl_stream *rl_stream_open(const char *path) {
    rl_stream *stream = rl_calloc(1, sizeof *stream);
    if (!stream) return NULL;
    if (rl_file_open(&stream->file, path) && has_input(stream))
        stream->is_gzip = stream->input[0] == 0x1F && stream->input[1] == 0x8B;
    if (stream->is_gzip) check_zlib(stream, inflateInit2(&stream->z, GZIP_ONLY));
    if (reel_ok()) return stream;
    rl_stream_close(stream);
    return NULL;
}

/* Each of these two makes some progress, or returns false. */
static bool copy_some(rl_stream *stream) {
    z_stream *z = &stream->z;
    if (!has_input(stream)) return false;
    uInt count = RL_MIN(z->avail_in, z->avail_out);
    memcpy(z->next_out, z->next_in, count);
    z->next_in += count;
    z->avail_in -= count;
    z->next_out += count;
    return true;
}

static bool inflate_some(rl_stream *stream) {
    bool more = has_input(stream);
    if (stream->between_members) {
        if (!more || !RL_REQUIRE(*stream->z.next_in == 0x1F, REEL_ERROR_FORMAT,
                                 "%s has trailing bytes after its gzip data", stream->file.path))
            return false;
        inflateReset(&stream->z);
    }
    int status = inflate(&stream->z, Z_NO_FLUSH);
    stream->between_members = status == Z_STREAM_END;
    check_zlib(stream, status);
    return reel_ok();
}

size_t rl_stream_read(rl_stream *stream, void *data, size_t bytes) {
    size_t done = 0;
    stream->z.next_out = data;
    for (bool more = reel_ok(); more && done < bytes;) {
        stream->z.avail_out = (uInt)RL_MIN(bytes - done, UINT_MAX);
        more = stream->is_gzip ? inflate_some(stream) : copy_some(stream);
        done = (size_t)(stream->z.next_out - (unsigned char *)data);
    }
    return done;
}

void rl_stream_close(rl_stream *stream) {
    if (!stream) return;
    if (stream->is_gzip) inflateEnd(&stream->z);
    rl_file_close(&stream->file);
    free(stream);
}
