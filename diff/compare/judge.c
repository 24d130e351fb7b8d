#include "diff/compare/judge.h"

#include "base/shape.h"
#include "diff/compare/precision.h"
#include "io/printable.h"

#include <inttypes.h>
#include <math.h>
#include <reel/ops.h>

/* A sum is judged by no less than this share of the size of its terms. */
static const double CANCELLED_SHARE = 0.5;
/* Much state is of squares, which have over twice a gradient's error. */
static const double STATE_GAIN = 3;

/* Two tensors of one shape, how far they may differ, and what came of that. */
typedef struct trial {
    reel_tensor a, b;
    double rms; /* of a */
    rl_diff_tolerance tolerance;
    rl_diff_measurement found;
} trial;

static bool passes(const rl_diff_judge *self, trial *t) {
    t->found = rl_diff_measure(self->diff->options.mode, t->a, t->b, t->tolerance);
    return t->found.cause == REEL_CAUSE_NONE;
}

static reel_dtype dtype_of(const rl_diff_pair *pair) {
    return rl_diff_coarser(pair->entries[RL_DIFF_A]->dtype, pair->entries[RL_DIFF_B]->dtype);
}

/* What was given to the run has its own rounding, and what it computed has that of all before. */
static double rtol_of(rl_diff_judge *self, const rl_diff_pair *pair) {
    const rl_trace_entry *entry = pair->entries[RL_DIFF_A];
    rl_diff *diff = self->diff;
    reel_dtype dtype = dtype_of(pair);
    if (!reel_dtype_is_float(dtype)) return 0;
    if (diff->options.rtol != REEL_DIFF_AUTO) return diff->options.rtol;
    if (entry->phase == RL_START || (entry->role == RL_ROLE_INPUT && !*entry->module))
        return rl_diff_precision_of(dtype).value_rtol;
    rl_diff_precision format = rl_diff_precision_of(diff->precision);
    double rtol = (entry->phase == RL_FORWARD ? format.value_rtol : format.gradient_rtol) +
                  RL_DIFF_DRIFT_GAIN * self->drift.relative;
    return entry->role == RL_ROLE_OPTIMIZER_STATE ? STATE_GAIN * rtol : rtol;
}

static void try_plainly(const rl_diff_judge *self, trial *t, double rtol) {
    rl_diff_summary sum = rl_diff_summarise(t->a);
    bool is_real = reel_dtype_is_float(reel_dtype_of(t->a));
    t->rms = sum.rms;
    t->tolerance.rtol = rtol;
    t->tolerance.floor = rtol * sum.rms + (is_real ? self->diff->options.atol : 0);
    if (passes(self, t)) self->diff->not_finite_alike += sum.not_finite > 0;
}

/* A bias that has drifted moves its module's output, and what follows until a norm or a softmax
 * takes the shift out. Running statistics see it too. */
static double shift_of(const rl_diff_judge *self, const rl_trace_entry *entry) {
    if (self->drift.shift == 0 || entry->phase == RL_START) return 0;
    if (entry->role == RL_ROLE_OUTPUT && !self->is_shifted)
        return rl_diff_drift_of(&self->pairs, entry->module).shift;
    bool may_carry = entry->role == RL_ROLE_OUTPUT || entry->role == RL_ROLE_BUFFER ||
                     (entry->role == RL_ROLE_INPUT && *entry->module);
    return may_carry ? self->drift.shift : 0;
}

static bool passes_with(const rl_diff_judge *self, trial *t, double more, int64_t *uses) {
    if (t->found.cause != REEL_CAUSE_VALUES || more == 0) return false;
    t->tolerance.floor += more;
    *uses += passes(self, t);
    return t->found.cause == REEL_CAUSE_NONE;
}

static void judge_values(rl_diff_judge *self, const rl_diff_pair *pair, trial *t) {
    const rl_trace_entry *entry = pair->entries[RL_DIFF_A];
    rl_diff_allowances *uses = &self->diff->allowances;
    try_plainly(self, t, rtol_of(self, pair));
    bool is_shifted = false;
    if (t->found.cause == REEL_CAUSE_VALUES) {
        double terms = rl_diff_size_of_terms(&self->pairs, pair);
        double more = t->tolerance.rtol * fmax(CANCELLED_SHARE * terms - t->rms, 0);
        if (passes_with(self, t, more, &uses->cancelled))
            t->found.relative_error = t->found.rms_error / terms;
        is_shifted = passes_with(self, t, shift_of(self, entry), &uses->shifted);
    }
    if (entry->role == RL_ROLE_OUTPUT || is_shifted) self->is_shifted = is_shifted;
}

/* A step may be a thousandth of a weight, so the weights alone would hide a wrong one. False if it
 * is not known what they were before. */
static bool judge_change(rl_diff_judge *self, const rl_diff_pair *pair, trial *t) {
    reel_tensor a = rl_diff_values_before(&self->pairs, pair, RL_DIFF_A);
    reel_tensor b = rl_diff_values_before(&self->pairs, pair, RL_DIFF_B);
    if (!a || !b || !reel_dtype_is_float(dtype_of(pair))) return false;
    double rtol = rtol_of(self, pair), epsilon = rl_diff_precision_of(dtype_of(pair)).epsilon;
    a = reel_cast(a, REEL_F64);
    t->tolerance.slack = reel_mul(reel_abs(a), reel_scalar(fmin(2 * epsilon, rtol)));
    t->a = reel_sub(reel_cast(t->a, REEL_F64), a);
    t->b = reel_sub(reel_cast(t->b, REEL_F64), reel_cast(b, REEL_F64));
    try_plainly(self, t, rtol);
    bool may_be_rounding = t->found.cause == REEL_CAUSE_VALUES && rtol > 0;
    reel_tensor doubt = may_be_rounding ? rl_diff_doubt(&self->pairs, pair) : NULL;
    if (!doubt) return true;
    double step = fmax(rl_diff_summarise(t->a).largest, rl_diff_summarise(t->b).largest);
    t->tolerance.slack = reel_add(t->tolerance.slack, reel_mul(doubt, reel_scalar(2 * step)));
    if (!passes(self, t)) return true;
    self->diff->allowances.amplified++;
    t->found.relative_error = t->found.relative_beyond_slack;
    return true;
}

/* With other inputs or other weights, the runs are not of the same thing. */
static void check_comparable(const rl_diff_judge *self, const rl_diff_pair *pair,
                             const char *what) {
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
static void judge_misshapen(rl_diff_judge *self, const rl_diff_pair *pair, trial *t,
                            const char *what) {
    t->found.cause = REEL_CAUSE_SHAPE;
    if (rl_diff_is_of_call(pair->entries[RL_DIFF_A]->role) &&
        reel_numel(t->a) == reel_numel(t->b)) {
        t->b = reel_reshape(t->b, reel_shape_of(t->a));
        judge_values(self, pair, t);
    }
    if (t->found.cause == REEL_CAUSE_NONE) return;
    t->found = (rl_diff_measurement){REEL_CAUSE_SHAPE};
    check_comparable(self, pair, what);
}

static void add_magnitudes(const rl_diff_judge *self, const rl_diff_pair *pair, const trial *t,
                           rl_diff_module *module) {
    const rl_trace_entry *a = pair->entries[RL_DIFF_A], *b = pair->entries[RL_DIFF_B];
    bool is_own = a->role == RL_ROLE_OUTPUT || a->role == RL_ROLE_INPUT_GRAD;
    if (!is_own && a->role != RL_ROLE_PARAMETER_GRAD) return;
    rl_diff_add_histograms(&module->cells[a->phase], (reel_tensor[]){t->a, t->b},
                           fmax(a->loss_scale, b->loss_scale), dtype_of(pair));
    if (a->role == RL_ROLE_OUTPUT && !self->diff->diverged)
        module->lone_zeros += t->found.lone_zeros;
}

void rl_diff_judge_pair(rl_diff_judge *self, rl_diff_pair *pair, rl_diff_module *module) {
    const rl_trace_entry *entry = pair->entries[RL_DIFF_A];
    trial t = {rl_diff_values(&self->pairs, pair, RL_DIFF_A),
               rl_diff_values(&self->pairs, pair, RL_DIFF_B)};
    char *what = reel_ok() ? rl_diff_describe(pair, false) : NULL, *change = NULL;
    if (!what) return;
    reel_shape a = reel_shape_of(t.a), b = reel_shape_of(t.b);
    if (!rl_same_shape(&a, &b))
        judge_misshapen(self, pair, &t, what);
    else if (rl_diff_is_new_weight(entry) && judge_change(self, pair, &t))
        change = rl_format("change of %s", what);
    else
        judge_values(self, pair, &t);
    pair->has_passed = t.found.cause == REEL_CAUSE_NONE;
    add_magnitudes(self, pair, &t, module);
    rl_diff_blame(&self->pairs, pair, change ? change : what, &t.found);
    free(change);
    free(what);
}
