/* What a file format implements. io/archive.c does the rest, once for all of them. */
#ifndef RL_IO_ARCHIVE_H
#define RL_IO_ARCHIVE_H

#include "autograd/object.h"
#include "io/file.h"

#include <reel/files.h>

/* Beyond these a file is refused before anything is allocated for it. */
enum {
    RL_MAX_ENTRIES = 1000000,
    RL_MAX_NAME_BYTES = 4096,
    RL_MAX_HEADER_BYTES = 100000000,
};

typedef struct rl_archive rl_archive;

typedef struct rl_archive_entry {
    char *name;
    reel_shape shape;
    reel_dtype dtype;     /* REEL_AUTO if it cannot be read */
    char stored_type[24]; /* "" for the dtype's own name */
    const char *obstacle; /* a literal that says why it cannot, if not for its type */
    int64_t place;        /* the format's own note of where the values are */
} rl_archive_entry;

/* Slices along axis 0: those in `list`, in any order and with repeats, or if that is NULL a run
 * from `first`. They are in range. An entry with no axes has one row. */
typedef struct rl_rows {
    const int64_t *list;
    int64_t first, count;
} rl_rows;

static inline int64_t rl_row_at(rl_rows rows, int64_t i) {
    return rows.list ? rows.list[i] : rows.first + i;
}

/* A tensor on its way to a file. It has any layout and device, and is to be stored as `dtype`. */
typedef struct rl_named_tensor {
    const char *name;
    reel_tensor tensor;
    reel_dtype dtype;
} rl_named_tensor;

typedef struct rl_file_format {
    const char *name;
    const char *extensions; /* each followed by a space, as in ".h5 .hdf5 " */
    /* Whether the file bears the format's mark; NULL if it has none. Records no error. */
    bool (*recognise)(const rl_file *file);
    /* Lists the entries with rl_archive_add. `close` follows whatever the outcome. */
    void (*open)(rl_archive *archive);
    /* Fills `data`, row-major in the entry's dtype. Several threads may call it at once. */
    void (*read)(rl_archive *archive, const rl_archive_entry *entry, rl_rows rows, void *data);
    void (*close)(rl_archive *archive);
    /* NULL if Reel does not write the format. */
    void (*write)(const char *path, const rl_named_tensor *tensors, int count,
                  const reel_write_options *options);
} rl_file_format;

struct rl_archive {
    rl_object object;
    const rl_file_format *format;
    char *path;
    rl_file file;
    void *reader; /* the format's own */
    RL_LIST(rl_archive_entry) entries;
    const rl_archive_entry **by_name;
};

extern const rl_class rl_archive_class;

/* The current scope holds the result, which is NULL on failure. A NULL format is told from the
 * file. */
rl_archive *rl_archive_open_as(const char *path, const rl_file_format *format);

/* Copies the entry and its name, and holds them to the limits. */
bool rl_archive_add(rl_archive *archive, rl_archive_entry entry);
/* NULL, with no error, if there is none. */
const rl_archive_entry *rl_archive_find(const rl_archive *self, const char *name);
/* NULL, with an error that lists what there is, if the entry is absent or cannot be read. */
const rl_archive_entry *rl_archive_entry_named(const rl_archive *archive, const char *name);
/* A new CPU tensor. */
reel_tensor rl_archive_read(rl_archive *archive, const rl_archive_entry *entry, rl_rows rows);

#endif
