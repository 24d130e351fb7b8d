#include "dist/deadline.h"

#include "base/log.h"
#include "base/thread.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

static void explain(const rl_world *world, const char *what, const char *why) {
    rl_log(REEL_LOG_ERROR, "ending the job in step %" PRId64 ", at %s: %s", (int64_t)world->step,
           what, why);
}

void rl_give_up(const rl_world *world, const char *what, const char *why) {
    explain(world, what, why);
    _exit(REEL_EXIT_DEADLINE);
}

/* The reports are not needed again, so they record who is here. */
static bool is_here(const rl_world *world, int rank) { return world->reports[rank].doing[0]; }

static void listen_for_ranks(rl_world *world, int caller) {
    for (int rank = 0; rank < world->ranks.size; rank++)
        world->reports[rank].doing[0] = (char)(rank == world->ranks.rank || rank == caller);
    world->mpi.announce();
    for (double end = rl_seconds_now() + RL_ROLL_CALL_SECONDS; rl_seconds_now() < end;) {
        int rank = world->mpi.hear();
        if (rank >= 0)
            world->reports[rank].doing[0] = 1;
        else
            usleep(1000);
    }
}

static void name_the_absent(const rl_world *world, char *text, size_t size) {
    enum { MOST_NAMED = 8 };
    int absent = 0, used = snprintf(text, size, "the deadline of %g s has passed", world->timeout);
    for (int rank = 0; rank < world->ranks.size; rank++)
        if (!is_here(world, rank) && absent++ < MOST_NAMED)
            used += snprintf(text + used, size - (size_t)used, "%s rank %d",
                             absent == 1 ? ", with no answer from" : ",", rank);
    if (absent > MOST_NAMED)
        snprintf(text + used, size - (size_t)used, " and %d more", absent - MOST_NAMED);
    if (absent == 0) snprintf(text + used, size - (size_t)used, ", though every rank answers");
}

/* The first rank that is here speaks for all, and the others leave it time to. */
void rl_call_the_roll(rl_world *world, const char *what, int caller) {
    listen_for_ranks(world, caller);
    int speaker = 0;
    while (!is_here(world, speaker)) speaker++;
    if (speaker != world->ranks.rank) sleep(RL_ROLL_CALL_SECONDS);
    char why[512];
    name_the_absent(world, why, sizeof why);
    explain(world, what, why);
    reel_clear_error();
    if (world->gpu.transport) world->gpu.transport->close(world->gpu.transport, true);
    world->mpi.abort_job(REEL_EXIT_DEADLINE);
    _exit(REEL_EXIT_DEADLINE);
}

static void *watch(void *context) {
    rl_alarm *alarm = context;
    struct timespec deadline = rl_timespec_at(rl_seconds_now() + fmin(alarm->world->timeout, 1e9));
    pthread_mutex_lock(&alarm->lock);
    while (alarm->set)
        if (pthread_cond_clockwait(&alarm->changed, &alarm->lock, CLOCK_MONOTONIC, &deadline) !=
                0 &&
            alarm->set)
            rl_give_up(alarm->world, alarm->what, "the deadline has passed");
    pthread_mutex_unlock(&alarm->lock);
    return NULL;
}

void rl_set_alarm(rl_alarm *alarm, const rl_world *world, const char *what) {
    *alarm = (rl_alarm){world, what, .lock = PTHREAD_MUTEX_INITIALIZER,
                        .changed = PTHREAD_COND_INITIALIZER, .set = true};
    int error = rl_start_thread(&alarm->thread, watch, alarm);
    if (error)
        rl_log(REEL_LOG_WARNING, "%s has no deadline, for want of a thread: %s", what,
               strerror(error));
    if (error) alarm->set = false;
}

void rl_clear_alarm(rl_alarm *alarm) {
    if (!alarm->set) return;
    pthread_mutex_lock(&alarm->lock);
    alarm->set = false;
    pthread_cond_signal(&alarm->changed);
    pthread_mutex_unlock(&alarm->lock);
    pthread_join(alarm->thread, NULL);
}
