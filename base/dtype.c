#include "base/dtype.h"

#include "base/error.h"
#include "base/half.h"

static const struct {
    const char *name;
    size_t size;
} facts[] = {
    [REEL_AUTO] = {"auto", 0},       [REEL_F64] = {"f64", 8},   [REEL_F32] = {"f32", 4},
    [REEL_F16] = {"f16", 2},         [REEL_BF16] = {"bf16", 2}, [REEL_I64] = {"i64", 8},
    [REEL_I32] = {"i32", 4},         [REEL_I8] = {"i8", 1},     [REEL_U8] = {"u8", 1},
    [REEL_BOOL] = {"bool", 1},       [REEL_TF32] = {"tf32", 0}, [REEL_F8_E4M3] = {"f8_e4m3", 0},
    [REEL_F8_E5M2] = {"f8_e5m2", 0}, [REEL_I4] = {"i4", 0},
};

static bool in_table(reel_dtype dtype) { return (unsigned)dtype < sizeof facts / sizeof *facts; }

const char *reel_dtype_name(reel_dtype dtype) {
    return in_table(dtype) ? facts[dtype].name : "unknown";
}

size_t reel_dtype_size(reel_dtype dtype) { return in_table(dtype) ? facts[dtype].size : 0; }

bool reel_dtype_is_float(reel_dtype dtype) { return dtype >= REEL_F64 && dtype <= REEL_BF16; }

bool rl_check_dtype(reel_dtype dtype) {
    return RL_REQUIRE(reel_dtype_size(dtype) > 0, REEL_ERROR_DTYPE,
                      "dtype %d (%s) is not an element type", (int)dtype, reel_dtype_name(dtype));
}

/* The enumeration runs from wide to narrow, but for two pairs where neither holds the other. */
reel_dtype rl_promote(reel_dtype a, reel_dtype b) {
    reel_dtype wide = a < b ? a : b, narrow = a < b ? b : a;
    if (wide == REEL_F16 && narrow == REEL_BF16) return REEL_F32;
    if (wide == REEL_I8 && narrow == REEL_U8) return REEL_I32;
    return wide;
}

static double round_float(float value, reel_dtype to) {
    if (to == REEL_F16) return rl_f16_to_float(rl_float_to_f16(value));
    if (to == REEL_BF16) return rl_bf16_to_float(rl_float_to_bf16(value));
    return value;
}

static int64_t wrap(int64_t value, reel_dtype to) {
    switch (to) {
    case REEL_I32: return (int32_t)value;
    case REEL_I8: return (int8_t)value;
    case REEL_U8: return (uint8_t)value;
    default: return value;
    }
}

rl_number rl_convert_number(rl_number value, reel_dtype from, reel_dtype to) {
    bool real = reel_dtype_is_float(from);
    if (to == REEL_BOOL) return (rl_number){.integer = real ? value.real != 0 : value.integer != 0};
    if (to == REEL_F64) return (rl_number){.real = real ? value.real : (double)value.integer};
    if (reel_dtype_is_float(to))
        return (rl_number){.real =
                               round_float(real ? (float)value.real : (float)value.integer, to)};
    if (!real) return (rl_number){.integer = wrap(value.integer, to)};
    if (to == REEL_I64) return (rl_number){.integer = rl_truncate_to_i64(value.real)};
    return (rl_number){.integer = wrap(rl_truncate_to_i32(value.real), to)};
}
