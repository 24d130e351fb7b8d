/* Stopping at a step that all ranks agree on, for a signal or before the time runs out. */
#ifndef REEL_TRAIN_STOP_H
#define REEL_TRAIN_STOP_H

#include <math.h>
#include <reel/scope.h>

REEL_BEGIN_DECLS

/* For a program that stopped early and saved: run it again to go on. It is EX_TEMPFAIL. */
enum { REEL_EXIT_REQUEUE = 75 };

REEL_HANDLE(reel_stop);

/* Where there are several, the latest of these six counts. */
typedef enum reel_stop_reason {
    REEL_STOP_NONE,
    REEL_STOP_BUDGET,
    REEL_STOP_REQUEST,
    REEL_STOP_SIGUSR1,
    REEL_STOP_SIGTERM,
    REEL_STOP_SIGINT,
} reel_stop_reason;

typedef struct reel_stop_options {
    size_t struct_size;
    /* Catches SIGTERM, SIGINT and SIGUSR1, but for those that are ignored, until the current scope
     * closes and the earlier handlers return. A second SIGINT ends the process at once.
     * Meanwhile a write to a closed pipe fails, where by default it would end the process. */
    bool catch_signals;
    /* Counted from now. The stop is due once what is left would not cover the longest time seen
     * between two calls of reel_stop_due, and then `save_seconds`. */
    double budget_seconds;
    double save_seconds; /* below 0, a twentieth of the budget */
} reel_stop_options;
#define REEL_STOP_DEFAULTS_() .budget_seconds = INFINITY, .save_seconds = -1,

#define reel_stop_new(...) \
    REEL_CALL0_(reel_stop_new_with, reel_stop_options, REEL_STOP_DEFAULTS_, __VA_ARGS__)
REEL_API reel_stop reel_stop_new_with(const reel_stop_options *options);
REEL_API void reel_stop_defaults(reel_stop_options *options, size_t size);

/* Whether to save and stop now. Every rank calls it once between two steps, and all get the same
 * answer, for one small collective. Once true it stays so, and has logged why. It is false for
 * NULL, and if an error stands on any rank. */
REEL_API bool reel_stop_due(reel_stop stop);
/* The reason that the ranks agreed on, and its name: "SIGTERM", "the time budget". */
REEL_API reel_stop_reason reel_stop_why(reel_stop stop);
REEL_API const char *reel_stop_reason_name(reel_stop_reason reason);

/* Asks for a stop, from any thread of any rank. */
REEL_API void reel_stop_request(reel_stop stop);

REEL_END_DECLS
#endif
