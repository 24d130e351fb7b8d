/* Judging one step of two runs. */
#include "autograd/scope.h"
#include "base/shape.h"
#include "diff/compare/precision.h"
#include "diff/compare/rounding.h"
#include "io/archive.h"

#include <inttypes.h>
#include <math.h>
#include <reel/ops.h>
#include <string.h>

/* How much of rtol a cancelled sum gets of its terms' size, and how much rtol grows with drift. */
static const double CANCELLED_SHARE = 0.5, DRIFT_GAIN = 8;
/* Much state is of squares, which have over twice a gradient's error. */
static const double STATE_GAIN = 3;

typedef struct judge {
    rl_diff_pairs pairs;
    rl_diff *diff;
    rl_diff_drift drift;
    bool is_shifted; /* the last output needed the drift's shift */
} judge;

/* Two tensors of one shape, how far they may differ, and what came of that. */
typedef struct trial {
    reel_tensor a, b;
    rl_diff_tolerance tolerance;
    rl_diff_measurement found;
} trial;

static bool passes(const judge *self, trial *t) {
    t->found = rl_diff_measure(self->diff->options.mode, t->a, t->b, t->tolerance);
    return t->found.cause == REEL_DIFF_NONE;
}

static reel_dtype dtype_of(const rl_diff_pair *pair) {
    return rl_diff_coarser(pair->entries[RL_DIFF_A]->dtype, pair->entries[RL_DIFF_B]->dtype);
}

/* What was given to the run has its own rounding, and what it computed has that of all before. */
static double rtol_of(judge *self, const rl_diff_pair *pair) {
    const rl_trace_entry *entry = pair->entries[RL_DIFF_A];
    rl_diff *diff = self->diff;
    reel_dtype dtype = dtype_of(pair);
    if (!reel_dtype_is_float(dtype)) return 0;
    if (diff->options.rtol != REEL_DIFF_AUTO) return diff->options.rtol;
    if (entry->phase == RL_START || (entry->role == RL_ROLE_INPUT && !*entry->module))
        return rl_diff_precision_of(dtype).value_rtol;
    rl_diff_precision format = rl_diff_precision_of(diff->precision);
    double rtol = (entry->phase == RL_FORWARD ? format.value_rtol : format.gradient_rtol) +
                  DRIFT_GAIN * self->drift.relative;
    return entry->role == RL_ROLE_OPTIMIZER_STATE ? STATE_GAIN * rtol : rtol;
}

static void try_plainly(const judge *self, trial *t, double rtol) {
    rl_diff_summary sum = rl_diff_summarise(t->a);
    bool is_real = reel_dtype_is_float(reel_dtype_of(t->a));
    t->tolerance.rtol = rtol;
    t->tolerance.floor = rtol * sum.rms + (is_real ? self->diff->options.atol : 0);
    if (passes(self, t)) self->diff->not_finite_alike += sum.not_finite > 0;
}

/* A bias that has drifted moves its module's output, and what follows until a norm or a softmax
 * takes the shift out. Running statistics see it too. */
static double shift_of(const judge *self, const rl_trace_entry *entry) {
    if (self->drift.shift == 0 || entry->phase == RL_START) return 0;
    if (entry->role == RL_ROLE_OUTPUT && !self->is_shifted)
        return rl_diff_drift_of(&self->pairs, entry->module).shift;
    bool may_carry = entry->role == RL_ROLE_OUTPUT || entry->role == RL_ROLE_BUFFER ||
                     (entry->role == RL_ROLE_INPUT && *entry->module);
    return may_carry ? self->drift.shift : 0;
}

static bool passes_with(const judge *self, trial *t, double more, int64_t *uses) {
    if (t->found.cause != REEL_DIFF_VALUES || more == 0) return false;
    t->tolerance.floor += more;
    *uses += passes(self, t);
    return t->found.cause == REEL_DIFF_NONE;
}

static void judge_values(judge *self, const rl_diff_pair *pair, trial *t) {
    const rl_trace_entry *entry = pair->entries[RL_DIFF_A];
    rl_diff_allowances *uses = &self->diff->allowances;
    try_plainly(self, t, rtol_of(self, pair));
    bool is_shifted = false;
    if (t->found.cause == REEL_DIFF_VALUES) {
        double terms = rl_diff_size_of_terms(&self->pairs, pair);
        if (passes_with(self, t, CANCELLED_SHARE * t->tolerance.rtol * terms, &uses->cancelled))
            t->found.relative_error = t->found.rms_error / terms;
        is_shifted = passes_with(self, t, shift_of(self, entry), &uses->shifted);
    }
    if (entry->role == RL_ROLE_OUTPUT || is_shifted) self->is_shifted = is_shifted;
}

/* A step may be a thousandth of a weight, so the weights alone would hide a wrong one. False if it
 * is not known what they were before. */
static bool judge_change(judge *self, const rl_diff_pair *pair, trial *t) {
    reel_tensor a = rl_diff_values_before(&self->pairs, pair, RL_DIFF_A);
    reel_tensor b = rl_diff_values_before(&self->pairs, pair, RL_DIFF_B);
    if (!a || !b || !reel_dtype_is_float(dtype_of(pair))) return false;
    double rtol = rtol_of(self, pair), epsilon = rl_diff_precision_of(dtype_of(pair)).epsilon;
    a = reel_cast(a, REEL_F64);
    t->tolerance.slack = reel_mul(reel_abs(a), reel_scalar(fmin(2 * epsilon, rtol)));
    t->a = reel_sub(reel_cast(t->a, REEL_F64), a);
    t->b = reel_sub(reel_cast(t->b, REEL_F64), reel_cast(b, REEL_F64));
    try_plainly(self, t, rtol);
    bool may_be_rounding = t->found.cause == REEL_DIFF_VALUES && rtol > 0;
    reel_tensor doubt = may_be_rounding ? rl_diff_doubt(&self->pairs, pair) : NULL;
    if (!doubt) return true;
    double step = fmax(rl_diff_summarise(t->a).largest, rl_diff_summarise(t->b).largest);
    t->tolerance.slack = reel_add(t->tolerance.slack, reel_mul(doubt, reel_scalar(2 * step)));
    if (!passes(self, t)) return true;
    self->diff->allowances.amplified++;
    t->found.relative_error = t->found.relative_beyond_slack;
    return true;
}

static bool is_new_weight(const rl_trace_entry *entry) {
    return entry->phase == RL_UPDATE && entry->role == RL_ROLE_PARAMETER;
}

/* With other inputs or other weights, the runs are not of the same thing. */
static void check_comparable(const judge *self, const rl_diff_pair *pair, const char *what) {
    const rl_trace_entry *a = pair->entries[RL_DIFF_A], *b = pair->entries[RL_DIFF_B];
    if (a->role != RL_ROLE_PARAMETER && (a->role != RL_ROLE_INPUT || *a->module)) return;
    const char *hint = pair->is_transposed ? ", and is to be transposed" : "";
    if (!pair->is_transposed && a->role == RL_ROLE_PARAMETER && a->shape.rank == 2 &&
        rl_same_shape(&b->shape, &REEL_SHAPE(a->shape.dim[1], a->shape.dim[0])))
        hint = ": name it among those to transpose";
    reel_fail(REEL_ERROR_SHAPE, "in step %" PRId64 ", %s has the shape %s in %s but %s in %s%s",
              self->pairs.sides[RL_DIFF_A].trace->step, RL_PRINTABLE(what), RL_SHAPE_TEXT(a->shape),
              self->diff->labels[RL_DIFF_A], RL_SHAPE_TEXT(b->shape), self->diff->labels[RL_DIFF_B],
              hint);
}

/* One side may have merged or split axes, as from [batch, time] to rows. */
static void judge_misshapen(judge *self, const rl_diff_pair *pair, trial *t, const char *what) {
    t->found.cause = REEL_DIFF_SHAPE;
    if (rl_diff_is_of_call(pair->entries[RL_DIFF_A]->role) &&
        reel_numel(t->a) == reel_numel(t->b)) {
        t->b = reel_reshape(t->b, reel_shape_of(t->a));
        judge_values(self, pair, t);
    }
    if (t->found.cause == REEL_DIFF_NONE) return;
    t->found = (rl_diff_measurement){REEL_DIFF_SHAPE};
    check_comparable(self, pair, what);
}

static void add_magnitudes(const judge *self, const rl_diff_pair *pair, const trial *t,
                           rl_diff_module *module) {
    const rl_trace_entry *a = pair->entries[RL_DIFF_A], *b = pair->entries[RL_DIFF_B];
    bool is_own = a->role == RL_ROLE_OUTPUT || a->role == RL_ROLE_INPUT_GRAD;
    if (!is_own && a->role != RL_ROLE_PARAMETER_GRAD) return;
    rl_diff_add_histograms(&module->cells[a->phase], (reel_tensor[]){t->a, t->b},
                           fmax(a->loss_scale, b->loss_scale), dtype_of(pair));
    if (a->role == RL_ROLE_OUTPUT && !self->diff->diverged)
        module->lone_zeros += t->found.lone_zeros;
}

static void judge_pair(judge *self, rl_diff_pair *pair, rl_diff_module *module) {
    const rl_trace_entry *entry = pair->entries[RL_DIFF_A];
    trial t = {rl_diff_values(&self->pairs, pair, RL_DIFF_A),
               rl_diff_values(&self->pairs, pair, RL_DIFF_B)};
    char *what = reel_ok() ? rl_diff_describe(pair, false) : NULL, *change = NULL;
    if (!what) return;
    reel_shape a = reel_shape_of(t.a), b = reel_shape_of(t.b);
    if (!rl_same_shape(&a, &b))
        judge_misshapen(self, pair, &t, what);
    else if (is_new_weight(entry) && judge_change(self, pair, &t))
        change = rl_format("change of %s", what);
    else
        judge_values(self, pair, &t);
    pair->has_passed = t.found.cause == REEL_DIFF_NONE;
    add_magnitudes(self, pair, &t, module);
    rl_diff_blame(&self->pairs, pair, change ? change : what, &t.found);
    free(change);
    free(what);
}

/* The new weights come in a second sweep, when it is known which gradients and state passed. */
static void sweep(judge *self, bool new_weights) {
    rl_diff *diff = self->diff;
    for (int i = 0; reel_ok() && i < self->pairs.list.count; i++) {
        rl_diff_pair *pair = &self->pairs.list.items[i];
        const rl_trace_entry *entry = rl_diff_entry_of(pair);
        for (int side = 0; entry->phase != RL_START && side < RL_DIFF_SIDES; side++)
            if (pair->entries[side])
                diff->precision = rl_diff_coarser(diff->precision, pair->entries[side]->dtype);
        if (!pair->is_chosen || !rl_diff_is_whole(pair) || is_new_weight(entry) != new_weights)
            continue;
        rl_diff_module *module = rl_diff_module_at(diff, entry->module, strlen(entry->module));
        reel_scope scope = rl_scope_enter_plain(rl_cpu());
        if (module) judge_pair(self, pair, module);
        rl_scope_leave(scope);
    }
}

/* The tree has its modules in the order in which they run. */
static void add_modules(const judge *self) {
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
static void note_skipped(const judge *self, const rl_trace *a, const rl_trace *b) {
    if (a->skipped == b->skipped) return;
    rl_diff_finding finding = {{.phase = REEL_DIFF_UPDATE,
                                .step = a->step,
                                .rank = self->pairs.rank,
                                .what = "update, which an overflow made one side skip,"}};
    while (finding.position < a->entries.count &&
           a->entries.items[finding.position].phase != RL_UPDATE)
        finding.position++;
    reel_diff_cause cause = a->skipped ? REEL_DIFF_ONLY_IN_B : REEL_DIFF_ONLY_IN_A;
    rl_diff_add_outcome(self->diff, self->diff->root, finding, &(rl_diff_measurement){cause});
}

/* Only differences that have passed so far count as drift. */
static void measure_drift(judge *self, int64_t step) {
    rl_diff *diff = self->diff;
    const rl_diff_finding *first = rl_diff_first_finding(diff, REEL_DIFF_ANY_PHASE);
    if (step == 0 || (first && first->divergence.step < step) || diff->options.rtol == 0) return;
    reel_scope scope = rl_scope_enter_plain(rl_cpu());
    self->drift = rl_diff_drift_of(&self->pairs, NULL);
    rl_scope_leave(scope);
    if (diff->options.rtol == REEL_DIFF_AUTO)
        diff->allowances.drift = fmax(diff->allowances.drift, DRIFT_GAIN * self->drift.relative);
}

void rl_diff_step(rl_diff *diff, int rank, rl_diff_side a, rl_diff_side b) {
    if (!reel_ok()) return;
    judge self = {{diff, rank, {a, b}}, diff};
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
