/* Files of named tensors: HDF5 (checkpoints too), safetensors, .npy and .npz, CSV and IDX. */
#ifndef REEL_FILES_H
#define REEL_FILES_H

#include <reel/params.h>

REEL_BEGIN_DECLS

/* An open file. Opening reads the names and shapes; values are read when you ask for them. Many
 * threads may read one archive. */
REEL_HANDLE(reel_archive);

/* The format is told from the first bytes or, where it has no mark, from the extension. A folder
 * stands for the model.safetensors in it, and a NAME.safetensors that is absent for the shards that
 * NAME.safetensors.index.json lists. */
REEL_API reel_archive reel_archive_open(const char *path);
/* "checkpoint", "hdf5", "safetensors", "npy", "npz", "csv" or "idx". */
REEL_API const char *reel_archive_format(reel_archive archive);

/* An entry's text is valid for as long as the archive is. */
typedef struct reel_entry {
    const char *name; /* "group/dataset" in HDF5, and "value" where a file has one nameless array */
    reel_shape shape;
    reel_dtype dtype;        /* that it is read as, or REEL_AUTO if it cannot be read */
    const char *stored_type; /* such as "f32", or "i16", which is read as i32 */
    int64_t reserved_[4];
} reel_entry;

REEL_API int reel_archive_count(reel_archive archive);
REEL_API reel_entry reel_archive_at(reel_archive archive, int index);
/* The entry's index, or -1. */
REEL_API int reel_archive_find(reel_archive archive, const char *name);

/* An entry as a new CPU tensor: all of it, or `begin` to `end` along axis 0, without `end`. */
REEL_API reel_tensor reel_archive_read(reel_archive archive, const char *name);
REEL_API reel_tensor reel_archive_read_rows(reel_archive archive, const char *name, int64_t begin,
                                            int64_t end);

/* The one tensor in a file, and all of a file's, on the CPU. In the list a '/' becomes a '.'. */
REEL_API reel_tensor reel_read_tensor(const char *path);
REEL_API reel_params reel_read_tensors(const char *path);

typedef struct reel_write_options {
    size_t struct_size;
    reel_dtype dtype;    /* for floating-point tensors; REEL_AUTO keeps their own */
    int64_t shard_bytes; /* safetensors: files of about this size and an index; 0 for one file */
    bool compress;       /* .npz: deflate, as numpy.savez_compressed does */
} reel_write_options;

/* Writes the state of a module, a list of tensors, one tensor or any other object (reel/state.h),
 * as the extension says: .safetensors, .npy (one tensor), .npz, or .h5. The file is replaced whole
 * or not at all. */
#define reel_write_tensors(...) \
    REEL_CALL2_(reel_write_tensors_with, reel_write_options, REEL_NO_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_status reel_write_tensors_with(reel_object tensors, const char *path,
                                             const reel_write_options *options);

/* The same for an array of tensors, whose names may hold a '/'. In HDF5 that makes groups. */
typedef struct reel_named_tensor {
    const char *name;
    reel_tensor tensor;
} reel_named_tensor;
REEL_API reel_status reel_write_named_with(const reel_named_tensor *tensors, int count,
                                           const char *path, const reel_write_options *options);
#define reel_write_named(...) \
    REEL_CALL3_(reel_write_named_with, reel_write_options, REEL_NO_DEFAULTS_, __VA_ARGS__, )
REEL_API void reel_write_defaults(reel_write_options *options, size_t size);

/* A name from a file, safe to print: control codes and invalid UTF-8 become \xNN. Writes at most
 * `size` bytes with the terminator, cutting a long name short, and returns `buffer`. */
REEL_API const char *reel_printable(const char *name, char *buffer, size_t size);

REEL_END_DECLS
#endif
