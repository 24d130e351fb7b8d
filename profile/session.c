/* The one profile that is listening: starting it, its window of steps, and stopping it. */
#include "profile/profile.h"

/* They are taken in this order, with any allocator's lock between them. Whoever changes `active` or
 * its stage holds both. */
static pthread_mutex_t control = PTHREAD_MUTEX_INITIALIZER, lock = PTHREAD_MUTEX_INITIALIZER;
static rl_profile *active;
static uint32_t last_serial;
static rl_origin next_origin = 1;

enum { SKIPPED_STEP = -1 }; /* as a span's depth */

/* NULL unless one is recording. Unlock in either case. */
static rl_profile *lock_recording(void) {
    pthread_mutex_lock(&lock);
    return active && active->stage != RL_WAITING ? active : NULL;
}

static void open_ledger(rl_device *device) {
    rl_open_ledger(lock_recording(), device);
    pthread_mutex_unlock(&lock);
}

static void close_ledger(rl_device *device) {
    rl_close_ledger(lock_recording(), device);
    pthread_mutex_unlock(&lock);
}

static void begin_recording(void) {
    pthread_mutex_lock(&lock);
    active->stage = RL_RECORDING;
    active->epoch = rl_profile_now(active);
    active->first_birth = rl_next_birth();
    pthread_mutex_unlock(&lock);
    rl_visit_allocators(open_ledger);
}

static void stop_active(void) {
    rl_profile *self = lock_recording();
    if (self) self->stage = RL_CLOSING;
    pthread_mutex_unlock(&lock);
    if (self) rl_visit_allocators(close_ledger);

    pthread_mutex_lock(&lock);
    self = active;
    active = NULL;
    rl_listening = false;
    rl_close_lanes(self);
    rl_close_timelines(self);
    if (self->stage != RL_WAITING) self->duration = rl_profile_now(self);
    self->stage = RL_STOPPED;
    next_origin += (rl_origin)self->places.count;
    pthread_mutex_unlock(&lock);
    rl_sum_rows(self);
    if (self->report) self->report(self);
}

static void count_step(rl_span_token span) {
    pthread_mutex_lock(&control);
    rl_profile *self = active && active->serial == span.profile ? active : NULL;
    if (self && self->stage == RL_WAITING) {
        if (++self->steps_skipped == self->options.skip_steps) begin_recording();
    } else if (self && span.depth != SKIPPED_STEP && ++self->steps == self->options.steps) {
        stop_active();
    }
    pthread_mutex_unlock(&control);
}

/* The hooks run in the middle of updates, which an error would cut short. So if the profile lacks
 * memory for its own notes, that is logged and does not stick. */
static void spare_the_run(bool was_ok) {
    if (was_ok && reel_error_status() == REEL_ERROR_MEMORY) reel_clear_error();
}

static rl_span_token on_begin(const rl_span_start *start) {
    bool was_ok = reel_ok();
    rl_profile *self = lock_recording();
    rl_span_token span = self ? rl_begin_span(self, start) : (rl_span_token){0};
    if (!self && active && start->kind == RL_SPAN_STEP)
        span = (rl_span_token){active->serial, SKIPPED_STEP};
    pthread_mutex_unlock(&lock);
    spare_the_run(was_ok);
    return span;
}

static void on_end(rl_span_token span) {
    bool was_ok = reel_ok();
    rl_profile *self = lock_recording();
    bool was_step = span.depth == SKIPPED_STEP ||
                    rl_end_span(self && self->serial == span.profile ? self : NULL, span);
    pthread_mutex_unlock(&lock);
    if (was_step) count_step(span);
    spare_the_run(was_ok);
}

static rl_origin origin_here(void) {
    bool was_ok = reel_ok();
    const rl_profile *self = lock_recording();
    rl_origin origin = self ? self->first_origin + (rl_origin)rl_place_here(self) : 0;
    pthread_mutex_unlock(&lock);
    spare_the_run(was_ok);
    return origin;
}

static void on_taken(rl_block *block) {
    bool was_ok = reel_ok();
    rl_profile *self = lock_recording();
    if (self) rl_note_taken(self, block);
    pthread_mutex_unlock(&lock);
    spare_the_run(was_ok);
}

static void on_given(rl_block *block) {
    bool was_ok = reel_ok();
    rl_profile *self = lock_recording();
    if (self) rl_note_given(self, block);
    pthread_mutex_unlock(&lock);
    spare_the_run(was_ok);
}

static void listen_for(rl_profile *self) {
    static const rl_span_listener listener = {on_begin, on_end, origin_here, on_taken, on_given};
    pthread_mutex_lock(&lock);
    self->stage = RL_WAITING;
    self->serial = ++last_serial;
    self->first_origin = next_origin;
    active = self;
    rl_listener = &listener;
    rl_listening = true;
    pthread_mutex_unlock(&lock);
    if (self->options.skip_steps == 0) begin_recording();
}

bool rl_profile_start(rl_profile *self) {
    self->stage = RL_STOPPED;
    if (rl_module_for(self, RL_OUTSIDE, "", NULL) == RL_NONE ||
        rl_place_for(self, (rl_call_place){RL_NONE}, "") == RL_NONE)
        return false;
    pthread_mutex_lock(&control);
    if (active && active->report) stop_active();
    bool is_free = !active;
    if (is_free) listen_for(self);
    pthread_mutex_unlock(&control);
    return RL_REQUIRE(is_free, REEL_ERROR_ARGUMENT,
                      "a profile covers all threads, and one is running: stop that one first");
}

void rl_profile_stop(rl_profile *self) {
    pthread_mutex_lock(&control);
    if (active == self) stop_active();
    pthread_mutex_unlock(&control);
}
