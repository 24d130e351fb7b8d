/* A validation changes nothing that training reads, so it can be left off and begun again, and how
 * often it runs makes no difference to the weights. */
#include "autograd/pin.h"
#include "train/fit/run.h"

#include <reel/random.h>
#include <reel/snapshot.h>

/* Ranks that do not share a loader may have different numbers of batches. */
static int64_t most_among_ranks(int64_t count) {
    reel_tensor own = reel_from_array(&count, REEL_NO_DIMS, REEL_I64);
    int64_t most = 0;
    reel_copy_out(reel_all_reduce(own, REEL_COMBINE_MAX), &most, REEL_I64, NULL);
    return most;
}

static reel_stepper evaluating_stepper(const rl_fit *run) {
    reel_stepper_options how = rl_fit_stepper_options(run);
    how.loader = run->o.validation;
    how.loss = run->o.validation_loss;
    how.context = run->o.context;
    how.on_pass = rl_fit_measure_pass;
    how.pass_context = run->o.metrics;
    reel_stepper stepper = reel_stepper_new_with(&how);
    reel_stepper_guard(stepper, run->o.metrics);
    return stepper;
}

/* Returns false if the run is to stop first. */
static bool add_batches(const rl_fit *run, int64_t batches) {
    reel_stepper stepper = evaluating_stepper(run);
    reel_use_device(REEL_CPU);
    int64_t rounds = most_among_ranks(batches);
    if (!reel_ok()) return true;
    reel_use_device(reel_stepper_device(stepper));
    reel_metrics_reset(run->o.metrics);
    for (int64_t i = 0; i < rounds; i++) {
        if (reel_stop_due(run->o.stop)) return false;
        if (!reel_ok()) break;
        reel_watchdog_step(run->o.watchdog, run->at.step);
        reel_watchdog_phase(run->o.watchdog, "validation");
        reel_scope scope = reel_scope_open();
        if (i < batches) reel_stepper_step(stepper);
        reel_scope_close(scope);
    }
    return true;
}

static void swap_back(reel_ema ema) {
    rl_stashed_error standing;
    rl_stash_error(&standing);
    reel_ema_swap(ema);
    if (standing.status != REEL_OK) rl_restore_error(&standing);
}

bool rl_fit_validate(rl_fit *run, int64_t most_batches) {
    const reel_fit_options *o = &run->o;
    if (run->stepper) reel_synchronize(reel_stepper_device(run->stepper));
    if (!run->has_validated) reel_watchdog_warm_up(o->watchdog);
    run->has_validated = true;
    double start = rl_seconds_now();
    reel_scope scope = reel_scope_open();
    reel_snapshot place = reel_snapshot_new();
    reel_snapshot_add(place, o->validation);
    reel_use_rng(reel_rng_new((uint64_t)reel_world_rank()));
    reel_eval_in_scope(o->model);
    bool swapped = o->ema && reel_ema_swap(o->ema) == REEL_OK;

    bool complete = add_batches(run, RL_MIN(reel_loader_batches(o->validation), most_batches)) &&
                    reel_metrics_compute(o->metrics) == REEL_OK;
    if (complete) rl_fit_judge(run);

    if (swapped) swap_back(o->ema);
    reel_snapshot_restore(place);
    reel_scope_close(scope);
    run->validation_seconds += rl_seconds_now() - start;
    return complete;
}

double reel_validate_with(const reel_fit_options *options) {
    RL_PIN(NULL);
    rl_fit run = {0};
    reel_scope scope = reel_scope_open();
    rl_fit_read_validation_options(&run, options);
    run.o.stop = NULL; /* nothing would take it up again */
    if (reel_barrier() == REEL_OK) rl_fit_validate(&run, run.o.validation_batches);
    reel_watchdog_rest(run.o.watchdog);
    return reel_scope_close(scope) == REEL_OK ? run.at.last : NAN;
}
