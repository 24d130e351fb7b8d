/* The words and choices that all formats of a report share. */
#include "base/shape.h"
#include "diff/compare/precision.h"
#include "diff/report/report.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

const char *rl_diff_phase_name(reel_diff_phase phase) { return rl_phase_name((rl_phase)phase); }

const char *rl_diff_mode_name(reel_diff_mode mode) {
    static const char *const names[] = {"elements", "mean", "abs-mean"};
    return names[mode];
}

const char *rl_diff_path_shown(const char *path) { return *path ? path : "(model)"; }

static const char *plural(int64_t count) { return count == 1 ? "" : "s"; }

rl_diff_firsts rl_diff_firsts_of(const rl_diff *diff) {
    rl_diff_firsts firsts = {.of_all = rl_diff_first_finding(diff, REEL_DIFF_ANY_PHASE)};
    for (int phase = 0; phase < RL_DIFF_PHASES; phase++)
        firsts.of[phase] = rl_diff_first_finding(diff, (reel_diff_phase)phase);
    return firsts;
}

rl_diff_view rl_diff_view_of(const rl_diff_firsts *firsts, const rl_diff_module *module,
                             int phase) {
    const rl_diff_cell *cell = &module->cells[phase];
    int64_t last = firsts->of_all ? firsts->of_all->divergence.step : INT64_MAX;
    rl_diff_view view = {-1, cell->first && cell->first->divergence.step <= last};
    view.is_first = view.has_diverged && cell->first == firsts->of[phase];
    for (int step = 0; step < cell->error_by_step.count && step <= last; step++)
        view.error = fmax(view.error, cell->error_by_step.items[step]);
    return view;
}

const char *rl_diff_steps_in_view(const rl_diff *diff, char text[static 40]) {
    const rl_diff_finding *first = rl_diff_first_finding(diff, REEL_DIFF_ANY_PHASE);
    if (!first || first->divergence.step + 1 >= diff->steps) return "";
    snprintf(text, 40, " up to step %" PRId64, first->divergence.step);
    return text;
}

char *rl_diff_verdict(const rl_diff *diff) {
    static const char *const when[] = {"", "in the forward pass", "in the backward pass",
                                       "in the update"};
    const rl_diff_finding *first = rl_diff_first_finding(diff, REEL_DIFF_ANY_PHASE);
    int unpaired = diff->unpaired[RL_DIFF_A].list.count + diff->unpaired[RL_DIFF_B].list.count;
    if (!first) return rl_format("Equal%s", unpaired ? " in what both sides have" : "");
    if (!diff->is_of_runs)
        return rl_format("Different: in %" PRId64 " entr%s", diff->diverged,
                         diff->diverged == 1 ? "y" : "ies");
    const reel_divergence *found = &first->divergence;
    if (found->phase == REEL_DIFF_START)
        return rl_format("Different: the runs are not given the same %s",
                         first->is_from_outside ? "inputs" : "initial weights or state");
    if (first->is_from_outside) return rl_format("Different: first in the gradient of the loss");
    return rl_format("Different: first %s, at %s", when[found->phase],
                     rl_diff_path_shown(found->module));
}

static void write_tolerance(const rl_diff *diff, char *text, size_t size) {
    const reel_diff_options *o = &diff->options;
    rl_diff_precision format = rl_diff_precision_of(diff->precision);
    const char *name = reel_dtype_name(diff->precision);
    if (o->rtol != REEL_DIFF_AUTO)
        snprintf(text, size, "with rtol %g", o->rtol);
    else if (!diff->precision)
        snprintf(text, size, "%s", o->atol > 0 ? "with rtol 0" : "exactly");
    else if (diff->is_of_runs)
        snprintf(text, size, "at %s precision (rtol %g forward, %g for gradients)", name,
                 format.value_rtol, format.gradient_rtol);
    else
        snprintf(text, size, "at %s precision (rtol %g)", name, format.value_rtol);
    if (o->atol > 0) snprintf(text + strlen(text), size - strlen(text), " and atol %g", o->atol);
}

char *rl_diff_extent(const rl_diff *diff) {
    static const char *const how[] = {"element by element", "by their means",
                                      "by their absolute means"};
    char tolerance[128], steps[64] = "", ranks[32] = "";
    write_tolerance(diff, tolerance, sizeof tolerance);
    if (diff->ranks > 1) snprintf(ranks, sizeof ranks, " on %d ranks", diff->ranks);
    if (diff->is_of_runs)
        snprintf(steps, sizeof steps, " of %" PRId64 " step%s", diff->steps, plural(diff->steps));
    return rl_format("Compared %" PRId64 " tensor%s%s%s %s, %s.", diff->compared,
                     plural(diff->compared), steps, ranks, how[diff->options.mode], tolerance);
}

char *rl_diff_whereabouts(const rl_diff *diff, const rl_diff_finding *finding) {
    const reel_divergence *found = &finding->divergence;
    const char *kind = finding->module->kind;
    char rank[32] = "";
    if (diff->ranks > 1 || found->rank) snprintf(rank, sizeof rank, ", rank %d", found->rank);
    return rl_format("%s%s%s%s, step %" PRId64 "%s", rl_diff_path_shown(found->module),
                     kind ? " (" : "", kind ? kind : "", kind ? ")" : "", found->step, rank);
}

/* Enough to tell the two apart. */
static int digits_for(const reel_divergence *found) {
    double size = fmax(fabs(found->a), fabs(found->b));
    if (!isfinite(size / found->error)) return 6;
    return (int)fmin(fmax(ceil(log10(size / found->error)) + 2, 6), 17);
}

static char *explain_values(const rl_diff *diff, const reel_divergence *found) {
    char values[96], size[64] = "";
    snprintf(values, sizeof values, "%.*g in A and %.*g in B", digits_for(found),
             isnan(found->a) ? NAN : found->a, digits_for(found), isnan(found->b) ? NAN : found->b);
    if (found->cause == REEL_CAUSE_VALUES)
        snprintf(size, sizeof size,
                 found->allowed > 0 ? ", off by %.3g where %.3g is allowed" : ", off by %.3g",
                 found->error, found->allowed);
    if (found->shape.rank == 0) return rl_format("%s%s", values, size);
    if (found->index.rank == 0)
        return rl_format("the %smean is %s%s",
                         diff->options.mode == REEL_DIFF_MEAN ? "" : "absolute ", values, size);
    char relative[48] = "";
    if (found->cause == REEL_CAUSE_VALUES && isfinite(found->relative_error))
        snprintf(relative, sizeof relative, " (relative error %.2g)", found->relative_error);
    return rl_format("%" PRId64 " of %" PRId64 " elements differ%s%s; worst at %s of %s: %s%s",
                     found->count, rl_numel(&found->shape), found->count == 1 ? "s" : "", relative,
                     RL_SHAPE_TEXT(found->index), RL_SHAPE_TEXT(found->shape), values, size);
}

char *rl_diff_explanation(const rl_diff *diff, const rl_diff_finding *finding) {
    const reel_divergence *found = &finding->divergence;
    switch (found->cause) {
    case REEL_CAUSE_ONLY_IN_A: return rl_format("only in A");
    case REEL_CAUSE_ONLY_IN_B: return rl_format("only in B");
    case REEL_CAUSE_SHAPE:
        return rl_format("the shape is %s in A and %s in B", RL_SHAPE_TEXT(found->shape),
                         RL_SHAPE_TEXT(found->shape_in_b));
    case REEL_CAUSE_DTYPE:
        return rl_format("equal values, but %s in A and %s in B",
                         reel_dtype_name(finding->dtypes[RL_DIFF_A]),
                         reel_dtype_name(finding->dtypes[RL_DIFF_B]));
    default: return explain_values(diff, found);
    }
}
