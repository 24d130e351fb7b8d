/* Each thread's stack of open spans. Its time and FLOPs go to the innermost one. */
#include "backend/flops.h"
#include "base/clock.h"
#include "base/place.h"
#include "profile/profile.h"

#include <unistd.h>

/* The innermost `ranges` of its `depth` spans are ranges of a GPU's tools too. Only this thread can
 * close those, which may be after the profile has stopped. */
static _Thread_local struct {
    uint32_t profile;
    int lane, depth, ranges;
    const rl_stopwatch *tool;
} thread;

int64_t rl_profile_now(const rl_profile *self) {
    return (int64_t)(1e9 * rl_seconds_now()) - self->epoch;
}

static void close_ranges(int depth) {
    for (; thread.depth > depth; thread.depth--) {
        if (thread.ranges == 0) continue;
        thread.ranges--;
        thread.tool->pop_range();
    }
}

static rl_lane *own_lane(rl_profile *self) {
    if (thread.profile != self->serial) {
        if (!RL_PUSH(self->lanes, (rl_lane){.thread_id = gettid()})) return NULL;
        close_ranges(0);
        thread.profile = self->serial;
        thread.lane = self->lanes.count - 1;
    }
    return &self->lanes.items[thread.lane];
}

static int innermost(const rl_lane *lane) {
    return lane->open.count ? lane->open.items[lane->open.count - 1].place : RL_OUTSIDE;
}

int rl_place_here(const rl_profile *self) {
    return thread.profile == self->serial ? innermost(&self->lanes.items[thread.lane]) : RL_OUTSIDE;
}

static void charge(rl_profile *self, rl_lane *lane, double flops) {
    int64_t now = rl_profile_now(self);
    if (lane->open.count > 0) {
        reel_cost *cost = &self->places.items[innermost(lane)].self;
        cost->host_seconds += 1e-9 * (double)(now - lane->charged_until);
        cost->flops += flops - lane->flops;
    }
    lane->charged_until = now;
    lane->flops = flops;
}

static rl_open_span *push(rl_profile *self, rl_lane *lane, int place) {
    if (place == RL_NONE || !RL_PUSH(lane->open, (rl_open_span){place})) return NULL;
    rl_open_span *span = &lane->open.items[lane->open.count - 1];
    span->flops_before = lane->flops;
    span->event = rl_add_event(self, (rl_trace_event){lane->charged_until, .place = place,
                                                      .track = RL_ON_LANE, .index = thread.lane});
    self->places.items[place].calls++;
    thread.depth++;
    if (self->ranges) {
        thread.tool = self->ranges;
        thread.ranges++;
        thread.tool->push_range(self->places.items[place].name);
    }
    return span;
}

static void pop(rl_profile *self, rl_lane *lane) {
    const rl_open_span *span = &lane->open.items[--lane->open.count];
    if (span->mark) rl_end_kernel(self, span);
    if (span->event == RL_NONE) return;
    rl_trace_event *event = &self->events.items[span->event];
    event->duration = lane->charged_until - event->start;
    event->value = lane->flops - span->flops_before;
}

static bool is_within(const rl_profile *self, int module, int outer) {
    while (module != outer && module != RL_OUTSIDE) module = self->modules.items[module].parent;
    return module == outer;
}

static void imply_module(rl_profile *self, rl_lane *lane, int module) {
    if (module == RL_OUTSIDE || module == self->places.items[innermost(lane)].module) return;
    const rl_profiled_module *own = &self->modules.items[module];
    imply_module(self, lane, own->parent);
    rl_call_place like = {innermost(lane), module, RL_SPAN_MODULE, REEL_PHASE_BACKWARD};
    rl_open_span *span = push(self, lane, rl_place_for(self, like, own->path));
    if (span) span->is_implied = true;
}

/* Backward calls no module, so it is shown inside those in which each op ran. */
static void return_to(rl_profile *self, rl_lane *lane, rl_origin origin) {
    int module = self->places.items[rl_place_of_origin(self, origin)].module;
    while (lane->open.count > 0 && lane->open.items[lane->open.count - 1].is_implied &&
           !is_within(self, module, self->places.items[innermost(lane)].module))
        pop(self, lane);
    close_ranges(lane->open.count);
    imply_module(self, lane, module);
}

rl_span_token rl_begin_span(rl_profile *self, const rl_span_start *start) {
    rl_lane *lane = own_lane(self);
    if (!lane) return (rl_span_token){0};
    if (rl_this_process.among_others) { /* the program may leave its world before the report */
        self->among_others = true;
        self->rank = rl_this_process.rank;
    }
    charge(self, lane, rl_flops);
    if (start->kind == RL_SPAN_RULE || start->kind == RL_SPAN_RECOMPUTE)
        return_to(self, lane, *start->origins);
    rl_open_span *span = push(self, lane, rl_place_of_span(self, innermost(lane), start));
    if (!span) return (rl_span_token){0};
    if (start->device && start->device->stopwatch) rl_begin_kernel(self, start->device, span);
    return (rl_span_token){self->serial, lane->open.count - 1};
}

bool rl_end_span(rl_profile *self, rl_span_token span) {
    if (thread.profile != span.profile) return false;
    bool was_step = false;
    if (self) {
        rl_lane *lane = &self->lanes.items[thread.lane];
        charge(self, lane, rl_flops);
        was_step = self->places.items[innermost(lane)].kind == RL_SPAN_STEP;
        while (lane->open.count > span.depth) pop(self, lane);
    }
    close_ranges(span.depth);
    return was_step;
}

void rl_close_lanes(rl_profile *self) {
    for (int i = 0; i < self->lanes.count; i++) {
        rl_lane *lane = &self->lanes.items[i];
        charge(self, lane, lane->flops);
        while (lane->open.count > 0) pop(self, lane);
    }
}
