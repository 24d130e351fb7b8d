/* Timing the user's step. Every time is the mean over the ranks, so all decide alike. */
#include "base/clock.h"
#include "base/log.h"
#include "train/choice/choice.h"

#include <math.h>
#include <reel/amp.h>
#include <reel/dist.h>
#include <reel/random.h>
#include <reel/snapshot.h>
#include <reel/tensor.h>
#include <stdio.h>

/* A setting whose every step takes this many times the best is not timed to the end. */
enum { HOPELESS = 4 };

static void check_loss(reel_tensor loss, reel_device device) {
    if (!RL_REQUIRE(loss, REEL_ERROR_ARGUMENT, "the benchmark's step must return its loss")) return;
    double value = reel_item(loss);
    reel_device ran_on = reel_device_of(loss);
    RL_REQUIRE(isfinite(value), REEL_ERROR_NUMERIC, "the loss is %g", value);
    RL_REQUIRE(ran_on.kind == device.kind && ran_on.index == device.index, REEL_ERROR_DEVICE,
               "the step ran on %s, not on %s", reel_device_name(ran_on), reel_device_name(device));
}

static double time_step(const reel_choice_options *options, reel_device device) {
    reel_scope scope = reel_scope_open();
    double start = rl_seconds_now();
    check_loss(options->step(options->context), device);
    reel_synchronize(device);
    double seconds = rl_seconds_now() - start;
    reel_scope_close(scope);
    return reel_sum_over_ranks(seconds) / reel_world_size();
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The first step may compile, so it alone never makes a setting hopeless. */
static double time_steps(const reel_choice_options *options, reel_device device, double best) {
    double *times = rl_calloc((size_t)options->timed_steps, sizeof *times), least = INFINITY;
    bool hopeless = false;
    reel_barrier();
    for (int i = -options->warmup_steps; i < options->timed_steps && reel_ok() && !hopeless; i++) {
        double seconds = time_step(options, device);
        if (i >= 0) times[i] = seconds;
        least = fmin(least, seconds);
        hopeless = i > -options->warmup_steps && least > HOPELESS * best;
    }
    double result = least;
    if (reel_ok() && !hopeless) {
        qsort(times, (size_t)options->timed_steps, sizeof *times, ascending);
        result = times[options->timed_steps / 2];
    }
    free(times);
    return result;
}

/* A failure has reached every rank by now, but some may have further collectives to fail first. If
 * the ranks are out of step for good, an error stands again. */
static void regroup(void) {
    enum { MOST_TRIES = 64 };
    for (int i = 0; i < MOST_TRIES && !reel_ok(); i++) {
        reel_clear_error();
        reel_barrier();
    }
}

static void run_trial(reel_trial *trial, const reel_choice_options *options, double best) {
    reel_scope scope = reel_scope_open();
    reel_use_device(trial->device);
    options->build(options->context, trial->precision);
    trial->seconds = time_steps(options, trial->device, best);
    reel_scope_close(scope);
    if (reel_barrier() != REEL_OK) {
        char message[RL_MESSAGE_SIZE];
        snprintf(message, sizeof message, "%s", reel_error_message());
        regroup();
        trial->seconds = NAN;
        trial->problem = rl_format("%s", message);
    }
    reel_empty_cache(trial->device);
}

static void log_trial(const reel_trial *trial) {
    const char *device = reel_device_name(trial->device);
    const char *precision = reel_precision_name(trial->precision, true);
    if (trial->problem)
        rl_log(REEL_LOG_INFO, "%s in %s is passed over: %s", device, precision, trial->problem);
    else
        rl_log(REEL_LOG_INFO, "%s in %s takes %.3g ms a step", device, precision,
               1e3 * trial->seconds);
}

static void explain_no_winner(const rl_trials *trials) {
    if (trials->count == 0) {
        reel_fail(REEL_ERROR_DTYPE, "no device here supports any of the precisions to be timed");
        return;
    }
    const reel_trial *first = &trials->items[0];
    reel_fail(REEL_ERROR_DEVICE, "the step failed on every device and precision; on %s in %s: %s",
              reel_device_name(first->device), reel_precision_name(first->precision, true),
              first->problem);
}

reel_trial rl_find_fastest(const rl_candidates *candidates, const reel_choice_options *options,
                           rl_trials *trials) {
    reel_scope scope = reel_scope_open();
    reel_snapshot before = reel_snapshot_new();
    reel_snapshot_add(before, reel_current_rng());
    if (options->preserve) reel_snapshot_add(before, options->preserve);
    reel_trial best = {.seconds = INFINITY};
    for (int i = 0; i < candidates->device_count * candidates->precision_count; i++) {
        reel_trial trial = {candidates->devices[i / candidates->precision_count],
                            candidates->precisions[i % candidates->precision_count]};
        reel_support support = reel_device_support(trial.device, trial.precision);
        if (reel_any_rank(support.level == REEL_UNSUPPORTED)) continue;
        if (!reel_ok()) break;
        run_trial(&trial, options, best.seconds);
        reel_snapshot_restore(before);
        if (reel_ok()) log_trial(&trial);
        if (trial.seconds < best.seconds) best = trial;
        if (!RL_PUSH(*trials, trial)) free((void *)trial.problem);
    }
    if (reel_ok() && isinf(best.seconds)) explain_no_winner(trials);
    reel_scope_close(scope);
    return best;
}
