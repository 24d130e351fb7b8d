/* The fp8 entries of the test's device. The CPU runs this suite too, and both are held to the same
 * bytes: those of a reference that lists a format's values and searches them for the nearest. */
#include "autograd/tensor.h"
#include "base/heap.h"
#include "tests/support/support.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define FOR_EACH_FORMAT(format) \
    for (reel_dtype format = REEL_F8_E4M3; (format) <= REEL_F8_E5M2; (format)++)

enum { SIGN = 0x80, NOT_A_NUMBER = 0x7F, UNWRITTEN = 0x55 };

static int top_code(reel_dtype format) { return format == REEL_F8_E4M3 ? 126 : 123; }

/* Codes count up from 0 in steps that double with each binade. */
static const double *values_of(reel_dtype format) {
    static double lists[2][SIGN];
    double *values = lists[format == REEL_F8_E5M2],
           step = format == REEL_F8_E4M3 ? 0x1p-9 : 0x1p-16;
    int binade = format == REEL_F8_E4M3 ? 8 : 4;
    for (int code = 1; values[SIGN - 1] == 0; code++) {
        values[code] = values[code - 1] + step;
        if (code > binade && code % binade == 0) step *= 2;
    }
    return values;
}

static int nearest_code(float x, reel_dtype format) {
    const double *values = values_of(format), size = fabsf(x);
    int low = 0, high = top_code(format);
    while (high - low > 1) *(values[(low + high) / 2] <= size ? &low : &high) = (low + high) / 2;
    double middle = (values[low] + values[high]) / 2;
    bool up = size > middle || (size == middle && low % 2);
    return (signbit(x) ? SIGN : 0) + (up ? high : low);
}

static float value_of(int code, reel_dtype format) {
    return (float)values_of(format)[code % SIGN] * (code >= SIGN ? -1.0F : 1.0F);
}

static bool is_real_gpu(void) {
    return test_device().kind != REEL_DEVICE_CPU &&
           !strstr(reel_device_description(test_device()), "Simulated");
}

/* A copy that lasts as long as the scope. */
static void *on_host(reel_tensor x, reel_dtype dtype) {
    return rl_read(reel_contiguous(reel_cast(reel_to_device(x, REEL_CPU), dtype))).data;
}

static reel_tensor number(float value) { return reel_from_array(&value, REEL_SHAPE(1), REEL_F32); }

static reel_tensor fp8_memory(int64_t rows, int64_t columns) {
    return reel_clone(reel_full(REEL_SHAPE(rl_fp8_bytes(rows, columns)), UNWRITTEN, REEL_U8));
}

typedef struct cast {
    reel_tensor plain, transposed, amax;
} cast;

/* Fills those of `to` that are not NULL. */
static cast cast_into(cast to, reel_tensor x, reel_dtype format, float scale) {
    rl_fp8_cast job = {rl_read(x),
                       format,
                       rl_read(number(scale)).data,
                       rl_read(to.amax).data,
                       rl_read(to.plain).data,
                       rl_read(to.transposed).data};
    RL_RUN(rl_device_for(test_device()), fp8_cast, &job);
    assert_ok();
    return to;
}

/* `values` is row-major x, and `bytes` is its fp8 matrix or that of its transpose. */
static void check_bytes(const char *what, const float *values, const int64_t *dim, bool transposed,
                        reel_dtype format, float scale, reel_tensor bytes) {
    uint8_t *codes = on_host(bytes, REEL_U8);
    int64_t rows = (dim[transposed] + 15) / 16 * 16, columns = (dim[!transposed] + 15) / 16 * 16;
    int wrong = 0;
    for (int64_t i = 0; i < rows * columns; i++) {
        int64_t row = transposed ? i % columns : i / columns,
                column = transposed ? i / columns : i % columns;
        float x = row < dim[0] && column < dim[1] ? values[row * dim[1] + column] : 0;
        int expected = isfinite(x) ? nearest_code(x * scale, format) : NOT_A_NUMBER;
        if (codes[i] != expected && wrong++ < 8)
            print_error("x[%d, %d] = %a became 0x%02X, not 0x%02X\n", (int)row, (int)column, x,
                        codes[i], expected);
    }
    float unit = *rl_fp8_unit(codes, rows, columns);
    if (wrong || unit != 1 / scale)
        fail_msg("%s, %s: %d wrong bytes, and the unit is %a for %a", what,
                 transposed ? "transposed" : "plain", wrong, unit, 1 / scale);
}

static void check_cast(reel_tensor x, reel_dtype format, float scale) {
    reel_scope scope = reel_scope_open();
    reel_shape shape = reel_shape_of(x);
    const int64_t *dim = shape.dim;
    char what[256];
    snprintf(what, sizeof what, "%s %s to %s at scale %g", reel_dtype_name(reel_dtype_of(x)),
             RL_SHAPE_TEXT(shape), reel_dtype_name(format), scale);
    cast made = cast_into((cast){fp8_memory(dim[0], dim[1]), fp8_memory(dim[1], dim[0]), number(0)},
                          x, format, scale);
    const float *values = on_host(x, REEL_F32);
    float amax = 0, found = (float)reel_item(made.amax);
    for (int64_t i = 0; i < dim[0] * dim[1]; i++)
        if (isfinite(values[i])) amax = fmaxf(amax, fabsf(values[i]));
    if (found != amax) fail_msg("%s: amax is %a, not %a", what, found, amax);
    if (scale == 0) scale = amax ? fminf(value_of(top_code(format), format) / amax, 0x1p126F) : 1;
    check_bytes(what, values, dim, false, format, scale, made.plain);
    check_bytes(what, values, dim, true, format, scale, made.transposed);
    reel_scope_close(scope);
}

TEST(the_reference_has_the_published_values) {
    const double *e4m3 = values_of(REEL_F8_E4M3), *e5m2 = values_of(REEL_F8_E5M2);
    assert_true(e4m3[1] == 0x1p-9 && e4m3[8] == 0x1p-6 && e4m3[0x38] == 1 && e4m3[0x7E] == 448);
    assert_true(e5m2[1] == 0x1p-16 && e5m2[4] == 0x1p-14 && e5m2[0x3C] == 1 && e5m2[0x7B] == 57344);
}

TEST(every_f16_and_bf16_rounds_to_the_nearest) {
    static uint16_t bits[1 << 16];
    for (int i = 0; i < RL_COUNT(bits); i++) bits[i] = (uint16_t)i;
    FOR_EACH_FORMAT(format) {
        check_cast(reel_from_array(bits, REEL_SHAPE(256, 256), REEL_F16), format, 1);
        check_cast(reel_from_array(bits, REEL_SHAPE(256, 256), REEL_BF16), format, 1);
    }
}

TEST(every_value_and_tie_of_fp8_and_its_neighbours_in_f32) {
    FOR_EACH_FORMAT(format) {
        float x[256][6];
        for (int code = 0; code < 256; code++) {
            float value = value_of(code, format),
                  tie = (value + value_of((code + 1) % 256, format)) / 2;
            const float row[] = {nextafterf(value, 0), value, nextafterf(value, 2 * value),
                                 nextafterf(tie, 0),   tie,   nextafterf(tie, 2 * tie)};
            memcpy(x[code], row, sizeof row);
        }
        check_cast(reel_from_array(x, REEL_SHAPE(256, 6), REEL_F32), format, 1);
    }
}

TEST(extremes_saturate_but_infinity_becomes_nan_and_sets_no_scale) {
    FOR_EACH_FORMAT(format) {
        reel_shape row = REEL_SHAPE(1, 6);
        check_cast(TENSOR(REEL_F32, row, FLT_MAX, -FLT_MAX, INFINITY, -INFINITY, -NAN, -0.0),
                   format, 4);
        check_cast(TENSOR(REEL_F32, row, 3, -5, INFINITY, -INFINITY, NAN, 0x1p-149), format, 0);
        check_cast(TENSOR(REEL_F32, row, 0x1p-149, -0x1p-130, 0x1p-126, 0, 0, 0), format, 0);
        check_cast(TENSOR(REEL_F32, row, 0, 0, 0, 0, 0, NAN), format, 0);
    }
}

TEST(any_size_stride_and_alignment_is_cast_and_padded) {
    const int64_t sizes[][2] = {{1, 1}, {7, 9}, {16, 32}, {130, 17}, {40, 264}, {4100, 2056}};
    for (int i = 0; i < RL_COUNT(sizes) - !is_real_gpu(); i++)
        for (reel_dtype dtype = REEL_F32; dtype <= REEL_BF16; dtype++) {
            reel_dtype format = (i + dtype) % 2 ? REEL_F8_E4M3 : REEL_F8_E5M2;
            reel_tensor wider = reel_randn(REEL_SHAPE(sizes[i][0], sizes[i][1] + 8), dtype);
            rl_layout inside = rl_array_of(wider)->layout;
            inside.shape.dim[1] = sizes[i][1];
            check_cast(rl_restride(wider, inside, 0), format, 0);
            check_cast(rl_restride(wider, inside, 1), format, 171.3F);
        }
}

TEST(each_output_may_be_absent_and_amax_only_rises) {
    reel_tensor x = reel_randn(REEL_SHAPE(20, 33), REEL_BF16);
    cast both =
        cast_into((cast){fp8_memory(20, 33), fp8_memory(33, 20), number(100)}, x, REEL_F8_E4M3, 2);
    assert_values(both.amax, 0, 100);
    assert_same_bits(cast_into((cast){fp8_memory(20, 33)}, x, REEL_F8_E4M3, 2).plain, both.plain);
    assert_same_bits(cast_into((cast){NULL, fp8_memory(33, 20)}, x, REEL_F8_E4M3, 2).transposed,
                     both.transposed);
}

typedef struct product {
    int64_t m, n, k;
    reel_dtype a_format, b_format, dtype;
    bool has_bias, relu;
} product;

static reel_tensor multiply(const product *p, reel_tensor a, reel_tensor b, reel_tensor bias) {
    reel_tensor left = cast_into((cast){fp8_memory(p->m, p->k)}, a, p->a_format, 4).plain,
                right = cast_into((cast){fp8_memory(p->n, p->k)}, b, p->b_format, 0.5F).plain,
                out = rl_empty(p->dtype, rl_row_major(&REEL_SHAPE(p->m, p->n)));
    rl_fp8_matmul job = {{rl_read(left).data, p->a_format},
                         {rl_read(right).data, p->b_format},
                         p->k,
                         rl_read(out),
                         rl_read(bias),
                         p->relu};
    RL_RUN(rl_device_for(test_device()), fp8_matmul, &job);
    return out;
}

static reel_tensor exact(reel_tensor x) {
    return x ? reel_cast(reel_to_device(x, REEL_CPU), REEL_F64) : NULL;
}

/* a and b are exact in fp8. `slack` is the error allowed, as a share of the terms' magnitudes. Then
 * comes one rounding to the result's dtype, or two where the bias is added afterwards. */
static void check_product(const product *p, reel_tensor a, reel_tensor b, double slack) {
    reel_tensor bias = p->has_bias ? reel_round(reel_randn(REEL_SHAPE(p->n), p->dtype)) : NULL;
    reel_tensor result = multiply(p, a, b, bias),
                sums = reel_linear(exact(a), exact(b), exact(bias));
    const double *actual = on_host(result, REEL_F64),
                 *expected = on_host(p->relu ? reel_relu(sums) : sums, REEL_F64),
                 *terms =
                     on_host(reel_linear(reel_abs(exact(a)), reel_abs(exact(b)), NULL), REEL_F64);
    if (!reel_ok()) print_error("%s\n", reel_error_message());
    double rounding = p->dtype == REEL_BF16 ? 0x1p-7 : 0x1p-23;
    int wrong = !reel_ok();
    for (int64_t i = 0; reel_ok() && i < p->m * p->n; i++) {
        double allowed = slack * terms[i] + rounding * (fabs(expected[i]) + (slack ? 4 : 0));
        if (!(fabs(actual[i] - expected[i]) <= allowed) && wrong++ < 8)
            print_error("out[%d, %d] is %.9g, not %.9g within %g\n", (int)(i / p->n),
                        (int)(i % p->n), actual[i], expected[i], allowed);
    }
    if (wrong)
        fail_msg("%d wrong in %d x %d x %d, %s by %s to %s, bias %d, relu %d, slack %g", wrong,
                 (int)p->m, (int)p->n, (int)p->k, reel_dtype_name(p->a_format),
                 reel_dtype_name(p->b_format), reel_dtype_name(p->dtype), p->has_bias, p->relu,
                 slack);
}

static reel_tensor small_integers(int64_t rows, int64_t columns) {
    reel_tensor uniform = reel_rand(REEL_SHAPE(rows, columns), REEL_F32);
    return reel_round(reel_fma(uniform, reel_scalar(6), reel_scalar(-3)));
}

/* 128 products of these integers sum to less than 2^11, so no accumulator loses a bit. */
TEST(products_of_small_integers_are_exact) {
    const int64_t sizes[][3] = {{16, 16, 16},  {1, 1, 1},         {5, 48, 33},     {33, 21, 64},
                                {20, 32, 300}, {1000, 768, 1024}, {513, 1001, 250}};
    for (int i = 0; i < RL_COUNT(sizes) - (is_real_gpu() ? 0 : 2); i++) {
        int64_t m = sizes[i][0], n = sizes[i][1], k = sizes[i][2];
        const product products[] = {{m, n, k, REEL_F8_E4M3, REEL_F8_E4M3, REEL_BF16},
                                    {m, n, k, REEL_F8_E5M2, REEL_F8_E4M3, REEL_F32},
                                    {m, n, k, REEL_F8_E5M2, REEL_F8_E4M3, REEL_BF16},
                                    {m, n, k, REEL_F8_E4M3, REEL_F8_E4M3, REEL_BF16, true},
                                    {m, n, k, REEL_F8_E4M3, REEL_F8_E4M3, REEL_BF16, true, true},
                                    {m, n, k, REEL_F8_E4M3, REEL_F8_E5M2, REEL_F32, true, true}};
        reel_tensor a = small_integers(m, k), b = small_integers(n, k);
        for (int j = 0; j < RL_COUNT(products); j++) check_product(&products[j], a, b, 0);
    }
}

static reel_tensor rounded_normals(int64_t rows, int64_t columns, reel_dtype format, float scale) {
    float *x = on_host(reel_randn(REEL_SHAPE(rows, columns), REEL_F32), REEL_F32);
    for (int64_t i = 0; i < rows * columns; i++)
        x[i] = value_of(nearest_code(x[i] * scale, format), format) / scale;
    return reel_from_array(x, REEL_SHAPE(rows, columns), REEL_F32);
}

/* Hopper adds 32 terms and the sum so far, each cut to 14 bits of the largest among them, and does
 * so four times before the sum moves to f32. The CPU loses at most half a bit of f32 in each step.
 */
TEST(long_sums_lose_no_more_than_the_accumulator_must) {
    product p = {24, 32, is_real_gpu() ? 16384 : 1024, REEL_F8_E5M2, REEL_F8_E4M3, REEL_F32, true};
    reel_tensor a = rounded_normals(p.m, p.k, p.a_format, 4),
                b = rounded_normals(p.n, p.k, p.b_format, 0.5F);
    double slack = test_device().kind == REEL_DEVICE_CPU ? (double)p.k * 0x1p-24 : 4 * 33 * 0x1p-13;
    check_product(&p, a, b, slack);
    check_product(&p, reel_abs(a), reel_abs(b), slack);
}

/* A product with 1 shows what each code is worth to the matrix units. */
TEST(every_code_multiplies_as_its_value) {
    FOR_EACH_FORMAT(format) {
        uint8_t bytes[256 * 16 + sizeof(float)] = {0};
        for (size_t code = 0; code < 256; code++) bytes[16 * code] = (uint8_t)code;
        memcpy(bytes + sizeof bytes - sizeof(float), &(float){1}, sizeof(float));
        reel_tensor codes = reel_from_array(bytes, REEL_SHAPE(sizeof bytes), REEL_U8),
                    one = cast_into((cast){fp8_memory(1, 1)}, TENSOR(REEL_F32, REEL_SHAPE(1, 1), 1),
                                    REEL_F8_E4M3, 1)
                              .plain,
                    out = rl_empty(REEL_F32, rl_row_major(&REEL_SHAPE(256, 1)));
        rl_fp8_matmul job = {
            {rl_read(codes).data, format}, {rl_read(one).data, REEL_F8_E4M3}, 1, rl_read(out)};
        RL_RUN(rl_device_for(test_device()), fp8_matmul, &job);
        const float *actual = on_host(out, REEL_F32);
        assert_ok();
        for (int code = 0; code < 256; code++) {
            bool right = actual[code] == value_of(code, format);
            if (code % SIGN > top_code(format))
                right = code % SIGN == 0x7C ? isinf(actual[code]) : isnan(actual[code]);
            if (!right) fail_msg("%s 0x%02X is %a", reel_dtype_name(format), code, actual[code]);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(the_reference_has_the_published_values),
        CASE(every_f16_and_bf16_rounds_to_the_nearest),
        CASE(every_value_and_tie_of_fp8_and_its_neighbours_in_f32),
        CASE(extremes_saturate_but_infinity_becomes_nan_and_sets_no_scale),
        CASE(any_size_stride_and_alignment_is_cast_and_padded),
        CASE(each_output_may_be_absent_and_amax_only_rises),
        CASE(products_of_small_integers_are_exact),
        CASE(long_sums_lose_no_more_than_the_accumulator_must),
        CASE(every_code_multiplies_as_its_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
