/* Datasets, and loaders whose position is part of a checkpoint. */
#ifndef REEL_DATA_H
#define REEL_DATA_H

#include <reel/params.h>

REEL_BEGIN_DECLS

/* An IDX file, plain or gzip, as a CPU tensor of the file's shape and type. 16-bit integers
 * become i32. */
REEL_API reel_tensor reel_read_idx(const char *path);

/* Numbered samples, each with the same named fields. A dataset holds those that it is made from. */
REEL_HANDLE(reel_dataset);

/* Samples are the slices of `x` and `y` along axis 0; `y` may be NULL. The dataset shares their
 * memory, and no gradient flows back to them. */
REEL_API reel_dataset reel_dataset_of(reel_tensor x, reel_tensor y);
/* The same for any number of fields, which keep their names. */
REEL_API reel_dataset reel_dataset_of_fields(reel_params fields);
/* From two IDX files, with the values that they store. */
REEL_API reel_dataset reel_dataset_idx(const char *samples_path, const char *labels_path);

/* A sample that is being made or changed, valid during the call that is given it. */
REEL_HANDLE(reel_sample);
/* A view of a field. It fails if there is none of that name. */
REEL_API reel_tensor reel_sample_get(reel_sample sample, const char *field);
/* Adds or replaces a field, with a copy of `value`. NULL removes it. A name holds no '/'. */
REEL_API void reel_sample_set(reel_sample sample, const char *field, reel_tensor value);

/* Sets or changes the fields of sample `index`, and reports failure with reel_fail. It runs in a
 * scope of its own, on one CPU thread with gradients off: a worker's, if the loader prefetches. Its
 * random stream depends on the loader's seed and the sample's place in the run alone, so a function
 * that keeps no state of its own resumes exactly. */
typedef void (*reel_sample_function)(void *context, int64_t index, reel_sample sample);

#define REEL_ENDLESS INT64_MAX
/* `size` samples, or REEL_ENDLESS, that `make` produces. `context` must outlive the dataset. */
REEL_API reel_dataset reel_dataset_from(int64_t size, reel_sample_function make, void *context);
/* The samples of `dataset`, each after `change`. `context` must outlive the result. */
REEL_API reel_dataset reel_dataset_map(reel_dataset dataset, reel_sample_function change,
                                       void *context);

/* Samples `begin` to `end`, without `end`, which may be REEL_ENDLESS if the dataset is. */
REEL_API reel_dataset reel_dataset_range(reel_dataset dataset, int64_t begin, int64_t end);
/* One dataset after another. They must have the same class names, or all none. */
REEL_API reel_dataset reel_dataset_concat(const reel_dataset *datasets, int count);

typedef struct reel_partition {
    reel_dataset train, test;
} reel_partition;

/* Deals the samples out at random: `fraction` of them, to the nearest whole one, to `test`, and the
 * rest to `train`. The deal depends on the seed and the size alone. */
REEL_API reel_partition reel_dataset_split(reel_dataset dataset, double fraction, uint64_t seed);

REEL_API int64_t reel_dataset_size(reel_dataset dataset);
/* How many classes have names, as those of an image folder do, or 0. A name is valid for as long as
 * the dataset is. */
REEL_API int64_t reel_dataset_class_count(reel_dataset dataset);
REEL_API const char *reel_dataset_class_name(reel_dataset dataset, int64_t label);

REEL_HANDLE(reel_loader);

/* How a loader that is made in a world of several ranks (reel/dist.h) treats its dataset. */
typedef enum reel_sharding {
    /* All ranks make it together, with the same data and options. .batch_size counts over all of
     * them, and each takes its share, which may be empty. The position means the same for any
     * number of ranks. */
    REEL_SHARDED,
    /* Each rank has data of its own, and takes .batch_size of them. An epoch lasts as long as the
     * largest set, and a rank that has run out gets empty batches. All make the loader together,
     * with the same options but for the weights, and each derives a seed of its own. */
    REEL_LOCAL_DATA,
    REEL_UNSHARDED, /* as if the rank were alone */
} reel_sharding;

/* A field whose samples differ in length along their axis 0, and are padded at the end to [N, T,
 * ...]. The last two are optional, and name fields to add to the batch. */
typedef struct reel_padding {
    const char *field;
    double value;
    const char *lengths;      /* i64 [N], left on the CPU, as recurrent layers take them */
    const char *padding_mask; /* bool [N, T], true at padding, as attention's key_padding_mask */
    int64_t reserved_[2];
} reel_padding;
#define REEL_MAX_PADDED_FIELDS 8

#define REEL_CURRENT_SEED UINT64_MAX

typedef struct reel_loader_options {
    size_t struct_size;
    int64_t batch_size;
    /* With the epoch's number, it fixes the order and the samples' streams. By default it is the
     * current stream's, as reel_seed set it on rank 0, so give two loaders of generated samples
     * their own. */
    uint64_t seed;
    reel_sharding sharding;
    bool shuffle;   /* a new order in each epoch */
    bool drop_last; /* leave out an epoch's last batch if it is short */
    /* Resume even if the dataset's size or the weights have changed. At another size, the epoch
     * that was under way begins again. */
    bool allow_other_data;
    /* Instead of shuffling, draw samples with replacement, in proportion to these [size] values,
     * which are copied. An epoch has as many draws as the dataset has samples. */
    reel_tensor weights;
    reel_padding pad[REEL_MAX_PADDED_FIELDS];
    int64_t pad_multiple; /* T is the longest sample's length, rounded up to a multiple of this */
    int prefetch;         /* batches to prepare ahead, in the background */
    int workers;          /* threads that do so, a batch each: at most `prefetch` */
} reel_loader_options;
#define REEL_LOADER_DEFAULTS_() \
    .batch_size = 1, .seed = REEL_CURRENT_SEED, .pad_multiple = 1, .workers = 1,

/* It holds the dataset, which must not be empty. .shuffle and .weights exclude each other, and an
 * endless dataset takes neither. */
#define reel_loader_new(...) \
    REEL_CALL1_(reel_loader_new_with, reel_loader_options, REEL_LOADER_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_loader reel_loader_new_with(reel_dataset dataset, const reel_loader_options *options);
REEL_API void reel_loader_defaults(reel_loader_options *options, size_t size);

/* Each field is [size, ...]. So it must have the same shape, dtype and device in all of a batch's
 * samples, but for the length of one that .pad names. */
typedef struct reel_batch {
    reel_tensor x, y; /* the fields of those names, or else the first others; NULL if absent */
    int64_t size;
    reel_params fields;
    int64_t reserved_[4];
} reel_batch;

/* Fails if there is none of that name. */
REEL_API reel_tensor reel_batch_field(reel_batch batch, const char *name);
/* Samples `begin` to `end`, without `end`, as views of every field. Padding keeps its length. */
REEL_API reel_batch reel_batch_slice(reel_batch batch, int64_t begin, int64_t end);

/* The next batch, as new tensors on the default device. A loader never ends: taking an epoch's
 * last batch begins the next epoch. On failure the position does not move, except in a loader that
 * ranks share or make together: that counts every call, so that they stay at the same place. */
REEL_API reel_batch reel_loader_next(reel_loader loader);
/* Goes past the next batch without reading it. */
REEL_API reel_status reel_loader_skip(reel_loader loader);
/* Epochs finished, batches in an epoch (or REEL_ENDLESS), and batches taken over all epochs. */
REEL_API int64_t reel_loader_epoch(reel_loader loader);
REEL_API int64_t reel_loader_batches(reel_loader loader);
REEL_API int64_t reel_loader_steps(reel_loader loader);

REEL_END_DECLS
#endif
