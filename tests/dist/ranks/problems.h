/* Small models, and data that is the same in every process. */
#ifndef TESTS_DIST_RANKS_PROBLEMS_H
#define TESTS_DIST_RANKS_PROBLEMS_H

#include "tests/dist/ranks/ranks.h"

enum { FEATURES = 6, CLASSES = 3, SMALL_BUCKETS = 128 };

/* Standard normal values, and integers in [0, bound), that depend on the seed alone. */
reel_tensor noise(reel_shape shape, uint64_t seed);
reel_tensor integers(reel_shape shape, int64_t bound, uint64_t seed);

/* This rank's rows of a batch. Higher ranks have more, and of a few rows rank 0 has none. */
int64_t first_row(int64_t rows, int rank);
reel_tensor share_of(reel_tensor batch);
/* The batch, from every rank's share of it. */
reel_tensor joined(reel_tensor share, int64_t rows);

/* Copies of all the values, as one f64 vector on the CPU. */
reel_tensor flat(reel_params params);
reel_tensor weights_of(reel_module model);
reel_tensor state_of(reel_module model); /* its buffers too */

reel_module new_mlp(void);     /* from [N, FEATURES] to [N, CLASSES] */
reel_module new_convnet(void); /* from [N, 2, 4, 4], with two batch norms */
/* One counted pass of cross-entropy over this rank's share of a batch. */
void classify(reel_module model, reel_shape batch, uint64_t seed);

/* Vectors of zeros named "a", "b" and so on. */
reel_params zero_vectors(int count, int64_t length);
/* A pass that gives every element of every parameter this gradient. */
void pull(reel_params params, double gradient, int64_t count);
reel_tensor total(reel_tensor x);
#define assert_all(x, tolerance, value) \
    assert_close(x, reel_full(reel_shape_of(x), value, REEL_F64), tolerance)

#endif
