/* base/stochastic.h on vectors. Noise is made a run at a time, so that Philox is vectorised too. */
#ifndef RL_BACKEND_CPU_KERNELS_NOISE_H
#define RL_BACKEND_CPU_KERNELS_NOISE_H

#include "backend/cpu/kernels/simd.h"
#include "base/stochastic.h"

enum { NOISE_RUN = 1024 };

typedef union noise_buffer {
    uint32_t words[(NOISE_RUN + RL_NOISE_PER_COUNTER) / 2];
    uint16_t halves[NOISE_RUN + RL_NOISE_PER_COUNTER];
} noise_buffer;

/* That of `count` elements from `first` on, which need not begin a counter. */
static const uint16_t *make_noise(noise_buffer *buffer, int parameter, int64_t step, int64_t first,
                                  int64_t count) {
    int64_t skipped = first % RL_NOISE_PER_COUNTER, counter = first / RL_NOISE_PER_COUNTER;
    int64_t counters = rl_ceil_div(skipped + count, RL_NOISE_PER_COUNTER);
    for (int64_t i = 0; i < counters; i++) {
        rl_random_bits random = rl_rounding_noise(parameter, step, counter + i);
        for (int word = 0; word < 4; word++) buffer->words[4 * i + word] = random.word[word];
    }
    return buffer->halves + skipped;
}

/* The result is a bf16 value, which storing leaves as it is. */
INLINE vec round_with_noise(vec x, const uint16_t *noise, int64_t index, int64_t left) {
    typedef natural naturals __attribute__((vector_size(VECTOR_BYTES)));
    naturals below = (naturals)load_some(noise, REEL_BF16, index, left) >> 16;
    return pick(is_nan(x), x, (vec)(((naturals)x + below) & 0xFFFF0000));
}

#if RL_BITS == 32
static void round_part(const rl_rounding *job, rl_span span) {
    noise_buffer buffer;
    for (int64_t first = span.begin; first < span.end; first += NOISE_RUN) {
        int64_t end = RL_MIN(first + NOISE_RUN, span.end);
        const uint16_t *noise = make_noise(&buffer, job->parameter, job->step, first, end - first);
        FOR_VECTORS(i, left, first, end,
                    store_some(job->to, REEL_BF16, i, left,
                               round_with_noise(load_some(job->from, REEL_F32, i, left), noise,
                                                i - first, left)));
    }
}
#endif

#endif
