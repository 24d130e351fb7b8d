#include "diff/compare/rounding.h"

#include "base/shape.h"

#include <float.h>
#include <math.h>
#include <reel/ops.h>
#include <string.h>

double rl_diff_size_of_terms(const rl_diff_pairs *pairs, const rl_diff_pair *pair) {
    const rl_trace_entry *own = pair->entries[RL_DIFF_A];
    bool is_sum = own->role == RL_ROLE_PARAMETER_GRAD || own->role == RL_ROLE_OPTIMIZER_STATE;
    if (!is_sum || own->shape.rank > 1) return 0;
    double largest = 0;
    for (int i = 0; i < pairs->list.count; i++) {
        const rl_diff_pair *other = &pairs->list.items[i];
        const rl_trace_entry *entry = other->entries[RL_DIFF_A];
        if (!entry || other == pair || entry->role != own->role || entry->phase != own->phase ||
            entry->pass != own->pass || strcmp(entry->module, own->module) != 0 ||
            strcmp(other->state, pair->state) != 0)
            continue;
        reel_scope scope = reel_scope_open();
        largest = fmax(largest, rl_diff_summarise(rl_diff_values(pairs, other, RL_DIFF_A)).rms);
        reel_scope_close(scope);
    }
    return largest;
}

static bool steers(const rl_diff_pair *other, const rl_diff_pair *parameter) {
    const rl_trace_entry *entry = other->entries[RL_DIFF_A];
    return other->has_passed && entry->phase != RL_START &&
           (entry->role == RL_ROLE_PARAMETER_GRAD || entry->role == RL_ROLE_OPTIMIZER_STATE) &&
           strcmp(other->path, parameter->path) == 0 &&
           rl_same_shape(&entry->shape, &parameter->entries[RL_DIFF_A]->shape);
}

reel_tensor rl_diff_doubt(const rl_diff_pairs *pairs, const rl_diff_pair *parameter) {
    reel_tensor doubt = NULL;
    for (int i = 0; i < pairs->list.count; i++) {
        const rl_diff_pair *other = &pairs->list.items[i];
        if (!steers(other, parameter)) continue;
        reel_scope scope = reel_scope_open();
        reel_tensor a = reel_cast(rl_diff_values(pairs, other, RL_DIFF_A), REEL_F64);
        reel_tensor b = reel_cast(rl_diff_values(pairs, other, RL_DIFF_B), REEL_F64);
        reel_tensor size = reel_clamp(reel_maximum(reel_abs(a), reel_abs(b)), DBL_MIN, DBL_MAX);
        reel_tensor own = reel_div(reel_abs(reel_sub(a, b)), size);
        doubt = reel_scope_return(scope, reel_materialize(doubt ? reel_maximum(doubt, own) : own));
    }
    return doubt;
}

static void add_drift(rl_diff_drift *drift, reel_tensor a, reel_tensor b) {
    if (!a || !b) return;
    reel_shape shape = reel_shape_of(a), other = reel_shape_of(b);
    if (!rl_same_shape(&shape, &other)) return;
    rl_diff_measurement found = rl_diff_measure(REEL_DIFF_ELEMENTS, a, b, (rl_diff_tolerance){0});
    if (shape.rank <= 1) {
        drift->shift = fmax(drift->shift, found.largest_error);
        return;
    }
    /* A single element moves one output, which sums a row or a column. */
    int64_t rows = RL_MAX(shape.dim[0], 1), terms = RL_MIN(rows, rl_numel(&shape) / rows);
    double of_one = found.largest_error / (rl_diff_summarise(a).rms * sqrt((double)terms));
    double relative = fmax(of_one, found.relative_error);
    if (isfinite(relative)) drift->relative = fmax(drift->relative, relative);
}

rl_diff_drift rl_diff_drift_of(const rl_diff_pairs *pairs, const char *module) {
    rl_diff_drift drift = {0};
    for (int i = 0; i < pairs->list.count; i++) {
        const rl_diff_pair *pair = &pairs->list.items[i];
        const rl_trace_entry *entry = pair->entries[RL_DIFF_A];
        if (!rl_diff_is_whole(pair) || !pair->is_chosen || entry->role != RL_ROLE_PARAMETER ||
            entry->phase != RL_UPDATE || (module && strcmp(entry->module, module) != 0))
            continue;
        reel_scope scope = reel_scope_open();
        add_drift(&drift, rl_diff_values_before(pairs, pair, RL_DIFF_A),
                  rl_diff_values_before(pairs, pair, RL_DIFF_B));
        reel_scope_close(scope);
    }
    return drift;
}
