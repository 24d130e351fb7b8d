/* Each rank has its own reasons to stop, and between two steps they pool them. */
#include "autograd/object.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/options.h"
#include "train/signals.h"

#include <reel/dist.h>

static const double share_for_saving = 1.0 / 20;

typedef struct stop {
    rl_object object;
    bool catches_signals;
    atomic_bool requested;
    reel_stop_reason agreed;
    /* When the save must begin; the last call of reel_stop_due, and the longest between two. */
    double deadline, last_call, longest_gap;
    int64_t calls;
} stop;

static void destroy_stop(void *object) {
    const stop *self = object;
    if (self->catches_signals) rl_release_signals();
}

static const rl_class stop_class = {.name = "stop", .destroy = destroy_stop};

reel_stop reel_stop_new_with(const reel_stop_options *options) {
    RL_READ_OPTIONS(reel_stop_options, chosen, REEL_STOP_DEFAULTS_, options);
    if (!RL_REQUIRE(chosen.budget_seconds > 0, REEL_ERROR_ARGUMENT,
                    "budget_seconds must be above 0, or INFINITY for none, not %g",
                    chosen.budget_seconds) ||
        !RL_REQUIRE(isfinite(chosen.save_seconds), REEL_ERROR_ARGUMENT,
                    "the stop's save_seconds must be finite, not %g", chosen.save_seconds))
        return rl_invalid;
    stop *self = rl_object_new(&stop_class, sizeof *self);
    if (!self) return rl_invalid;
    self->deadline =
        rl_seconds_now() + (chosen.save_seconds < 0 ? chosen.budget_seconds * (1 - share_for_saving)
                                                    : chosen.budget_seconds - chosen.save_seconds);
    self->catches_signals = chosen.catch_signals;
    if (chosen.catch_signals) rl_catch_signals();
    return rl_handle_of(self);
}

RL_DEFINE_DEFAULTS(reel_stop_defaults, reel_stop_options, REEL_STOP_DEFAULTS_)

static bool is_out_of_time(stop *self) {
    if (isinf(self->deadline)) return false;
    double now = rl_seconds_now();
    if (self->calls++ > 0) self->longest_gap = fmax(self->longest_gap, now - self->last_call);
    self->last_call = now;
    return now + self->longest_gap >= self->deadline;
}

static reel_stop_reason own_reason(stop *self) {
    reel_stop_reason caught = self->catches_signals ? rl_signal_caught() : REEL_STOP_NONE;
    if (caught != REEL_STOP_NONE) return caught;
    if (self->requested) return REEL_STOP_REQUEST;
    return is_out_of_time(self) ? REEL_STOP_BUDGET : REEL_STOP_NONE;
}

/* Only the first of these collectives is paid for at every step. */
static reel_stop_reason weightiest_of_all_ranks(reel_stop_reason own) {
    reel_stop_reason reason = REEL_STOP_NONE;
    while (reel_any_rank(own > reason)) reason++;
    return reel_ok() ? reason : REEL_STOP_NONE;
}

bool reel_stop_due(reel_stop handle) {
    if (!handle) return false;
    stop *self = rl_lookup(handle, &stop_class);
    if (self && self->agreed != REEL_STOP_NONE) return reel_ok();
    reel_stop_reason agreed = weightiest_of_all_ranks(self ? own_reason(self) : REEL_STOP_NONE);
    if (!self || agreed == REEL_STOP_NONE) return false;
    self->agreed = agreed;
    rl_log(REEL_LOG_INFO, "stopping for %s", reel_stop_reason_name(agreed));
    return true;
}

reel_stop_reason reel_stop_why(reel_stop handle) {
    const stop *self = handle ? rl_lookup(handle, &stop_class) : NULL;
    return self ? self->agreed : REEL_STOP_NONE;
}

const char *reel_stop_reason_name(reel_stop_reason reason) {
    static const char *const names[] = {"no reason", "the time budget", "a request",
                                        "SIGUSR1",   "SIGTERM",         "SIGINT"};
    return (unsigned)reason < RL_COUNT(names) ? names[reason] : "an unknown reason";
}

void reel_stop_request(reel_stop handle) {
    stop *self = rl_lookup(handle, &stop_class);
    if (self) self->requested = true;
}
