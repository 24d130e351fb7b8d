/* Stochastic rounding from f32 to bf16: 16 random bits are added below those that bf16 keeps, and
 * the sum is cut off. So a value rounds away from zero with a probability equal to the part that
 * is lost, and on average nothing is.
 *
 * The bits depend on the parameter, its step and the element's place in memory order, and on
 * nothing else: not on the device, the threads, the rank or a stream that would have to be saved.
 */
#ifndef RL_BASE_STOCHASTIC_H
#define RL_BASE_STOCHASTIC_H

#include "base/philox.h"

enum { RL_NOISE_PER_COUNTER = 8 };

/* For the elements from 8 * counter on, two to a word, the low half first. */
RL_EVERYWHERE rl_random_bits rl_rounding_noise(int parameter, int64_t step, int64_t counter) {
    const uint64_t apart_from_seeds = 0x5EEDB16FULL << 32;
    return rl_philox(apart_from_seeds | (uint32_t)parameter, (uint64_t)step, (uint64_t)counter);
}

/* Of an f32's bits. Infinity stays infinite, and NaN stays NaN. */
RL_EVERYWHERE uint16_t rl_round_with_noise(uint32_t value, uint16_t noise) {
    if ((value & 0x7FFFFFFF) > 0x7F800000) return (uint16_t)(value >> 16 | 0x40);
    return (uint16_t)((value + noise) >> 16);
}

#endif
