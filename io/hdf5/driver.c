/* An HDF5 file driver over a file that Reel has open already. It buys three things:
 *   - HDF5 never learns that a write failed. After one it cannot close the file, and version 1.10
 *     then crashes as the process exits. The driver keeps the error for Reel instead.
 *   - HDF5 reads the very file that was verified, even if another has taken its name since.
 *   - No file is ever locked, whatever HDF5_USE_FILE_LOCKING says. */
#include "io/hdf5/internal.h"

#include <errno.h>
#include <string.h>

typedef struct driver_file {
    H5FD_t base; /* HDF5's part, which must come first */
    rl_hdf5 *owner;
    haddr_t allocated; /* the end of the space that HDF5 has given out */
    haddr_t length;
} driver_file;

typedef struct driver_settings {
    rl_hdf5 *owner;
} driver_settings;

static H5FD_t *driver_open(const char *name, unsigned flags, hid_t access, haddr_t max_address) {
    (void)name, (void)flags, (void)max_address;
    const driver_settings *settings = H5Pget_driver_info(access);
    if (!settings) return NULL;
    int64_t length = 0;
    settings->owner->io_error = rl_file_length(settings->owner->file, &length);
    driver_file *self = settings->owner->io_error ? NULL : malloc(sizeof *self);
    if (self) *self = (driver_file){.owner = settings->owner, .length = (haddr_t)length};
    if (!self && !settings->owner->io_error) settings->owner->io_error = ENOMEM;
    return (H5FD_t *)self;
}

static herr_t driver_close(H5FD_t *file) {
    free(file);
    return 0;
}

/* Small pieces of metadata are laid side by side. Nothing is asked for that reads back. */
static herr_t driver_features(const H5FD_t *file, unsigned long *features) {
    (void)file;
    *features = H5FD_FEAT_AGGREGATE_METADATA;
    return 0;
}

static haddr_t driver_allocated(const H5FD_t *file, H5FD_mem_t kind) {
    (void)kind;
    return ((const driver_file *)file)->allocated;
}

static herr_t driver_set_allocated(H5FD_t *file, H5FD_mem_t kind, haddr_t end) {
    (void)kind;
    ((driver_file *)file)->allocated = end;
    return 0;
}

static haddr_t driver_length(const H5FD_t *file, H5FD_mem_t kind) {
    (void)kind;
    return ((const driver_file *)file)->length;
}

/* HDF5 guesses the size of what it reads, and expects zeros past the end. */
static herr_t driver_read(H5FD_t *file, H5FD_mem_t kind, hid_t transfer, haddr_t offset,
                          size_t bytes, void *data) {
    (void)kind, (void)transfer;
    const driver_file *self = (driver_file *)file;
    rl_hdf5 *owner = self->owner;
    size_t present = offset < self->length ? RL_MIN(bytes, self->length - offset) : 0;
    memset((char *)data + present, 0, bytes - present);
    if (!owner->io_error)
        owner->io_error = rl_file_read(owner->file, (int64_t)offset, data, present);
    return owner->io_error ? -1 : 0;
}

static int put_off(rl_hdf5 *owner, int64_t offset, const void *data, size_t bytes) {
    void *copy = rl_calloc(bytes, 1);
    if (copy && RL_PUSH(owner->patches, (rl_hdf5_patch){offset, bytes, memcpy(copy, data, bytes)}))
        return 0;
    free(copy);
    return ENOMEM;
}

void rl_hdf5_end_extension(rl_hdf5 *hdf5) {
    if (hdf5->old_length > 0 && !reel_ok()) rl_file_resize(hdf5->file, hdf5->old_length);
    for (int i = 0; i < hdf5->patches.count; i++) {
        const rl_hdf5_patch *patch = &hdf5->patches.items[i];
        if (reel_ok())
            rl_check_io(rl_file_write(hdf5->file, patch->offset, patch->data, patch->bytes),
                        "write", hdf5->file->path);
        free(patch->data);
    }
    free(hdf5->patches.items);
}

static herr_t driver_write(H5FD_t *file, H5FD_mem_t kind, hid_t transfer, haddr_t offset,
                           size_t bytes, const void *data) {
    (void)kind, (void)transfer;
    driver_file *self = (driver_file *)file;
    rl_hdf5 *owner = self->owner;
    if (!owner->io_error)
        owner->io_error = (int64_t)offset < owner->old_length
                              ? put_off(owner, (int64_t)offset, data, bytes)
                              : rl_file_write(owner->file, (int64_t)offset, data, bytes);
    self->length = RL_MAX(self->length, offset + bytes);
    return 0;
}

static herr_t driver_truncate(H5FD_t *file, hid_t transfer, hbool_t closing) {
    (void)transfer, (void)closing;
    driver_file *self = (driver_file *)file;
    rl_hdf5 *owner = self->owner;
    if (!owner->writing || self->length == self->allocated) return 0;
    if (!owner->io_error) owner->io_error = rl_file_resize(owner->file, (int64_t)self->allocated);
    self->length = self->allocated;
    return 0;
}

static const H5FD_class_t driver_class = {
#ifdef H5FD_CLASS_VERSION
    .version = H5FD_CLASS_VERSION,
    .value = 477, /* 256 to 511 are not assigned, and the number is never stored in a file */
#endif
    .name = "reel",
    .maxaddr = INT64_MAX,
    .fc_degree = H5F_CLOSE_STRONG,
    .fapl_size = sizeof(driver_settings),
    .open = driver_open,
    .close = driver_close,
    .query = driver_features,
    .get_eoa = driver_allocated,
    .set_eoa = driver_set_allocated,
    .get_eof = driver_length,
    .read = driver_read,
    .write = driver_write,
    .truncate = driver_truncate,
    .fl_map = H5FD_FLMAP_DICHOTOMY,
};

/* Registered anew for each file, because the host program may call H5close between two. */
hid_t rl_hdf5_use_driver(rl_hdf5 *hdf5, hid_t access) {
    hid_t driver = H5FDregister(&driver_class);
    H5Pset_driver(access, driver, &(driver_settings){hdf5});
    return driver;
}
