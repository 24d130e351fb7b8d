/* What the files of io/hdf5/ share. */
#ifndef RL_IO_HDF5_INTERNAL_H
#define RL_IO_HDF5_INTERNAL_H

#include "base/dtype.h"
#include "io/hdf5.h"

#include <hdf5.h>

/* A write that waits. */
typedef struct rl_hdf5_patch {
    int64_t offset;
    size_t bytes;
    void *data;
} rl_hdf5_patch;

struct rl_hdf5 {
    const rl_file *file;
    bool writing;
    int io_error;                   /* the first errno that the driver met */
    rl_sums *sums;                  /* or NULL */
    int64_t written_back;           /* the disk has been set to work up to this offset */
    int64_t old_length;             /* of a file that is being extended; else 0 */
    RL_LIST(rl_hdf5_patch) patches; /* of that old part */
    hid_t id, driver;
    hid_t link_access; /* refuses links to other files */
    hid_t types[RL_DTYPE_COUNT];
};

/* HDF5 is called only between these two. Its calls fail harmlessly on an invalid identifier, so
 * they need no checks of their own: rl_hdf5_unlock reports the first failure, with the file and
 * the `name` in it (which may be NULL), and returns reel_ok(). */
void rl_hdf5_lock(void);
bool rl_hdf5_unlock(rl_hdf5 *hdf5, const char *name);
/* Under the lock: makes a call whose failure is an answer, and not an error. */
#define RL_HDF5_TRY(call)       \
    do {                        \
        H5E_BEGIN_TRY { call; } \
        H5E_END_TRY             \
    } while (0)

/* Under the lock: makes `access`, a file access list, lead to hdf5->file. Returns the driver. */
hid_t rl_hdf5_use_driver(rl_hdf5 *hdf5, hid_t access);
/* Once HDF5 has closed the file: applies the patches or, if an error stands, cuts off what is new.
 */
void rl_hdf5_end_extension(rl_hdf5 *hdf5);
/* Under the lock: a new HDF5 type. */
hid_t rl_hdf5_type_for(reel_dtype dtype);

#endif
