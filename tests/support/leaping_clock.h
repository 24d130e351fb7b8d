/* Takes the place of the C library's clock, so that a test lets hours pass instead of sleeping, and
 * no delay of the machine's own can matter. Include it in one file of a program. */
#ifndef TESTS_SUPPORT_LEAPING_CLOCK_H
#define TESTS_SUPPORT_LEAPING_CLOCK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { HOUR = 3600 };

static atomic_long seconds_leapt, clock_readings;
/* While this is set, a watchdog sees nothing: any thread but the first waits at the clock. */
static atomic_bool watchers_wait;

/* NOLINTNEXTLINE(misc-definitions-in-headers,readability-inconsistent-*) */
int clock_gettime(clockid_t clock, struct timespec *now) {
    while (watchers_wait && gettid() != getpid()) usleep(1000);
    int status = (int)syscall(SYS_clock_gettime, clock, now);
    if (status == 0 && clock == CLOCK_MONOTONIC) now->tv_sec += seconds_leapt;
    clock_readings++;
    return status;
}

static inline void leap(long seconds) { seconds_leapt += seconds; }

/* A watchdog reads the clock twice for a look, which takes a tenth of its shortest limit. */
static inline void let_the_watchdog_look(int times) {
    for (long end = clock_readings + 2L * times; clock_readings < end;) usleep(1000);
}

#endif
