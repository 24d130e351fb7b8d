/* Random numbers. A stream is a seed and a counter (Philox), and each draw advances the counter. */
#ifndef REEL_RANDOM_H
#define REEL_RANDOM_H

#include <reel/scope.h>

REEL_BEGIN_DECLS

REEL_HANDLE(reel_rng);

REEL_API reel_rng reel_rng_new(uint64_t seed);
/* Draws come from `rng` until the current scope closes. */
REEL_API void reel_use_rng(reel_rng rng);
/* The stream that draws come from. Each thread starts with its own, seeded with 0. */
REEL_API reel_rng reel_current_rng(void);
/* Restarts the current stream. */
REEL_API void reel_seed(uint64_t seed);

/* Uniform in [0, 1), and standard normal. `dtype` is a floating-point type. */
REEL_API reel_tensor reel_rand(reel_shape shape, reel_dtype dtype);
REEL_API reel_tensor reel_randn(reel_shape shape, reel_dtype dtype);
/* The same with the shape, dtype and device of `x`. */
REEL_API reel_tensor reel_rand_like(reel_tensor x);
REEL_API reel_tensor reel_randn_like(reel_tensor x);
/* Uniform in [low, high), with the bounds rounded to `dtype`; and normal. */
REEL_API reel_tensor reel_uniform(reel_shape shape, double low, double high, reel_dtype dtype);
REEL_API reel_tensor reel_normal(reel_shape shape, double mean, double std, reel_dtype dtype);
/* 1 with each probability, and else 0, in their dtype. One that is not from 0 to 1 gives NaN. */
REEL_API reel_tensor reel_bernoulli(reel_tensor probabilities);
/* i64 values in [low, high), a range of at most 2^53. */
REEL_API reel_tensor reel_randint(reel_shape shape, int64_t low, int64_t high);

REEL_END_DECLS
#endif
