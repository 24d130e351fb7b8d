#include "backend/cpu/threads.h"

#include "backend/cpu/quota.h"

#include <omp.h>
#include <pthread.h>
#include <reel/device.h>

/* Waking a thread costs about as much as this many operations. */
enum { WORK_PER_THREAD = 1 << 14, MAX_THREADS = 1024 };

static _Thread_local int chosen_threads;
static int quota = MAX_THREADS;

static void read_quota(void) {
    if (!getenv("OMP_NUM_THREADS")) quota = rl_cpu_quota("", MAX_THREADS);
}

int reel_threads(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (omp_in_parallel()) return 1;
    if (chosen_threads) return chosen_threads;
    pthread_once(&once, read_quota);
    return RL_MIN(omp_get_max_threads(), quota);
}

void reel_set_threads(int count) {
    if (RL_REQUIRE(count >= 1 && count <= MAX_THREADS, REEL_ERROR_ARGUMENT,
                   "the number of threads must be from 1 to %d, not %d", MAX_THREADS, count))
        chosen_threads = count;
}

int rl_swap_threads(int choice) {
    int before = chosen_threads;
    chosen_threads = choice;
    return before;
}

int rl_parts_for(int64_t work) {
    return work < INT64_C(2) * WORK_PER_THREAD
               ? 1
               : (int)RL_MIN(work / WORK_PER_THREAD, reel_threads());
}

/* One caller at a time has a team. Another, or one inside its own OpenMP region, works alone, so
 * threads that each train a model do not each start a thread for every core. */
static pthread_mutex_t team = PTHREAD_MUTEX_INITIALIZER;

static bool wants_team(int threads) { return threads > 1 && !omp_in_parallel(); }

void rl_parallel(int parts, rl_task task, const void *job) {
    if (!wants_team(parts) || pthread_mutex_trylock(&team) != 0) {
        for (int part = 0; part < parts; part++) task(job, part, parts);
        return;
    }
    /* Always the whole team: libgomp ends and restarts threads when a team's size changes. */
#pragma omp parallel for num_threads(reel_threads()) schedule(static, 1)
    for (int part = 0; part < parts; part++) task(job, part, parts);
    pthread_mutex_unlock(&team);
}

/* A library's results may depend on its thread count, so here the caller waits for the team. */
rl_library_call rl_begin_library_call(int threads) {
    rl_library_call call = {omp_get_max_threads(), wants_team(threads)};
    if (call.has_team) pthread_mutex_lock(&team);
    omp_set_num_threads(call.has_team ? threads : 1);
    return call;
}

void rl_end_library_call(rl_library_call call) {
    omp_set_num_threads(call.threads_before);
    if (call.has_team) pthread_mutex_unlock(&team);
}
