/* Ending the job when ranks stay away. */
#ifndef RL_DIST_DEADLINE_H
#define RL_DIST_DEADLINE_H

#include "base/clock.h"
#include "dist/world.h"

#include <pthread.h>

enum { RL_ROLL_CALL_SECONDS = 2 };

/* Logs why, and exits with REEL_EXIT_DEADLINE. Any thread may call it. */
_Noreturn void rl_give_up(const rl_world *world, const char *what, const char *why);
/* The same from the world's own thread, after finding out who is missing. `caller` is the rank
 * whose roll call this one has heard, or -1. */
_Noreturn void rl_call_the_roll(rl_world *world, const char *what, int caller);

/* Around a call that blocks, and has no deadline of its own. */
typedef struct rl_alarm {
    const rl_world *world;
    const char *what;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool set;
} rl_alarm;

void rl_set_alarm(rl_alarm *alarm, const rl_world *world, const char *what);
void rl_clear_alarm(rl_alarm *alarm);

#endif
