/* The current stream of random numbers, as ops draw from it. */
#ifndef RL_AUTOGRAD_RANDOM_H
#define RL_AUTOGRAD_RANDOM_H

#include "autograd/tensor.h"

#include <reel/random.h>

/* Where a run of random numbers begins. */
typedef struct rl_draws {
    uint64_t seed, counter;
} rl_draws;

/* Takes counters from the current stream. Ops call the second, which a recomputed module repeats.
 */
rl_draws rl_advance_stream(int64_t counters);
rl_draws rl_reserve_draws(int64_t counters);

/* From here on the current stream draws from a stretch of counters that is this rank's alone. */
void rl_give_stream_to_rank(int rank);

/* Draws from the current stream into a dense layout, in memory order, on the default device. */
reel_tensor rl_draw(rl_distribution distribution, reel_dtype dtype, rl_layout layout);

#endif
