/* Making a stepper, what it holds, and where it runs. */
#include "train/step/stepper.h"

#include "autograd/pin.h"
#include "base/log.h"
#include "base/options.h"

#include <inttypes.h>
#include <reel/dist.h>

static void destroy(void *object) {
    rl_stepper *self = object;
    for (int i = 0; i < self->held.count; i++) rl_drop_handle(self->held.items[i]);
    free((void *)self->held.items);
    free((void *)self->optims.items);
    free((void *)self->guarded.items);
}

static void list_state(void *object, reel_visitor *visitor) {
    rl_stepper *self = object;
    self->on_cpu |= self->has_fallen_back;
    reel_visit_i64(visitor, "micro_batches", &self->micro_batches);
    reel_visit_i64(visitor, "on_cpu", &self->on_cpu);
}

const rl_class rl_stepper_class = {"stepper", destroy, list_state};

static bool check_work(const reel_stepper_options *o) {
    return RL_REQUIRE(o->loader, REEL_ERROR_ARGUMENT, "a stepper needs a .loader") &&
           RL_REQUIRE(!o->loss != !o->step, REEL_ERROR_ARGUMENT,
                      "a stepper needs either .loss or .step") &&
           RL_REQUIRE(o->accumulate >= 1 && o->accumulate <= INT32_MAX, REEL_ERROR_ARGUMENT,
                      "accumulate must be from 1 to 2^31 - 1, not %" PRId64, o->accumulate) &&
           RL_REQUIRE(o->micro_batches >= 1 && o->micro_batches <= RL_MAX_MICRO_BATCHES,
                      REEL_ERROR_ARGUMENT, "micro_batches must be from 1 to 2^30, not %" PRId64,
                      o->micro_batches) &&
           RL_REQUIRE(o->loss || (o->accumulate == 1 && o->micro_batches == 1), REEL_ERROR_ARGUMENT,
                      ".step makes its own updates, so accumulate and micro_batches must be 1") &&
           RL_REQUIRE(o->step || !o->undo_updates, REEL_ERROR_ARGUMENT,
                      "undo_updates is for .step: with .loss, a failed step makes no update");
}

static bool check_recovery(const reel_stepper_options *o) {
    return RL_REQUIRE(o->retries >= 0, REEL_ERROR_ARGUMENT, "retries must be at least 0, not %d",
                      o->retries) &&
           RL_REQUIRE(o->backoff >= 0 && o->max_backoff >= 0 && o->max_backoff <= INT32_MAX &&
                          o->backoff_factor >= 1,
                      REEL_ERROR_ARGUMENT,
                      "backoff (%g) must be at least 0, max_backoff (%g) from 0 to 2^31 - 1, and "
                      "backoff_factor (%g) at least 1",
                      o->backoff, o->max_backoff, o->backoff_factor) &&
           RL_REQUIRE(o->model || !o->cpu_fallback, REEL_ERROR_ARGUMENT,
                      "cpu_fallback moves the model, so it needs .model");
}

static bool hold(rl_stepper *self, reel_object object) {
    if (!rl_use(object, NULL) || !RL_PUSH(self->held, object)) return false;
    rl_hold_handle(object);
    return true;
}

static void add_optim(rl_stepper *self, reel_optim optim) {
    for (int i = 0; i < self->optims.count; i++)
        if (self->optims.items[i] == optim) return;
    char prefix[32];
    snprintf(prefix, sizeof prefix, "(optimizer %d)", self->optims.count);
    reel_params_extend(self->parameters, prefix, reel_optim_params(optim));
    if (hold(self, optim)) (void)RL_PUSH(self->optims, optim);
}

static void hold_members(rl_stepper *self) {
    const reel_stepper_options *o = &self->options;
    reel_scope scope = reel_scope_open();
    reel_loader_steps(o->loader);
    if (o->amp) reel_amp_skipped(o->amp);
    self->parameters = o->model ? reel_parameters(o->model) : reel_params_new();
    self->buffers = o->model ? reel_buffers(o->model) : reel_params_new();
    self->loss = reel_slot_new();
    reel_object members[] = {o->model,         o->amp,        o->loader,
                             self->parameters, self->buffers, self->loss};
    for (int i = 0; i < RL_COUNT(members); i++)
        if (members[i]) hold(self, members[i]);
    if (o->optim) add_optim(self, o->optim);
    reel_scope_close(scope);
}

reel_stepper reel_stepper_new_with(const reel_stepper_options *options) {
    RL_READ_OPTIONS(reel_stepper_options, chosen, REEL_STEPPER_DEFAULTS_, options);
    bool sound = check_work(&chosen) && check_recovery(&chosen);
    rl_stepper *self = sound ? rl_object_new(&rl_stepper_class, sizeof *self) : NULL;
    if (!self) return rl_invalid;
    self->options = chosen;
    self->options.split &= chosen.loss != NULL;
    self->micro_batches = chosen.micro_batches;
    self->device = reel_default_device();
    hold_members(self);
    return rl_handle_of(self);
}

RL_DEFINE_DEFAULTS(reel_stepper_defaults, reel_stepper_options, REEL_STEPPER_DEFAULTS_)

void reel_stepper_add_optim(reel_stepper stepper, reel_optim optim) {
    rl_stepper *self = rl_use(stepper, &rl_stepper_class);
    if (self && RL_REQUIRE(self->options.step, REEL_ERROR_ARGUMENT,
                           "only a stepper with .step can have further optimizers"))
        add_optim(self, optim);
}

/* Two that guarded each other would never be freed. */
static bool check_not_a_stepper(reel_object object) {
    const rl_object *found = rl_use(object, NULL);
    return found && RL_REQUIRE(found->class != &rl_stepper_class, REEL_ERROR_ARGUMENT,
                               "a stepper cannot guard a stepper");
}

void reel_stepper_guard(reel_stepper stepper, reel_object object) {
    RL_PIN(stepper);
    rl_stepper *self = rl_use(stepper, &rl_stepper_class);
    reel_scope scope = reel_scope_open();
    reel_snapshot_add(reel_snapshot_new(), object); /* a bad one should show now */
    reel_scope_close(scope);
    if (self && check_not_a_stepper(object) && hold(self, object))
        (void)RL_PUSH(self->guarded, object);
}

bool rl_recovers(const rl_stepper *self) {
    const reel_stepper_options *o = &self->options;
    return o->retries > 0 || o->split || o->cpu_fallback || o->on_error;
}

bool rl_is_collective(const rl_stepper *self) {
    if (reel_world_size() == 1) return false;
    for (int i = 0; i < self->optims.count; i++)
        if (reel_buckets(self->optims.items[i], REEL_BUCKETS) > 0) return true;
    return self->options.step && self->optims.count == 0;
}

int64_t rl_count_updates(const rl_stepper *self) {
    int64_t count = self->options.amp ? reel_amp_skipped(self->options.amp) : 0;
    for (int i = 0; i < self->optims.count; i++) count += reel_optim_steps(self->optims.items[i]);
    return count;
}

static reel_device device_now(const rl_stepper *self) {
    reel_params list = self->parameters;
    return reel_params_count(list) > 0 ? reel_device_of(reel_params_at(list, 0)) : self->device;
}

void rl_fall_back(rl_stepper *self) {
    reel_device left = device_now(self);
    reel_module_to_device(self->options.model, REEL_CPU);
    for (int i = 0; i < self->optims.count; i++)
        reel_optim_to_device(self->optims.items[i], REEL_CPU);
    if (self->options.amp) reel_amp_to_device(self->options.amp, REEL_CPU);
    if (!reel_ok()) return;
    self->device = REEL_CPU;
    self->has_fallen_back = true;
    reel_empty_cache(left);
}

reel_device reel_stepper_device(reel_stepper stepper) {
    rl_stepper *self = rl_use(stepper, &rl_stepper_class);
    if (!self) return reel_default_device();
    if (self->on_cpu && self->options.cpu_fallback && device_now(self).kind != REEL_DEVICE_CPU) {
        rl_log(REEL_LOG_WARNING, "the run had fallen back to the CPU, and goes on there");
        rl_fall_back(self);
    }
    return device_now(self);
}
