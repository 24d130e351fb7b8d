#include "training.h"

#include <stdlib.h>
#include <time.h>

static reel_choice choice;
static bool master_weights;
static double began_at;

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void begin_run(const flags *given) {
    began_at = seconds_now();
    reel_join_world(.timeout = given->timeout);
    if (!reel_ok()) return;
    choice = reel_choose(.device = given->device,
                         .precision = given->master_weights ? given->precision : "bf16",
                         .checkpoint = given->checkpoint);
    if (reel_error_status() == REEL_ERROR_ARGUMENT || reel_error_status() == REEL_ERROR_DEVICE)
        flags_refuse(given->program);
    master_weights = given->master_weights || reel_choice_precision(choice) != REEL_BF16;
}

reel_amp amp_for(reel_module model) {
    return reel_amp_new(.dtype = reel_choice_precision(choice), .master_weights = master_weights,
                        .model = model);
}

static void announce(reel_amp amp) {
    if (!reel_ok() || reel_world_rank() != 0) return;
    char ranks[48] = "";
    if (reel_world_size() > 1)
        snprintf(ranks, sizeof ranks, "%d ranks, the first on ", reel_world_size());
    reel_device device = reel_default_device();
    fprintf(stderr, "Training in %s on %s%s: %s\n",
            reel_precision_name(reel_amp_dtype(amp), master_weights), ranks,
            reel_device_name(device), reel_device_description(device));
}

/* With nowhere to save, a signal might as well end the process. The budget began with that. */
static reel_stop stop_for(const flags *given) {
    if (!given->checkpoint) return NULL;
    if (given->time_budget == 0) return reel_stop_new(.catch_signals = true);
    double left = fmax(given->time_budget - (seconds_now() - began_at), 1e-9);
    return reel_stop_new(.catch_signals = true, .budget_seconds = left);
}

reel_fit_result train(const flags *given, reel_fit_options how) {
    reel_data_parallel(how.model, how.optim, .shard_optimizer = given->shard_optimizer,
                       .bf16_transfer = given->bf16_transfer);
    announce(how.amp);
    reel_scope scope = reel_scope_open();
    how.choice = choice;
    how.checkpoint = given->checkpoint;
    how.save_steps = given->save_every;
    how.save_minutes = given->save_minutes;
    how.stop_after = given->stop_after;
    how.stop = stop_for(given);
    how.watchdog = given->watchdog > 0 ? reel_watchdog_new(.step_seconds = given->watchdog) : NULL;
    how.rollbacks = (int)given->rollbacks;
    how.validate_steps = given->validate_every;
    how.jsonl = given->log;
    how.tensorboard = given->tensorboard;
    how.log_steps = given->log_every;
    how.dry_run = given->dry_run;
    reel_fit_result result = reel_fit_with(&how);
    if (has_result(result) && how.validation && !result.validated)
        result.last = reel_validate_with(&how);
    reel_scope_close(scope);
    return result;
}

bool has_result(reel_fit_result result) {
    return result.end == REEL_FIT_FINISHED || result.end == REEL_FIT_PAUSED;
}

int end_run(reel_scope all, int status) {
    return reel_scope_close(all) == REEL_OK ? status : EXIT_FAILURE;
}
