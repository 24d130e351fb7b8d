/* Making the parts of a run, and saying how it ended. */
#include "autograd/pin.h"
#include "base/log.h"
#include "train/fit/run.h"

#include <inttypes.h>

/* 0 if it is not known. */
static int64_t last_step(const reel_fit_options *o) {
    int64_t last = o->steps, by_epochs = 0;
    if (o->epochs != REEL_ENDLESS &&
        !__builtin_mul_overflow((reel_loader_batches(o->loader) - 1) / o->accumulate + 1, o->epochs,
                                &by_epochs))
        last = RL_MIN(last, by_epochs);
    return last == REEL_ENDLESS ? 0 : last;
}

static void share_among_ranks(const rl_fit *run) {
    for (int i = 0; reel_world_size() > 1 && i < run->optim_count; i++)
        if (reel_buckets(run->optims[i], REEL_BUCKETS) == 0)
            reel_data_parallel(run->o.model, run->optims[i]);
}

static void prepare_to_train(rl_fit *run) {
    const reel_fit_options *o = &run->o;
    run->telemetry = reel_telemetry_new(.jsonl = o->jsonl, .tensorboard = o->tensorboard,
                                        .progress = o->progress, .log_steps = o->log_steps,
                                        .steps = last_step(o), .optim = o->optim, .amp = o->amp);
    if (o->train_metrics) reel_metrics_reset(o->train_metrics);
    if (o->restore_best) rl_fit_make_best_weights(run);
    if (!o->checkpoint) return;
    rl_fit_make_checkpoint(run);
    if (rl_fit_load(run))
        rl_log(REEL_LOG_INFO, "resumed from %s at step %" PRId64, o->checkpoint, run->at.step);
    else
        run->unsaved = true;
    run->result.first_step = run->at.step;
}

static reel_fit_end train(rl_fit *run) {
    prepare_to_train(run);
    if (reel_barrier() != REEL_OK) return REEL_FIT_FAILED;
    double start = run->saved_at = rl_seconds_now();
    reel_fit_end end = rl_fit_loop(run);
    run->result.seconds = rl_seconds_now() - start - run->validation_seconds;
    if (end == REEL_FIT_FINISHED || end == REEL_FIT_OUT_OF_PATIENCE || end == REEL_FIT_STOPPED)
        rl_fit_restore_best(run);
    if (reel_ok()) run->result.loss = reel_telemetry_loss(run->telemetry);
    return end;
}

static reel_fit_end fit(rl_fit *run, const reel_fit_options *options) {
    rl_fit_read_options(run, options);
    if (reel_barrier() != REEL_OK) return REEL_FIT_FAILED;
    bool was_training = reel_is_training(run->o.model);
    if (!was_training) reel_train(run->o.model);
    share_among_ranks(run);
    rl_fit_make_stepper(run);
    run->first_bad_step = reel_slot_new();
    if (reel_barrier() != REEL_OK) return REEL_FIT_FAILED;
    reel_use_device(reel_stepper_device(run->stepper));
    if (!run->o.dry_run) return train(run);
    reel_fit_end end = rl_fit_dry_run(run);
    if (!was_training) reel_eval(run->o.model);
    return end;
}

reel_fit_result reel_fit_with(const reel_fit_options *options) {
    RL_PIN(NULL);
    rl_fit run = {.at = {.last = NAN, .best = NAN, .last_gain = NAN, .ranks = reel_world_size()},
                  .result.loss = NAN};
    reel_scope scope = reel_scope_open();
    reel_fit_end end = fit(&run, options);
    if (run.checkpoint) reel_watchdog_save(run.o.watchdog); /* its end waits for a background one */
    bool failed = reel_scope_close(scope) != REEL_OK;
    reel_watchdog_rest(run.o.watchdog);

    reel_fit_result result = run.result;
    result.end = failed && end != REEL_FIT_DIVERGED ? REEL_FIT_FAILED : end;
    result.save_failed |= end == REEL_FIT_INTERRUPTED && !run.o.checkpoint;
    result.step = run.at.step;
    result.epoch = run.at.epoch;
    result.rollbacks = (int)run.at.rollbacks.count;
    result.last = run.at.last;
    result.best = run.at.best;
    result.best_step = run.at.best_step;
    return result;
}

int reel_fit_exit_status(reel_fit_result result) {
    if (result.end == REEL_FIT_FAILED || result.end == REEL_FIT_DIVERGED || result.save_failed)
        return EXIT_FAILURE;
    return result.end == REEL_FIT_INTERRUPTED ? REEL_EXIT_REQUEUE : EXIT_SUCCESS;
}
