/* What a run's checkpoint holds, and when it is written. */
#include "train/fit/run.h"

#include <inttypes.h>

static void list_state(void *context, reel_visitor *visitor) {
    rl_fit_state *at = context;
    reel_visit_i64(visitor, "step", &at->step);
    reel_visit_i64(visitor, "epoch", &at->epoch);
    reel_visit_i64(visitor, "validated_step", &at->validated_step);
    reel_visit_i64(visitor, "closed_epoch", &at->closed_epoch);
    reel_visit_f64(visitor, "last", &at->last);
    reel_visit_f64(visitor, "best", &at->best);
    reel_visit_i64(visitor, "best_step", &at->best_step);
    reel_visit_f64(visitor, "last_gain", &at->last_gain);
    reel_visit_i64(visitor, "stale", &at->stale);
    reel_visit_i64(visitor, "ranks", &at->ranks);
    reel_visit_i64(visitor, "rollbacks", &at->rollbacks.count);
    reel_visit_tensor(
        visitor, "diverged_at",
        reel_wrap(at->rollbacks.diverged_at, REEL_SHAPE(REEL_MAX_ROLLBACKS), REEL_I64));
}

static void add_if_given(reel_checkpoint checkpoint, const char *name, reel_object object) {
    if (object) reel_checkpoint_add(checkpoint, name, object);
}

void rl_fit_make_checkpoint(rl_fit *run) {
    const reel_fit_options *o = &run->o;
    reel_checkpoint made =
        reel_checkpoint_new(o->checkpoint, .model = o->saved_model ? o->saved_model : o->model,
                            .optim = o->optim, .amp = o->amp, .loader = o->loader, .keep = o->keep,
                            .maximize = o->maximize, .background = o->background);
    for (int i = 1; i < run->optim_count; i++) {
        char name[32];
        snprintf(name, sizeof name, "optim_%d", i);
        reel_checkpoint_add(made, name, run->optims[i]);
    }
    reel_checkpoint_add(made, "trainer", reel_stateful_new(list_state, &run->at));
    reel_checkpoint_add(made, "stepper", run->stepper);
    reel_checkpoint_add_per_rank(made, "telemetry", run->telemetry);
    add_if_given(made, REEL_CHOICE_NAME, o->choice);
    add_if_given(made, "ema", o->ema);
    add_if_given(made, "best", run->best_weights);
    add_if_given(made, "state", o->state);
    if (o->rank_state) reel_checkpoint_add_per_rank(made, "rank_state", o->rank_state);
    if (o->train_metrics) reel_checkpoint_add_per_rank(made, "train_metrics", o->train_metrics);
    run->checkpoint = made;
}

/* Returns whether there was a file. Totals of another number of ranks would count some samples
 * twice, or never. */
bool rl_fit_load(rl_fit *run) {
    rl_fit_state *at = &run->at;
    reel_watchdog_save(run->o.watchdog);
    reel_watchdog_phase(run->o.watchdog, "loading the checkpoint");
    if (!reel_checkpoint_resume(run->checkpoint)) return false;
    RL_REQUIRE(at->step >= 0 && at->step < INT64_MAX / 2 && at->rollbacks.count >= 0 &&
                   at->rollbacks.count <= REEL_MAX_ROLLBACKS,
               REEL_ERROR_FORMAT, "%s holds an impossible run: step %" PRId64 ", rollback %" PRId64,
               run->o.checkpoint, at->step, at->rollbacks.count);
    if (at->ranks != reel_world_size() && run->o.train_metrics)
        reel_metrics_reset(run->o.train_metrics);
    at->ranks = reel_world_size();
    run->result.validated = false;
    return true;
}

static bool is_new_best(const rl_fit *run) {
    return run->o.save_best && run->at.step > 0 && run->at.best_step == run->at.step;
}

/* A run that may roll back needs a checkpoint from its start. */
bool rl_fit_save_is_due(const rl_fit *run) {
    const reel_fit_options *o = &run->o;
    if (!run->checkpoint || !run->unsaved) return false;
    if (run->at.step == 0) return o->rollbacks > 0;
    return is_new_best(run) || (o->save_steps > 0 && run->at.step % o->save_steps == 0) ||
           (o->save_minutes > 0 &&
            reel_any_rank(rl_seconds_now() - run->saved_at >= 60 * o->save_minutes));
}

/* A save that fails is logged, and training goes on. */
void rl_fit_save(rl_fit *run) {
    reel_watchdog_save(run->o.watchdog);
    double score = is_new_best(run) ? run->at.best : NAN;
    run->unsaved = reel_checkpoint_save_scored(run->checkpoint, score) != REEL_OK;
    run->saved_at = rl_seconds_now();
}

/* The last save must not be blamed for an earlier one that failed in the background. */
void rl_fit_finish_saving(rl_fit *run) {
    if (!run->checkpoint) return;
    reel_watchdog_save(run->o.watchdog);
    run->unsaved |= reel_checkpoint_wait(run->checkpoint) != REEL_OK;
    if (!run->unsaved) return;
    rl_fit_save(run);
    run->result.save_failed = reel_checkpoint_wait(run->checkpoint) != REEL_OK || run->unsaved;
}

void rl_fit_save_despite_error(rl_fit *run) {
    rl_stashed_error standing;
    rl_stash_error(&standing);
    rl_fit_finish_saving(run);
    rl_restore_error(&standing);
}
