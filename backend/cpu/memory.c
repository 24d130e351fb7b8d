/* The CPU's memory, below the caching allocator. Products stride through their operands, a page for
 * each row or two, so all but small blocks sit on huge pages where the system offers them. Those of
 * less than one huge page share a slab, which is handed out from front to back and never reused:
 * blocks come back seldom, when the cache is emptied or trades one for a larger. */
#include "backend/cpu/cpu.h"

#include <sys/mman.h>
#include <unistd.h>

enum { CACHE_LINE = 64, SMALL = 64 << 10, HUGE_PAGE = 2 << 20, SLAB = 4 * HUGE_PAGE };

/* At the start of a slab, which is aligned to its size. */
typedef struct slab {
    size_t used;
    int blocks;
} slab;

static pthread_mutex_t slab_lock = PTHREAD_MUTEX_INITIALIZER;
static slab *newest;

/* AddressSanitizer must see where each block ends. */
static bool shares_a_slab(size_t bytes) {
#ifdef __SANITIZE_ADDRESS__
    bytes = 0;
#endif
    return bytes >= SMALL && bytes < HUGE_PAGE;
}

static size_t whole_pages(size_t bytes) {
    return (size_t)rl_round_up((int64_t)bytes, getpagesize());
}

static void *aligned(size_t bytes, size_t alignment) {
    void *memory = NULL;
    if (posix_memalign(&memory, alignment, bytes) != 0) return NULL;
    if (bytes >= HUGE_PAGE) madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
}

static void *carve(size_t bytes) {
    if (!newest || newest->used + bytes > SLAB) {
        newest = aligned(SLAB, SLAB);
        if (!newest) return NULL;
        *newest = (slab){.used = whole_pages(sizeof(slab))};
    }
    newest->blocks++;
    newest->used += bytes;
    return (char *)newest + newest->used - bytes;
}

/* The system gets the block's pages back even if its neighbours stay. */
static void give_back(char *memory, size_t bytes) {
    slab *home = (slab *)(memory - (uintptr_t)memory % SLAB);
    madvise(memory, bytes, MADV_DONTNEED);
    if (--home->blocks > 0) return;
    if (home == newest) newest = NULL;
    free(home);
}

void *rl_cpu_allocate(rl_device *device, size_t bytes) {
    (void)device;
    if (!shares_a_slab(bytes)) return aligned(bytes, bytes >= HUGE_PAGE ? HUGE_PAGE : CACHE_LINE);
    pthread_mutex_lock(&slab_lock);
    void *memory = carve(whole_pages(bytes));
    pthread_mutex_unlock(&slab_lock);
    return memory;
}

void rl_cpu_release(rl_device *device, void *memory, size_t bytes) {
    (void)device;
    if (!shares_a_slab(bytes)) {
        free(memory);
        return;
    }
    pthread_mutex_lock(&slab_lock);
    give_back(memory, whole_pages(bytes));
    pthread_mutex_unlock(&slab_lock);
}
