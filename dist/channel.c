/* Starting collectives, and waiting for them under the deadline. */
#include "base/place.h"
#include "dist/deadline.h"

#include <sched.h>
#include <unistd.h>

/* Ends a call into a transport, which was made with the thread's own error set aside. */
static void after_transport(rl_world *world, const rl_stashed_error *before) {
    world->broken |= !reel_ok();
    rl_restore_error(before);
}

bool rl_check_mpi_running(rl_world *world, const char *call) {
    if (world->mpi.is_running()) return true;
    reel_fail(REEL_ERROR_RANKS,
              "%s: MPI has been finalised: close the scope of reel_join_world first", call);
    world->broken = true;
    return false;
}

void rl_start(rl_channel *channel, rl_collective collective, const char *what) {
    rl_world *world = rl_world_now();
    if (world->broken || collective.count == 0 || !rl_check_mpi_running(world, what)) return;
    RL_SPAN(RL_SPAN_COLLECTIVE, "start_collective");
    rl_stashed_error before;
    rl_stash_error(&before);
    channel->transport->start(channel->transport, &collective, what);
    channel->started++;
    after_transport(world, &before);
}

int64_t rl_finished(rl_channel *channel) {
    rl_world *world = rl_world_now();
    if (world->broken || !rl_check_mpi_running(world, "waiting for the ranks")) return 0;
    RL_SPAN(RL_SPAN_COLLECTIVE, "poll_collectives"); /* which is when MPI moves data */
    rl_stashed_error before;
    rl_stash_error(&before);
    int64_t finished = channel->transport->finished(channel->transport);
    after_transport(world, &before);
    return finished;
}

/* Yielding to a busy process costs a whole time slice, where a sleeper is woken at once. */
static void pause_between_polls(rl_world *world, bool eager) {
    static const double slow_yield_seconds = 5e-4, crowded_seconds = 0.1;
    double before = rl_seconds_now();
    if (!eager || before < world->crowded_until) {
        usleep(20);
        return;
    }
    sched_yield();
    if (rl_seconds_now() - before > slow_yield_seconds)
        world->crowded_until = before + crowded_seconds;
}

/* MPI moves data only while it is polled, so the wait begins eagerly, and then spares the core. */
static void wait_on_host(rl_world *world, rl_channel *channel, const char *what) {
    static const double eager_seconds = 0.05;
    for (double start = rl_seconds_now();
         rl_finished(channel) < channel->started && !world->broken;) {
        if (world->gathering) rl_heed_notes(world);
        double waited = rl_seconds_now() - start;
        int caller = waited > eager_seconds ? world->mpi.hear() : -1;
        if (caller >= 0 || waited > world->timeout) rl_call_the_roll(world, what, caller);
        pause_between_polls(world, waited <= eager_seconds);
    }
}

void rl_await(rl_channel *channel, const char *what) {
    rl_world *world = rl_world_now();
    if (world->broken) return;
    RL_SPAN(RL_SPAN_COLLECTIVE, "await_collectives");
    if (!channel->transport->hold_device) {
        rl_this_process.waiting_at = what;
        wait_on_host(world, channel, what);
        rl_this_process.waiting_at = NULL;
        return;
    }
    RL_SPAN(RL_SPAN_KERNEL, "wait", world->gpu_device);
    rl_stashed_error before;
    rl_stash_error(&before);
    channel->transport->hold_device(channel->transport);
    after_transport(world, &before);
}

bool rl_check_reachable(const rl_device *device) {
    const rl_device *connected = rl_world_now()->gpu_device;
    return device == rl_cpu() ||
           (RL_REQUIRE(!connected || connected == device, REEL_ERROR_DEVICE,
                       "a rank has one GPU, and this one's is %s, not %s", connected->name,
                       device->name) &&
            RL_REQUIRE(device->backend->connect, REEL_ERROR_DEVICE,
                       "%s cannot reach other ranks: this build has no NCCL", device->name));
}

rl_channel *rl_channel_for(rl_device *device) {
    rl_world *world = rl_world_now();
    if (device == rl_cpu()) return &world->cpu;
    if (world->gpu.transport) return &world->gpu;
    rl_transport *transport = device->backend->connect(device, &world->link);
    if (rl_meet(RL_RENDEZVOUS, "connecting the GPUs", "")) {
        world->gpu.transport = transport;
        world->gpu_device = device;
        world->gpu_faults = device->faults;
        return &world->gpu;
    }
    rl_stashed_error before;
    rl_stash_error(&before);
    if (transport) transport->close(transport, true);
    rl_restore_error(&before);
    return NULL;
}
