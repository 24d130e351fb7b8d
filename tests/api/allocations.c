#include "tests/api/allocations.h"

#include "autograd/object.h"
#include "backend/allocator.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#define WRAP(result, name, ...)                               \
    result real_##name(__VA_ARGS__) __asm__("__real_" #name); \
    result wrap_##name(__VA_ARGS__) __asm__("__wrap_" #name); \
    result wrap_##name(__VA_ARGS__)

/* The sanitizers abort, so that a suite can say where it was. A quarantine that holds a few runs
 * is enough, and spares the time of touching fresh pages. */
REEL_API const char *asan_options(void) __asm__("__asan_default_options");
REEL_API const char *ubsan_options(void) __asm__("__ubsan_default_options");
const char *asan_options(void) { return "abort_on_error=1:quarantine_size_mb=16"; }
const char *ubsan_options(void) { return "abort_on_error=1:print_stacktrace=1"; }

static _Thread_local ration *current;

void use_ration(ration *next) { current = next; }

static bool grant(resource of) {
    if (!current || current->of != of) return true;
    int index = current->asked++;
    return current->for_good ? index < current->allowed : index != current->allowed;
}

static bool grant_host(size_t bytes) {
    if (grant(HOST_MEMORY) && bytes <= 32 << 20) return true;
    errno = ENOMEM;
    return false;
}

WRAP(void *, malloc, size_t bytes) { return grant_host(bytes) ? real_malloc(bytes) : NULL; }

WRAP(void *, calloc, size_t count, size_t size) {
    return grant_host(count * size) ? real_calloc(count, size) : NULL;
}

WRAP(void *, realloc, void *memory, size_t bytes) {
    return grant_host(bytes) ? real_realloc(memory, bytes) : NULL;
}

WRAP(int, vasprintf, char **text, const char *format, va_list arguments) {
    return grant_host(0) ? real_vasprintf(text, format, arguments) : -1;
}

WRAP(int, posix_memalign, void **memory, size_t alignment, size_t bytes) {
    return grant_host(bytes) ? real_posix_memalign(memory, alignment, bytes) : ENOMEM;
}

WRAP(rl_block *, rl_block_take, rl_device *device, size_t bytes) {
    if (grant(TENSOR_BLOCKS)) return real_rl_block_take(device, bytes);
    reel_fail(REEL_ERROR_MEMORY, "out of memory for a block");
    return NULL;
}

/* Thousands of saves cannot each wait for the disk. */
WRAP(int, fsync, __attribute__((unused)) int descriptor) { return 0; }

/* The table of handles points to every object, so LeakSanitizer never reports one. */
static reel_object made[1 << 20];
static _Atomic int made_count;

WRAP(void *, rl_object_new, const rl_class *class, size_t size) {
    rl_object *object = real_rl_object_new(class, size);
    if (object) made[made_count++ % RL_COUNT(made)] = object->handle;
    return object;
}

/* The newest, which is likely to hold the others. */
static const char *live_object(void) {
    for (int i = RL_MIN(made_count, RL_COUNT(made)) - 1; i >= 0; i--)
        if (reel_is_live(made[i])) return ((rl_object *)rl_lookup(made[i], NULL))->class->name;
    return NULL;
}

const char *run_afresh(void *(*program)(void *), void *context) {
    size_t live_before = reel_memory(REEL_CPU, REEL_MEMORY_LIVE);
    reel_empty_cache(REEL_CPU);
    made_count = 0;
    pthread_t thread;
    if (pthread_create(&thread, NULL, program, context) || pthread_join(thread, NULL)) abort();
    if (live_object()) return live_object();
    return reel_memory(REEL_CPU, REEL_MEMORY_LIVE) == live_before ? NULL : "block of tensor memory";
}
