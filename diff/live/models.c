/* Comparing a live model with another, or with a recording, a step at a time. */
#include "autograd/pin.h"
#include "base/options.h"
#include "diff/live/side.h"
#include "diff/recording.h"
#include "nn/module.h"

#include <inttypes.h>

RL_DEFINE_DEFAULTS(reel_diff_models_defaults, reel_diff_models_options, REEL_DIFF_MODELS_DEFAULTS_)

typedef struct label {
    char text[64];
} label;

/* Such as "B (cuda:0, f16)". */
static label label_of(const char *letter, const rl_side *side) {
    const rl_device *device = rl_device_for(rl_module_device(side->model, reel_default_device()));
    label made = {""};
    if (device)
        snprintf(made.text, sizeof made.text, "model %s (%s%s%s%s)", letter, device->name,
                 side->amp ? ", " : "", side->amp ? reel_dtype_name(reel_amp_dtype(side->amp)) : "",
                 side->unfused ? ", unfused" : "");
    return made;
}

static void compare_step(rl_diff *diff, int rank, rl_diff_side a, const rl_side *b) {
    rl_reference reference = {0};
    if (a.trace && rl_reference_read(diff, a, &reference))
        rl_diff_step(diff, rank, a, rl_side_step(b, a.trace->step, &reference));
    rl_reference_free(&reference);
}

static bool check_options(const reel_diff_models_options *o) {
    return RL_REQUIRE((unsigned)o->copy <= REEL_COPY_NEVER, REEL_ERROR_ARGUMENT,
                      ".copy is %d, which is no reel_diff_copy", (int)o->copy);
}

static rl_diff *new_diff(const char *a, const rl_side *b, const reel_diff_models_options *o) {
    reel_diff_options rules = {sizeof rules, o->mode,     o->precision, o->rtol,
                               o->atol,      o->include,  o->exclude,   o->transpose,
                               o->rename,    o->map_file, o->steps,     .rank = REEL_DIFF_AUTO};
    return rl_diff_new(a, label_of("B", b).text, &rules);
}

static bool check_two_models(reel_module a, reel_module b, const reel_diff_models_options *o) {
    return check_options(o) &&
           RL_REQUIRE(!o->input != !o->loss, REEL_ERROR_ARGUMENT,
                      "to compare two models, give either .input or .loss") &&
           RL_REQUIRE(!o->optim_a || o->optim_a != o->optim_b, REEL_ERROR_ARGUMENT,
                      "each side needs an optimizer of its own") &&
           RL_REQUIRE(a != b || o->copy == REEL_COPY_EVERY_STEP, REEL_ERROR_ARGUMENT,
                      "one model can be both sides only with REEL_COPY_EVERY_STEP");
}

static reel_diff finish(reel_scope scope, rl_diff *diff) {
    reel_diff result = rl_diff_finish(diff);
    reel_scope_return_object(scope, result);
    return reel_ok() ? result : rl_invalid;
}

reel_diff reel_diff_models_with(reel_module a, reel_module b,
                                const reel_diff_models_options *options) {
    RL_PIN(NULL);
    RL_READ_OPTIONS(reel_diff_models_options, chosen, REEL_DIFF_MODELS_DEFAULTS_, options);
    if (!check_two_models(a, b, &chosen)) return rl_invalid;
    rl_side side_a = {a, chosen.optim_a, chosen.amp_a, chosen.unfused_a, &chosen};
    rl_side side_b = {b, chosen.optim_b, chosen.amp_b, chosen.unfused_b, &chosen};
    reel_scope scope = reel_scope_open();
    rl_diff *diff = new_diff(label_of("A", &side_a).text, &side_b, &chosen);
    for (int64_t step = 0; step < RL_MAX(chosen.steps, 1) && reel_ok(); step++) {
        reel_scope traces = rl_scope_enter();
        compare_step(diff, 0, rl_side_step(&side_a, step, NULL), &side_b);
        rl_scope_leave(traces);
    }
    return finish(scope, diff);
}

static int64_t steps_to_compare(const rl_recording *recording, int64_t wanted) {
    if (!recording || wanted == REEL_DIFF_AUTO) return recording ? recording->steps : 0;
    return RL_REQUIRE(wanted <= recording->steps, REEL_ERROR_ARGUMENT,
                      "%s has %" PRId64 " steps, but %" PRId64 " are to be compared",
                      recording->path, recording->steps, wanted)
               ? wanted
               : 0;
}

reel_diff reel_diff_recording_with(const char *a, reel_module b,
                                   const reel_diff_models_options *options) {
    RL_PIN(NULL);
    RL_READ_OPTIONS(reel_diff_models_options, chosen, REEL_DIFF_MODELS_DEFAULTS_, options);
    if (!check_options(&chosen) ||
        !RL_REQUIRE(!chosen.input && !chosen.optim_a && !chosen.amp_a && !chosen.unfused_a,
                    REEL_ERROR_ARGUMENT,
                    "side A is a recording, so it takes no .input, .optim_a, .amp_a or .unfused_a"))
        return rl_invalid;
    rl_side side_b = {b, chosen.optim_b, chosen.amp_b, chosen.unfused_b, &chosen};
    reel_scope scope = reel_scope_open();
    rl_recording *recording = rl_recording_open(a);
    rl_diff *diff = recording ? new_diff(a, &side_b, &chosen) : NULL;
    int64_t steps = steps_to_compare(recording, chosen.steps);
    rl_trace *previous = NULL;
    for (int64_t step = 0; step < steps && reel_ok(); step++) {
        reel_scope traces = rl_scope_enter();
        rl_trace *trace = rl_hold(rl_recording_trace(recording, step));
        compare_step(diff, recording->rank, (rl_diff_side){trace, previous}, &side_b);
        rl_scope_leave(traces);
        rl_drop(previous);
        previous = trace;
    }
    rl_drop(previous);
    return finish(scope, diff);
}
