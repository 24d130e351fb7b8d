/* A small network, written out by hand so that one mistake at a time can be planted in it. */
#ifndef TESTS_DIFF_SPECIMEN_H
#define TESTS_DIFF_SPECIMEN_H

#include "tests/io/scratch.h"

typedef enum fault_kind {
    NO_FAULT,
    WRONG_EPSILON,
    TRANSPOSED_WEIGHT,
    OTHER_GELU,
    OTHER_GELU_INLINE, /* in a block's own code, between its modules */
    NO_ATTENTION_SCALE,
    NO_CAUSAL_MASK,
    WRONG_INPUT_GRADIENT,
    WRONG_WEIGHT_GRADIENT,
    DETACHED_BRANCH,
    SMOOTHED_LOSS,
    WRONG_MOMENTUM,
    COUPLED_DECAY,
    NO_BIAS_CORRECTION,
} fault_kind;

typedef struct specimen {
    reel_module model;
    reel_optim optim;
    fault_kind fault;
} specimen;

/* stem, bn, blocks.{0,1}.{norm1, attn.{qkv, proj}, norm2, fc1, act, gate, fc2}, head. Its weights
 * come from `seed`. A fault of a block is in blocks.1. With `by_hand`, the fused ops
 * and the optimizer are written out: a second implementation. */
specimen specimen_new(fault_kind fault, bool by_hand, uint64_t seed);
/* A reel_diff_loss. `context` is the specimen that may have a fault in its loss, or NULL. */
reel_tensor specimen_loss(void *context, reel_module model, int64_t step);
/* Trains it for some steps, into a recording. */
void specimen_record(specimen *run, const char *path, int64_t steps);

/* The comparison ran, and if it found something, that is printed. */
#define assert_no_divergence(diff) check_no_divergence(diff, __FILE__, __LINE__)
void check_no_divergence(reel_diff diff, const char *file, int line);

#endif
