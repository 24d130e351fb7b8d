#include "tests/support/support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static reel_scope scope;
static size_t live_before;

static void ignore_message(void *context, reel_log_level level, const char *message) {
    (void)context, (void)level, (void)message;
}

reel_device test_device(void) {
    const char *name = getenv("REEL_TEST_DEVICE");
    return reel_parse_device(name ? name : "cpu");
}

static size_t live_bytes(void) {
    reel_device device = test_device();
    size_t on_cpu = reel_memory(REEL_CPU, REEL_MEMORY_LIVE);
    return device.kind == REEL_DEVICE_CPU ? on_cpu : on_cpu + reel_memory(device, REEL_MEMORY_LIVE);
}

int test_begin(void **state) {
    (void)state;
    reel_set_logger(ignore_message, NULL);
    reel_clear_error();
    reel_seed(0);
    live_before = live_bytes();
    scope = reel_scope_open();
    reel_use_device(test_device());
    if (!reel_ok()) print_error("%s\n", reel_error_message());
    return reel_ok() ? 0 : -1;
}

int test_end(void **state) {
    (void)state;
    reel_set_memory_limit(REEL_CPU, SIZE_MAX);
    reel_set_memory_limit(test_device(), SIZE_MAX);
    if (reel_scope_close(scope) != REEL_OK) {
        print_error("an error was left standing: %s\n", reel_error_message());
        return -1;
    }
    size_t live = live_bytes();
    if (live == live_before) return 0;
    print_error("%zu bytes of tensor memory were left live\n", live - live_before);
    return -1;
}

reel_tensor tensor_of(reel_dtype dtype, reel_shape shape, const double *values, int count) {
    reel_tensor x = reel_zeros(shape, dtype);
    assert_int_equal(reel_numel(x), count);
    reel_copy_in(x, values, REEL_F64, NULL);
    return x;
}

static void *copy_of(reel_tensor x, reel_dtype dtype) {
    void *data = calloc((size_t)reel_numel(x) + 1, sizeof(double));
    assert_non_null(data);
    reel_copy_out(x, data, dtype, NULL);
    return data;
}

static bool is_close(double actual, double expected, double tolerance) {
    return actual == expected || fabs(actual - expected) <= tolerance ||
           (isnan(actual) && isnan(expected));
}

void check_values(reel_tensor x, double tolerance, const double *expected, int count,
                  const char *file, int line) {
    double *actual = copy_of(x, REEL_F64);
    bool same = reel_ok() && reel_numel(x) == count;
    if (!same)
        print_error("%lld values, not %d. %s\n", (long long)reel_numel(x), count,
                    reel_error_message());
    for (int i = 0; same && i < count; i++) {
        same = is_close(actual[i], expected[i], tolerance);
        if (!same) print_error("element %d is %.17g, not %.17g\n", i, actual[i], expected[i]);
    }
    free(actual);
    if (!same) _fail(file, line);
}

static bool same_shape(reel_tensor a, reel_tensor b) {
    bool same = reel_rank(a) == reel_rank(b);
    for (int i = 0; same && i < reel_rank(a); i++) same = reel_size(a, i) == reel_size(b, i);
    return same;
}

void check_same_bits(reel_tensor a, reel_tensor b, const char *file, int line) {
    reel_dtype dtype = reel_dtype_of(a);
    void *first = copy_of(a, dtype), *second = copy_of(b, dtype);
    bool same = reel_ok() && dtype == reel_dtype_of(b) && same_shape(a, b) &&
                memcmp(first, second, (size_t)reel_numel(a) * reel_dtype_size(dtype)) == 0;
    free(first);
    free(second);
    if (same) return;
    print_error("the tensors differ. %s\n", reel_error_message());
    _fail(file, line);
}

void check_error(reel_status status, const char *const *words, const char *file, int line) {
    bool matches = reel_error_status() == status;
    for (; matches && *words; words++) matches = strstr(reel_error_message(), *words) != NULL;
    if (!matches)
        print_error("expected status %d, got %d: \"%s\"\n", (int)status, (int)reel_error_status(),
                    reel_error_message());
    reel_clear_error();
    if (!matches) _fail(file, line);
}
