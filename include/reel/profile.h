/* Where the time, the arithmetic and the memory go. docs/profiler.md explains the figures.
 * REEL_PROFILE=trace.json in the environment does the following for a whole program.
 *
 *     reel_profile profile = reel_profile_start(.skip_steps = 5, .steps = 3);
 *     ...train...
 *     reel_profile_print(profile, stderr, 20);
 *     reel_profile_save_trace(profile, "trace.json");
 */
#ifndef REEL_PROFILE_H
#define REEL_PROFILE_H

#include <reel/device.h>
#include <reel/error.h>
#include <stdio.h>

REEL_BEGIN_DECLS

/* The floating-point operations that this thread has run so far: subtract two readings. It needs
 * no profile, and never waits for a device.
 *
 * A multiply-add in a product, a convolution or attention counts 2, in any precision, forward and
 * backward. Nothing else counts. Attention counts the keys within each query's window, so about
 * half if it is causal, and its backward twice its forward. */
REEL_API double reel_flops(void);

REEL_HANDLE(reel_profile);

typedef struct reel_profile_options {
    size_t struct_size;
    /* It begins after `skip_steps` steps of any optimizer, and stops by itself after `steps`. */
    int64_t skip_steps, steps;
    int64_t trace_events; /* the trace keeps this many, at 32 bytes each; the rows cover all */
} reel_profile_options;
#define REEL_PROFILE_DEFAULTS_() .steps = INT64_MAX, .trace_events = 500000,

/* Profiles all threads of the process, until it is stopped or ends. No bit of the run changes. It
 * is an error to run two at once, but that of REEL_PROFILE reports and gives way. */
#define reel_profile_start(...) \
    REEL_CALL0_(reel_profile_start_with, reel_profile_options, REEL_PROFILE_DEFAULTS_, __VA_ARGS__)
REEL_API reel_profile reel_profile_start_with(const reel_profile_options *options);
REEL_API void reel_profile_defaults(reel_profile_options *options, size_t size);

/* Waits for any GPU that it has timed. All the functions below stop it first, and all work while an
 * error stands, such as a lack of memory. What they return lasts as long as the profile. */
REEL_API void reel_profile_stop(reel_profile profile);

typedef enum reel_phase {
    REEL_PHASE_FORWARD, /* and any op that the program calls outside the other phases */
    REEL_PHASE_BACKWARD,
    REEL_PHASE_OPTIMIZER,
    REEL_PHASE_DATA,
    REEL_PHASE_COLLECTIVES,
    REEL_PHASE_CHECKPOINTS,
} reel_phase;

typedef struct reel_cost {
    double seconds; /* the GPU's, if the profile has timed one, and otherwise the host's */
    double host_seconds;
    double flops;
    int64_t bytes; /* allocated, whether or not they were freed again */
    int64_t reserved_[2];
} reel_cost;

typedef struct reel_profile_row {
    /* Of a phase; an op, or "fused(add, gelu)"; or a module's path, "(model)" for the outermost. */
    const char *name;
    reel_phase phase;
    int64_t calls;
    /* An op's total takes in the fused programs, collectives and rules that ran during it. A
     * module's takes in the modules within it. */
    reel_cost self, total;
    int64_t reserved_[2];
} reel_profile_row;

typedef enum reel_profile_view { REEL_BY_PHASE, REEL_BY_OP, REEL_BY_MODULE } reel_profile_view;

/* Sets `count`. The slowest come first: ops by their own time, and modules by their total. */
REEL_API const reel_profile_row *reel_profile_rows(reel_profile profile, reel_profile_view view,
                                                   int *count);
/* NULL, with no error, if there is no such row. A NULL name matches any. */
REEL_API const reel_profile_row *reel_profile_find(reel_profile profile, reel_profile_view view,
                                                   const char *name, reel_phase phase);

typedef enum reel_memory_use {
    REEL_USE_PARAMETER,
    REEL_USE_BUFFER,
    REEL_USE_WEIGHT_COPY, /* autocast's, in half precision */
    REEL_USE_GRADIENT,    /* of a leaf */
    REEL_USE_OPTIMIZER_STATE,
    REEL_USE_SAVED,     /* an activation that the tape saved for backward */
    REEL_USE_WORKSPACE, /* of the kernel that was running */
    REEL_USE_OTHER,     /* data, results that were not saved, and gradients on their way */
} reel_memory_use;

/* `op` and `module` are "" outside any, and for what was there before the profile. */
typedef struct reel_profile_site {
    const char *op, *module;
    reel_phase phase;
} reel_profile_site;

typedef struct reel_live_memory {
    reel_memory_use use;
    reel_profile_site made_by;
    int64_t blocks, bytes;
    int64_t reserved_[2];
} reel_live_memory;

typedef struct reel_memory_peak {
    int64_t bytes; /* as reel_memory counts them */
    reel_profile_site reached_in;
    const reel_live_memory *live; /* the largest first; they add up to `bytes` */
    int count;
} reel_memory_peak;

/* The first moment at which the most was live. NULL, with no error, for an unused device. */
REEL_API const reel_memory_peak *reel_profile_peak(reel_profile profile, reel_device device);

/* If either of these cannot write, it logs and returns the error, which does not stick.
 * The first prints the tables, with at most `rows` rows each. */
REEL_API reel_status reel_profile_print(reel_profile profile, FILE *stream, int rows);
/* Replaces a file with the JSON that Perfetto and chrome://tracing read. Among several ranks, each
 * writes a file of its own, such as "trace.rank0.json". */
REEL_API reel_status reel_profile_save_trace(reel_profile profile, const char *path);

REEL_END_DECLS
#endif
