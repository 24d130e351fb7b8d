/* One attempt at a step: its batches, their micro-batches, and the update. */
#include "base/clock.h"
#include "train/step/stepper.h"

#include <inttypes.h>
#include <reel/dist.h>
#include <reel/ops.h>

static void enter(rl_training_step *step, rl_step_stage stage, int64_t pass_size) {
    if (!reel_ok()) return;
    step->stage = stage;
    step->pass_size = pass_size;
}

static bool check_result(const reel_stepper_options *o, const reel_pass *pass) {
    return RL_REQUIRE(pass->loss || o->step, REEL_ERROR_ARGUMENT, "the loss function gave NULL") &&
           RL_REQUIRE(!pass->loss || reel_numel(pass->loss) == 1, REEL_ERROR_SHAPE,
                      "the loss must be one value, not %" PRId64, reel_numel(pass->loss)) &&
           RL_REQUIRE(pass->details.count >= 0, REEL_ERROR_ARGUMENT,
                      "the loss's count must be at least 0, not %" PRId64, pass->details.count);
}

static void differentiate(const reel_stepper_options *o, const reel_pass *pass) {
    if (o->amp)
        reel_amp_backward(o->amp, pass->loss, .count = pass->details.count);
    else
        reel_backward(pass->loss, .count = pass->details.count);
}

static reel_tensor share_of(reel_tensor loss, int64_t count, int64_t total) {
    if (reel_dtype_of(loss) != REEL_F64) loss = reel_cast(loss, REEL_F32);
    return reel_mul(loss, reel_scalar((double)count / (double)total));
}

/* The mean of nothing is NaN, so it is left out. */
static void count_pass(rl_training_step *step, const reel_pass *pass) {
    int64_t before = step->report.count, count = pass->details.count;
    step->report.count += count;
    step->report.samples += pass->batch.size;
    step->report.micro_batches++;
    if (!pass->loss || count == 0) return;
    reel_tensor so_far = reel_slot_get(step->stepper->loss), mean = pass->loss;
    if (so_far)
        mean = reel_materialize(reel_add(share_of(so_far, before, before + count),
                                         share_of(mean, count, before + count)));
    reel_slot_set(step->stepper->loss, mean);
}

static void finish_pass(rl_training_step *step, reel_pass *pass) {
    const reel_stepper_options *o = &step->stepper->options;
    reel_no_grad();
    reel_autocast(NULL);
    if (pass->loss) pass->loss = reel_detach(pass->loss);
    count_pass(step, pass);
    if (o->on_pass && reel_ok()) o->on_pass(o->pass_context, pass);
}

static void run_pass(rl_training_step *step, reel_batch batch) {
    const reel_stepper_options *o = &step->stepper->options;
    enter(step, RL_IN_A_PASS, batch.size);
    reel_pass pass = {step->report.micro_batches, batch, .details = {batch.size, NULL, batch.y}};
    if (o->amp) reel_autocast(o->amp);
    if (o->loss && !o->optim) reel_no_grad();
    pass.loss = (o->loss ? o->loss : o->step)(o->context, batch, &pass.details);
    if (!check_result(o, &pass)) return;
    if (o->loss && o->optim) differentiate(o, &pass);
    finish_pass(step, &pass);
}

/* Ranks run as many passes as each other, empty or not, for a batch norm that they share. */
static void run_micro_batches(rl_training_step *step, reel_batch batch) {
    int64_t parts = step->stepper->micro_batches;
    if (!rl_is_collective(step->stepper)) parts = RL_MIN(parts, batch.size);
    for (int64_t i = 0, begin = 0; i < parts && reel_ok(); i++) {
        int64_t end = begin + batch.size / parts + (i < batch.size % parts);
        reel_scope scope = reel_scope_open();
        reel_batch part = parts == 1 ? batch : reel_batch_slice(batch, begin, end);
        if (reel_ok()) run_pass(step, part);
        reel_scope_close(scope);
        begin = end;
    }
}

static void run_batch(rl_training_step *step) {
    const reel_stepper_options *o = &step->stepper->options;
    reel_scope scope = reel_scope_open();
    enter(step, RL_READING, 0);
    double start = rl_seconds_now();
    /* A shared loader moves on under an error, as it must if the others will not go back. */
    bool stays = !reel_ok() && rl_recovers(step->stepper);
    reel_batch batch =
        stays ? (reel_batch){rl_invalid, rl_invalid, 0, rl_invalid} : reel_loader_next(o->loader);
    step->report.data_wait += rl_seconds_now() - start;
    step->report.batches++;
    if (o->loss)
        run_micro_batches(step, batch);
    else if (reel_ok() || rl_is_collective(step->stepper))
        run_pass(step, batch);
    reel_scope_close(scope);
}

bool rl_wants_batch(const rl_stepper *self, int64_t taken, int64_t epoch) {
    return taken < self->options.accumulate && reel_loader_epoch(self->options.loader) == epoch;
}

static bool goes_on(const rl_stepper *self) {
    return reel_ok() || (!rl_recovers(self) && rl_is_collective(self));
}

void rl_attempt(rl_training_step *step) {
    rl_stepper *self = step->stepper;
    const reel_stepper_options *o = &self->options;
    step->report = (reel_step_report){.attempts = step->report.attempts + 1,
                                      .data_wait = step->report.data_wait,
                                      .device = reel_stepper_device(self->object.handle)};
    reel_scope scope = reel_scope_open();
    reel_use_device(step->report.device);
    int64_t epoch = reel_loader_epoch(o->loader);
    do run_batch(step);
    while (goes_on(self) && rl_wants_batch(self, step->report.batches, epoch));
    enter(step, RL_UPDATING, 0);
    if (o->loss && o->optim && o->amp)
        reel_amp_step(o->amp, o->optim);
    else if (o->loss && o->optim)
        reel_optim_step(o->optim);
    else if (o->step && rl_is_collective(self))
        reel_barrier(); /* the function may have failed on one rank after its last update */
    reel_scope_close(scope);
}
