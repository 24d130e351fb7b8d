#include "io/raw.h"

#include "base/shape.h"
#include "io/printable.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

bool rl_fetch_from_file(void *source, int64_t offset, void *data, size_t bytes) {
    const rl_file *file = source;
    return rl_check_io(rl_file_read(file, offset, data, bytes), "read", file->path);
}

/* Rows of equal size that lie end to end in a source. */
typedef struct table {
    rl_fetch fetch;
    void *source;
    int64_t offset, row_bytes;
} table;

/* Rows that follow each other are fetched together. */
static bool gather(const table *from, rl_rows rows, char *data) {
    for (int64_t i = 0, run; i < rows.count; i += run) {
        int64_t first = rl_row_at(rows, i);
        run = rows.list ? 1 : rows.count;
        while (i + run < rows.count && rl_row_at(rows, i + run) == first + run) run++;
        if (!from->fetch(from->source, from->offset + first * from->row_bytes,
                         data + i * from->row_bytes, (size_t)(run * from->row_bytes)))
            return false;
    }
    return true;
}

/* Where in a row-major row the element belongs that is at `index` in a column-major one. */
static int64_t place_in_row(const rl_layout *layout, int64_t index) {
    int64_t place = 0;
    for (int axis = 1; axis < layout->shape.rank; axis++) {
        place += index % layout->shape.dim[axis] * layout->stride[axis];
        index /= layout->shape.dim[axis];
    }
    return place;
}

/* Each column is a table whose rows are single elements, and `from` is the first of them. */
static void gather_columns(table from, const reel_shape *shape, rl_rows rows, char *data) {
    rl_layout layout = rl_row_major(shape);
    int64_t size = from.row_bytes, columns = rl_numel(shape) / shape->dim[0];
    char *column = rl_calloc((size_t)rows.count, (size_t)size);
    for (int64_t j = 0; column && j < columns && gather(&from, rows, column); j++) {
        char *top = data + place_in_row(&layout, j) * size;
        for (int64_t i = 0; i < rows.count; i++)
            memcpy(top + i * columns * size, column + i * size, (size_t)size);
        from.offset += shape->dim[0] * size;
    }
    free(column);
}

static int64_t row_length(const reel_shape *shape) {
    return shape->rank ? rl_numel(shape) / shape->dim[0] : 1;
}

void rl_decode_rows(const rl_raw_array *array, const char *path, const rl_archive_entry *entry,
                    rl_rows rows, void *data) {
    size_t count = (size_t)(rows.count * row_length(&entry->shape));
    if (reel_ok() && !rl_decode_elements(array->type, array->big_endian, data, count))
        reel_fail(REEL_ERROR_FORMAT, "cannot read %s in %s: it has a u64 that is too large for i64",
                  RL_PRINTABLE(entry->name), path);
}

void rl_read_raw(const rl_raw_array *array, rl_fetch fetch, void *source, const char *path,
                 const rl_archive_entry *entry, rl_rows rows, void *data) {
    const reel_shape *shape = &entry->shape;
    int64_t size = (int64_t)array->type->bytes;
    if (array->column_major && shape->rank > 1)
        gather_columns((table){fetch, source, array->offset, size}, shape, rows, data);
    else
        gather(&(table){fetch, source, array->offset, row_length(shape) * size}, rows, data);
    rl_decode_rows(array, path, entry, rows, data);
}

bool rl_map(rl_mapping *mapping, const rl_file *file) {
    *mapping = (rl_mapping){*file};
    if (!rl_check_io(rl_file_length(file, &mapping->length), "read", file->path)) return false;
    void *data = mmap(NULL, (size_t)mapping->length, PROT_READ, MAP_SHARED, file->descriptor, 0);
    mapping->data = data == MAP_FAILED ? NULL : data;
    return true;
}

void rl_unmap(rl_mapping *mapping) {
    if (mapping->data) munmap(mapping->data, (size_t)mapping->length);
    mapping->data = NULL;
}

/* The map saves a system call for each short run. A long one is copied by the kernel, which spares
 * the page faults, and reports a file that shrinks meanwhile with an error and not a signal. */
static bool fetch_mapped(void *source, int64_t offset, void *data, size_t bytes) {
    enum { LONG_RUN = 1 << 16 };
    const rl_mapping *mapping = source;
    if (!mapping->data || bytes >= LONG_RUN)
        return rl_check_io(rl_file_read(&mapping->file, offset, data, bytes), "read",
                           mapping->file.path);
    memcpy(data, (const char *)mapping->data + offset, bytes);
    return true;
}

void rl_read_mapped(const rl_raw_array *array, rl_mapping *mapping, const rl_archive_entry *entry,
                    rl_rows rows, void *data) {
    const char *path = mapping->file.path;
    int64_t length = 0;
    if (rl_check_io(rl_file_length(&mapping->file, &length), "read", path) &&
        RL_REQUIRE(length >= mapping->length, REEL_ERROR_IO,
                   "%s was truncated while open, from %" PRId64 " bytes to %" PRId64, path,
                   mapping->length, length))
        rl_read_raw(array, fetch_mapped, mapping, path, entry, rows, data);
}
