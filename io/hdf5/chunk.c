/* One chunk of a dataset, decoded. Reel undoes the common filters itself: HDF5 would hold the lock
 * meanwhile, and lets compressed data expand without bound. */
#include "base/shape.h"
#include "io/hdf5/source.h"
#include "io/printable.h"

#include <string.h>
#include <zlib.h>

enum { CHECKSUM_BYTES = 4 };

/* Filters pass the data between two buffers of `room` bytes. */
typedef struct decoding {
    unsigned char *data, *spare;
    size_t bytes, room;
} decoding;

static void swap_buffers(decoding *chunk) {
    unsigned char *filled = chunk->spare;
    chunk->spare = chunk->data;
    chunk->data = filled;
}

static bool inflate_chunk(decoding *chunk) {
    uLongf bytes = chunk->room;
    int status = uncompress(chunk->spare, &bytes, chunk->data, chunk->bytes);
    chunk->bytes = bytes;
    swap_buffers(chunk);
    return RL_REQUIRE(status != Z_MEM_ERROR, REEL_ERROR_MEMORY, "out of host memory in zlib") &&
           status == Z_OK;
}

static inline void interleave(unsigned char *restrict to, const unsigned char *restrict from,
                              size_t count, size_t size) {
    for (size_t i = 0; i < count; i++)
        for (size_t byte = 0; byte < size; byte++) to[i * size + byte] = from[byte * count + i];
}

/* Shuffling stores every element's first byte, then every second byte, and so on. */
static void unshuffle(decoding *chunk, size_t size) {
    size_t count = chunk->bytes / size, whole = count * size;
    switch (size) { /* a constant size lets the compiler use vectors */
    case 2: interleave(chunk->spare, chunk->data, count, 2); break;
    case 4: interleave(chunk->spare, chunk->data, count, 4); break;
    case 8: interleave(chunk->spare, chunk->data, count, 8); break;
    default: return;
    }
    memcpy(chunk->spare + whole, chunk->data + whole, chunk->bytes - whole);
    swap_buffers(chunk);
}

/* Fletcher-32 is the sum of the big-endian 16-bit words, and the sum of its running values, both
 * modulo 65535. They follow the data, little-endian. */
static bool strip_checksum(decoding *chunk) {
    enum { MODULUS = 65535, BLOCK = 1 << 20 };
    if (chunk->bytes < CHECKSUM_BYTES) return false;
    size_t bytes = chunk->bytes -= CHECKSUM_BYTES;
    unsigned char *data = chunk->data;
    unsigned stored[2] = {data[bytes] | data[bytes + 1] << 8U,
                          data[bytes + 2] | data[bytes + 3] << 8U};
    data[bytes] = 0; /* completes an odd last word */
    uint64_t sum = 0, sum_of_sums = 0;
    for (size_t i = 0; i < bytes; sum %= MODULUS, sum_of_sums %= MODULUS)
        for (size_t end = RL_MIN(i + BLOCK, bytes); i < end; i += 2) {
            sum += (unsigned)data[i] << 8 | data[i + 1];
            sum_of_sums += sum;
        }
    return sum == stored[0] % MODULUS && sum_of_sums == stored[1] % MODULUS;
}

/* What is wrong with the chunk, or NULL. A set bit in `skipped` is a filter it did not pass. */
static const char *undo_filters(decoding *chunk, const rl_hdf5_layout *layout, uint32_t skipped) {
    for (int i = layout->filter_count - 1; i >= 0; i--) {
        int filter = skipped >> i & 1 ? H5Z_FILTER_NONE : layout->filters[i];
        if (filter == H5Z_FILTER_SHUFFLE) unshuffle(chunk, layout->raw.type->bytes);
        if (filter == H5Z_FILTER_DEFLATE && !inflate_chunk(chunk))
            return "does not decompress to its size";
        if (filter == H5Z_FILTER_FLETCHER32 && !strip_checksum(chunk))
            return "does not match its checksum";
    }
    return NULL;
}

/* Under the lock: reads the chunk as it is stored, if it fits, and returns its length. That is 0 if
 * it was never written, which some versions of HDF5 report as a failure. */
static size_t read_stored(hid_t dataset, const hsize_t *at, decoding *chunk, uint32_t *skipped) {
    hsize_t bytes = 0;
    RL_HDF5_TRY(H5Dget_chunk_storage_size(dataset, at, &bytes));
    if (bytes == 0 || bytes > chunk->room) return bytes;
#if H5_VERSION_GE(2, 0, 0)
    H5Dread_chunk2(dataset, H5P_DEFAULT, at, skipped, chunk->data, &(size_t){chunk->room});
#else
    H5Dread_chunk(dataset, H5P_DEFAULT, at, skipped, chunk->data);
#endif
    return bytes;
}

static unsigned char *new_buffer(size_t bytes) {
    unsigned char *buffer = malloc(bytes);
    RL_REQUIRE(buffer, REEL_ERROR_MEMORY, "out of host memory: %zu bytes for a chunk", bytes);
    return buffer;
}

static const char *decode(rl_hdf5_source *source, const rl_archive_entry *entry,
                          const reel_shape *start, size_t wanted, decoding *chunk) {
    const rl_hdf5_layout *layout = &source->layouts.items[entry->place];
    hsize_t at[REEL_MAX_RANK] = {0};
    bool is_edge = false;
    for (int axis = 0; axis < start->rank; axis++) {
        at[axis] = (hsize_t)start->dim[axis];
        is_edge |= start->dim[axis] + layout->chunk.dim[axis] > entry->shape.dim[axis];
    }
    uint32_t skipped = 0;
    rl_hdf5_lock();
    if (layout->route == RL_RAW_CHUNKS)
        chunk->bytes = read_stored(rl_hdf5_dataset(source, entry), at, chunk, &skipped);
    if (chunk->bytes == 0) rl_hdf5_read_box(source, entry, start, &layout->chunk, chunk->data);
    if (!rl_hdf5_unlock(source->hdf5, entry->name) || chunk->bytes == 0) return NULL;
    if (chunk->bytes > chunk->room) return "is too long";
    chunk->spare = new_buffer(chunk->room);
    if (!chunk->spare) return NULL;
    const char *fault =
        is_edge && layout->unfiltered_edges ? NULL : undo_filters(chunk, layout, skipped);
    return fault || chunk->bytes == wanted ? fault : "has the wrong size";
}

unsigned char *rl_hdf5_read_chunk(rl_hdf5_source *source, const rl_archive_entry *entry,
                                  const reel_shape *start) {
    const rl_hdf5_layout *layout = &source->layouts.items[entry->place];
    size_t wanted = (size_t)rl_numel(&layout->chunk) * layout->raw.type->bytes;
    decoding chunk = {.room = wanted + wanted / 8 + 256}; /* noise grows when it is compressed */
    chunk.data = new_buffer(chunk.room);
    const char *fault = chunk.data ? decode(source, entry, start, wanted, &chunk) : NULL;
    free(chunk.spare);
    if (RL_REQUIRE(!fault, REEL_ERROR_FORMAT, "%s is damaged: the chunk of %s at %s %s",
                   source->hdf5->file->path, RL_PRINTABLE(entry->name), RL_SHAPE_TEXT(*start),
                   fault))
        return chunk.data;
    free(chunk.data);
    return NULL;
}
