/* Moving arrays to and from the device under test, in each of the ways that memory can lie. */
#ifndef TESTS_OPS_PLACE_H
#define TESTS_OPS_PLACE_H

#include "tests/ops/array.h"
#include "tests/support/support.h"

/* As CASE, and afterwards frees the arrays and restores the thread count and fusion. */
#define DEVICE_CASE(name) cmocka_unit_test_setup_teardown(name, device_begin, device_end)
int device_begin(void **state);
int device_end(void **state);

typedef enum layout {
    DENSE,
    TRANSPOSED,    /* the last two axes are swapped in memory */
    REVERSED,      /* column-major */
    CHANNELS_LAST, /* axis 1 is the innermost */
    PADDED,        /* the middle of a larger tensor */
    STRIDED,       /* the same, and every other element along the last axis */
    REPEATED,      /* stride 0 along axis 0; the array's values must repeat along it */
} layout;

/* A tensor on the default device. In floats, the memory between its elements holds NaN. */
reel_tensor place(const array *x, reel_dtype dtype, layout how);
array fetch(reel_tensor x);

#endif
