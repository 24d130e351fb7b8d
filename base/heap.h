/* Host memory for bookkeeping. A failed allocation is an ordinary error, and returns NULL. */
#ifndef RL_BASE_HEAP_H
#define RL_BASE_HEAP_H

#include "base/arithmetic.h"
#include "base/error.h"

#include <stdlib.h>

/* Zeroed. Release with free. */
void *rl_calloc(size_t count, size_t size);
char *rl_format(const char *format, ...) REEL_PRINTF(1, 2);

/* A growing array, empty when zeroed. Release with free(list.items). */
#define RL_LIST(type)                                         \
    struct {                                                  \
        type *items; /* NOLINT(bugprone-macro-parentheses) */ \
        int count, capacity;                                  \
    }

/* Appends a value; false if there is no memory for it. */
#define RL_PUSH(list, ...)                                                    \
    (((list).count < (list).capacity ||                                       \
      rl_grow(&(list).items, &(list).capacity,                                \
              sizeof *(list).items)) /* NOLINT(bugprone-sizeof-expression) */ \
         ? ((list).items[(list).count++] = (__VA_ARGS__), true)               \
         : false)

bool rl_grow(void *items_pointer, int *capacity, size_t item_size);

#endif
