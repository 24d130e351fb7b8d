#include "data/shuffle.h"

#include "base/philox.h"

/* Keeps these numbers apart from those of a random stream with the same seed. */
#define SHUFFLE_STREAMS (UINT64_C(1) << 63)

/* Fisher and Yates's shuffle, from the inside out: sample i takes a random place among the first
 * i + 1, and whichever was there moves to the end. With 64 bits a draw, the remainder's bias is
 * below count / 2^64. */
void rl_shuffle(int64_t *order, int64_t count, uint64_t seed, int64_t epoch) {
    for (int64_t i = 0; i < count; i++) {
        rl_random_bits bits = rl_philox(seed, SHUFFLE_STREAMS | (uint64_t)epoch, (uint64_t)i);
        uint64_t place = ((uint64_t)bits.word[1] << 32 | bits.word[0]) % ((uint64_t)i + 1);
        if (place < (uint64_t)i) order[i] = order[place];
        order[place] = i;
    }
}
