/* A dataset, as a loader sees it. */
#ifndef RL_DATA_DATASET_H
#define RL_DATA_DATASET_H

#include "autograd/object.h"

#include <reel/data.h>

typedef struct rl_dataset {
    rl_object object;
    rl_object *x, *y; /* tensors; y may be NULL */
    int64_t size;
    reel_device device;
} rl_dataset;

extern const rl_class rl_dataset_class;

/* Samples `first` to `first + count` of an order, on the default device. `order` holds sample
 * numbers, on the dataset's device. NULL stands for the dataset's own order. */
reel_batch rl_dataset_take(const rl_dataset *dataset, reel_tensor order, int64_t first,
                           int64_t count);

#endif
