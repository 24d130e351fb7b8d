/* A loader walks one order of the whole dataset per epoch. Its place is counted in samples, not in
 * batches, so it means the same to a run that resumes with another batch size. */
#ifndef RL_DATA_LOADER_H
#define RL_DATA_LOADER_H

#include "data/prefetch.h"

typedef struct rl_loader_place {
    int64_t epoch;
    int64_t position; /* samples of that epoch already taken */
    int64_t steps;
} rl_loader_place;

/* What tells the data of all ranks from other data. */
typedef struct rl_fingerprint {
    int64_t samples;
    int64_t weights; /* their checksum, or 0 */
} rl_fingerprint;

typedef struct rl_loader {
    rl_object object;
    rl_recipe recipe;
    int64_t batch;
    int64_t length; /* of an epoch, in samples: with local data, the largest set's */
    rl_fingerprint data;
    int rank, ranks; /* 0 and 1, unless others take part */
    bool local;      /* each of them has data of its own; else they divide each batch */
    bool drop_last, allow_other_data;
    rl_prefetcher *prefetcher; /* or NULL */
    int ahead;
    /* Loading a checkpoint writes these at any time, so nothing relies on them unchecked, and
     * workers never see them. */
    int64_t seed;
    rl_loader_place at;
    rl_fingerprint data_then; /* what `at` refers to */
} rl_loader;

extern const rl_class rl_loader_class;

#endif
