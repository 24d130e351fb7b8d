#include "base/write_guard.h"

#include "base/arithmetic.h"

#include <time.h>

static const int write_signals[] = {SIGPIPE, SIGXFSZ};

rl_write_guard rl_guard_writes(void) {
    rl_write_guard guard;
    sigset_t blocked;
    sigemptyset(&blocked);
    for (int i = 0; i < RL_COUNT(write_signals); i++) sigaddset(&blocked, write_signals[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &guard.mask);
    sigpending(&guard.pending);
    return guard;
}

/* A signal that was pending before is the program's own, and stays. */
void rl_unguard_writes(const rl_write_guard *guard) {
    sigset_t ours;
    sigemptyset(&ours);
    for (int i = 0; i < RL_COUNT(write_signals); i++)
        if (!sigismember(&guard->pending, write_signals[i])) sigaddset(&ours, write_signals[i]);
    while (sigtimedwait(&ours, NULL, &(struct timespec){0}) > 0) continue;
    pthread_sigmask(SIG_SETMASK, &guard->mask, NULL);
}
