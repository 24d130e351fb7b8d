/* IDX, the format of MNIST: two zero bytes, a byte for the type, a byte for the rank, a 32-bit size
 * for each axis, then the elements in row-major order. Every number is big-endian. */
#include "autograd/object.h"
#include "base/shape.h"
#include "io/stream.h"

#include <reel/data.h>
#include <reel/tensor.h>
#include <string.h>

typedef struct element_type {
    unsigned char code;
    unsigned char bytes; /* in the file */
    reel_dtype dtype;
} element_type;

static const element_type element_types[] = {
    {0x08, 1, REEL_U8},  {0x09, 1, REEL_I8},  {0x0B, 2, REEL_I32},
    {0x0C, 4, REEL_I32}, {0x0D, 4, REEL_F32}, {0x0E, 8, REEL_F64},
};

typedef struct idx_file {
    const char *path;
    rl_stream *stream;
    element_type type;
    reel_shape shape;
    unsigned char *data;
} idx_file;

static uint64_t big_endian(const unsigned char *bytes, size_t count) {
    uint64_t value = 0;
    for (size_t i = 0; i < count; i++) value = value << 8 | bytes[i];
    return value;
}

static bool read_header_word(const idx_file *idx, unsigned char word[4]) {
    return RL_REQUIRE(rl_stream_read(idx->stream, word, 4) == 4, REEL_ERROR_FORMAT,
                      "%s is truncated: it ends inside its IDX header", idx->path);
}

static bool read_magic(idx_file *idx) {
    unsigned char magic[4] = {0};
    if (!read_header_word(idx, magic) ||
        !RL_REQUIRE(magic[0] == 0 && magic[1] == 0, REEL_ERROR_FORMAT,
                    "%s is not an IDX file: its magic number begins %02x %02x, not 00 00",
                    idx->path, magic[0], magic[1]))
        return false;
    for (int i = 0; i < RL_COUNT(element_types); i++)
        if (element_types[i].code == magic[2]) idx->type = element_types[i];
    idx->shape.rank = magic[3];
    return RL_REQUIRE(idx->type.bytes > 0, REEL_ERROR_FORMAT,
                      "%s is not an IDX file: 0x%02x is no element type", idx->path, magic[2]) &&
           RL_REQUIRE(idx->shape.rank <= REEL_MAX_RANK, REEL_ERROR_FORMAT,
                      "%s has %d axes, and a tensor has at most %d", idx->path, idx->shape.rank,
                      REEL_MAX_RANK);
}

static bool read_shape(idx_file *idx) {
    double span = 1; /* a double cannot overflow here */
    for (int axis = 0; axis < idx->shape.rank; axis++) {
        unsigned char size[4] = {0};
        if (!read_header_word(idx, size)) return false;
        idx->shape.dim[axis] = (int64_t)big_endian(size, 4);
        span *= (double)RL_MAX(idx->shape.dim[axis], 1);
    }
    return RL_REQUIRE(span < 0x1p56, REEL_ERROR_FORMAT,
                      "%s claims the shape %s, whose size overflows", idx->path,
                      RL_SHAPE_TEXT(idx->shape));
}

static bool resize_data(idx_file *idx, size_t bytes) {
    unsigned char *data = realloc(idx->data, RL_MAX(bytes, 1));
    if (data) idx->data = data;
    return RL_REQUIRE(data, REEL_ERROR_MEMORY, "out of host memory: %zu bytes to read %s", bytes,
                      idx->path);
}

/* The header may lie, so the buffer grows only as fast as data really arrives. */
static bool read_elements(idx_file *idx) {
    size_t wanted = (size_t)rl_numel(&idx->shape) * idx->type.bytes, capacity = 0, filled = 0;
    do {
        capacity = RL_MIN(wanted, 2 * capacity + (1 << 16));
        if (!resize_data(idx, capacity)) return false;
        filled += rl_stream_read(idx->stream, idx->data + filled, capacity - filled);
    } while (filled == capacity && filled < wanted);
    return RL_REQUIRE(filled == wanted, REEL_ERROR_FORMAT,
                      "%s is truncated: shape %s needs %zu bytes of data, and it has %zu",
                      idx->path, RL_SHAPE_TEXT(idx->shape), wanted, filled);
}

/* Damaged gzip data often comes out a little too long. Reading well past the end reaches its
 * checksum, which then names the true cause. */
static bool read_end(const idx_file *idx) {
    unsigned char rest[1 << 14];
    return RL_REQUIRE(rl_stream_read(idx->stream, rest, sizeof rest) == 0, REEL_ERROR_FORMAT,
                      "%s has trailing bytes after the data of shape %s", idx->path,
                      RL_SHAPE_TEXT(idx->shape));
}

/* In place, and from the last element, because 16-bit integers grow. */
static bool convert_elements(idx_file *idx) {
    size_t from = idx->type.bytes, to = reel_dtype_size(idx->type.dtype);
    size_t count = (size_t)rl_numel(&idx->shape);
    if (to == 1) return true;
    if (!resize_data(idx, count * to)) return false;
    for (size_t i = count; i-- > 0;) {
        uint64_t wide = big_endian(idx->data + i * from, from);
        int32_t narrow = from == 2 ? (int16_t)wide : (int32_t)wide;
        memcpy(idx->data + i * to, to == 8 ? (void *)&wide : &narrow, to);
    }
    return true;
}

reel_tensor reel_read_idx(const char *path) {
    idx_file idx = {.path = path, .stream = rl_stream_open(path)};
    reel_scope scope = reel_scope_open();
    reel_use_device(REEL_CPU);
    reel_tensor tensor = rl_invalid;
    if (idx.stream && read_magic(&idx) && read_shape(&idx) && read_elements(&idx) &&
        read_end(&idx) && convert_elements(&idx))
        tensor = reel_from_array(idx.data, idx.shape, idx.type.dtype);
    free(idx.data);
    rl_stream_close(idx.stream);
    return reel_scope_return(scope, tensor);
}
