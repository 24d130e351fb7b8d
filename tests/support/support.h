/* What all suites share: a scope around each test, and assertions about tensors and errors. */
#ifndef TESTS_SUPPORT_SUPPORT_H
#define TESTS_SUPPORT_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <reel/reel.h>

/* The device that REEL_TEST_DEVICE names; the CPU if it is not set. */
reel_device test_device(void);

/* Runs a test in a scope on that device, from seed 0 and with logging off. It fails if it leaves an
 * error standing or tensor memory live. */
#define TEST(name) static void name(__attribute__((unused)) void **state)
#define CASE(name) cmocka_unit_test_setup_teardown(name, test_begin, test_end)
int test_begin(void **state);
int test_end(void **state);

/* TENSOR(REEL_F32, REEL_SHAPE(2), 1.5, 2.5), with the values in row-major order. */
#define TENSOR(dtype, shape, ...) \
    tensor_of(dtype, shape, (const double[]){__VA_ARGS__}, REEL_COUNT_(double, __VA_ARGS__))
#define VECTOR(...) TENSOR(REEL_F32, REEL_SHAPE(REEL_COUNT_(double, __VA_ARGS__)), __VA_ARGS__)
reel_tensor tensor_of(reel_dtype dtype, reel_shape shape, const double *values, int count);

/* Each element is within an absolute tolerance of the one given. NaN matches NaN. */
#define assert_values(x, tolerance, ...)                                                        \
    check_values(x, tolerance, (const double[]){__VA_ARGS__}, REEL_COUNT_(double, __VA_ARGS__), \
                 __FILE__, __LINE__)
/* The same shape, dtype and bits. */
#define assert_same_bits(a, b) check_same_bits(a, b, __FILE__, __LINE__)
/* An error of this status stands, and its message holds every string given. Clears it. */
#define assert_error(status, ...) \
    check_error(status, (const char *const[]){__VA_ARGS__, NULL}, __FILE__, __LINE__)
#define assert_ok() check_error(REEL_OK, (const char *const[]){NULL}, __FILE__, __LINE__)

void check_values(reel_tensor x, double tolerance, const double *expected, int count,
                  const char *file, int line);
void check_same_bits(reel_tensor a, reel_tensor b, const char *file, int line);
void check_error(reel_status status, const char *const *words, const char *file, int line);

#endif
