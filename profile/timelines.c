/* A GPU's own times. Each kernel lies between two marks, which are read long after, so the host
 * still runs ahead of the device. */
#include "profile/profile.h"

#include <math.h>

static void *put_mark(rl_timeline *line) {
    void *spare =
        line->spare_marks.count ? line->spare_marks.items[--line->spare_marks.count] : NULL;
    return line->device->stopwatch->mark(line->device, spare);
}

static void retire_mark(rl_timeline *line, void *mark) {
    if (mark && !RL_PUSH(line->spare_marks, mark))
        line->device->stopwatch->discard(line->device, mark);
}

/* It waits once, so that a time on the device is known on the host's clock. */
static int timeline_for(rl_profile *self, rl_device *device) {
    for (int i = 0; i < self->timelines.count; i++)
        if (self->timelines.items[i].device == device) return i;
    rl_timeline line = {device, .ring = rl_calloc(RL_KERNELS_IN_FLIGHT, sizeof(rl_timed_kernel))};
    line.last_mark = line.ring ? put_mark(&line) : NULL;
    bool is_set = line.last_mark && device->stopwatch->has_passed(device, line.last_mark, true);
    line.last_time = (double)rl_profile_now(self);
    if (!is_set || !RL_PUSH(self->timelines, line)) {
        if (line.last_mark) device->stopwatch->discard(device, line.last_mark);
        free(line.ring);
        return RL_NONE;
    }
    /* Handlers run in reverse, and the device's runtime has by now registered its own end. */
    if (self->at_exit) atexit(self->at_exit);
    return self->timelines.count - 1;
}

/* Each time is taken from the mark before, since a device gives only a float. Where two threads'
 * kernels overlap, the time goes to the first. */
static void read_oldest(rl_profile *self, int index, bool has_passed) {
    rl_timeline *line = &self->timelines.items[index];
    rl_timed_kernel kernel = line->ring[line->read++ % RL_KERNELS_IN_FLIGHT];
    double (*between)(rl_device *, void *, void *) = line->device->stopwatch->seconds_between;
    double to_start = has_passed ? between(line->device, line->last_mark, kernel.start) : NAN,
           to_end = has_passed ? between(line->device, line->last_mark, kernel.end) : NAN;
    retire_mark(line, kernel.start);
    if (isnan(to_start) || isnan(to_end)) {
        self->kernels_untimed++;
        retire_mark(line, kernel.end);
        return;
    }
    to_start = fmax(to_start, 0);
    self->places.items[kernel.place].self.seconds += to_end - to_start;
    int64_t start = llround(line->last_time + 1e9 * to_start);
    line->last_time += 1e9 * to_end;
    rl_add_event(self, (rl_trace_event){start, llround(line->last_time) - start, 0, kernel.place,
                                        RL_ON_TIMELINE, index});
    retire_mark(line, line->last_mark);
    line->last_mark = kernel.end;
}

/* Reads all that has passed, and waits until no more than `most` are left. */
static void catch_up(rl_profile *self, int index, int64_t most) {
    const rl_timeline *line = &self->timelines.items[index];
    while (line->read < line->begun) {
        bool wait = line->begun - line->read > most;
        void *end = line->ring[line->read % RL_KERNELS_IN_FLIGHT].end;
        bool has_passed = line->device->stopwatch->has_passed(line->device, end, wait);
        if (!has_passed && !wait) return;
        read_oldest(self, index, has_passed);
    }
}

void rl_begin_kernel(rl_profile *self, rl_device *device, rl_open_span *span) {
    span->timeline = timeline_for(self, device);
    if (span->timeline != RL_NONE) span->mark = put_mark(&self->timelines.items[span->timeline]);
    self->kernels_untimed += !span->mark;
}

void rl_end_kernel(rl_profile *self, const rl_open_span *span) {
    enum { BETWEEN_READINGS = 256 };
    rl_timeline *line = &self->timelines.items[span->timeline];
    void *end = put_mark(line);
    if (!end) {
        self->kernels_untimed++;
        retire_mark(line, span->mark);
        return;
    }
    line->ring[line->begun++ % RL_KERNELS_IN_FLIGHT] =
        (rl_timed_kernel){span->mark, end, span->place};
    if (line->begun % BETWEEN_READINGS == 0)
        catch_up(self, span->timeline, RL_KERNELS_IN_FLIGHT - BETWEEN_READINGS);
}

void rl_close_timelines(rl_profile *self) {
    for (int i = 0; i < self->timelines.count; i++) {
        rl_timeline *line = &self->timelines.items[i];
        catch_up(self, i, 0);
        retire_mark(line, line->last_mark);
        for (int j = 0; j < line->spare_marks.count; j++)
            line->device->stopwatch->discard(line->device, line->spare_marks.items[j]);
        free(line->spare_marks.items);
        free(line->ring);
        *line = (rl_timeline){line->device};
    }
}
