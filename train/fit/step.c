/* One step, and what follows every step. */
#include "train/fit/run.h"

#include <reel/profile.h>

/* What training and validation have in common. */
reel_stepper_options rl_fit_stepper_options(const rl_fit *run) {
    const reel_fit_options *o = &run->o;
    reel_stepper_options how;
    reel_stepper_defaults(&how, sizeof how);
    how.model = o->model;
    how.amp = o->amp;
    how.retries = o->retries;
    how.backoff = o->backoff;
    how.split = o->split;
    how.on_error = o->on_error;
    how.error_context = o->callback_context;
    return how;
}

void rl_fit_measure_pass(void *metrics, const reel_pass *pass) {
    if (pass->batch.size == 0) return;
    reel_metrics_update(metrics, .loss = pass->loss, .count = pass->details.count,
                        .output = pass->details.output, .target = pass->details.target,
                        .batch = pass->batch);
}

/* The user's function, between notes for the watchdog. */
static reel_tensor watched_pass(void *context, reel_batch batch, reel_loss_details *details) {
    const reel_fit_options *o = &((const rl_fit *)context)->o;
    reel_watchdog_phase(o->watchdog, o->loss ? "the loss function" : "the step function");
    reel_tensor loss = (o->loss ? o->loss : o->step)(o->context, batch, details);
    reel_watchdog_phase(o->watchdog, reel_ok() ? "backward" : "recovering, or reading data again");
    return loss;
}

static void after_pass(void *context, const reel_pass *pass) {
    rl_fit *run = context;
    reel_watchdog_phase(run->o.watchdog,
                        run->o.accumulate > 1 ? "reading data, or the update" : "the update");
    if (run->o.train_metrics) rl_fit_measure_pass(run->o.train_metrics, pass);
    if (run->o.dry_run) run->peak_of_passes = reel_memory(reel_default_device(), REEL_MEMORY_PEAK);
}

void rl_fit_make_stepper(rl_fit *run) {
    const reel_fit_options *o = &run->o;
    reel_stepper_options how = rl_fit_stepper_options(run);
    how.optim = o->optim;
    how.loader = o->loader;
    how.loss = o->loss ? watched_pass : NULL;
    how.step = o->step ? watched_pass : NULL;
    how.context = run;
    how.accumulate = o->accumulate;
    how.micro_batches = o->micro_batches;
    how.cpu_fallback = o->cpu_fallback;
    how.undo_updates = o->undo_updates;
    how.on_pass = after_pass;
    how.pass_context = run;
    run->stepper = reel_stepper_new_with(&how);
    for (int i = 1; i < run->optim_count; i++) reel_stepper_add_optim(run->stepper, run->optims[i]);
    const reel_object guarded[] = {o->state, o->rank_state, o->train_metrics};
    for (int i = 0; i < RL_COUNT(guarded); i++)
        if (guarded[i]) reel_stepper_guard(run->stepper, guarded[i]);
}

void rl_fit_call(rl_fit *run, reel_fit_callback callback, reel_fit_event event) {
    if (!callback) return;
    event.step = run->at.step;
    event.epoch = run->at.epoch;
    event.telemetry = run->telemetry;
    reel_watchdog_phase(run->o.watchdog, "a callback");
    reel_scope scope = reel_scope_open();
    if (reel_ok()) callback(run->o.callback_context, &event);
    reel_scope_close(scope);
    run->stop_asked |= reel_any_rank(event.stop);
}

static reel_step_report leave_out_step(const rl_fit *run, int64_t epoch) {
    reel_step_report report = {.dropped = true, .device = reel_stepper_device(run->stepper)};
    for (; report.batches < run->o.accumulate && reel_loader_epoch(run->o.loader) == epoch;
         report.batches++)
        reel_loader_skip(run->o.loader);
    reel_barrier();
    return report;
}

static void follow_step(rl_fit *run, const reel_step_report *report, double flops) {
    if (report->applied && run->o.ema) reel_ema_update(run->o.ema);
    rl_fit_watch_loss(run, report);
    reel_watchdog_phase(run->o.watchdog, "logging");
    reel_telemetry_step(run->telemetry, .loss = report->loss, .samples = report->samples,
                        .count = report->count, .flops = flops, .data_wait = report->data_wait);
    rl_fit_call(run, run->o.on_step, (reel_fit_event){.report = *report});
}

bool rl_fit_step(rl_fit *run) {
    int64_t epoch = reel_loader_epoch(run->o.loader);
    double flops = reel_flops();
    if (!run->has_trained) reel_watchdog_warm_up(run->o.watchdog);
    reel_watchdog_step(run->o.watchdog, run->at.step + 1);
    reel_watchdog_phase(run->o.watchdog, "reading data");
    reel_scope scope = reel_scope_open();
    reel_step_report report = rl_fit_leaves_out(run, run->at.step + 1)
                                  ? leave_out_step(run, epoch)
                                  : reel_stepper_step(run->stepper);
    bool succeeded = reel_ok();
    if (succeeded) {
        run->at.step++;
        run->at.epoch += reel_loader_epoch(run->o.loader) != epoch;
        run->has_trained |= !report.dropped;
        run->unsaved = true;
        run->result.validated = false;
        reel_use_device(report.device);
        follow_step(run, &report, reel_flops() - flops);
    }
    reel_scope_close(scope);
    return succeeded;
}
