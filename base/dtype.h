/* Facts about element types, and single values of them. */
#ifndef RL_BASE_DTYPE_H
#define RL_BASE_DTYPE_H

#include <reel/types.h>

enum { RL_DTYPE_COUNT = REEL_BOOL + 1 };

/* Fails unless `dtype` names a type. */
bool rl_check_dtype(reel_dtype dtype);

static inline bool rl_is_half(reel_dtype dtype) { return dtype == REEL_F16 || dtype == REEL_BF16; }

/* The type that arithmetic on `dtype` is done in: f64, f32, i64 or i32. */
static inline reel_dtype rl_compute_dtype(reel_dtype dtype) {
    if (rl_is_half(dtype)) return REEL_F32;
    return dtype > REEL_I32 ? REEL_I32 : dtype;
}

/* The narrowest type that holds both, by PyTorch's rules. */
reel_dtype rl_promote(reel_dtype a, reel_dtype b);

/* One value: `real` for the floating-point types, `integer` for the others. */
typedef union rl_number {
    double real;
    int64_t integer;
} rl_number;

/* Rounds or wraps exactly as converting a tensor does. */
rl_number rl_convert_number(rl_number value, reel_dtype from, reel_dtype to);

/* C leaves these undefined out of range. Here they saturate, and NaN gives 0, on every device. */
static inline int64_t rl_truncate_to_i64(double x) {
    if (x >= 0x1p63) return INT64_MAX;
    if (x <= -0x1p63) return INT64_MIN;
    return x == x ? (int64_t)x : 0;
}

static inline int32_t rl_truncate_to_i32(double x) {
    if (x >= 0x1p31) return INT32_MAX;
    if (x <= -0x1p31) return INT32_MIN;
    return x == x ? (int32_t)x : 0;
}

#endif
