/* The number formats and a random stream, written apart from the library's own. */
#ifndef TESTS_OPS_NUMBERS_H
#define TESTS_OPS_NUMBERS_H

#include <reel/types.h>

#define FOR_EACH_DTYPE(dtype) for (reel_dtype dtype = REEL_F64; (dtype) <= REEL_BOOL; (dtype)++)
#define FOR_EACH_FLOAT(dtype) for (reel_dtype dtype = REEL_F64; (dtype) <= REEL_BF16; (dtype)++)
#define LENGTH(list) ((int)(sizeof(list) / sizeof *(list)))

/* What `dtype` makes of x: floats round to nearest even, and integers truncate and wrap. */
double round_to(reel_dtype dtype, double x);

/* For floats: the relative error of one rounding, and the limits of the positive values. */
double unit_roundoff(reel_dtype dtype);
double smallest_subnormal(reel_dtype dtype);
double smallest_normal(reel_dtype dtype);
double largest_finite(reel_dtype dtype);
/* f64 for f64, and f32 for the others. */
reel_dtype arithmetic_dtype(reel_dtype dtype);

void seed_draws(uint64_t seed);
/* Uniform in [low, high), and in 0 to count - 1. */
double draw_between(double low, double high);
int64_t draw_below(int64_t count);

#endif
