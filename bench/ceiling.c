/* Each loop advances independent chains of multiply-adds that never leave the registers. There are
 * enough chains to hide the latency of every unit, and few enough not to spill. The compiler can
 * neither fold nor merge them: they start from different volatile values, floating-point
 * arithmetic may not be reordered, and their sum is stored. */
#include "ceiling.h"

#include "clock.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 1 << 16, TRIALS = 20 };
static const double seconds_per_trial = 0.025;

static volatile float one = 1;
static _Thread_local volatile float sink;

/* Defines `double name(void)`, which returns how many operations it did. `advance` gives the next
 * value of the chain `x`, with `terms` multiply-adds in each lane. */
/* clang-format off */
#define DEFINE_LOOP(name, attribute, vector, chains, terms, advance)         \
    __attribute__((attribute)) static double name(void) {                    \
        enum { LANES = sizeof(vector) / sizeof(float) };                     \
        const vector zero = {0}, a = zero + one * 0.75F, b = zero + one;     \
        vector chain[chains], sum = zero;                                    \
        for (int i = 0; i < (chains); i++) chain[i] = zero + one * (float)i; \
        for (int round = 0; round < ROUNDS; round++) {                       \
            _Pragma("GCC unroll 24")                                         \
            for (int i = 0; i < (chains); i++) {                             \
                const vector x = chain[i];                                   \
                chain[i] = (advance);                                        \
            }                                                                \
        }                                                                    \
        for (int i = 0; i < (chains); i++) sum += chain[i];                  \
        for (int lane = 0; lane < LANES; lane++) sink += sum[lane];          \
        return 2.0 * (terms) * LANES * (chains) * ROUNDS;                    \
    }
/* clang-format on */

#ifdef __x86_64__
#include <immintrin.h>

DEFINE_LOOP(avx2_loop, target("avx2,fma"), __m256, 12, 1, _mm256_fmadd_ps(x, a, b))
DEFINE_LOOP(avx512_loop, target("avx512f"), __m512, 24, 1, _mm512_fmadd_ps(x, a, b))
/* Each lane of `a` and `b` is read as a pair of bf16 values. */
DEFINE_LOOP(avx512_bf16_loop, target("avx512f,avx512bf16"), __m512, 24, 2,
            _mm512_dpbf16_ps(x, (__m512bh)a, (__m512bh)b))

enum { BASELINE_CHAINS = 12 }; /* of 16 registers */
#else
enum { BASELINE_CHAINS = 24 }; /* of 32 */
#endif

/* This file is compiled with contraction on, so this is an FMA wherever the baseline has one. */
typedef float four_floats __attribute__((vector_size(16)));
DEFINE_LOOP(portable_loop, noinline, four_floats, BASELINE_CHAINS, 1, b + a * x)

/* All threads run the loop until one deadline, so a slow one costs only its own share. */
static double trial(double (*loop)(void), int threads) {
    double flop = 0, start = seconds_now();
#pragma omp parallel num_threads(threads) reduction(+ : flop)
    do flop += loop();
    while (seconds_now() - start < seconds_per_trial);
    return 1e-9 * flop / (seconds_now() - start);
}

/* Other work on the machine can only slow a trial, so the best one is nearest the truth. */
static void raise_to(ceiling *best, const char *instructions, double (*loop)(void), int threads) {
    double rate = 0;
    for (int i = 0; i < TRIALS; i++) rate = fmax(rate, trial(loop, threads));
    if (rate > best->gflop_per_s) *best = (ceiling){rate, instructions};
}

ceiling measure_ceiling(reel_dtype precision, int threads) {
    ceiling best = {0, "none"};
    raise_to(&best, "portable", portable_loop, threads);
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        raise_to(&best, "AVX2", avx2_loop, threads);
    const char *kernels = getenv("REEL_CPU");
    if (kernels && strcmp(kernels, "avx2") == 0) return best;
    if (__builtin_cpu_supports("avx512f")) raise_to(&best, "AVX-512", avx512_loop, threads);
    if (precision == REEL_BF16 && __builtin_cpu_supports("avx512bf16"))
        raise_to(&best, "AVX-512 bf16", avx512_bf16_loop, threads);
#else
    (void)precision;
#endif
    return best;
}
