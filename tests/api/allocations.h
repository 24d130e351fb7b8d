/* Watches and refuses Reel's own allocations, which the linker sends here. */
#ifndef TESTS_API_ALLOCATIONS_H
#define TESTS_API_ALLOCATIONS_H

#include <stdbool.h>

typedef enum resource { HOST_MEMORY, TENSOR_BLOCKS } resource;

typedef struct ration {
    resource of;
    int allowed;   /* allocations before the first that is refused */
    bool for_good; /* all later ones are refused too */
    int asked;
} ration;

/* For the calling thread. NULL refuses only what no test needs: over 32 MiB of the host at once. */
void use_ration(ration *next);

/* Runs `program` on a thread of its own and an empty cache, so that nothing is left of an earlier
 * run. Returns NULL, or what it left live. */
const char *run_afresh(void *(*program)(void *), void *context);

#endif
