/* Counting, comparing and rounding integers. */
#ifndef RL_BASE_ARITHMETIC_H
#define RL_BASE_ARITHMETIC_H

#include <stdint.h>

#define RL_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define RL_MIN(a, b) ((a) < (b) ? (a) : (b))
#define RL_MAX(a, b) ((a) > (b) ? (a) : (b))

static inline int64_t rl_ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t rl_round_up(int64_t a, int64_t b) { return rl_ceil_div(a, b) * b; }

#endif
