/* The clock for deadlines and durations, which never jumps. */
#ifndef RL_BASE_CLOCK_H
#define RL_BASE_CLOCK_H

#include <time.h>

static inline double rl_seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* A reading of that clock, for a wait that takes CLOCK_MONOTONIC. */
static inline struct timespec rl_timespec_at(double seconds) {
    time_t whole = (time_t)seconds;
    return (struct timespec){whole, (long)(1e9 * (seconds - (double)whole))};
}

#endif
