/* Conversions between dtypes. */
#include "backend/cpu/kernels/simd.h"

/* NOLINTBEGIN(bugprone-*, cert-str34-c) */
#define CONVERT(TO, to_type, FROM, from_type, expression) \
    case (TO)*RL_DTYPE_COUNT + (FROM):                    \
        _Pragma("omp simd")                               \
        for (int64_t i = 0; i < count; i++) {             \
            from_type x = ((const from_type *)from)[i];   \
            ((to_type *)to)[i] = (to_type)(expression);   \
        }                                                 \
        break

static void convert_scalars(void *to, reel_dtype to_dtype, const void *from, reel_dtype from_dtype,
                            int64_t count) {
    switch (to_dtype * RL_DTYPE_COUNT + from_dtype) {
        CONVERT(REEL_F64, double, REEL_F32, float, x);
        CONVERT(REEL_F64, double, REEL_I64, int64_t, x);
        CONVERT(REEL_F64, double, REEL_I32, int32_t, x);
        CONVERT(REEL_F32, float, REEL_F64, double, x);
        CONVERT(REEL_F32, float, REEL_I64, int64_t, x);
        CONVERT(REEL_F32, float, REEL_I32, int32_t, x);
        CONVERT(REEL_I64, int64_t, REEL_F64, double, rl_truncate_to_i64(x));
        CONVERT(REEL_I64, int64_t, REEL_F32, float, rl_truncate_to_i64(x));
        CONVERT(REEL_I64, int64_t, REEL_I32, int32_t, x);
        CONVERT(REEL_I32, int32_t, REEL_F64, double, rl_truncate_to_i32(x));
        CONVERT(REEL_I32, int32_t, REEL_F32, float, rl_truncate_to_i32(x));
        CONVERT(REEL_I32, int32_t, REEL_I64, int64_t, x);
        CONVERT(REEL_I32, int32_t, REEL_I8, int8_t, x);
        CONVERT(REEL_I32, int32_t, REEL_U8, uint8_t, x);
        CONVERT(REEL_I32, int32_t, REEL_BOOL, uint8_t, x != 0);
        CONVERT(REEL_I8, int8_t, REEL_I32, int32_t, x);
        CONVERT(REEL_U8, uint8_t, REEL_I32, int32_t, x);
        CONVERT(REEL_BOOL, uint8_t, REEL_F64, double, x != 0);
        CONVERT(REEL_BOOL, uint8_t, REEL_F32, float, x != 0);
        CONVERT(REEL_BOOL, uint8_t, REEL_I64, int64_t, x != 0);
        CONVERT(REEL_BOOL, uint8_t, REEL_I32, int32_t, x != 0);
    }
}
/* NOLINTEND(bugprone-*, cert-str34-c) */

INLINE void widen(reel_dtype dtype, real *to, const void *from, int64_t count) {
    FOR_VECTORS(i, left, 0, count,
                store_some(to, REAL_DTYPE, i, left, load_some(from, dtype, i, left)));
}

INLINE void narrow(reel_dtype dtype, void *to, const real *from, int64_t count) {
    FOR_VECTORS(i, left, 0, count,
                store_some(to, dtype, i, left, load_some(from, REAL_DTYPE, i, left)));
}

static void convert(void *to, reel_dtype to_dtype, const void *from, reel_dtype from_dtype,
                    int64_t count) {
    if (to_dtype == from_dtype) {
        if (to != from) memcpy(to, from, (size_t)count * reel_dtype_size(to_dtype));
    } else if (rl_is_half(from_dtype)) {
        WITH_DTYPE(widen, from_dtype, to, from, count);
    } else if (rl_is_half(to_dtype)) {
        WITH_DTYPE(narrow, to_dtype, to, from, count);
    } else {
        convert_scalars(to, to_dtype, from, from_dtype, count);
    }
}
