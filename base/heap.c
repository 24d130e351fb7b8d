#include "base/heap.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void out_of_memory(size_t count, size_t size) {
    reel_fail(REEL_ERROR_MEMORY, "out of host memory: %zu items of %zu bytes", count, size);
}

void *rl_calloc(size_t count, size_t size) {
    size_t bytes = 0;
    bool fits = !__builtin_mul_overflow(count, size, &bytes) && bytes < PTRDIFF_MAX;
    void *memory = fits ? malloc(bytes ? bytes : 1) : NULL;
    if (!memory) {
        out_of_memory(count, size);
        return NULL;
    }
    /* glibc's calloc passes over the thread's cache of small blocks. The barrier keeps the
     * compiler from merging these two calls back into it. */
    __asm__("" : : "r"(memory) : "memory");
    return memset(memory, 0, bytes);
}

char *rl_format(const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length >= 0) return text;
    out_of_memory(1, strlen(format));
    return NULL;
}

bool rl_grow(void *items_pointer, int *capacity, size_t item_size) {
    void *items;
    memcpy(&items, items_pointer, sizeof items);
    size_t wanted = *capacity ? 2 * (size_t)*capacity : 8;
    items = wanted <= INT_MAX ? realloc(items, wanted * item_size) : NULL;
    if (!items) {
        out_of_memory(wanted, item_size);
        return false;
    }
    memcpy(items_pointer, &items, sizeof items);
    *capacity = (int)wanted;
    return true;
}
