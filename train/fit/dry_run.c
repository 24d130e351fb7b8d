/* One real step, which is then undone. */
#include "base/log.h"
#include "train/fit/run.h"

#include <reel/random.h>
#include <reel/snapshot.h>

static reel_snapshot snapshot_of(const rl_fit *run) {
    const reel_fit_options *o = &run->o;
    const reel_object objects[] = {o->model,      o->amp,           o->loader,         o->state,
                                   o->rank_state, o->train_metrics, reel_current_rng()};
    reel_snapshot snapshot = reel_snapshot_new();
    for (int i = 0; i < RL_COUNT(objects); i++)
        if (objects[i]) reel_snapshot_add(snapshot, objects[i]);
    for (int i = 0; i < run->optim_count; i++) reel_snapshot_add(snapshot, run->optims[i]);
    return snapshot;
}

/* Returns the most memory that was live. */
static size_t try_step(rl_fit *run, reel_device device) {
    reel_scope scope = reel_scope_open();
    reel_reset_peak_memory(device);
    reel_watchdog_step(run->o.watchdog, 1);
    reel_step_report report = reel_stepper_step(run->stepper);
    size_t peak = reel_memory(device, REEL_MEMORY_PEAK);
    if (report.loss && reel_ok()) run->result.loss = reel_item(report.loss);
    run->result.micro_batches = report.micro_batches;
    run->at.step = 1;
    rl_fit_watch_loss(run, &report);
    run->at.step = 0;
    reel_scope_close(scope);
    return peak;
}

static void describe(const rl_fit *run, reel_device device) {
    const reel_fit_result *found = &run->result;
    const double mib = 1 << 20;
    rl_log(REEL_LOG_INFO,
           "dry run on %s: a loss of %.4f in %d pass%s, with %.1f MiB live between steps and %.1f "
           "MiB at the peak",
           reel_device_name(device), found->loss, found->micro_batches,
           found->micro_batches == 1 ? "" : "es", (double)found->live_bytes / mib,
           (double)found->peak_bytes / mib);
}

/* Returns whether the step diverged. The snapshot copies weights and moments only when the update
 * is about to write them, once the activations are gone. So its copies are taken off the peak of
 * the update, and not that of the passes. */
static bool try_and_undo(rl_fit *run, reel_device device) {
    reel_scope scope = reel_scope_open();
    reel_snapshot before = snapshot_of(run);
    size_t peak = try_step(run, device);
    bool diverged = rl_fit_find_divergence(run, true) != 0;
    reel_snapshot_restore(before);
    size_t with_copies = reel_memory(device, REEL_MEMORY_LIVE);
    reel_scope_close(scope);
    size_t live = run->result.live_bytes = reel_memory(device, REEL_MEMORY_LIVE);
    size_t copies = RL_MIN(with_copies - RL_MIN(live, with_copies), peak);
    run->result.peak_bytes = RL_MAX(RL_MAX(run->peak_of_passes, peak - copies), live);
    return diverged;
}

/* A first step makes the optimizer's state only after its passes, so it is tried twice. */
reel_fit_end rl_fit_dry_run(rl_fit *run) {
    reel_device device = reel_stepper_device(run->stepper);
    bool diverged = false;
    for (int i = 0; i < 2 && !diverged; i++) diverged = try_and_undo(run, device);
    if (diverged) {
        reel_fail(REEL_ERROR_NUMERIC, "the dry run's step has diverged, with a loss of %g",
                  run->result.loss);
        return REEL_FIT_DIVERGED;
    }
    run->o.stop = NULL;
    if (run->o.validation) rl_fit_validate(run, 1);
    if (reel_ok()) describe(run, device);
    return REEL_FIT_DRY_RUN;
}
