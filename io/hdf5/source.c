/* HDF5 files as archives: anyone's, and checkpoints, which HDF5 sees only if their seal holds. */
#include "io/hdf5/source.h"

#include "base/shape.h"
#include "io/formats.h"
#include "io/printable.h"
#include "io/seal.h"

#include <string.h>

static bool has_signature_at(const rl_file *file, int64_t offset) {
    char found[8];
    return rl_file_read(file, offset, found, sizeof found) == 0 &&
           memcmp(found, "\x89HDF\r\n\x1a\n", sizeof found) == 0;
}

/* The signature follows a user block of 0, 512, 1024, 2048 ... bytes. */
static bool is_hdf5(const rl_file *file) {
    int64_t length = 0;
    rl_file_length(file, &length);
    for (int64_t offset = 0; offset < length; offset = RL_MAX(2 * offset, 512))
        if (has_signature_at(file, offset)) return true;
    return false;
}

/* If the seal is wiped out, the root group's attribute, which is written first, still tells. */
static bool is_checkpoint(const rl_file *file) {
    static const char attribute[] = "reel_format";
    char start[2048];
    int64_t length = 0;
    if (rl_has_seal(file)) return true;
    if (!has_signature_at(file, RL_SEAL_BYTES) || rl_file_length(file, &length) != 0) return false;
    size_t bytes = RL_MIN((size_t)length, sizeof start);
    return rl_file_read(file, 0, start, bytes) == 0 &&
           memmem(start, bytes, attribute, sizeof attribute);
}

static void check_extents(const rl_archive *archive, const rl_hdf5_source *source) {
    for (int i = 0; reel_ok() && i < archive->entries.count; i++) {
        const rl_archive_entry *entry = &archive->entries.items[i];
        const rl_hdf5_layout *layout = &source->layouts.items[entry->place];
        if (entry->dtype == REEL_AUTO || layout->route != RL_FROM_FILE) continue;
        int64_t bytes = rl_numel(&entry->shape) * (int64_t)layout->raw.type->bytes;
        if (layout->raw.offset < 0 || layout->raw.offset > source->file.length - bytes)
            reel_fail(REEL_ERROR_FORMAT, "%s is damaged: the data of %s lies beyond its end",
                      archive->path, RL_PRINTABLE(entry->name));
    }
}

static void open_hdf5(rl_archive *archive) {
    if (!RL_REQUIRE(is_hdf5(&archive->file), REEL_ERROR_FORMAT,
                    "%s is not an HDF5 file: it lacks the signature", archive->path))
        return;
    rl_hdf5_source *source = archive->reader = rl_calloc(1, sizeof *source);
    if (!source) return;
    pthread_mutex_init(&source->cache.lock, NULL);
    source->file.file = archive->file;
    rl_check_io(rl_file_length(&archive->file, &source->file.length), "read", archive->path);
    source->hdf5 = rl_hdf5_open(&archive->file);
    if (!source->hdf5) return;
    /* Without a cache of its own, HDF5 reads only the wanted rows of an uncompressed chunk. */
    rl_hdf5_lock();
    H5Pset_chunk_cache(source->hdf5->link_access, 0, 0, 0);
    if (rl_hdf5_unlock(source->hdf5, NULL)) rl_hdf5_list_datasets(archive);
    check_extents(archive, source);
}

static void open_checkpoint(rl_archive *archive) {
    if (rl_check_seal(&archive->file)) open_hdf5(archive);
}

/* Closing the file closes its datasets. */
static void close_hdf5(rl_archive *archive) {
    rl_hdf5_source *source = archive->reader;
    if (!source) return;
    rl_hdf5_close(source->hdf5);
    for (int i = 0; source->cache.bytes > 0 && i < RL_CACHE_SLOTS; i++)
        free(source->cache.slots[i].data);
    pthread_mutex_destroy(&source->cache.lock);
    free(source->layouts.items);
    free(source);
}

hid_t rl_hdf5_dataset(rl_hdf5_source *source, const rl_archive_entry *entry) {
    int64_t slot = entry->place % RL_OPEN_DATASETS;
    hid_t *id = &source->open[slot].id;
    if (source->open[slot].entry == entry) return *id;
    if (source->open[slot].entry) H5Dclose(*id);
    *id = H5Dopen2(source->hdf5->id, entry->name, source->hdf5->link_access);
    source->open[slot].entry = *id < 0 ? NULL : entry;
    return *id;
}

void rl_hdf5_read_box(rl_hdf5_source *source, const rl_archive_entry *entry,
                      const reel_shape *start, const reel_shape *box, void *data) {
    hsize_t origin[REEL_MAX_RANK] = {0}, at[REEL_MAX_RANK] = {0};
    hsize_t sizes[REEL_MAX_RANK] = {0}, inside[REEL_MAX_RANK] = {0};
    for (int axis = 0; axis < box->rank; axis++) {
        at[axis] = (hsize_t)start->dim[axis];
        sizes[axis] = (hsize_t)box->dim[axis];
        inside[axis] = RL_MIN(sizes[axis], (hsize_t)entry->shape.dim[axis] - at[axis]);
    }
    /* HDF5 leaves alone what was never written and has no fill value. */
    memset(data, 0, (size_t)rl_numel(box) * source->layouts.items[entry->place].raw.type->bytes);
    hid_t dataset = rl_hdf5_dataset(source, entry), type = H5Dget_type(dataset);
    hid_t in_file = H5Dget_space(dataset), in_memory = H5Screate_simple(box->rank, sizes, NULL);
    if (box->rank > 0) {
        H5Sselect_hyperslab(in_file, H5S_SELECT_SET, at, NULL, inside, NULL);
        H5Sselect_hyperslab(in_memory, H5S_SELECT_SET, origin, NULL, inside, NULL);
    }
    H5Dread(dataset, type, in_memory, in_file, H5P_DEFAULT, data);
    H5Sclose(in_memory);
    H5Sclose(in_file);
    H5Tclose(type);
}

/* A turn at the lock serves several rows, and those that follow each other are read together. */
static void read_by_rows(rl_hdf5_source *source, const rl_archive_entry *entry, rl_rows rows,
                         char *data) {
    enum { TURN_BYTES = 1 << 20, TURN_ROWS = 1024 };
    reel_shape start = {entry->shape.rank}, box = entry->shape;
    box.dim[0] = 1;
    int64_t row_bytes =
        rl_numel(&box) * (int64_t)source->layouts.items[entry->place].raw.type->bytes;
    int64_t most = RL_MIN(rl_ceil_div(TURN_BYTES, row_bytes), TURN_ROWS);
    for (int64_t i = 0; reel_ok() && i < rows.count;) {
        rl_hdf5_lock();
        for (int64_t end = RL_MIN(i + most, rows.count); i < end; i += box.dim[0]) {
            start.dim[0] = rl_row_at(rows, i);
            box.dim[0] = 1;
            while (i + box.dim[0] < end &&
                   rl_row_at(rows, i + box.dim[0]) == start.dim[0] + box.dim[0])
                box.dim[0]++;
            rl_hdf5_read_box(source, entry, &start, &box, data + i * row_bytes);
        }
        rl_hdf5_unlock(source->hdf5, entry->name);
    }
}

static void read_hdf5(rl_archive *archive, const rl_archive_entry *entry, rl_rows rows,
                      void *data) {
    rl_hdf5_source *source = archive->reader;
    const rl_hdf5_layout *layout = &source->layouts.items[entry->place];
    if (layout->route == RL_FROM_FILE) {
        rl_read_mapped(&layout->raw, &source->file, entry, rows, data);
        return;
    }
    if (layout->route == RL_BY_ROWS)
        read_by_rows(source, entry, rows, data);
    else
        rl_hdf5_gather_rows(source, entry, rows, data);
    rl_decode_rows(&layout->raw, archive->path, entry, rows, data);
}

const rl_file_format rl_checkpoint_format = {"checkpoint",    "",        is_checkpoint,
                                             open_checkpoint, read_hdf5, close_hdf5};

const rl_file_format rl_hdf5_format = {"hdf5",    ".h5 .hdf5 ", is_hdf5,      open_hdf5,
                                       read_hdf5, close_hdf5,   rl_hdf5_write};
