/* Type promotion, and casts at the limits of each dtype. */
#include "tests/ops/numbers.h"
#include "tests/ops/place.h"

#include <string.h>

/* torch.promote_types, but that i8 with u8 gives i32 for want of an i16. */
/* clang-format off */
static const char *const promoted[9][9] = {
    /*          f64    f32    f16    bf16    i64     i32     i8      u8      bool */
    /* f64  */ {"f64", "f64", "f64", "f64",  "f64",  "f64",  "f64",  "f64",  "f64"},
    /* f32  */ {"f64", "f32", "f32", "f32",  "f32",  "f32",  "f32",  "f32",  "f32"},
    /* f16  */ {"f64", "f32", "f16", "f32",  "f16",  "f16",  "f16",  "f16",  "f16"},
    /* bf16 */ {"f64", "f32", "f32", "bf16", "bf16", "bf16", "bf16", "bf16", "bf16"},
    /* i64  */ {"f64", "f32", "f16", "bf16", "i64",  "i64",  "i64",  "i64",  "i64"},
    /* i32  */ {"f64", "f32", "f16", "bf16", "i64",  "i32",  "i32",  "i32",  "i32"},
    /* i8   */ {"f64", "f32", "f16", "bf16", "i64",  "i32",  "i8",   "i32",  "i8"},
    /* u8   */ {"f64", "f32", "f16", "bf16", "i64",  "i32",  "i32",  "u8",   "u8"},
    /* bool */ {"f64", "f32", "f16", "bf16", "i64",  "i32",  "i8",   "u8",   "bool"},
};
/* clang-format on */

static const char *name_of(reel_tensor x) { return reel_dtype_name(reel_dtype_of(x)); }

static int category(reel_dtype dtype) {
    return reel_dtype_is_float(dtype) ? 2 : dtype != REEL_BOOL;
}

static void assert_promotes(reel_tensor a, reel_tensor b, const char *expected) {
    assert_string_equal(name_of(reel_add(a, b)), expected);
    assert_string_equal(name_of(reel_mul(b, a)), expected);
    assert_string_equal(name_of(reel_maximum(a, b)), expected);
    assert_string_equal(name_of(reel_where(reel_eq(a, b), a, b)), expected);
    assert_string_equal(name_of(reel_div(a, b)), strchr(expected, 'f') ? expected : "f32");
}

TEST(tensors_of_equal_standing_take_a_dtype_that_holds_both) {
    FOR_EACH_DTYPE(a) FOR_EACH_DTYPE(b) {
        const char *expected = promoted[a - REEL_F64][b - REEL_F64];
        assert_promotes(reel_ones(REEL_SHAPE(2), a), reel_ones(REEL_SHAPE(1, 1), b), expected);
        assert_promotes(reel_ones(REEL_NO_DIMS, a), reel_ones(REEL_NO_DIMS, b), expected);
    }
}

TEST(a_single_value_counts_only_if_its_category_is_higher) {
    FOR_EACH_DTYPE(a) FOR_EACH_DTYPE(b) {
        assert_promotes(reel_ones(REEL_SHAPE(2), a), reel_ones(REEL_NO_DIMS, b),
                        reel_dtype_name(category(b) > category(a) ? b : a));
    }
}

TEST(a_number_yields_even_to_a_single_value) {
    FOR_EACH_DTYPE(dtype) {
        const char *own = reel_dtype_name(dtype);
        for (int rank = 0; rank < 2; rank++) {
            reel_tensor x = reel_ones((reel_shape){rank, {2}}, dtype);
            assert_promotes(x, reel_scalar(2), reel_dtype_is_float(dtype) ? own : "f32");
            assert_promotes(x, reel_integer(2), dtype == REEL_BOOL ? "i64" : own);
        }
    }
}

TEST(a_number_keeps_the_digits_of_the_arithmetic) {
    assert_values(reel_mul(reel_ones(REEL_SHAPE(1), REEL_F64), reel_scalar(0.1)), 0, 0.1);
    /* As a loss scale does: 65536 is no f16, but the product is. */
    reel_tensor small = reel_full(REEL_SHAPE(1), 0.25, REEL_F16);
    assert_values(reel_mul(small, reel_scalar(65536)), 0, 16384);
    assert_values(reel_div(small, reel_scalar(65536)), 0, 0x1p-18);
}

TEST(mixed_operands_are_converted_before_the_op) {
    reel_tensor negative = TENSOR(REEL_I8, REEL_SHAPE(1), -1);
    reel_tensor byte = TENSOR(REEL_U8, REEL_SHAPE(1), 255);
    assert_values(reel_eq(negative, byte), 0, 0);
    assert_values(reel_sub(negative, byte), 0, -256);
    assert_values(reel_lt(negative, reel_scalar(-0.5)), 0, 1);
    assert_values(reel_add(byte, reel_integer(2)), 0, 1);
    reel_tensor half = TENSOR(REEL_F16, REEL_SHAPE(1), 1 + 0x1p-10);
    assert_values(reel_mul(half, TENSOR(REEL_BF16, REEL_SHAPE(1), 0x1p20)), 0, 0x1p20 + 0x1p10);
}

TEST(a_gradient_has_the_dtype_of_its_leaf) {
    FOR_EACH_FLOAT(a) FOR_EACH_DTYPE(b) {
        reel_tensor x = reel_set_requires_grad(reel_ones(REEL_SHAPE(1), a), true);
        reel_backward(reel_sum(reel_mul(x, reel_ones(REEL_SHAPE(3), b)), REEL_ALL_AXES, false));
        assert_same_bits(reel_grad(x), reel_full(REEL_SHAPE(1), 3, a));
    }
}

static int64_t integer_of(reel_tensor x) {
    int64_t value = 0;
    assert_int_equal(reel_numel(x), 1);
    reel_copy_out(x, &value, REEL_I64, NULL);
    return value;
}

TEST(i64_is_exact_where_f64_is_not) {
    const int64_t large = (INT64_C(1) << 60) + 1, values[] = {large, large + 1};
    reel_tensor x = reel_from_array(values, REEL_SHAPE(2), REEL_I64), first = reel_select(x, 0, 0);
    assert_int_equal(integer_of(reel_mul(first, reel_integer(3))), 3 * large);
    assert_int_equal(integer_of(reel_mul(first, reel_integer(16))), 16);
    assert_int_equal(integer_of(reel_sum(x, REEL_ALL_AXES, false)), 2 * large + 1);
    assert_int_equal(integer_of(reel_max(x, REEL_ALL_AXES, false)), large + 1);
    assert_int_equal(integer_of(reel_argmax(x, 0, false)), 1);
    assert_int_equal(integer_of(reel_floor(first)), large);
    assert_values(reel_eq(x, reel_integer(large)), 0, 1, 0);
}

TEST(any_byte_but_0_is_true) {
    reel_tensor x = reel_from_array((const uint8_t[]){0, 1, 2, 255}, REEL_SHAPE(4), REEL_BOOL);
    assert_values(reel_cast(x, REEL_U8), 0, 0, 1, 1, 1);
    assert_values(reel_eq(x, reel_ones(REEL_SHAPE(4), REEL_BOOL)), 0, 0, 1, 1, 1);
    assert_values(reel_sum(x, REEL_ALL_AXES, false), 0, 3);
    assert_values(reel_argmax(x, 0, false), 0, 1);
}

TEST(casts_to_integers_truncate_saturate_and_wrap) {
    FOR_EACH_FLOAT(from) {
        reel_tensor x = TENSOR(from, REEL_SHAPE(6), -1.75, -0.0, 0.5, NAN, INFINITY, -INFINITY);
        assert_values(reel_cast(x, REEL_I64), 0, -1, 0, 0, 0, 0x1p63, -0x1p63);
        assert_values(reel_cast(x, REEL_I32), 0, -1, 0, 0, 0, INT32_MAX, INT32_MIN);
        assert_values(reel_cast(x, REEL_BOOL), 0, 1, 0, 1, 1, 1, 1);
    }
    reel_tensor x = TENSOR(REEL_I64, REEL_SHAPE(3), 0x1p32, 0x1p31 + 200, -129);
    assert_values(reel_cast(x, REEL_I32), 0, 0, -0x1p31 + 200, -129);
    assert_values(reel_cast(x, REEL_I8), 0, 0, -56, 127);
    assert_values(reel_cast(x, REEL_U8), 0, 0, 200, 127);
    assert_values(reel_cast(x, REEL_BOOL), 0, 1, 1, 1);
    assert_values(reel_cast(TENSOR(REEL_F64, REEL_SHAPE(1), 1e-300), REEL_BOOL), 0, 1);
}

TEST(halves_round_to_nearest_even) {
    assert_values(reel_cast(VECTOR(65519, 65520, 0x1p-25, 0x3p-26), REEL_F16), 0, 65504, INFINITY,
                  0, 0x1p-24);
    assert_values(reel_cast(VECTOR(1 + 0x1p-8, 1 + 0x3p-8), REEL_BF16), 0, 1, 1.015625);
}

enum { PATTERNS = 1 << 16 };

/* The value of 16 bits, by IEEE 754's definition. */
static double decode(reel_dtype dtype, int bits) {
    int width = dtype == REEL_F16 ? 10 : 7, top = 0x7FFF >> width, bias = top / 2;
    int exponent = (bits & 0x7FFF) >> width, fraction = bits & ((1 << width) - 1);
    double size = exponent ? ldexp((1 << width) + fraction, exponent - bias - width)
                           : ldexp(fraction, 1 - bias - width);
    if (exponent == top) size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

static void assert_identical(double actual, double expected, double from) {
    if (isnan(actual) && isnan(expected)) return;
    if (actual != expected || !signbit(actual) != !signbit(expected))
        fail_msg("%a became %a, not %a", from, actual, expected);
}

static void check_round_trip(reel_dtype half, reel_dtype wide) {
    static uint16_t bits[PATTERNS];
    for (int i = 0; i < PATTERNS; i++) bits[i] = (uint16_t)i;
    reel_tensor widened = reel_cast(reel_from_array(bits, REEL_SHAPE(PATTERNS), half), wide);
    array values = fetch(widened);
    memset(bits, 0, sizeof bits);
    reel_copy_out(reel_cast(widened, half), bits, half, NULL);
    for (int i = 0; i < PATTERNS; i++) {
        assert_identical(values.value[i], decode(half, i), i);
        assert_identical(decode(half, bits[i]), decode(half, i), i);
    }
}

TEST(every_half_survives_a_round_trip) {
    for (reel_dtype half = REEL_F16; half <= REEL_BF16; half++) {
        check_round_trip(half, REEL_F32);
        check_round_trip(half, REEL_F64);
    }
}

/* Each tie between neighbours, and the f32 on either side of it. */
static array around_every_tie(reel_dtype half) {
    array x = new_array(REEL_SHAPE(PATTERNS, 3));
    for (int i = 0; i < PATTERNS; i++) {
        double value = decode(half, i), spacing = decode(half, i | 1) - decode(half, i & ~1);
        float tie = (float)(value + spacing / 2);
        x.value[3 * i] = nextafterf(tie, -INFINITY);
        x.value[3 * i + 1] = tie;
        x.value[3 * i + 2] = nextafterf(tie, INFINITY);
    }
    return x;
}

/* A stored result, and one that is rounded in the middle of a fused expression. */
TEST(every_tie_rounds_to_even) {
    for (reel_dtype half = REEL_F16; half <= REEL_BF16; half++) {
        array x = around_every_tie(half);
        reel_tensor wide = place(&x, REEL_F32, DENSE);
        array stored = fetch(reel_materialize(reel_cast(wide, half)));
        array fused = fetch(reel_cast(reel_cast(wide, half), REEL_F32));
        for (int64_t i = 0; i < x.count; i++) {
            assert_identical(stored.value[i], round_to(half, x.value[i]), x.value[i]);
            assert_identical(fused.value[i], stored.value[i], x.value[i]);
        }
    }
}

TEST(a_nan_whose_payload_is_cut_off_stays_a_nan) {
    const uint32_t bits[] = {0x7F800001, 0x7FFFFFFF, 0xFFFFFFFF};
    reel_tensor x = reel_from_array(bits, REEL_SHAPE(3), REEL_F32);
    assert_values(reel_cast(x, REEL_F16), 0, NAN, NAN, NAN);
    assert_values(reel_cast(x, REEL_BF16), 0, NAN, NAN, NAN);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DEVICE_CASE(tensors_of_equal_standing_take_a_dtype_that_holds_both),
        DEVICE_CASE(a_single_value_counts_only_if_its_category_is_higher),
        DEVICE_CASE(a_number_yields_even_to_a_single_value),
        DEVICE_CASE(a_number_keeps_the_digits_of_the_arithmetic),
        DEVICE_CASE(mixed_operands_are_converted_before_the_op),
        DEVICE_CASE(a_gradient_has_the_dtype_of_its_leaf),
        DEVICE_CASE(i64_is_exact_where_f64_is_not),
        DEVICE_CASE(any_byte_but_0_is_true),
        DEVICE_CASE(casts_to_integers_truncate_saturate_and_wrap),
        DEVICE_CASE(halves_round_to_nearest_even),
        DEVICE_CASE(every_half_survives_a_round_trip),
        DEVICE_CASE(every_tie_rounds_to_even),
        DEVICE_CASE(a_nan_whose_payload_is_cut_off_stays_a_nan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
