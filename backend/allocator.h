/* The caching allocator. A freed block waits for the next request of its size class, so a training
 * step that repeats asks the system for no memory. */
#ifndef RL_BACKEND_ALLOCATOR_H
#define RL_BACKEND_ALLOCATOR_H

#include "backend/backend.h"

#include <pthread.h>

/* Its bookkeeping is apart from its data, which the host may not be able to touch. */
typedef struct rl_block {
    void *data;
    rl_device *device;
    int size_class;
    int asked_class; /* what counts as live: less than size_class for a block that stands in */
    bool is_live;
    struct rl_block *next;      /* in the cache */
    struct rl_block *next_held; /* among all that the allocator has from the system */

    /* For the profiler. */
    const struct rl_storage *_Atomic owner; /* NULL for a kernel's workspace */
    uint64_t birth;
    uint32_t maker;
} rl_block;

enum { RL_SIZE_CLASSES = 64 * 8 };

typedef struct rl_allocator {
    pthread_mutex_t lock;
    size_t live, peak, cached, system_allocations, limit; /* all that it holds is live or cached */
    size_t most_live;                                     /* the peak, but never reset */
    rl_block *free[RL_SIZE_CLASSES];
    rl_block *held;
    rl_device *next_in_use;
} rl_allocator;

void rl_allocator_init(rl_allocator *allocator);

/* Unwritten memory, even for 0 bytes. NULL, with an error, if there is none. */
rl_block *rl_block_take(rl_device *device, size_t bytes);
/* Ignores NULL. Work that the device has been given may still use the block. */
void rl_block_give(rl_block *block);

size_t rl_block_bytes(const rl_block *block);

/* Visits each device that has ever given out a block, with its allocator locked. */
void rl_visit_allocators(void (*visit)(rl_device *device));

#endif
