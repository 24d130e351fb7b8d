#include "backend/allocator.h"

#include "backend/device.h"
#include "base/heap.h"

#include <string.h>

/* AddressSanitizer sees a cached block as one live allocation, so tell it which bytes are in use.
 * Those are filled with NaNs, which gives away any read of memory that was never written. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
static void mark_usable(const rl_block *block, size_t usable, size_t size) {
    if (block->device->id.kind != REEL_DEVICE_CPU) return;
    ASAN_POISON_MEMORY_REGION(block->data, size);
    ASAN_UNPOISON_MEMORY_REGION(block->data, usable);
    memset(block->data, 0xFF, usable);
}
#else
#define mark_usable(block, usable, size) (void)0
#endif

/* Eight classes per doubling, from 512 bytes: at most an eighth of a block is wasted, and sizes
 * that vary from step to step share a bounded number of classes. */
static size_t class_size(int size_class) {
    return (size_t)(8 + size_class % 8) << (6 + size_class / 8);
}

static int class_for(size_t bytes) {
    if (bytes <= class_size(0)) return 0;
    int shift = 60 - __builtin_clzll(bytes - 1); /* leaves the top four bits */
    return 8 * (shift - 6) + (int)((bytes - 1) >> shift) - 7;
}

void rl_allocator_init(rl_allocator *allocator) {
    *allocator = (rl_allocator){.lock = PTHREAD_MUTEX_INITIALIZER, .limit = SIZE_MAX};
}

size_t rl_block_bytes(const rl_block *block) { return class_size(block->asked_class); }

static rl_device *_Atomic first_in_use;

static void note_use(rl_device *device) {
    rl_device *first = first_in_use;
    do device->allocator.next_in_use = first;
    while (!atomic_compare_exchange_weak(&first_in_use, &first, device));
}

void rl_visit_allocators(void (*visit)(rl_device *device)) {
    for (rl_device *device = first_in_use; device; device = device->allocator.next_in_use) {
        pthread_mutex_lock(&device->allocator.lock);
        visit(device);
        pthread_mutex_unlock(&device->allocator.lock);
    }
}

/* Gives the system a block that is not live, and takes it off the list that `link` is in. */
static void release(rl_block **link) {
    rl_block *block = *link;
    rl_device *device = block->device;
    size_t size = class_size(block->size_class);
    *link = block->next_held;
    mark_usable(block, size, size);
    device->backend->release(device, block->data, size);
    device->allocator.cached -= size;
    free(block);
}

static void empty_cache(rl_device *device) {
    rl_allocator *allocator = &device->allocator;
    for (rl_block **link = &allocator->held; *link;)
        if ((*link)->is_live)
            link = &(*link)->next_held;
        else
            release(link);
    memset(allocator->free, 0, sizeof allocator->free);
}

static rl_block *from_cache(rl_allocator *allocator, int size_class) {
    rl_block *block = allocator->free[size_class];
    if (block) allocator->free[size_class] = block->next;
    return block;
}

/* With sequences of many lengths, a set of blocks for each class would come to a dozen times the
 * peak. A GPU or a limit refuses in time, which empties the cache. The host's system does not. */
static bool holds_too_much(const rl_device *device, size_t more) {
    enum { ALLOWANCE = 32 << 20 };
    const rl_allocator *allocator = &device->allocator;
    size_t needed = RL_MAX(allocator->most_live, allocator->live + more);
    return device->id.kind == REEL_DEVICE_CPU && allocator->limit == SIZE_MAX &&
           allocator->live + allocator->cached + more > needed + needed / 8 + ALLOWANCE;
}

/* A larger block stands in. Failing that, a smaller one is released, for whose uses the new block
 * can stand in. Blocks only grow, so the exchanges come to an end. */
static rl_block *from_nearby_classes(rl_allocator *allocator, int size_class) {
    enum { REACH = 16 }; /* four times the size */
    rl_block *block = NULL;
    for (int i = size_class + 1; !block && i <= size_class + REACH; i++)
        block = from_cache(allocator, i);
    if (block) return block;
    for (int i = size_class - 1; !block && i >= RL_MAX(size_class - REACH, 0); i--)
        block = from_cache(allocator, i);
    rl_block **link = &allocator->held;
    while (block && *link != block) link = &(*link)->next_held;
    if (block) release(link);
    return NULL;
}

static rl_block *from_system(rl_device *device, int size_class) {
    rl_allocator *allocator = &device->allocator;
    size_t size = class_size(size_class);
    if (allocator->live + allocator->cached + size > allocator->limit) return NULL;
    rl_block *block = malloc(sizeof *block);
    void *data = block ? device->backend->allocate(device, size) : NULL;
    if (!data) {
        free(block);
        return NULL;
    }
    *block = (rl_block){data, device, size_class, .next_held = allocator->held};
    allocator->held = block;
    allocator->cached += size;
    if (allocator->system_allocations++ == 0) note_use(device);
    return block;
}

static void out_of_memory(const rl_device *device, size_t bytes, size_t live, size_t limit) {
    if (limit == SIZE_MAX)
        reel_fail(REEL_ERROR_MEMORY, "out of memory on %s: asked for %zu bytes with %zu in use",
                  device->name, bytes, live);
    else
        reel_fail(REEL_ERROR_MEMORY,
                  "out of memory on %s: asked for %zu bytes with %zu in use, under a limit of %zu",
                  device->name, bytes, live, limit);
}

static void hand_out(rl_allocator *allocator, rl_block *block, int size_class) {
    block->is_live = true;
    block->asked_class = size_class;
    allocator->cached -= rl_block_bytes(block);
    allocator->live += rl_block_bytes(block);
    allocator->peak = RL_MAX(allocator->peak, allocator->live);
    allocator->most_live = RL_MAX(allocator->most_live, allocator->live);
    if (rl_is_heard()) rl_listener->taken(block);
}

rl_block *rl_block_take(rl_device *device, size_t bytes) {
    rl_allocator *allocator = &device->allocator;
    int size_class = class_for(RL_MIN(bytes, (size_t)1 << 62));
    pthread_mutex_lock(&allocator->lock);
    rl_block *block = from_cache(allocator, size_class);
    if (!block && holds_too_much(device, class_size(size_class)))
        block = from_nearby_classes(allocator, size_class);
    if (!block) block = from_system(device, size_class);
    if (!block) {
        empty_cache(device);
        block = from_system(device, size_class);
    }
    if (block) hand_out(allocator, block, size_class);
    size_t live = allocator->live, limit = allocator->limit;
    pthread_mutex_unlock(&allocator->lock);

    if (block)
        mark_usable(block, bytes, class_size(size_class));
    else
        out_of_memory(device, bytes, live, limit);
    return block;
}

void rl_block_give(rl_block *block) {
    if (!block) return;
    rl_allocator *allocator = &block->device->allocator;
    size_t size = rl_block_bytes(block);
    mark_usable(block, 0, size);
    pthread_mutex_lock(&allocator->lock);
    block->next = allocator->free[block->size_class];
    allocator->free[block->size_class] = block;
    allocator->live -= size;
    allocator->cached += size;
    if (rl_is_heard()) rl_listener->given(block);
    block->is_live = false;
    atomic_store_explicit(&block->owner, NULL, memory_order_relaxed);
    pthread_mutex_unlock(&allocator->lock);
}

/* The device with its allocator locked, or NULL. */
static rl_device *lock_device(reel_device id) {
    rl_device *device = rl_device_for(id);
    if (device) pthread_mutex_lock(&device->allocator.lock);
    return device;
}

size_t reel_memory(reel_device device, reel_memory_count count) {
    rl_device *locked = lock_device(device);
    if (!locked) return 0;
    const rl_allocator *allocator = &locked->allocator;
    size_t counts[] = {allocator->live, allocator->peak, allocator->cached,
                       allocator->system_allocations};
    pthread_mutex_unlock(&locked->allocator.lock);
    if ((unsigned)count < RL_COUNT(counts)) return counts[count];
    reel_fail(REEL_ERROR_ARGUMENT, "%d is not a reel_memory_count", (int)count);
    return 0;
}

void reel_reset_peak_memory(reel_device device) {
    rl_device *locked = lock_device(device);
    if (!locked) return;
    locked->allocator.peak = locked->allocator.live;
    pthread_mutex_unlock(&locked->allocator.lock);
}

void reel_empty_cache(reel_device device) {
    rl_device *locked = lock_device(device);
    if (!locked) return;
    empty_cache(locked);
    pthread_mutex_unlock(&locked->allocator.lock);
}

void reel_set_memory_limit(reel_device device, size_t bytes) {
    rl_device *locked = lock_device(device);
    if (!locked) return;
    locked->allocator.limit = bytes;
    if (locked->allocator.live + locked->allocator.cached > bytes) empty_cache(locked);
    pthread_mutex_unlock(&locked->allocator.lock);
}
