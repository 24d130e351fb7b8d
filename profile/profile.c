/* The profile as an object of the program's. */
#include "profile/profile.h"

#include "backend/flops.h"
#include "base/options.h"

#include <inttypes.h>

double reel_flops(void) { return rl_flops; }

void rl_profile_free(rl_profile *self) {
    for (int i = 0; i < self->places.count; i++) free(self->places.items[i].name);
    for (int i = 0; i < self->modules.count; i++) free(self->modules.items[i].path);
    for (int i = 0; i < self->lanes.count; i++) free(self->lanes.items[i].open.items);
    for (int i = 0; i < self->ledgers.count; i++) {
        free(self->ledgers.items[i].live.items);
        rl_index_free(&self->ledgers.items[i].live_index);
    }
    for (int i = 0; i < RL_COUNT(self->rows); i++) free(self->rows[i].items);
    rl_index_free(&self->place_index);
    rl_index_free(&self->module_index);
    free(self->places.items);
    free(self->modules.items);
    free(self->lanes.items);
    free(self->timelines.items);
    free(self->ledgers.items);
    free(self->events.items);
}

static void destroy(void *object) {
    rl_profile_stop(object);
    rl_profile_free(object);
}

static const rl_class profile_class = {"profile", destroy};

static bool check_options(const reel_profile_options *o) {
    return RL_REQUIRE(o->skip_steps >= 0 && o->steps > 0, REEL_ERROR_ARGUMENT,
                      "a profile skips 0 or more steps and covers 1 or more, not %" PRId64
                      " and %" PRId64,
                      o->skip_steps, o->steps) &&
           RL_REQUIRE(o->trace_events >= 0 && o->trace_events <= RL_MOST_EVENTS,
                      REEL_ERROR_ARGUMENT, "a trace has 0 to %d events, not %" PRId64,
                      RL_MOST_EVENTS, o->trace_events);
}

reel_profile reel_profile_start_with(const reel_profile_options *options) {
    RL_READ_OPTIONS(reel_profile_options, chosen, REEL_PROFILE_DEFAULTS_, options);
    rl_profile *self = check_options(&chosen) ? rl_object_new(&profile_class, sizeof *self) : NULL;
    if (!self) return rl_invalid;
    self->options = chosen;
    rl_profile_start(self);
    return rl_handle_of(self);
}

RL_DEFINE_DEFAULTS(reel_profile_defaults, reel_profile_options, REEL_PROFILE_DEFAULTS_)

rl_profile *rl_stopped_profile(reel_profile profile) {
    rl_profile *self = rl_lookup(profile, &profile_class);
    if (self) rl_profile_stop(self);
    return self;
}

void reel_profile_stop(reel_profile profile) { rl_stopped_profile(profile); }

const reel_memory_peak *reel_profile_peak(reel_profile profile, reel_device device) {
    const rl_profile *self = rl_stopped_profile(profile);
    for (int i = 0; self && i < self->ledgers.count; i++) {
        const rl_ledger *ledger = &self->ledgers.items[i];
        if (ledger->device->id.kind == device.kind && ledger->device->id.index == device.index)
            return &ledger->peak;
    }
    return NULL;
}

/* A failure to write does not stick. */
static reel_status end_output(const rl_stashed_error *before) {
    reel_status status = reel_error_status();
    if (status == REEL_ERROR_IO) reel_clear_error();
    rl_restore_error(before);
    return status;
}

reel_status reel_profile_print(reel_profile profile, FILE *stream, int rows) {
    const rl_profile *self = rl_stopped_profile(profile);
    if (!self) return reel_error_status();
    rl_stashed_error before;
    rl_stash_error(&before);
    rl_write_tables(self, stream, rows);
    return end_output(&before);
}

reel_status reel_profile_save_trace(reel_profile profile, const char *path) {
    const rl_profile *self = rl_stopped_profile(profile);
    if (!self) return reel_error_status();
    rl_stashed_error before;
    rl_stash_error(&before);
    rl_write_trace(self, path);
    return end_output(&before);
}
