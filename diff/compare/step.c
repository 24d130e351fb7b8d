/* One step of two runs. */
#include "autograd/scope.h"
#include "diff/compare/judge.h"
#include "diff/compare/precision.h"

#include <math.h>
#include <string.h>

/* The new weights come in a second sweep, when it is known which gradients and state passed. */
static void sweep(rl_diff_judge *self, bool new_weights) {
    rl_diff *diff = self->diff;
    for (int i = 0; reel_ok() && i < self->pairs.list.count; i++) {
        rl_diff_pair *pair = &self->pairs.list.items[i];
        const rl_trace_entry *entry = rl_diff_entry_of(pair);
        for (int side = 0; entry->phase != RL_START && side < RL_DIFF_SIDES; side++)
            if (pair->entries[side])
                diff->precision = rl_diff_coarser(diff->precision, pair->entries[side]->dtype);
        if (!pair->is_chosen || !rl_diff_is_whole(pair) ||
            rl_diff_is_new_weight(entry) != new_weights)
            continue;
        rl_diff_module *module = rl_diff_module_at(diff, entry->module, strlen(entry->module));
        reel_scope scope = rl_scope_enter_plain(rl_cpu());
        if (module) rl_diff_judge_pair(self, pair, module);
        rl_scope_leave(scope);
    }
}

/* The tree has its modules in the order in which they run. */
static void add_modules(const rl_diff_judge *self) {
    for (int i = 0; reel_ok() && i < self->pairs.list.count; i++) {
        const rl_diff_pair *pair = &self->pairs.list.items[i];
        const rl_trace_entry *entry = pair->entries[RL_DIFF_A];
        if (!entry || entry->phase != RL_FORWARD || !pair->is_chosen) continue;
        rl_diff_module *module =
            rl_diff_module_at(self->diff, entry->module, strlen(entry->module));
        if (module && !module->kind && *entry->kind) module->kind = rl_format("%s", entry->kind);
    }
}

/* It stands before the step's first entry of the update. */
static void note_skipped(const rl_diff_judge *self, const rl_trace *a, const rl_trace *b) {
    if (a->skipped == b->skipped) return;
    rl_diff_finding finding = {{.phase = REEL_DIFF_UPDATE,
                                .step = a->step,
                                .rank = self->pairs.rank,
                                .what = "update, which an overflow made one side skip,"}};
    while (finding.position < a->entries.count &&
           a->entries.items[finding.position].phase != RL_UPDATE)
        finding.position++;
    reel_diff_cause cause = a->skipped ? REEL_CAUSE_ONLY_IN_B : REEL_CAUSE_ONLY_IN_A;
    rl_diff_add_outcome(self->diff, self->diff->root, finding, &(rl_diff_measurement){cause});
}

/* Only differences that have passed so far count as drift. */
static void measure_drift(rl_diff_judge *self, int64_t step) {
    rl_diff *diff = self->diff;
    const rl_diff_finding *first = rl_diff_first_finding(diff, REEL_DIFF_ANY_PHASE);
    if (step == 0 || (first && first->divergence.step < step) || diff->options.rtol == 0) return;
    reel_scope scope = rl_scope_enter_plain(rl_cpu());
    self->drift = rl_diff_drift_of(&self->pairs, NULL);
    rl_scope_leave(scope);
    if (diff->options.rtol == REEL_DIFF_AUTO)
        diff->allowances.drift =
            fmax(diff->allowances.drift, RL_DIFF_DRIFT_GAIN * self->drift.relative);
}

void rl_diff_step(rl_diff *diff, int rank, rl_diff_side a, rl_diff_side b) {
    if (!reel_ok()) return;
    rl_diff_judge self = {{diff, rank, {a, b}}, diff};
    diff->is_of_runs = true;
    diff->steps = RL_MAX(diff->steps, a.trace->step + 1);
    diff->ranks += a.trace->step == 0;
    diff->precision =
        rl_diff_coarser(diff->precision, rl_diff_coarser(a.trace->precision, b.trace->precision));
    rl_diff_pair_up(&self.pairs);
    add_modules(&self);
    measure_drift(&self, a.trace->step);
    note_skipped(&self, a.trace, b.trace);
    sweep(&self, false);
    sweep(&self, true);
    rl_diff_note_unpaired(&self.pairs);
    rl_diff_pairs_free(&self.pairs);
}
