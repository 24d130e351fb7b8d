#ifndef RL_AUTOGRAD_RANDOM_H
#define RL_AUTOGRAD_RANDOM_H

#include "autograd/tensor.h"

#include <reel/random.h>

/* Draws from the current stream into a dense layout, in memory order, on the default device. */
reel_tensor rl_draw(rl_distribution distribution, reel_dtype dtype, rl_layout layout);

#endif
