/* One safetensors file. */
#include "base/shape.h"
#include "io/printable.h"
#include "io/raw.h"
#include "io/safetensors/json.h"
#include "io/safetensors/safetensors.h"

#include <inttypes.h>
#include <string.h>

enum { LENGTH_BYTES = 8 };

/* A tensor's bytes, counted from the end of the header. */
typedef struct extent {
    int64_t begin, end;
    const char *name;
} extent;

typedef struct header {
    rl_archive *archive;
    int64_t data_start, data_bytes;
    RL_LIST(extent) extents;
} header;

static bool read_sizes(const json_t *list, reel_shape *sizes) {
    if (!json_is_array(list) || json_array_size(list) > REEL_MAX_RANK) return false;
    sizes->rank = (int)json_array_size(list);
    for (int i = 0; i < sizes->rank; i++) {
        const json_t *size = json_array_get(list, (size_t)i);
        sizes->dim[i] = json_is_integer(size) ? json_integer_value(size) : -1;
        if (sizes->dim[i] < 0) return false;
    }
    return true;
}

static void add_tensor(header *self, const char *name, const json_t *about) {
    const char *path = self->archive->path;
    const char *dtype = json_string_value(json_object_get(about, "dtype"));
    const json_t *shape = json_object_get(about, "shape");
    rl_archive_entry entry = {.name = (char *)name};
    reel_shape offsets = {0};
    if (!RL_REQUIRE(json_array_size(shape) <= REEL_MAX_RANK, REEL_ERROR_FORMAT,
                    "%s gives %s %zu axes, over the limit of %d", path, RL_PRINTABLE(name),
                    json_array_size(shape), REEL_MAX_RANK) ||
        !RL_REQUIRE(dtype && *dtype && read_sizes(shape, &entry.shape) &&
                        read_sizes(json_object_get(about, "data_offsets"), &offsets) &&
                        offsets.rank == 2 && offsets.dim[0] <= offsets.dim[1],
                    REEL_ERROR_FORMAT, "%s gives %s no valid dtype, shape and data_offsets", path,
                    RL_PRINTABLE(name)) ||
        !RL_REQUIRE(offsets.dim[1] <= self->data_bytes, REEL_ERROR_FORMAT,
                    "%s is truncated: %s ends at offset %" PRId64 ", and there are %" PRId64
                    " bytes of data",
                    path, RL_PRINTABLE(name), offsets.dim[1], self->data_bytes))
        return;
    const rl_element_type *type = rl_element_type_named(dtype);
    entry.dtype = type ? type->dtype : REEL_AUTO;
    entry.place = self->data_start + offsets.dim[0];
    reel_printable(type ? type->name : dtype, entry.stored_type, sizeof entry.stored_type);
    int64_t bytes = offsets.dim[1] - offsets.dim[0];
    if (!rl_archive_add(self->archive, entry) ||
        !RL_REQUIRE(!type || bytes == rl_numel(&entry.shape) * (int64_t)type->bytes,
                    REEL_ERROR_FORMAT,
                    "%s gives %s offsets %" PRId64 " bytes apart, which disagrees with %s %s", path,
                    RL_PRINTABLE(name), bytes, entry.stored_type, RL_SHAPE_TEXT(entry.shape)))
        return;
    const char *lasting_name = self->archive->entries.items[self->extents.count].name;
    (void)RL_PUSH(self->extents, (extent){offsets.dim[0], offsets.dim[1], lasting_name});
}

static void skip_member(rl_json *json, const char *key, void *unused) {
    (void)key, (void)unused;
    rl_json_skip(json);
}

static void visit_member(rl_json *json, const char *key, void *self) {
    if (strcmp(key, RL_METADATA_KEY) != 0) {
        json_t *about = rl_json_value(json);
        if (about) add_tensor(self, key, about);
        json_decref(about);
    } else if (rl_json_is_at_object(json)) {
        rl_json_walk(json, skip_member, NULL);
    } else {
        rl_json_skip(json);
    }
}

static int by_offsets(const void *left, const void *right) {
    const extent *a = left, *b = right;
    if (a->begin != b->begin) return a->begin < b->begin ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

/* The format demands that every byte belong to exactly one tensor. */
static void check_coverage(header *self) {
    const char *path = self->archive->path;
    if (self->extents.count > 0)
        qsort(self->extents.items, (size_t)self->extents.count, sizeof(extent), by_offsets);
    int64_t covered = 0;
    for (int i = 0; i < self->extents.count && reel_ok(); i++) {
        const extent *next = &self->extents.items[i];
        if (next->begin != covered)
            reel_fail(
                REEL_ERROR_FORMAT, "%s gives %s offsets that %s", path, RL_PRINTABLE(next->name),
                next->begin < covered ? "overlap another tensor's" : "leave a hole before it");
        covered = next->end;
    }
    if (covered != self->data_bytes)
        reel_fail(REEL_ERROR_FORMAT, "%s has %" PRId64 " trailing bytes that no offsets cover",
                  path, self->data_bytes - covered);
}

static bool recognise(const rl_file *file) {
    struct {
        uint64_t length;
        char brace;
    } start;
    return rl_file_read(file, 0, &start, LENGTH_BYTES + 1) == 0 && start.brace == '{' &&
           start.length <= RL_MAX_HEADER_BYTES;
}

static void open_file(rl_archive *archive) {
    rl_mapping *mapping = archive->reader = rl_calloc(1, sizeof *mapping);
    uint64_t length = 0;
    if (!mapping || !rl_map(mapping, &archive->file) ||
        !RL_REQUIRE(mapping->length >= LENGTH_BYTES, REEL_ERROR_FORMAT,
                    "%s is truncated: it has no safetensors header", archive->path) ||
        !rl_check_io(rl_file_read(&archive->file, 0, &length, LENGTH_BYTES), "read",
                     archive->path) ||
        !RL_REQUIRE(length <= (uint64_t)mapping->length - LENGTH_BYTES, REEL_ERROR_FORMAT,
                    "%s is truncated, or is not safetensors: it claims a header of %" PRIu64
                    " bytes, and has %" PRId64 " in all",
                    archive->path, length, mapping->length))
        return;
    header self = {archive, .data_start = LENGTH_BYTES + (int64_t)length};
    self.data_bytes = mapping->length - self.data_start;
    if (rl_json_walk_file(&archive->file, LENGTH_BYTES, (int64_t)length, visit_member, &self))
        check_coverage(&self);
    free(self.extents.items);
}

static void read_rows(rl_archive *archive, const rl_archive_entry *entry, rl_rows rows,
                      void *data) {
    rl_raw_array array = {rl_element_type_named(entry->stored_type), entry->place};
    rl_read_mapped(&array, archive->reader, entry, rows, data);
}

static void close_file(rl_archive *archive) {
    if (archive->reader) rl_unmap(archive->reader);
    free(archive->reader);
}

const rl_file_format rl_safetensors_format = {
    .name = "safetensors",
    .extensions = ".safetensors ",
    .recognise = recognise,
    .open = open_file,
    .read = read_rows,
    .close = close_file,
    .write = rl_write_safetensors,
};
