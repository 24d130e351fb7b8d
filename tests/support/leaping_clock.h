/* Takes the place of the C library's clock, so that a test lets hours pass instead of sleeping, and
 * no delay of the machine's own can matter. Include it in one file of a program. */
#ifndef TESTS_SUPPORT_LEAPING_CLOCK_H
#define TESTS_SUPPORT_LEAPING_CLOCK_H

#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { HOUR = 3600 };

static atomic_long seconds_leapt, clock_readings;

/* NOLINTNEXTLINE(misc-definitions-in-headers,readability-inconsistent-declaration-parameter-name)
 */
int clock_gettime(clockid_t clock, struct timespec *now) {
    int status = (int)syscall(SYS_clock_gettime, clock, now);
    if (status == 0 && clock == CLOCK_MONOTONIC) now->tv_sec += seconds_leapt;
    clock_readings++;
    return status;
}

static inline void leap(long seconds) { seconds_leapt += seconds; }

#endif
