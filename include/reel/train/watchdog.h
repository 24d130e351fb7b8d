/* Ends a process whose step hangs, and says where it hangs. */
#ifndef REEL_TRAIN_WATCHDOG_H
#define REEL_TRAIN_WATCHDOG_H

#include <reel/scope.h>

REEL_BEGIN_DECLS

enum { REEL_EXIT_WATCHDOG = 123 };

REEL_HANDLE(reel_watchdog);

/* All in seconds. A limit is above 0, and INFINITY is none. Time during which the process is
 * suspended does not count. */
typedef struct reel_watchdog_options {
    size_t struct_size;
    double step_seconds;
    double save_seconds;
    double warmup_seconds; /* added to the first step's limit, for compiling and planning */
} reel_watchdog_options;
#define REEL_WATCHDOG_DEFAULTS_() .step_seconds = 300, .save_seconds = 1800, .warmup_seconds = 300,

/* Watches the calling thread, from its first step or save on, until the current scope closes. When
 * a limit passes, it writes to standard error the rank, the step, the phase, and the op and module
 * or the collective that the thread is in, and the process exits with REEL_EXIT_WATCHDOG. */
#define reel_watchdog_new(...) \
    REEL_CALL0_(reel_watchdog_new_with, reel_watchdog_options, REEL_WATCHDOG_DEFAULTS_, __VA_ARGS__)
REEL_API reel_watchdog reel_watchdog_new_with(const reel_watchdog_options *options);
REEL_API void reel_watchdog_defaults(reel_watchdog_options *options, size_t size);

/* The calls below are for the watched thread. They make no system call, work while an error stands,
 * and ignore NULL. */

/* Each restarts the clock, under its own limit. Call the first for each batch of validation too. */
REEL_API void reel_watchdog_step(reel_watchdog watchdog, int64_t step);
REEL_API void reel_watchdog_save(reel_watchdog watchdog);
/* Gives the next step .warmup_seconds too, as before the first validation, which also compiles. */
REEL_API void reel_watchdog_warm_up(reel_watchdog watchdog);
/* Names what the step or save does from now on, such as "reading data", while the clock runs on.
 * The text is not copied. */
REEL_API void reel_watchdog_phase(reel_watchdog watchdog, const char *phase);
/* Stops the clock until the next step or save. */
REEL_API void reel_watchdog_rest(reel_watchdog watchdog);

REEL_END_DECLS
#endif
