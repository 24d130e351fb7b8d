/* What follows a failed attempt: undo it, choose a remedy, and apply that. */
#include "base/clock.h"
#include "base/log.h"
#include "train/step/stepper.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <reel/dist.h>

typedef struct recovery {
    rl_training_step *step;
    rl_stepper *stepper;
    rl_stashed_error error; /* this rank's own */
    reel_failure failure;   /* as all ranks see it */
    const char *obstacle; /* why there is no going back, or NULL; "" where the error says enough */
} recovery;

static bool is_listed(reel_params list, reel_tensor parameter) {
    for (int i = 0; i < reel_params_count(list); i++)
        if (reel_params_at(list, i) == parameter) return true;
    return false;
}

/* A step function may have used an optimizer that the stepper was not told of. */
static bool sees_all_updates(const rl_stepper *self) {
    for (int i = 0; i < reel_params_count(self->parameters); i++) {
        reel_tensor parameter = reel_params_at(self->parameters, i);
        bool is_seen = !reel_requires_grad(parameter);
        for (int j = 0; j < self->optims.count && !is_seen; j++)
            is_seen = is_listed(reel_optim_params(self->optims.items[j]), parameter);
        if (!is_seen) return false;
    }
    return self->optims.count > 0;
}

static const char *obstacle_to_undoing(const rl_training_step *step, const reel_failure *failure) {
    const reel_stepper_options *o = &step->stepper->options;
    int64_t made = rl_count_updates(step->stepper) - step->updates;
    if (made < 0) return "the GPU has missed earlier updates";
    if (made > 0 && !o->undo_updates)
        return o->step ? "it has made an update, and .undo_updates is off" : "";
    if (o->step && !failure->in_data && !sees_all_updates(step->stepper))
        return "it may have updated parameters whose optimizer the stepper lacks "
               "(reel_stepper_add_optim)";
    return NULL;
}

static void undo(recovery *self) {
    const rl_stepper *stepper = self->stepper;
    reel_slot_set(stepper->loss, NULL);
    reel_zero_grad(stepper->parameters);
    if (!self->obstacle) self->obstacle = obstacle_to_undoing(self->step, &self->failure);
    if (!self->obstacle) reel_snapshot_restore(self->step->before);
    if (!reel_ok()) self->obstacle = "its state could not be put back";
    reel_clear_error();
}

static bool may_heal(reel_status status) {
    return status == REEL_ERROR_MEMORY || status == REEL_ERROR_IO || status == REEL_ERROR_FORMAT ||
           status == REEL_ERROR_DEVICE;
}

static reel_remedy remedy_for(const rl_training_step *step, reel_status status) {
    const reel_stepper_options *o = &step->stepper->options;
    if (status == REEL_ERROR_MEMORY && o->split && step->pass_size > 1 &&
        step->stepper->micro_batches <= RL_MAX_MICRO_BATCHES / 2)
        return REEL_REMEDY_SPLIT;
    if (status == REEL_ERROR_MEMORY && o->cpu_fallback &&
        step->report.device.kind != REEL_DEVICE_CPU)
        return REEL_REMEDY_MOVE_TO_CPU;
    return may_heal(status) && step->retries < o->retries ? REEL_REMEDY_RETRY : REEL_REMEDY_GIVE_UP;
}

static double backoff_for(const rl_training_step *step) {
    const reel_stepper_options *o = &step->stepper->options;
    if (o->backoff == 0) return 0;
    return fmin(o->backoff * pow(o->backoff_factor, step->retries), o->max_backoff);
}

/* An error of the callback's own has been logged, and ends the step with the first one. */
static reel_remedy ask_callback(const recovery *self) {
    const reel_stepper_options *o = &self->stepper->options;
    if (!o->on_error || !self->step->before) return self->failure.remedy;
    reel_scope scope = reel_scope_open();
    reel_remedy answer = o->on_error(o->error_context, &self->failure);
    RL_REQUIRE(answer == self->failure.remedy || answer == REEL_REMEDY_RETRY ||
                   answer == REEL_REMEDY_SKIP_BATCH || answer == REEL_REMEDY_GIVE_UP,
               REEL_ERROR_ARGUMENT,
               "the error callback must return failure->remedy, REEL_REMEDY_RETRY, "
               "REEL_REMEDY_SKIP_BATCH or "
               "REEL_REMEDY_GIVE_UP, not %d",
               (int)answer);
    if (reel_scope_close(scope) != REEL_OK) answer = REEL_REMEDY_GIVE_UP;
    reel_clear_error();
    return answer;
}

static reel_remedy decide(recovery *self) {
    bool together = rl_is_collective(self->stepper);
    if (together) rl_agree_on_failure(&self->failure);
    if (!reel_ok()) self->obstacle = "the ranks are out of step";
    reel_clear_error();
    undo(self);
    if (self->obstacle) self->failure.remedy = REEL_REMEDY_GIVE_UP;
    reel_remedy remedy = ask_callback(self);
    if (self->obstacle) remedy = REEL_REMEDY_GIVE_UP;
    if (together) remedy = rl_agree_on_remedy(remedy);
    reel_clear_error();
    return remedy;
}

static void back_off(const recovery *self) {
    rl_log(REEL_LOG_WARNING, "attempt %d at a step failed: trying again in %g s",
           self->failure.attempt, self->failure.wait);
    self->step->retries++;
    struct timespec end = rl_timespec_at(rl_seconds_now() + self->failure.wait);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) == EINTR) continue;
}

static void split(rl_stepper *self) {
    self->micro_batches *= 2;
    rl_log(REEL_LOG_WARNING, "out of memory: each batch now runs as %" PRId64 " micro-batches",
           self->micro_batches);
}

/* A rank that fails to move takes the error into one more attempt, so that the others hear of it.
 */
static void move_to_cpu(rl_training_step *step) {
    rl_log(REEL_LOG_WARNING, "out of memory on %s: the run goes on on the CPU",
           reel_device_name(step->report.device));
    rl_fall_back(step->stepper);
    step->stepper->micro_batches = step->micro_batches = 1;
    if (!reel_ok()) step->before = NULL;
}

static void skip_batches(const recovery *self) {
    rl_log(REEL_LOG_WARNING, "a step failed, and its data is skipped");
    reel_step_report *report = &self->step->report;
    *report = (reel_step_report){.attempts = report->attempts,
                                 .dropped = true,
                                 .data_wait = report->data_wait,
                                 .device = report->device};
    reel_loader loader = self->stepper->options.loader;
    int64_t epoch = reel_loader_epoch(loader);
    while (reel_ok() && rl_wants_batch(self->stepper, report->batches, epoch)) {
        reel_loader_skip(loader);
        report->batches++;
    }
}

static void give_up(const recovery *self) {
    const rl_stashed_error *error = &self->error;
    if (self->obstacle && *self->obstacle && may_heal(self->failure.status))
        reel_fail(error->status, "the step cannot be retried, since %s: %s", self->obstacle,
                  error->message);
    else if (error->status == REEL_ERROR_MEMORY && self->step->pass_size == 1)
        reel_fail(error->status, "even one sample does not fit on %s: %s",
                  reel_device_name(self->step->report.device), error->message);
    else if (self->stepper->micro_batches > self->step->micro_batches)
        reel_fail(error->status,
                  "the step ran out of memory, and in %" PRId64 " micro-batches it failed: %s",
                  self->stepper->micro_batches, error->message);
    else if (self->failure.attempt > 1)
        reel_fail(error->status, "the step failed %d times: %s", self->failure.attempt,
                  error->message);
    else
        rl_restore_error(error);
}

bool rl_recover(rl_training_step *step) {
    recovery self = {step, step->stepper, .obstacle = step->before ? NULL : ""};
    rl_stash_error(&self.error);
    self.failure = (reel_failure){.status = self.error.status,
                                  .message = self.error.message,
                                  .rank = reel_world_rank(),
                                  .attempt = step->report.attempts,
                                  .in_data = step->stage == RL_READING,
                                  .remedy = step->before ? remedy_for(step, self.error.status)
                                                         : REEL_REMEDY_GIVE_UP,
                                  .wait = backoff_for(step)};
    reel_remedy remedy = decide(&self);
    if (self.failure.status == REEL_ERROR_MEMORY) reel_empty_cache(step->report.device);
    switch (remedy) {
    case REEL_REMEDY_RETRY: back_off(&self); return true;
    case REEL_REMEDY_SPLIT: split(step->stepper); return true;
    case REEL_REMEDY_MOVE_TO_CPU: move_to_cpu(step); return true;
    case REEL_REMEDY_SKIP_BATCH: skip_batches(&self); break;
    case REEL_REMEDY_GIVE_UP: give_up(&self); break;
    }
    step->stepper->micro_batches = step->micro_batches; /* splitting did not help */
    return false;
}
