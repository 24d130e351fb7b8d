/* The watched thread only stores to a few words. A watcher looks at them several times per limit,
 * and adds up the time for which they have not changed. */
#include "autograd/object.h"
#include "base/clock.h"
#include "base/options.h"
#include "base/thread.h"
#include "base/whereabouts.h"

#include <inttypes.h>
#include <math.h>
#include <reel/dist.h>
#include <reel/train/watchdog.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef enum activity { RESTING, WARMING_UP, STEPPING, SAVING, ACTIVITIES } activity;

enum { NO_STEP = -1, LOOKS_PER_LIMIT = 10, SECONDS_TO_SPEAK = 2 };

typedef struct watchdog {
    rl_object object;
    double limits[ACTIVITIES], tick;
    bool is_warm;
    /* How often the clock was restarted, times ACTIVITIES, plus the activity. */
    _Atomic uint64_t lap;
    _Atomic int64_t step;
    const char *_Atomic phase;

    rl_whereabouts whereabouts;
    char report[2048];
    /* The speaker writes the report, so that the process ends even if writing hangs too. */
    pthread_t watcher, speaker;
    bool has_watcher, has_speaker;
    sem_t dismissed, cue, spoken;
} watchdog;

static bool posted_within(sem_t *semaphore, double seconds) {
    struct timespec deadline = rl_timespec_at(rl_seconds_now() + seconds);
    return sem_clockwait(semaphore, CLOCK_MONOTONIC, &deadline) == 0;
}

/* Neither the logger nor stderr's stream is used: the stuck thread may hold their locks. */
static void *speak(void *context) {
    watchdog *self = context;
    while (sem_wait(&self->cue) != 0) continue;
    if (!*self->report) return NULL;
    ssize_t written = write(STDERR_FILENO, self->report, strlen(self->report));
    (void)written; /* there is no one left to tell */
    if (ftrylockfile(stdout) == 0) fflush(stdout);
    sem_post(&self->spoken);
    return NULL;
}

static void write_report(watchdog *self, activity stuck) {
    char rank[32] = "", what[64] = "a save", phase[256] = "", where[1024];
    int64_t step = self->step;
    if (reel_world_size() > 1) snprintf(rank, sizeof rank, "rank %d: ", reel_world_rank());
    if (stuck != SAVING || step != NO_STEP)
        snprintf(what, sizeof what, "%sstep %" PRId64, stuck == SAVING ? "the save after " : "",
                 step);
    rl_append_foreign(&self->whereabouts, self->phase, phase, sizeof phase);
    rl_describe_whereabouts(&self->whereabouts, where, sizeof where);
    snprintf(self->report, sizeof self->report,
             "reel: error: %swatchdog: %s has outlasted its limit of %g s%s%s%s: %s. Exiting with "
             "status %d\n",
             rank, what, self->limits[stuck], *phase ? " (" : "", phase, *phase ? ")" : "",
             *where ? where : "outside any op or module", REEL_EXIT_WATCHDOG);
}

/* The launcher kills all ranks when one exits, and the first to notice may only be waiting for the
 * one that is stuck. So it leaves the others time to speak. */
static _Noreturn void end_process(watchdog *self, activity stuck) {
    write_report(self, stuck);
    sem_post(&self->cue);
    posted_within(&self->spoken, SECONDS_TO_SPEAK);
    if (reel_world_size() > 1) usleep((useconds_t)(1e6 * (0.5 + 4 * self->tick)));
    _exit(REEL_EXIT_WATCHDOG);
}

/* A look that comes late means that the process was suspended, so none counts for over two ticks.
 */
static void *watch(void *context) {
    watchdog *self = context;
    uint64_t seen = RESTING;
    double waited = 0, before = rl_seconds_now();
    while (!posted_within(&self->dismissed, self->tick)) {
        uint64_t lap = self->lap;
        double now = rl_seconds_now();
        waited = lap == seen ? waited + fmin(now - before, 2 * self->tick) : 0;
        if (waited > self->limits[lap % ACTIVITIES]) end_process(self, lap % ACTIVITIES);
        seen = lap;
        before = now;
    }
    return NULL;
}

static void destroy_watchdog(void *object) {
    watchdog *self = object;
    sem_post(&self->dismissed);
    if (self->has_watcher) pthread_join(self->watcher, NULL);
    sem_post(&self->cue);
    if (self->has_speaker) pthread_join(self->speaker, NULL);
    sem_destroy(&self->dismissed);
    sem_destroy(&self->cue);
    sem_destroy(&self->spoken);
    rl_whereabouts_close(&self->whereabouts);
}

static const rl_class watchdog_class = {.name = "watchdog", .destroy = destroy_watchdog};

static bool start(pthread_t *thread, void *(*work)(void *context), watchdog *self) {
    int error = rl_start_thread(thread, work, self);
    return RL_REQUIRE(!error, REEL_ERROR_MEMORY, "cannot start the watchdog's thread: %s",
                      strerror(error));
}

static bool check_limit(const char *name, double seconds) {
    return RL_REQUIRE(seconds > 0, REEL_ERROR_ARGUMENT,
                      "the watchdog's %s must be above 0, or INFINITY for no limit, not %g", name,
                      seconds);
}

reel_watchdog reel_watchdog_new_with(const reel_watchdog_options *options) {
    RL_READ_OPTIONS(reel_watchdog_options, chosen, REEL_WATCHDOG_DEFAULTS_, options);
    if (!check_limit("step_seconds", chosen.step_seconds) ||
        !check_limit("save_seconds", chosen.save_seconds) ||
        !RL_REQUIRE(chosen.warmup_seconds >= 0, REEL_ERROR_ARGUMENT,
                    "the watchdog's warmup_seconds must be at least 0, not %g",
                    chosen.warmup_seconds))
        return rl_invalid;
    watchdog *self = rl_object_new(&watchdog_class, sizeof *self);
    if (!self) return rl_invalid;
    self->limits[RESTING] = INFINITY;
    self->limits[WARMING_UP] = chosen.step_seconds + chosen.warmup_seconds;
    self->limits[STEPPING] = chosen.step_seconds;
    self->limits[SAVING] = chosen.save_seconds;
    double shortest = fmin(chosen.step_seconds, chosen.save_seconds);
    self->tick = fmax(1e-3, fmin(1, shortest / LOOKS_PER_LIMIT));
    self->step = NO_STEP;
    sem_init(&self->dismissed, 0, 0);
    sem_init(&self->cue, 0, 0);
    sem_init(&self->spoken, 0, 0);
    self->has_speaker =
        rl_whereabouts_open(&self->whereabouts) && start(&self->speaker, speak, self);
    self->has_watcher = self->has_speaker && start(&self->watcher, watch, self);
    return rl_handle_of(self);
}

RL_DEFINE_DEFAULTS(reel_watchdog_defaults, reel_watchdog_options, REEL_WATCHDOG_DEFAULTS_)

static watchdog *find(reel_watchdog handle) {
    return handle ? rl_lookup(handle, &watchdog_class) : NULL;
}

static void restart(watchdog *self, activity next) {
    self->lap = (self->lap / ACTIVITIES + 1) * ACTIVITIES + next;
    self->phase = NULL;
}

void reel_watchdog_step(reel_watchdog handle, int64_t step) {
    watchdog *self = find(handle);
    if (!self) return;
    restart(self, self->is_warm ? STEPPING : WARMING_UP);
    self->step = step;
    self->is_warm = true;
}

void reel_watchdog_warm_up(reel_watchdog handle) {
    watchdog *self = find(handle);
    if (self) self->is_warm = false;
}

void reel_watchdog_save(reel_watchdog handle) {
    watchdog *self = find(handle);
    if (self) restart(self, SAVING);
}

void reel_watchdog_rest(reel_watchdog handle) {
    watchdog *self = find(handle);
    if (self) restart(self, RESTING);
}

void reel_watchdog_phase(reel_watchdog handle, const char *phase) {
    watchdog *self = find(handle);
    if (self) self->phase = phase;
}
