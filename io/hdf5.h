/* HDF5 files of groups and tensors. HDF5 is not thread-safe in every build, so every call into it
 * is made in io/hdf5/, under one lock. Large work is cut into pieces, and other threads get their
 * turn between them. */
#ifndef RL_IO_HDF5_H
#define RL_IO_HDF5_H

#include "base/heap.h"
#include "base/names.h"
#include "io/seal.h"

#include <reel/tensor.h>

typedef struct rl_hdf5 rl_hdf5;

/* HDF5 starts by itself. Call this before registering an exit handler that must run before its own.
 */
void rl_hdf5_start(void);

/* Both work through `file`, which must stay open until rl_hdf5_close, and return NULL on failure.
 * A new file leaves its first `user_block` bytes, a power of two from 512, to the caller. */
rl_hdf5 *rl_hdf5_create(const rl_file *file, size_t user_block);
rl_hdf5 *rl_hdf5_open(const rl_file *file);
/* Opens a file that rl_hdf5_create made, to add to it. What it holds changes only when it is closed
 * with no error standing, after all that is new has been written. */
rl_hdf5 *rl_hdf5_extend(const rl_file *file);
/* For a file that is read once through: HDF5 then forgets the objects that it has passed, which
 * would take hundreds of megabytes. */
bool rl_hdf5_limit_cache(rl_hdf5 *hdf5);
/* From now on, notes the checksums of the values that are added. */
void rl_hdf5_keep_sums(rl_hdf5 *hdf5, rl_sums *sums);
/* Completes a new file. Ignores NULL, and frees everything even while an error stands. */
bool rl_hdf5_close(rl_hdf5 *hdf5);

/* Paths are HDF5's, such as "model/0.weight". None leads to another file. The same calls in the
 * same order write the same bytes. */
bool rl_hdf5_add_group(rl_hdf5 *hdf5, const char *path);
bool rl_hdf5_add_root_attribute(rl_hdf5 *hdf5, const char *name, int64_t value);
/* A contiguous dataset in row-major order, from a tensor of any layout on any device. */
bool rl_hdf5_add_tensor(rl_hdf5 *hdf5, const char *path, reel_tensor tensor);

/* Of a group or a dataset: a string or, if `text` is NULL, a number. */
typedef struct rl_attribute {
    const char *name, *text;
    double number;
} rl_attribute;
bool rl_hdf5_add_attributes(rl_hdf5 *hdf5, const char *path, const rl_attribute *attributes,
                            int count);
/* Fills in those that are present. Call rl_attributes_free whatever the outcome. */
bool rl_hdf5_read_attributes(rl_hdf5 *hdf5, const char *path, rl_attribute *attributes, int count);
void rl_attributes_free(rl_attribute *attributes, int count);

/* Appends the names in a group, in no particular order. Call rl_names_free whatever the outcome. */
bool rl_hdf5_list(rl_hdf5 *hdf5, const char *group, rl_names *names);

/* A dataset's shape and dtype, which is REEL_AUTO if Reel has none like it. */
bool rl_hdf5_describe(rl_hdf5 *hdf5, const char *path, reel_shape *shape, reel_dtype *dtype);
/* The dataset as a new CPU tensor. */
reel_tensor rl_hdf5_read_tensor(rl_hdf5 *hdf5, const char *path);

#endif
