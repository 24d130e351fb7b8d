#include "io/elements.h"

#include "base/ascii.h"
#include "base/heap.h"

#include <math.h>
#include <string.h>

/* Which codes of an 8-bit float are not finite. */
typedef enum specials { AS_IEEE, ALL_ONES_IS_NAN, MINUS_ZERO_IS_NAN } specials;

typedef struct known_type {
    rl_element_type type;
    int fraction_bits, bias; /* these three are for 8-bit floats */
    specials specials;
} known_type;

static const known_type known_types[] = {
    {{"f64", 8, REEL_F64}},
    {{"f32", 4, REEL_F32}},
    {{"f16", 2, REEL_F16}},
    {{"bf16", 2, REEL_BF16}},
    {{"i64", 8, REEL_I64}},
    {{"i32", 4, REEL_I32}},
    {{"i16", 2, REEL_I32}},
    {{"i8", 1, REEL_I8}},
    {{"u64", 8, REEL_I64}},
    {{"u32", 4, REEL_I64}},
    {{"u16", 2, REEL_I32}},
    {{"u8", 1, REEL_U8}},
    {{"bool", 1, REEL_BOOL}},
    {{"f8_e5m2", 1, REEL_F32}, 2, 15, AS_IEEE},
    {{"f8_e4m3", 1, REEL_F32}, 3, 7, ALL_ONES_IS_NAN},
    {{"f8_e5m2fnuz", 1, REEL_F32}, 2, 16, MINUS_ZERO_IS_NAN},
    {{"f8_e4m3fnuz", 1, REEL_F32}, 3, 8, MINUS_ZERO_IS_NAN},
    {{"f8_e8m0", 1, REEL_F32}, 0, 127, ALL_ONES_IS_NAN},
};

const rl_element_type *rl_element_type_named(const char *name) {
    for (int i = 0; i < RL_COUNT(known_types); i++)
        if (rl_is_word(name, known_types[i].type.name)) return &known_types[i].type;
    return NULL;
}

static void swap_bytes(void *data, size_t count, size_t bytes) {
    uint16_t *shorts = data;
    uint32_t *words = data;
    uint64_t *longs = data;
    for (size_t i = 0; bytes == 2 && i < count; i++) shorts[i] = __builtin_bswap16(shorts[i]);
    for (size_t i = 0; bytes == 4 && i < count; i++) words[i] = __builtin_bswap32(words[i]);
    for (size_t i = 0; bytes == 8 && i < count; i++) longs[i] = __builtin_bswap64(longs[i]);
}

static float float8_value(const known_type *type, int code) {
    int bits = type->fraction_bits;
    if (bits == 0) /* a bare exponent, with no sign and no zero */
        return code == 0xFF ? NAN : ldexpf(1, code - type->bias);
    int exponent = (code & 0x7F) >> bits, fraction = code & ((1 << bits) - 1);
    float sign = code & 0x80 ? -1 : 1;
    if (type->specials == AS_IEEE && exponent == 0x7F >> bits)
        return fraction ? NAN : sign * INFINITY;
    if (type->specials == ALL_ONES_IS_NAN && (code & 0x7F) == 0x7F) return NAN;
    if (type->specials == MINUS_ZERO_IS_NAN && code == 0x80) return NAN;
    int significand = exponent ? fraction + (1 << bits) : fraction;
    return sign * ldexpf((float)significand, RL_MAX(exponent, 1) - type->bias - bits);
}

/* Elements grow in place, so these two begin with the last. */
static void widen_floats(const known_type *type, unsigned char *data, size_t count) {
    float values[256];
    for (int code = 0; code < 256; code++) values[code] = float8_value(type, code);
    for (size_t i = count; i-- > 0;) memcpy(data + i * 4, &values[data[i]], 4);
}

static void widen_integers(const rl_element_type *type, unsigned char *data, size_t count) {
    bool is_signed = type->name[0] == 'i';
    for (size_t i = count; type->bytes == 2 && i-- > 0;) {
        uint16_t narrow;
        memcpy(&narrow, data + i * 2, 2);
        memcpy(data + i * 4, &(int32_t){is_signed ? (int16_t)narrow : narrow}, 4);
    }
    for (size_t i = count; type->bytes == 4 && i-- > 0;) {
        uint32_t narrow;
        memcpy(&narrow, data + i * 4, 4);
        memcpy(data + i * 8, &(int64_t){narrow}, 8);
    }
}

static bool none_is_negative(const int64_t *values, size_t count) {
    int64_t bits = 0;
    for (size_t i = 0; i < count; i++) bits |= values[i];
    return bits >= 0;
}

bool rl_decode_elements(const rl_element_type *type, bool big_endian, void *data, size_t count) {
    unsigned char *bytes = data;
    bool grows = type->bytes < reel_dtype_size(type->dtype);
    if (big_endian) swap_bytes(data, count, type->bytes);
    if (grows && type->dtype == REEL_F32)
        widen_floats((const known_type *)type, bytes, count);
    else if (grows)
        widen_integers(type, bytes, count);
    else if (type->dtype == REEL_BOOL)
        for (size_t i = 0; i < count; i++) bytes[i] = bytes[i] != 0;
    return strcmp(type->name, "u64") != 0 || none_is_negative(data, count);
}
