/* Linked into a suite, this runs it on a GPU. With none, the suite is skipped, and never passes. */
#include "tests/support/support.h"

#include <stdlib.h>

enum { EXIT_SKIPPED = 77 };

__attribute__((constructor)) static void choose_gpu(void) {
    setenv("REEL_TEST_DEVICE", "cuda", 0);
    test_device();
    if (!reel_ok()) exit(EXIT_SKIPPED);
}
