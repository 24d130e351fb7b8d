/* Reading a .npz. A whole member streams into its tensor. Before any rows of one are handed out it
 * is read through once, for its checksum; if it is deflated, it is kept in memory from then on. */
#include "io/numpy/numpy.h"
#include "io/numpy/zip_file.h"
#include "io/printable.h"

#include <inttypes.h>
#include <pthread.h>
#include <string.h>

#define MAX_INFLATED_BYTES (UINT64_C(1) << 35)
enum { MAX_DEFLATE_RATIO = 1032, CHUNK_BYTES = 1 << 20 };

typedef struct member {
    rl_raw_array array;
    int64_t bytes;
    bool is_deflated, is_checked;
    char *inflated;
} member;

/* An entry's `place` is its index in the zip directory. */
typedef struct npz_file {
    pthread_mutex_t lock; /* libzip serves one thread at a time */
    rl_zip zip;
    member *members;
    uint64_t stored_bytes, inflated_bytes;
} npz_file;

/* An open member. Only a stored one can seek. */
typedef struct cursor {
    const rl_zip *zip;
    const char *name;
    zip_file_t *file;
    int64_t position;
} cursor;

static cursor open_member(npz_file *self, int64_t index, const char *name) {
    zip_file_t *file = zip_fopen_index(self->zip.handle, (zip_uint64_t)index, 0);
    if (!file) rl_zip_fail(&self->zip, name, zip_get_error(self->zip.handle));
    return (cursor){&self->zip, name, file};
}

static void close_member(const cursor *at) {
    if (at->file) zip_fclose(at->file);
}

/* Fails unless exactly `expected` of the bytes asked for are there. */
static bool read_chunk(cursor *at, void *data, size_t asked, size_t expected) {
    size_t done = 0;
    for (zip_int64_t count = 1; reel_ok() && count > 0 && done < asked; done += (size_t)count) {
        count = zip_fread(at->file, (char *)data + done, asked - done);
        if (count < 0) rl_zip_fail(at->zip, at->name, zip_file_get_error(at->file));
    }
    at->position += (int64_t)expected;
    return RL_REQUIRE(done == expected, REEL_ERROR_FORMAT,
                      "cannot read %s in %s: it is not of the size that the zip directory claims",
                      RL_PRINTABLE(at->name), at->zip->file->path);
}

static bool fetch_from_member(void *source, int64_t offset, void *data, size_t bytes) {
    cursor *at = source;
    if (reel_ok() && offset != at->position && zip_fseek(at->file, offset, SEEK_SET) != 0)
        rl_zip_fail(at->zip, at->name, zip_file_get_error(at->file));
    at->position = offset;
    for (size_t done = 0, chunk; reel_ok() && done < bytes; done += chunk) {
        chunk = RL_MIN(bytes - done, CHUNK_BYTES);
        read_chunk(at, (char *)data + done, chunk, chunk);
    }
    return reel_ok();
}

static bool fetch_from_memory(void *source, int64_t offset, void *data, size_t bytes) {
    memcpy(data, (const char *)source + offset, bytes);
    return true;
}

static void pass_over(cursor *at, int64_t end) {
    char unused[1 << 15];
    while (reel_ok() && at->position < end)
        fetch_from_member(at, at->position, unused,
                          RL_MIN(sizeof unused, (size_t)(end - at->position)));
}

/* libzip compares the checksum when it is asked for a byte past the end. */
static bool check_end(cursor *at) { return read_chunk(at, &(char){0}, 1, 0); }

/* The system backs malloc's pages as they are written, so a false size costs no memory. */
static void read_through(cursor *at, member *chosen) {
    char *inflated = chosen->is_deflated ? malloc((size_t)chosen->bytes) : NULL;
    if (!chosen->is_deflated)
        pass_over(at, chosen->bytes);
    else if (RL_REQUIRE(inflated, REEL_ERROR_MEMORY,
                        "out of host memory: %" PRId64 " bytes to decompress %s in %s",
                        chosen->bytes, RL_PRINTABLE(at->name), at->zip->file->path))
        fetch_from_member(at, 0, inflated, (size_t)chosen->bytes);
    chosen->is_checked = check_end(at);
    if (chosen->is_checked)
        chosen->inflated = inflated;
    else
        free(inflated);
}

/* Fills `data`, unless the member is in memory afterwards. */
static void read_from_zip(rl_archive *archive, const rl_archive_entry *entry, rl_rows rows,
                          void *data) {
    npz_file *self = archive->reader;
    member *chosen = &self->members[entry->place];
    bool is_whole = !rows.list && (entry->shape.rank == 0 || rows.count == entry->shape.dim[0]);
    cursor at = open_member(self, entry->place, entry->name);
    if (is_whole)
        pass_over(&at, chosen->array.offset);
    else if (chosen->is_deflated || !chosen->is_checked)
        read_through(&at, chosen);
    if (reel_ok() && !chosen->inflated)
        rl_read_raw(&chosen->array, fetch_from_member, &at, archive->path, entry, rows, data);
    if (is_whole) chosen->is_checked = check_end(&at);
    close_member(&at);
}

static void read_rows(rl_archive *archive, const rl_archive_entry *entry, rl_rows rows,
                      void *data) {
    npz_file *self = archive->reader;
    const member *chosen = &self->members[entry->place];
    pthread_mutex_lock(&self->lock);
    if (!chosen->inflated) read_from_zip(archive, entry, rows, data);
    char *inflated = chosen->inflated;
    pthread_mutex_unlock(&self->lock);
    if (inflated)
        rl_read_raw(&chosen->array, fetch_from_memory, inflated, archive->path, entry, rows, data);
}

/* Summing the stored sizes also catches members that share their bytes. */
static bool check_claims(npz_file *self, const zip_stat_t *about) {
    const char *path = self->zip.file->path;
    bool is_deflated = about->comp_method == ZIP_CM_DEFLATE;
    if (!RL_REQUIRE(is_deflated || about->comp_method == ZIP_CM_STORE, REEL_ERROR_FORMAT,
                    "%s in %s is compressed by method %d, and Reel knows only deflate",
                    RL_PRINTABLE(about->name), path, about->comp_method) ||
        !RL_REQUIRE(!is_deflated || about->size <= MAX_INFLATED_BYTES - self->inflated_bytes,
                    REEL_ERROR_FORMAT,
                    "%s would decompress to more than the limit of %" PRIu64 " bytes", path,
                    MAX_INFLATED_BYTES) ||
        !RL_REQUIRE(about->comp_size <= (uint64_t)self->zip.length - self->stored_bytes &&
                        about->size <= about->comp_size * (is_deflated ? MAX_DEFLATE_RATIO : 1),
                    REEL_ERROR_FORMAT,
                    "%s claims %" PRIu64 " bytes for %s, which it is too small to hold", path,
                    about->size, RL_PRINTABLE(about->name)))
        return false;
    self->stored_bytes += about->comp_size;
    self->inflated_bytes += is_deflated ? about->size : 0;
    return true;
}

/* Members that are not arrays, such as folders and notes, are left out. */
static void add_member(rl_archive *archive, const zip_stat_t *about) {
    npz_file *self = archive->reader;
    int stem = (int)strlen(about->name) - (int)strlen(".npy");
    if (stem < 0 || strcmp(about->name + stem, ".npy") != 0 ||
        strncmp(about->name, "__MACOSX/", strlen("__MACOSX/")) == 0 || !check_claims(self, about))
        return;
    int64_t index = (int64_t)about->index, bytes = (int64_t)about->size;
    char *name = rl_format("%.*s", stem, about->name);
    cursor at = open_member(self, index, name);
    if (reel_ok())
        self->members[index] =
            (member){rl_add_npy(archive, name, index, fetch_from_member, &at, bytes), bytes,
                     about->comp_method == ZIP_CM_DEFLATE};
    close_member(&at);
    free(name);
}

static void open_npz(rl_archive *archive) {
    npz_file *self = archive->reader = rl_calloc(1, sizeof *self);
    if (!self) return;
    pthread_mutex_init(&self->lock, NULL);
    if (!rl_zip_open(&self->zip, &archive->file)) return;
    int64_t count = zip_get_num_entries(self->zip.handle, 0);
    if (RL_REQUIRE(count <= RL_MAX_ENTRIES, REEL_ERROR_FORMAT,
                   "%s has more than the limit of %d tensors", archive->path, RL_MAX_ENTRIES))
        self->members = rl_calloc((size_t)count, sizeof(member));
    for (int64_t i = 0; self->members && reel_ok() && i < count; i++) {
        zip_stat_t about;
        /* Or libzip takes a name with a tab in it for code page 437, and translates it. */
        if (zip_stat_index(self->zip.handle, (zip_uint64_t)i, ZIP_FL_ENC_RAW, &about) == 0)
            add_member(archive, &about);
        else
            rl_zip_fail(&self->zip, NULL, zip_get_error(self->zip.handle));
    }
    if (self->zip.length == 0) reel_fail(REEL_ERROR_FORMAT, "%s is empty", archive->path);
    if (count > 0 && archive->entries.count == 0)
        reel_fail(REEL_ERROR_FORMAT,
                  "%s is a zip archive with no .npy in it. If torch.save wrote it, save the "
                  "tensors as safetensors instead; if it is a spreadsheet, save it as CSV",
                  archive->path);
}

static void close_npz(rl_archive *archive) {
    npz_file *self = archive->reader;
    if (!self) return;
    for (int i = 0; i < archive->entries.count; i++)
        free(self->members[archive->entries.items[i].place].inflated);
    free(self->members);
    if (self->zip.handle) zip_discard(self->zip.handle);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

static bool recognise(const rl_file *file) {
    char start[4];
    return rl_file_read(file, 0, start, sizeof start) == 0 &&
           memcmp(start, "PK\3\4", sizeof start) == 0;
}

const rl_file_format rl_npz_format = {
    .name = "npz",
    .extensions = ".npz ",
    .recognise = recognise,
    .open = open_npz,
    .read = read_rows,
    .close = close_npz,
    .write = rl_write_npz,
};
