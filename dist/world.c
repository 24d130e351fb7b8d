/* Joining and leaving. */
#include "base/log.h"
#include "base/options.h"
#include "base/place.h"
#include "dist/deadline.h"
#include "dist/launcher.h"

#include <sched.h>

/* MPI is the process's, so there is one. */
static rl_world world;
static atomic_bool joined;
static _Thread_local reel_world own_world; /* stale once it is left */

int reel_world_size(void) { return rl_this_process.among_others ? world.ranks.size : 1; }
int reel_world_rank(void) { return rl_this_process.rank; }
int reel_local_rank(void) { return rl_this_process.local_rank; }

static void share(void *bytes, size_t count) {
    static const char what[] = "sharing the GPUs' address";
    if (rl_meet(RL_IN_PASSING, what, ""))
        rl_run(&world.meetings, (rl_collective){RL_BROADCAST, bytes, (int64_t)count, REEL_U8},
               what);
}

static void give_up(const char *what, const char *why) { rl_give_up(&world, what, why); }

typedef struct seat {
    int host, threads;
    cpu_set_t cores;
} seat;

static int threads_for(const seat *seats, const seat *own) {
    int sharers = 0;
    for (const seat *other = seats; other < seats + world.ranks.size; other++) {
        cpu_set_t common;
        CPU_AND(&common, &own->cores, &other->cores);
        sharers += other == own || (other->host == own->host && CPU_COUNT(&common) > 0);
    }
    return RL_MAX(own->threads / sharers, 1);
}

/* Ranks that may run on the same cores divide them. All then take the least share, since a sum's
 * bits can depend on the count, and the ranks' weights must stay the same. */
static void divide_threads(void) {
    static const char what[] = "dividing the cores";
    seat *seats = rl_calloc((size_t)world.ranks.size, sizeof *seats);
    if (rl_meet(RL_IN_PASSING, what, "") && seats) {
        seat *own = &seats[world.ranks.rank];
        *own = (seat){world.mpi.host, world.threads_before};
        if (sched_getaffinity(0, sizeof own->cores, &own->cores) != 0) CPU_SET(0, &own->cores);
        rl_run(&world.meetings, (rl_collective){RL_ALL_GATHER, seats, sizeof *seats, REEL_U8},
               what);
        int threads = world.threads_before;
        for (int rank = 0; rank < world.ranks.size; rank++)
            threads = RL_MIN(threads, threads_for(seats, &seats[rank]));
        if (!getenv("OMP_NUM_THREADS")) reel_set_threads(threads);
    }
    free(seats);
}

/* A broken world is not finalised: that could wait for ever, and the launcher should see a failure.
 */
static void close_transports(void) {
    rl_alarm alarm;
    rl_set_alarm(&alarm, &world, "ending MPI");
    rl_channel *channels[] = {&world.gpu, &world.cpu, &world.meetings};
    for (int i = 0; i < RL_COUNT(channels); i++)
        if (channels[i]->transport)
            channels[i]->transport->close(channels[i]->transport, world.broken);
    if (!world.broken) world.mpi.close();
    rl_clear_alarm(&alarm);
}

static void leave(void *membership) {
    (void)membership;
    if (world.reports && !rl_world_now()) {
        reel_fail(REEL_ERROR_RANKS, "the thread that joined a world must be the last to release "
                                    "it: this one cannot be left");
        return;
    }
    if (rl_world_now()) {
        rl_meet(RL_LEAVING, "the end of its work", "");
        rl_stashed_error before;
        rl_stash_error(&before);
        close_transports();
        reel_set_threads(world.threads_before);
        rl_restore_error(&before);
        rl_other_ranks = NULL;
        rl_drop(world.early);
        free(world.reports);
    }
    rl_this_process.among_others = false;
    rl_this_process.rank = rl_this_process.local_rank = 0;
    joined = false;
}

static void enter(void) {
    world.reports = rl_calloc((size_t)world.mpi.size, sizeof *world.reports);
    if (!world.reports) return;
    world.ranks =
        (rl_ranks){world.mpi.rank, world.mpi.size, rl_sum_numbers, rl_max_numbers, rl_sum_tensor};
    /* A GPU's transport cannot tell which rank is missing, so it leaves time for a roll call. */
    world.link = (rl_link){world.mpi.rank, world.mpi.size,
                           world.timeout + 2 * RL_ROLL_CALL_SECONDS + 1, share, give_up};
    world.meetings.transport = world.mpi.meetings;
    world.cpu.transport = world.mpi.tensors;
    world.threads_before = reel_threads();
    rl_this_process.rank = world.mpi.rank;
    rl_this_process.local_rank = world.mpi.local_rank;
    rl_this_process.among_others = world.mpi.size > 1;
    rl_other_ranks = &world.ranks;
    divide_threads();
}

static double read_timeout(double given) {
    const char *text = getenv("REEL_TIMEOUT");
    char *end = NULL;
    double seconds = text && *text ? strtod(text, &end) : given;
    if (end && (*end || !(seconds > 0)))
        reel_fail(REEL_ERROR_ARGUMENT,
                  "REEL_TIMEOUT must be a number of seconds above 0, not \"%s\"", text);
    RL_REQUIRE(given > 0, REEL_ERROR_ARGUMENT, "the timeout must be above 0 seconds, not %g",
               given);
    return seconds;
}

static reel_world join_again(const void *communicator) {
    rl_object *membership = reel_is_live(own_world) ? rl_lookup(own_world, NULL) : NULL;
    /* A process that was alone has had no need of MPI so far. */
    if (membership && communicator && !rl_world_now() && rl_open_mpi(&world, communicator)) enter();
    bool is_same = !rl_world_now() || (rl_check_mpi_running(&world, "join_world") &&
                                       world.mpi.is_congruent(communicator));
    if (RL_REQUIRE(membership && is_same, REEL_ERROR_ARGUMENT,
                   "this process has joined a world already, %s",
                   membership ? "of other ranks" : "on another thread or with an error"))
        rl_scope_hold(membership);
    return rl_handle_of(membership);
}

reel_world reel_join_world_with(const reel_world_options *options) {
    static const rl_class membership_class = {"world", leave};
    RL_READ_OPTIONS(reel_world_options, chosen, REEL_WORLD_DEFAULTS_, options);
    double timeout = read_timeout(chosen.timeout);
    if (!reel_ok()) return rl_invalid;
    if (atomic_exchange(&joined, true)) return join_again(chosen.communicator);
    world = (rl_world){.timeout = timeout, .number = world.number + 1};
    rl_object *made = rl_object_new(&membership_class, sizeof(rl_object));
    if (!made)
        joined = false;
    else if (rl_open_mpi(&world, chosen.communicator))
        enter();
    return own_world = rl_handle_of(made);
}

void rl_warn_if_unjoined(const char *call) {
    static atomic_bool warned;
    if (!joined && rl_launched_tasks() > 1 && !atomic_exchange(&warned, true))
        rl_log(REEL_LOG_WARNING,
               "%s: this is one of %ld launched tasks, but it has joined no world, so it trains "
               "alone: call reel_join_world first",
               call, rl_launched_tasks());
}

RL_DEFINE_DEFAULTS(reel_world_defaults, reel_world_options, REEL_WORLD_DEFAULTS_)
