/* Meetings: see world.h. */
#include "base/hash.h"
#include "dist/world.h"

#include <inttypes.h>
#include <string.h>

/* The minutes are each item's maximum over the ranks. A value and its negative give the greatest
 * and the least; a rank is counted from the last, so that the first one wins and 0 is none. */
enum { CALL, MINUS_CALL, DETAIL, MINUS_DETAIL, FAILED, LEAVING, IN_PASSING, FAULTED };
enum { SENT = FAULTED + 1, SENDER_IN_USE, VOTE, ITEMS };

typedef struct meeting {
    rl_world *world;
    rl_meeting_kind kind;
    const char *call, *detail;
    bool vote;
    int64_t minutes[ITEMS];
} meeting;

/* Kept positive. */
static int64_t hash_of(const char *text) {
    return (int64_t)(rl_hash_text(RL_HASH_START, text) >> 1);
}

static void let_go_of_early_sender(rl_world *world) {
    static const char what[] = "the buckets of an optimizer that has ended";
    rl_await(&world->cpu, what);
    if (world->gpu.transport) rl_await(&world->gpu, what);
    if (world->broken) return;
    rl_drop(world->early);
    world->early = NULL;
}

static void take_minutes(meeting *self) {
    rl_world *world = self->world;
    int64_t me = world->ranks.size - world->ranks.rank, *item = self->minutes;
    item[MINUS_CALL] = -(item[CALL] = hash_of(self->call));
    item[MINUS_DETAIL] = -(item[DETAIL] = hash_of(self->detail));
    item[FAILED] = reel_ok() ? 0 : me;
    item[LEAVING] = self->kind == RL_LEAVING ? me : 0;
    item[IN_PASSING] = self->kind == RL_IN_PASSING;
    item[FAULTED] = world->gpu_device && world->gpu_device->faults != world->gpu_faults ? me : 0;
    item[VOTE] = self->vote;
    rl_heed_notes(world);
    item[SENT] = world->early ? world->early->sent : 0;
    item[SENDER_IN_USE] = world->early && !world->early->abandoned;
    world->gathering = true;
    rl_run(&world->meetings, (rl_collective){RL_ALL_REDUCE, item, ITEMS, REEL_I64, RL_REDUCE_MAX},
           self->call);
    world->gathering = false;
    world->meetings_held++;
    if (!world->early || world->broken) return;
    world->early->catch_up(world->early, (int)item[SENT]);
    if (!item[SENDER_IN_USE]) let_go_of_early_sender(world);
}

static bool differ(const meeting *self, int item) {
    return self->minutes[item] != -self->minutes[item + 1];
}
static int rank_in(const meeting *self, int item) {
    return self->world->ranks.size - (int)self->minutes[item];
}

static void gather_reports(const meeting *self) {
    rl_world *world = self->world;
    rl_report *own = &world->reports[world->ranks.rank];
    snprintf(own->doing, sizeof own->doing, "%s%s%s", self->call, *self->detail ? " of " : "",
             self->detail);
    snprintf(own->error, sizeof own->error, "%s", reel_error_message());
    rl_run(&world->meetings, (rl_collective){RL_ALL_GATHER, world->reports, sizeof *own, REEL_U8},
           self->call);
}

static void explain(const meeting *self) {
    const rl_world *world = self->world;
    const rl_report *reports = world->reports;
    int64_t step = world->step;
    int me = world->ranks.rank, other = 0;
    while (other + 1 < world->ranks.size && strcmp(reports[other].doing, reports[me].doing) == 0)
        other++;
    if (self->minutes[FAILED])
        reel_fail(REEL_ERROR_RANKS, "%s in step %" PRId64 ": rank %d failed: %s", self->call, step,
                  rank_in(self, FAILED), reports[rank_in(self, FAILED)].error);
    else if (self->minutes[FAULTED])
        reel_fail(REEL_ERROR_RANKS,
                  "%s in step %" PRId64 ": the GPU of rank %d had a fault, and may have missed "
                  "updates: start again from a checkpoint",
                  self->call, step, rank_in(self, FAULTED));
    else
        reel_fail(REEL_ERROR_RANKS, "in step %" PRId64 ", rank %d is at %s, but rank %d at %s",
                  step, me, reports[me].doing, other, reports[other].doing);
}

/* MPI cannot cancel a bucket, and would move it if the program went on using MPI. And the launcher
 * kills all ranks when one fails, so none goes on until all have given their message. */
static void part_ways(const meeting *self) {
    rl_world *world = self->world;
    rl_await(&world->cpu, self->call);
    rl_run(&world->meetings, (rl_collective){RL_ALL_REDUCE, &(int64_t){0}, 1, REEL_I64},
           self->call);
    world->broken = true;
}

/* Returns whether to meet again, for ranks that are still on their way to this rendezvous. */
static bool deal_with_trouble(const meeting *self) {
    const int64_t *item = self->minutes;
    gather_reports(self);
    if (!self->world->broken) explain(self);
    bool catching_up = item[FAILED] && item[IN_PASSING] && !item[LEAVING];
    if (item[FAULTED] || (differ(self, CALL) && !catching_up)) part_ways(self);
    return catching_up && self->kind == RL_RENDEZVOUS && !self->world->broken;
}

static bool hold(meeting *self) {
    if (!self->world) return reel_ok();
    RL_SPAN(RL_SPAN_COLLECTIVE, "meeting");
    if (!self->world->broken) rl_check_mpi_running(self->world, self->call);
    while (!self->world->broken) {
        take_minutes(self);
        if (self->world->broken) break;
        if (!self->minutes[FAILED] && !self->minutes[FAULTED] && !differ(self, CALL) &&
            !differ(self, DETAIL))
            return true;
        if (!deal_with_trouble(self)) return false;
    }
    if (self->kind != RL_LEAVING)
        reel_fail(REEL_ERROR_RANKS, "%s: the ranks have been out of step since an earlier error",
                  self->call);
    return false;
}

bool rl_meet(rl_meeting_kind kind, const char *call, const char *detail) {
    return hold(&(meeting){rl_world_now(), kind, call, detail});
}

bool rl_vote(const char *call, bool in_favour) {
    meeting self = {rl_world_now(), RL_IN_PASSING, call, "", in_favour};
    return hold(&self) && (in_favour || self.minutes[VOTE]);
}
