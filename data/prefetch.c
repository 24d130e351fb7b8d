#include "data/prefetch.h"

#include "autograd/scope.h"
#include "base/log.h"

#include "base/thread.h"
#include "data/exit.h"
#include <reel/tensor.h>
#include <string.h>

typedef struct job {
    rl_ticket ticket;
    bool done;         /* from its start until then, the rest is its worker's alone */
    rl_object *fields; /* NULL after an error, or with none if the program is exiting */
    rl_stashed_error error;
} job;

struct rl_prefetcher {
    const rl_recipe *recipe;
    pthread_mutex_t lock;
    pthread_cond_t work_came, work_done;
    bool closing;
    int threads;
    pthread_t thread[RL_MAX_PREFETCH];
    /* Jobs are numbered as they come, and lie in a ring: taken <= started <= queued. */
    int64_t taken, started, queued;
    int capacity;
    job jobs[];
};

static job *job_at(rl_prefetcher *self, int64_t number) {
    return &self->jobs[number % self->capacity];
}

static void run(const rl_recipe *recipe, job *task) {
    task->fields = NULL;
    task->error.status = REEL_OK;
    if (!rl_begin_job()) return;
    reel_scope scope = rl_scope_enter();
    reel_params fields = rl_make_fields(recipe, &task->ticket);
    for (int i = 0; reel_ok() && i < reel_params_count(fields); i++)
        reel_materialize(reel_params_at(fields, i));
    task->fields = rl_hold(rl_use(fields, NULL));
    rl_scope_leave(scope);
    rl_stash_error(&task->error);
    rl_end_job();
}

static void *work(void *prefetcher) {
    rl_prefetcher *self = prefetcher;
    reel_set_threads(1);
    rl_log_no_errors();
    pthread_mutex_lock(&self->lock);
    while (!self->closing) {
        if (self->started == self->queued) {
            pthread_cond_wait(&self->work_came, &self->lock);
            continue;
        }
        job *next = job_at(self, self->started++);
        pthread_mutex_unlock(&self->lock);
        run(self->recipe, next);
        pthread_mutex_lock(&self->lock);
        next->done = true;
        pthread_cond_signal(&self->work_done);
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

static void start_workers(rl_prefetcher *self, int count) {
    int error = 0;
    while (self->threads < count && !error) {
        error = rl_start_thread(&self->thread[self->threads], work, self);
        if (!error) self->threads++;
    }
    if (error) reel_fail(REEL_ERROR_MEMORY, "cannot start a loader's worker: %s", strerror(error));
}

bool rl_can_prefetch(rl_sharing sharing) {
    if (!sharing.on_gpu && !sharing.wrapped) return true;
    rl_log(REEL_LOG_WARNING, "the loader does not prefetch, because its dataset lies %s",
           sharing.on_gpu ? "on a GPU"
                          : "in memory that the program may change (reel_wrap, DLPack)");
    return false;
}

rl_prefetcher *rl_prefetcher_new(const rl_recipe *recipe, int ahead, int workers) {
    rl_prefetcher *self = rl_calloc(1, sizeof *self + (size_t)(1 + ahead) * sizeof(job));
    if (!self) return NULL;
    self->recipe = recipe;
    self->capacity = 1 + ahead;
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->work_came, NULL);
    pthread_cond_init(&self->work_done, NULL);
    rl_halt_workers_at_exit();
    start_workers(self, workers);
    if (reel_ok()) return self;
    rl_prefetcher_free(self);
    return NULL;
}

/* These three are called with the lock held. The job stays as it is until more are queued. */
static const job *wait_for_oldest(rl_prefetcher *self) {
    const job *oldest = job_at(self, self->taken++);
    while (!oldest->done) pthread_cond_wait(&self->work_done, &self->lock);
    return oldest;
}

static void discard_all(rl_prefetcher *self) {
    self->queued = self->started;
    while (self->taken < self->started) rl_drop(wait_for_oldest(self)->fields);
}

static void fill_queue(rl_prefetcher *self, const rl_ticket *tickets) {
    for (int64_t i = 0; self->taken + i < self->queued; i++)
        if (memcmp(&job_at(self, self->taken + i)->ticket, &tickets[i], sizeof *tickets) != 0)
            discard_all(self);
    for (; self->queued < self->taken + self->capacity; self->queued++) {
        job *added = job_at(self, self->queued);
        added->ticket = tickets[self->queued - self->taken];
        added->done = false;
        pthread_cond_signal(&self->work_came);
    }
}

reel_params rl_prefetcher_take(rl_prefetcher *self, const rl_ticket *tickets) {
    if (!reel_ok()) return rl_invalid;
    pthread_mutex_lock(&self->lock);
    fill_queue(self, tickets);
    const job *finished = wait_for_oldest(self);
    /* What comes after a failure may have failed for the same passing cause. */
    if (finished->error.status != REEL_OK) discard_all(self);
    pthread_mutex_unlock(&self->lock);
    if (finished->error.status != REEL_OK)
        reel_fail(finished->error.status, "%s", finished->error.message);
    else if (!finished->fields)
        return rl_make_fields(self->recipe, tickets);
    else
        rl_scope_hold(finished->fields);
    reel_params fields = rl_handle_of(finished->fields);
    rl_drop(finished->fields);
    return fields;
}

void rl_prefetcher_free(rl_prefetcher *self) {
    if (!self) return;
    pthread_mutex_lock(&self->lock);
    discard_all(self);
    self->closing = true;
    pthread_cond_broadcast(&self->work_came);
    pthread_mutex_unlock(&self->lock);
    for (int i = 0; i < self->threads; i++) pthread_join(self->thread[i], NULL);
    pthread_cond_destroy(&self->work_came);
    pthread_cond_destroy(&self->work_done);
    pthread_mutex_destroy(&self->lock);
    free(self);
}
