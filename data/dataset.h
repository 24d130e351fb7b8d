/* What a kind of dataset implements, and what a loader asks of it. */
#ifndef RL_DATA_DATASET_H
#define RL_DATA_DATASET_H

#include "autograd/object.h"
#include "base/names.h"

#include <reel/data.h>

typedef struct rl_dataset rl_dataset;

/* The most samples of a dataset that ends. Ranks compare sizes as doubles. */
#define RL_MAX_SAMPLES (INT64_C(1) << 53)

/* The samples of one rank's batch. */
typedef struct rl_request {
    const int64_t *indices; /* in range, on the host */
    int64_t count;          /* may be 0 */
    /* Sample i stands at `position + i` of this epoch: that fixes its random stream. */
    uint64_t seed;
    int64_t epoch, position;
} rl_request;

typedef struct rl_dataset_kind {
    /* One of the three is given. They run in a plain scope on the CPU, on any thread and on several
     * at once. `take` gives new tensors with the samples along axis 0; mind that a reel_params
     * lists a handle only once, and takes no name with a '/'. `make` gives one sample, as a
     * reel_sample_function does. `fill` gives several, to a dataset that is made of others. */
    reel_params (*take)(rl_dataset *self, const rl_request *request);
    void (*make)(rl_dataset *self, int64_t index, reel_sample sample);
    void (*fill)(rl_dataset *self, const rl_request *request, const reel_sample *samples);
    /* May be NULL. Fails if the samples cannot be read in batches of this size, or at random. */
    void (*check_order)(const rl_dataset *self, int64_t batch, bool is_random);
    void (*destroy)(rl_dataset *self); /* may be NULL */
} rl_dataset_kind;

/* The first member of every dataset. A kind sets `size`. */
struct rl_dataset {
    rl_object object;
    const rl_dataset_kind *kind;
    int64_t size;
    rl_names class_names;
    RL_LIST(rl_dataset *) parts; /* the datasets that it is made of */
    rl_object *tensors;          /* a list of those that it shares with the caller, or NULL */
};

extern const rl_class rl_dataset_class;

/* A zeroed dataset of `bytes` that the current scope holds; NULL if an error stands. */
void *rl_dataset_new(const rl_dataset_kind *kind, size_t bytes);
/* Copies the name of the next class: the first call names label 0. */
void rl_dataset_add_class(rl_dataset *self, const char *name);
/* Holds `part`. The first part's class names serve as the dataset's own. */
void rl_dataset_add_part(rl_dataset *self, rl_dataset *part);

/* Asks the dataset's kind, and its parts'. */
bool rl_dataset_check_order(const rl_dataset *self, int64_t batch, bool is_random);

/* Gives the request's samples their fields, whatever the kind. An empty dataset is asked for a
 * sample 0 only so that an empty batch can have the right fields. */
void rl_dataset_fill(rl_dataset *self, const rl_request *request, const reel_sample *samples);

/* What became of the tensors that a dataset and its parts share with the caller. */
typedef struct rl_sharing {
    uint64_t writes;
    bool on_gpu, wrapped;
} rl_sharing;
rl_sharing rl_dataset_sharing(const rl_dataset *self);

#endif
