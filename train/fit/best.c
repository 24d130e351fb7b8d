/* The best validation so far, and how long ago the last gain was. */
#include "train/fit/run.h"

#include <reel/ops.h>

static reel_params weights_of(reel_module model) {
    reel_params all = reel_params_new();
    reel_params_extend(all, "parameters", reel_parameters(model));
    reel_params_extend(all, "buffers", reel_buffers(model));
    return all;
}

void rl_fit_make_best_weights(rl_fit *run) {
    run->best_weights = reel_params_new();
    reel_scope scope = reel_scope_open();
    reel_use_device(REEL_CPU);
    reel_params weights = weights_of(run->o.model);
    for (int i = 0; i < reel_params_count(weights) && reel_ok(); i++) {
        reel_tensor weight = reel_params_at(weights, i);
        reel_params_add(run->best_weights, reel_params_name(weights, i),
                        reel_zeros(reel_shape_of(weight), reel_dtype_of(weight)));
    }
    reel_scope_close(scope);
}

/* A NaN beats nothing, and anything else beats a NaN. */
static bool beats(const rl_fit *run, double value, double other, double margin) {
    if (isnan(other)) return !isnan(value);
    return run->o.maximize ? value > other + margin : value < other - margin;
}

/* Gains are measured from the last one and not from the best, so that many small ones add up. */
void rl_fit_judge(rl_fit *run) {
    rl_fit_state *at = &run->at;
    at->last = reel_metrics_value(run->o.metrics, run->o.monitor);
    bool gains = beats(run, at->last, at->last_gain, run->o.min_delta);
    at->stale = gains ? 0 : at->stale + 1;
    if (gains) at->last_gain = at->last;
    if (!beats(run, at->last, at->best, 0)) return;
    at->best = at->last;
    at->best_step = at->step;
    if (run->best_weights) reel_params_assign(run->best_weights, weights_of(run->o.model));
}

void rl_fit_restore_best(const rl_fit *run) {
    if (run->best_weights && !isnan(run->at.best))
        reel_params_assign(weights_of(run->o.model), run->best_weights);
}
