/* A comparison's beginning and end, and what a program may ask of it. */
#include "base/options.h"
#include "diff/compare/precision.h"
#include "diff/compare/result.h"
#include "io/printable.h"

#include <math.h>

RL_DEFINE_DEFAULTS(reel_diff_defaults, reel_diff_options, REEL_DIFF_DEFAULTS_)

static bool check_options(const reel_diff_options *o) {
    return RL_REQUIRE((unsigned)o->mode <= REEL_DIFF_ABS_MEAN, REEL_ERROR_ARGUMENT,
                      "there is no mode %d of comparing", (int)o->mode) &&
           RL_REQUIRE(!o->precision || rl_diff_precision_of(o->precision).epsilon > 0,
                      REEL_ERROR_ARGUMENT, "the precision must be a floating-point format, not %s",
                      reel_dtype_name(o->precision)) &&
           RL_REQUIRE((o->rtol == REEL_DIFF_AUTO || o->rtol >= 0) && o->atol >= 0 &&
                          isfinite(o->rtol + o->atol),
                      REEL_ERROR_ARGUMENT,
                      "rtol and atol must be finite and not negative, but are %g and %g", o->rtol,
                      o->atol) &&
           RL_REQUIRE(o->steps > 0 || o->steps == REEL_DIFF_AUTO, REEL_ERROR_ARGUMENT,
                      "the number of steps to compare must be at least 1") &&
           RL_REQUIRE(o->rank >= REEL_DIFF_AUTO, REEL_ERROR_ARGUMENT,
                      "the rank to compare must not be negative");
}

rl_diff *rl_diff_new(const char *label_a, const char *label_b, const reel_diff_options *options) {
    RL_READ_OPTIONS(reel_diff_options, chosen, REEL_DIFF_DEFAULTS_, options);
    rl_diff *self = check_options(&chosen) ? rl_object_new(&rl_diff_class, sizeof *self) : NULL;
    if (!self) return NULL;
    rl_diff_names_read(&chosen, &self->names);
    chosen.include = chosen.exclude = chosen.transpose = chosen.rename = chosen.map_file = NULL;
    self->options = chosen;
    self->precision = chosen.precision;
    self->labels[RL_DIFF_A] = rl_format("%s", label_a);
    self->labels[RL_DIFF_B] = rl_format("%s", label_b);
    return rl_diff_module_at(self, "", 0) ? self : NULL;
}

char *rl_diff_name_in_b(rl_diff *diff, const char *path_in_a) {
    return reel_ok() ? rl_diff_rename(&diff->names, path_in_a) : NULL;
}

bool rl_diff_is_transposed(rl_diff *diff, const char *path_in_a, const char *path_in_b) {
    return reel_ok() && rl_patterns_cover(&diff->names.transposed, path_in_a, path_in_b);
}

static const char *example_of(const rl_diff *self, int side) {
    reel_diff_cause lone = side == RL_DIFF_A ? REEL_CAUSE_ONLY_IN_A : REEL_CAUSE_ONLY_IN_B;
    for (int i = 0; i < self->modules.count; i++) {
        const rl_diff_finding *own = self->modules.items[i]->cells[REEL_DIFF_START].first;
        if (own && own->divergence.cause == lone) return own->divergence.what;
    }
    return self->unpaired[side].list.count ? self->unpaired[side].list.items[0] : NULL;
}

static void fail_for_nothing(const rl_diff *self) {
    const char *a = example_of(self, RL_DIFF_A), *b = example_of(self, RL_DIFF_B);
    const char *const *labels = (const char *const *)self->labels;
    if (a && b)
        reel_fail(REEL_ERROR_FORMAT,
                  "%s and %s have nothing in common to compare: the first has, for one, %s, and "
                  "the second %s. Give rules for renaming",
                  labels[0], labels[1], RL_PRINTABLE(a), RL_PRINTABLE(b));
    else
        reel_fail(REEL_ERROR_FORMAT, "%s and %s have nothing in common to compare: %s", labels[0],
                  labels[1],
                  self->names.included.count + self->names.excluded.count
                      ? "the patterns leave nothing that both have"
                      : "one of them is empty");
}

/* Equal inputs alone say nothing about two runs. */
static bool has_compared_enough(const rl_diff *self) {
    return self->compared > (self->is_of_runs ? self->inputs_compared : 0);
}

reel_diff rl_diff_finish(rl_diff *diff) {
    if (reel_ok() && rl_diff_check_patterns_matched(&diff->names) && !has_compared_enough(diff))
        fail_for_nothing(diff);
    return rl_handle_of(diff);
}

bool reel_diff_equal(reel_diff diff) {
    const rl_diff *self = rl_lookup(diff, &rl_diff_class);
    return self && self->diverged == 0;
}

reel_divergence reel_diff_first(reel_diff diff, reel_diff_phase phase) {
    const rl_diff *self = rl_lookup(diff, &rl_diff_class);
    if ((unsigned)phase > REEL_DIFF_ANY_PHASE)
        reel_fail(REEL_ERROR_ARGUMENT, "there is no phase %d", (int)phase);
    const rl_diff_finding *first = self ? rl_diff_first_finding(self, phase) : NULL;
    return first ? first->divergence : (reel_divergence){.phase = phase, .module = "", .what = ""};
}
