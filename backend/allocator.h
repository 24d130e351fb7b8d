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
    struct rl_block *next;
} rl_block;

enum { RL_SIZE_CLASSES = 64 * 8 };

typedef struct rl_allocator {
    pthread_mutex_t lock;
    size_t live, peak, cached, system_allocations, limit;
    rl_block *free[RL_SIZE_CLASSES];
} rl_allocator;

void rl_allocator_init(rl_allocator *allocator);

/* Unwritten memory, even for 0 bytes. NULL, with an error, if there is none. */
rl_block *rl_block_take(rl_device *device, size_t bytes);
/* Ignores NULL. Work that the device has been given may still use the block. */
void rl_block_give(rl_block *block);

#endif
