/* What a reader should know beside the verdict: every allowance that was used, and likely causes.
 */
#include "diff/compare/precision.h"
#include "diff/report/report.h"

#include <inttypes.h>

typedef struct listener {
    void (*say)(void *context, const char *note);
    void *context;
} listener;

static void tell(listener to, char *note) {
    if (note) to.say(to.context, note);
    free(note);
}

static void tell_count(listener to, int64_t count, const char *what) {
    if (count) tell(to, rl_format("%" PRId64 " tensor%s %s.", count, count == 1 ? "" : "s", what));
}

/* A ReLU whose input rounds to either side of 0 passes a gradient on one side only. */
static void tell_of_kink(const rl_diff *diff, listener to) {
    const rl_diff_finding *first = rl_diff_first_finding(diff, REEL_DIFF_ANY_PHASE);
    if (!first || first->divergence.phase != REEL_DIFF_BACKWARD || !first->module->lone_zeros)
        return;
    tell(to,
         rl_format("The output of %s is 0 on one side only, in %" PRId64 " place%s. If it has a "
                   "kink there, as a ReLU does, rounding alone can explain its gradient, "
                   "and the single-step mode can tell.",
                   rl_diff_path_shown(first->module->path), first->module->lone_zeros,
                   first->module->lone_zeros == 1 ? "" : "s"));
}

static void tell_of_names(const rl_diff *diff, listener to) {
    const rl_diff_finding *first = rl_diff_first_finding(diff, REEL_DIFF_START);
    if (diff->is_of_runs && first && first->divergence.cause >= REEL_CAUSE_ONLY_IN_A)
        to.say(to.context, "A parameter is on one side only. If the other has another name for it, "
                           "give a rule for renaming; if it has none, exclude it.");
}

void rl_diff_each_note(const rl_diff *diff, void (*say)(void *context, const char *note),
                       void *context) {
    listener to = {say, context};
    for (int i = 0; i < diff->remarks.list.count; i++) say(context, diff->remarks.list.items[i]);
    tell_of_names(diff, to);
    tell_of_kink(diff, to);
    tell_count(to, diff->not_finite_alike, "had NaN or infinity in the same places on both sides");
    tell_count(to, diff->allowances.cancelled,
               "passed as a sum that cancels, judged by the size of its module's other gradients");
    tell_count(to, diff->allowances.amplified,
               "passed as an update that differs only where the gradient is within rounding of 0");
    tell_count(to, diff->allowances.shifted,
               "passed as shifted by a bias that such an update moved");
    if (diff->allowances.drift > rl_diff_precision_of(diff->precision).value_rtol / 10)
        tell(to, rl_format("The weights drifted apart by rounding, which added up to %.2g to rtol "
                           "in later steps.",
                           diff->allowances.drift));
}
