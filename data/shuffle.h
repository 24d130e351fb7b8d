/* The order of an epoch's samples. */
#ifndef RL_DATA_SHUFFLE_H
#define RL_DATA_SHUFFLE_H

#include <stdint.h>

/* Fills `order` with a permutation of 0 to count - 1 that depends on the arguments alone.
 * Checkpoints hold a position in this order, so to change it is to change their format. */
void rl_shuffle(int64_t *order, int64_t count, uint64_t seed, int64_t epoch);

#endif
