/* Finding that a run has diverged, and going back. The device notes the first step whose loss was
 * bad, so when the host gets round to looking makes no difference. */
#include "base/log.h"
#include "train/fit/run.h"

#include <inttypes.h>
#include <reel/ops.h>

/* A step that was skipped for an overflow has done no harm. */
void rl_fit_watch_loss(rl_fit *run, const reel_step_report *report) {
    if (!report->loss || !report->applied) return;
    reel_tensor first = reel_slot_get(run->first_bad_step);
    first =
        first ? reel_to_device(first, report->device) : reel_full(REEL_NO_DIMS, INFINITY, REEL_F64);
    reel_tensor sound = reel_lt(reel_abs(report->loss), reel_scalar(run->o.max_loss));
    reel_slot_set(run->first_bad_step,
                  reel_where(sound, first, reel_minimum(first, reel_integer(run->at.step))));
}

static bool has_finite_weights(reel_optim optim) {
    reel_params weights = reel_optim_params(optim);
    reel_tensor finite = NULL;
    for (int i = 0; i < reel_params_count(weights) && reel_ok(); i++) {
        reel_tensor own = reel_all(reel_isfinite(reel_params_at(weights, i)), REEL_ALL_AXES, false);
        finite = finite ? reel_logical_and(finite, own) : own;
    }
    return !finite || reel_item(finite) != 0;
}

/* Bad weights count for the next step, whose loss would have shown them. */
int64_t rl_fit_find_divergence(rl_fit *run, bool in_weights_too) {
    reel_scope scope = reel_scope_open();
    reel_no_grad();
    reel_tensor noted = reel_slot_get(run->first_bad_step);
    double first = noted ? reel_item(noted) : INFINITY;
    reel_slot_set(run->first_bad_step, NULL);
    for (int i = 0; in_weights_too && isinf(first) && i < run->optim_count; i++)
        if (!has_finite_weights(run->optims[i])) first = (double)(run->at.step + 1);
    reel_use_device(REEL_CPU);
    first = reel_item(reel_all_reduce(reel_full(REEL_NO_DIMS, first, REEL_F64), REEL_COMBINE_MIN));
    reel_scope_close(scope);
    return isfinite(first) ? (int64_t)first : 0;
}

bool rl_fit_leaves_out(const rl_fit *run, int64_t step) {
    const rl_rollbacks *past = &run->at.rollbacks;
    for (int64_t i = 0; i < past->count; i++)
        if (step == past->diverged_at[i] || step == past->diverged_at[i] - 1) return true;
    return false;
}

static bool give_up(int64_t diverged_at, const char *why) {
    reel_fail(REEL_ERROR_NUMERIC,
              "the run has diverged at step %" PRId64 ", and %s: lower the learning rate, clip the "
              "gradients, or look for NaN in the data",
              diverged_at, why);
    return false;
}

/* It saves at once, so that the count and the lower rates outlast a crash or the next rollback. */
bool rl_fit_roll_back(rl_fit *run, int64_t diverged_at) {
    rl_rollbacks past = run->at.rollbacks;
    if (past.count >= run->o.rollbacks)
        return give_up(diverged_at,
                       run->o.rollbacks ? "has used up its rollbacks" : "may not roll back");
    if (!rl_fit_load(run)) return give_up(diverged_at, "has no checkpoint to go back to");
    past.diverged_at[past.count++] = diverged_at;
    run->at.rollbacks = past;
    reel_slot_set(run->first_bad_step, NULL);
    for (int i = 0; i < run->optim_count; i++)
        reel_optim_scale_lr(run->optims[i], run->o.rollback_lr);
    rl_log(REEL_LOG_WARNING,
           "the run has diverged at step %" PRId64 ": going back to step %" PRId64
           ", with %g times the rate (rollback %" PRId64 " of %d)",
           diverged_at, run->at.step, run->o.rollback_lr, past.count, run->o.rollbacks);
    rl_fit_save(run);
    return reel_ok();
}
