/* Spans: the stretches of a thread's work that the profiler hears of. They nest, and they change
 * nothing that runs. While nobody listens, one costs the test of a flag. */
#ifndef RL_BACKEND_SPAN_H
#define RL_BACKEND_SPAN_H

#include "backend/allocator.h"

#include <stdatomic.h>

typedef enum rl_span_kind {
    RL_SPAN_OP,
    RL_SPAN_RULE,
    RL_SPAN_MODULE,
    RL_SPAN_PROGRAM, /* pointwise work, which other spans may have deferred */
    RL_SPAN_KERNEL,
    RL_SPAN_BACKWARD,
    RL_SPAN_RECOMPUTE,
    RL_SPAN_STEP,
    RL_SPAN_OPTIMIZER, /* its work outside a step */
    RL_SPAN_DATA,
    RL_SPAN_COLLECTIVE,
    RL_SPAN_CHECKPOINT,
} rl_span_kind;

/* Names a span of the past, for work that it left for later. 0 if nobody heard of it. */
typedef uint32_t rl_origin;

typedef struct rl_span_start {
    rl_span_kind kind;
    const char *name;   /* NULL for a module that has no parent */
    rl_device *device;  /* of a kernel */
    const void *module; /* a module's handle */
    /* One for a rule or a recomputation, and one for each step of a program. */
    const rl_origin *origins;
    int origin_count;
} rl_span_start;

/* The listener's own note of an open span. If `profile` is 0, it need not hear of the end. */
typedef struct rl_span_token {
    uint32_t profile;
    int32_t depth;
} rl_span_token;

typedef struct rl_span_listener {
    rl_span_token (*begin)(const rl_span_start *start);
    void (*end)(rl_span_token span);
    rl_origin (*origin)(void);
    /* With the allocator locked, and its counts up to date. */
    void (*taken)(rl_block *block);
    void (*given)(rl_block *block);
} rl_span_listener;

/* The listener is set before the flag is first raised, and stays. */
extern const rl_span_listener *_Atomic rl_listener;
extern atomic_bool rl_listening;

static inline bool rl_is_heard(void) { return __builtin_expect(rl_listening, false); }

static inline rl_origin rl_origin_here(void) { return rl_is_heard() ? rl_listener->origin() : 0; }

#define RL_SPAN_BEGIN(...) \
    (rl_is_heard() ? rl_listener->begin(&(rl_span_start){__VA_ARGS__}) : (rl_span_token){0})

static inline void rl_span_end(const rl_span_token *span) {
    if (__builtin_expect(span->profile != 0, false)) rl_listener->end(*span);
}

/* A span from here to the end of the block, with the fields of an rl_span_start. */
#define RL_SPAN(...) RL_SPAN_NAMED_(__COUNTER__, __VA_ARGS__)
#define RL_SPAN_NAMED_(number, ...) RL_SPAN_VARIABLE_(number, __VA_ARGS__)
#define RL_SPAN_VARIABLE_(number, ...)                                          \
    __attribute__((cleanup(rl_span_end), unused)) rl_span_token span_##number = \
        RL_SPAN_BEGIN(__VA_ARGS__)

/* How the profiler times a device that works behind the host, and speaks to that device's own
 * tools. Any thread may call these at any time. They raise no error, but give NULL, false or NaN.
 */
typedef struct rl_stopwatch {
    /* Puts a mark after the device's work so far. `spare` is one to use again, or NULL. */
    void *(*mark)(rl_device *device, void *spare);
    void (*discard)(rl_device *device, void *mark);
    bool (*has_passed)(rl_device *device, void *mark, bool wait);
    double (*seconds_between)(rl_device *device, void *from, void *to); /* both have passed */
    void (*push_range)(const char *name);
    void (*pop_range)(void);
} rl_stopwatch;

#endif
