#include "backend/cuda/nccl_backstop.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/thread.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const double GRACE_SECONDS = 5, CHECK_SECONDS = 0.25;

void rl_wait_briefly(pthread_cond_t *condition, pthread_mutex_t *lock, double seconds) {
    struct timespec time = rl_timespec_at(rl_seconds_now() + seconds);
    pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &time);
}

bool rl_start_watcher(pthread_t *thread, void *(*run)(void *), void *argument) {
    int error = rl_start_thread(thread, run, argument);
    return RL_REQUIRE(!error, REEL_ERROR_MEMORY, "cannot start a thread to watch NCCL: %s",
                      strerror(error));
}

/* give_up is called with the lock held, so by one thread only. */
static void *stand_by(void *argument) {
    rl_backstop *backstop = argument;
    pthread_mutex_lock(&backstop->lock);
    while (backstop->running) {
        if (rl_seconds_now() > backstop->deadline + GRACE_SECONDS)
            backstop->link->give_up(backstop->what, backstop->why);
        rl_wait_briefly(&backstop->stopping, &backstop->lock, CHECK_SECONDS);
    }
    pthread_mutex_unlock(&backstop->lock);
    return NULL;
}

bool rl_backstop_start(rl_backstop *backstop, const rl_link *link) {
    *backstop = (rl_backstop){.link = link,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .stopping = PTHREAD_COND_INITIALIZER,
                              .running = true,
                              .deadline = INFINITY};
    if (!rl_start_watcher(&backstop->thread, stand_by, backstop)) backstop->running = false;
    return backstop->running;
}

void rl_backstop_stop(rl_backstop *backstop) {
    if (!backstop->running) return;
    pthread_mutex_lock(&backstop->lock);
    backstop->running = false;
    pthread_cond_signal(&backstop->stopping);
    pthread_mutex_unlock(&backstop->lock);
    pthread_join(backstop->thread, NULL);
}

void rl_backstop_set(rl_backstop *backstop, double deadline, const char *what, const char *why) {
    pthread_mutex_lock(&backstop->lock);
    backstop->deadline = deadline;
    snprintf(backstop->what, sizeof backstop->what, "%s", what);
    snprintf(backstop->why, sizeof backstop->why, "%s", why);
    pthread_mutex_unlock(&backstop->lock);
}

void rl_backstop_give_up(rl_backstop *backstop) {
    pthread_mutex_lock(&backstop->lock);
    backstop->link->give_up(backstop->what, backstop->why);
    pthread_mutex_unlock(&backstop->lock);
}
