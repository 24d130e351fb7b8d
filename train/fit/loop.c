/* The order of a run's work. What is due follows from its state alone, so a resumed run first does
 * whatever an interruption left undone, and goes on as the unbroken one did. */
#include "base/log.h"
#include "train/fit/run.h"

#include <inttypes.h>

static bool is_multiple(int64_t count, int64_t interval) {
    return interval > 0 && count % interval == 0;
}

static bool is_finished(const rl_fit *run) {
    return run->at.step >= run->o.steps || run->at.epoch >= run->o.epochs;
}

static bool is_out_of_patience(const rl_fit *run) {
    return run->o.patience > 0 && run->at.stale >= run->o.patience;
}

static bool epoch_is_open(const rl_fit *run) { return run->at.closed_epoch < run->at.epoch; }

static bool validation_is_due(const rl_fit *run) {
    return run->o.validation && run->at.validated_step < run->at.step &&
           (is_finished(run) || is_multiple(run->at.step, run->o.validate_steps) ||
            (epoch_is_open(run) && is_multiple(run->at.epoch, run->o.validate_epochs)));
}

/* As "PREFIX/NAME". */
static void report_metrics(const rl_fit *run, const char *prefix, reel_metrics metrics) {
    int count = reel_ok() ? reel_metrics_count(metrics) : 0;
    reel_named_value *values = count ? rl_calloc((size_t)count, sizeof *values) : NULL;
    if (!values) return;
    for (int i = 0; i < count; i++) {
        const char *name = reel_metrics_name(metrics, i);
        values[i] =
            (reel_named_value){rl_format("%s/%s", prefix, name), reel_metrics_value(metrics, name)};
    }
    reel_telemetry_scalars(run->telemetry, values, count);
    for (int i = 0; i < count; i++) free((char *)values[i].name);
    free(values);
}

static void report_training(const rl_fit *run) {
    if (!run->o.train_metrics) return;
    reel_metrics_compute(run->o.train_metrics);
    report_metrics(run, "training", run->o.train_metrics);
    reel_metrics_reset(run->o.train_metrics);
}

static void follow_validation(rl_fit *run) {
    run->at.validated_step = run->at.step;
    run->result.validated = true;
    report_metrics(run, "validation", run->o.metrics);
    if (run->o.plateau) reel_plateau_lr_step(run->o.optim, run->at.last);
    rl_fit_call(
        run, run->o.on_validation,
        (reel_fit_event){.metrics = run->o.metrics, .improved = run->at.best_step == run->at.step});
}

/* Validates and closes the epoch, as far as is due: all of that, or none. A validation that fails
 * has done the run no harm, so that is saved. */
static void catch_up(rl_fit *run) {
    bool validates = validation_is_due(run);
    if (validates && !rl_fit_validate(run, run->o.validation_batches)) {
        if (!reel_ok()) rl_fit_save_despite_error(run);
        return;
    }
    run->unsaved = true;
    report_training(run);
    if (validates) follow_validation(run);
    if (!epoch_is_open(run)) return;
    run->at.closed_epoch = run->at.epoch;
    rl_fit_call(run, run->o.on_epoch, (reel_fit_event){0});
}

static bool is_behind(const rl_fit *run) { return validation_is_due(run) || epoch_is_open(run); }

static bool is_interrupted(const rl_fit *run) {
    return run->o.stop && reel_stop_why(run->o.stop) != REEL_STOP_NONE;
}

/* Returns false if the run goes on. */
static bool find_end(const rl_fit *run, reel_fit_end *end) {
    bool complete = !is_behind(run);
    if (complete && is_finished(run))
        *end = REEL_FIT_FINISHED;
    else if (complete && is_out_of_patience(run))
        *end = REEL_FIT_OUT_OF_PATIENCE;
    else if (run->stop_asked)
        *end = REEL_FIT_STOPPED;
    else if (is_interrupted(run))
        *end = REEL_FIT_INTERRUPTED;
    else if (run->at.step >= run->o.stop_after)
        *end = REEL_FIT_PAUSED;
    else
        return false;
    return true;
}

/* A run that may be resumed leaves its last line of telemetry to the run that ends. */
static void conclude(rl_fit *run, reel_fit_end end) {
    bool may_go_on = run->checkpoint && end != REEL_FIT_FINISHED && end != REEL_FIT_OUT_OF_PATIENCE;
    if (!may_go_on) reel_telemetry_finish(run->telemetry);
    rl_fit_finish_saving(run);
    if (!reel_ok()) return;
    if (end == REEL_FIT_OUT_OF_PATIENCE)
        rl_log(REEL_LOG_INFO, "stopped early: the best %s is still %g, from step %" PRId64,
               run->o.monitor, run->at.best, run->at.best_step);
    else if (may_go_on && !run->result.save_failed)
        rl_log(REEL_LOG_INFO, "stopped after step %" PRId64 ", to go on from %s", run->at.step,
               run->o.checkpoint);
}

/* All that comes between two steps. Returns the step at which the run has diverged, or 0. The
 * weights are looked at before a save, since one bad gradient spoils them a step before any loss.
 */
static int64_t between_steps(rl_fit *run, bool *ends, reel_fit_end *end) {
    reel_watchdog_phase(run->o.watchdog, "between steps");
    bool catches_up = !reel_stop_due(run->o.stop) && is_behind(run);
    if (catches_up || is_multiple(run->at.step, run->o.check_steps)) {
        int64_t diverged_at = rl_fit_find_divergence(run, catches_up && run->o.validation);
        if (diverged_at || !reel_ok()) return diverged_at;
    }
    if (catches_up) catch_up(run);
    *ends = find_end(run, end);
    if (!*ends && !rl_fit_save_is_due(run)) return 0;
    int64_t diverged_at = rl_fit_find_divergence(run, true);
    if (diverged_at) return diverged_at;
    if (*ends)
        conclude(run, *end);
    else
        rl_fit_save(run);
    return 0;
}

/* Whether the step failed because the loss scale gave up, or anomaly mode found a NaN. That error
 * is cleared. One that stood before the step, such as a callback's, is not the step's. */
static bool failed_by_divergence(bool began_soundly) {
    rl_stashed_error failure;
    rl_stash_error(&failure);
    bool numeric = reel_any_rank(began_soundly && failure.status == REEL_ERROR_NUMERIC);
    if (!numeric) rl_restore_error(&failure);
    return numeric;
}

reel_fit_end rl_fit_loop(rl_fit *run) {
    rl_fit_call(run, run->o.on_start, (reel_fit_event){0});
    for (;;) {
        bool ends = false;
        reel_fit_end end = REEL_FIT_FAILED;
        int64_t diverged_at = between_steps(run, &ends, &end);
        if (!diverged_at && ends) return reel_barrier() == REEL_OK ? end : REEL_FIT_FAILED;
        bool is_sound = reel_ok();
        if (!diverged_at && !rl_fit_step(run)) {
            if (!failed_by_divergence(is_sound)) return REEL_FIT_FAILED;
            diverged_at = rl_fit_find_divergence(run, false);
            if (!reel_ok()) return REEL_FIT_FAILED;
            if (!diverged_at) diverged_at = run->at.step + 1;
        }
        if (diverged_at && !rl_fit_roll_back(run, diverged_at))
            return reel_error_status() == REEL_ERROR_NUMERIC ? REEL_FIT_DIVERGED : REEL_FIT_FAILED;
    }
}
