/* Inside a guard, a closed pipe or `ulimit -f` fails this thread's writes and does not end the
 * process. */
#ifndef RL_BASE_WRITE_GUARD_H
#define RL_BASE_WRITE_GUARD_H

#include <signal.h>

typedef struct rl_write_guard {
    sigset_t mask, pending;
} rl_write_guard;

rl_write_guard rl_guard_writes(void);
void rl_unguard_writes(const rl_write_guard *guard);

#endif
