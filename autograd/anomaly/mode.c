/* Anomaly mode's observer: which ops it judges, and when it stops the run. */
#include "autograd/anomaly/anomaly.h"
#include "autograd/finite.h"
#include "base/environment.h"

#include <reel/anomaly.h>
#include <string.h>

typedef struct detector {
    rl_observer observer;
    char **found; /* gets the first message; if NULL, that is raised */
} detector;

/* One of Reel's functions that is made of several ops may pass through an infinity on purpose, as
 * in clamp(log(0)). So what is found within counts only if the function's result is bad. */
static _Thread_local struct {
    char *suspicion;
    bool ran_ops, met_infinity;
} composite;

/* Frees `text`, which may be NULL. */
static void report(const detector *self, const char *op, bool in_rule, char *text) {
    char path[RL_MESSAGE_SIZE];
    bool named = text && rl_module_path(path, sizeof path) > 0;
    if (text && !self->found)
        reel_fail(REEL_ERROR_NUMERIC, "%s", text);
    else if (text && !*self->found)
        *self->found = rl_format("%s%s: %s%s%s%s", in_rule ? "gradient of " : "", op, text,
                                 named ? " (in module " : "", named ? path : "", named ? ")" : "");
    free(text);
}

static void look_within_composite(const rl_op_event *event) {
    char *text = composite.suspicion ? NULL : rl_forward_anomaly(event);
    if (text) composite.suspicion = rl_format("%s: %s", event->op->name, text);
    free(text);
    composite.ran_ops = true;
    composite.met_infinity |= !rl_all_finite(event->call->out[0]);
}

static void after(rl_observer *observer, const rl_op_event *event) {
    const detector *self = (const detector *)observer;
    const rl_settings *now = rl_settings_now();
    if (!reel_ok() || now->detector != observer || event->outer) return;
    if (event->node)
        report(self, event->op->name, true, rl_backward_anomaly(event));
    else if (!event->is_internal && now->in_composite)
        look_within_composite(event);
    else if (!event->is_internal)
        report(self, event->op->name, false, rl_forward_anomaly(event));
}

/* The suspicion without its op's name, if the function has the same. */
static char *confirmed(const char *name) {
    size_t length = strlen(name);
    const char *text = composite.suspicion;
    bool repeats = strncmp(text, name, length) == 0 && text[length] == ':';
    return rl_format("%s", repeats ? text + length + 2 : text);
}

static char *anomaly_in_result(const char *name, reel_tensor result, int index) {
    rl_spot spot = rl_first_bad(result);
    if (spot.found && composite.suspicion) return confirmed(name);
    if (!spot.found || composite.met_infinity) return NULL;
    return rl_format("forward: output %d overflowed when it was rounded: it has %s", index,
                     spot.text);
}

static void after_composite(rl_observer *observer, const char *name, const reel_tensor *results,
                            int count) {
    if (rl_settings_now()->detector != observer) return;
    char *text = NULL;
    for (int i = 0; composite.ran_ops && !text && i < count; i++)
        text = anomaly_in_result(name, results[i], i);
    report((const detector *)observer, name, false, text);
    free(composite.suspicion);
    composite = (__typeof__(composite)){0};
}

static const rl_class detector_class = {"anomaly detector"};

/* These two are never freed: each begins with a reference that nobody drops. */
static detector raising = {{{&detector_class, NULL, 1}, NULL, after, after_composite}};
static rl_observers raising_alone = {{&detector_class, NULL, 1}, &raising.observer};

static bool is_listed(const rl_observer *observer) {
    const rl_observers *list = rl_settings_now()->observers;
    while (list && list->newest != observer) list = list->older;
    return list != NULL;
}

void reel_detect_anomalies(bool enabled) {
    if (enabled && !is_listed(&raising.observer)) rl_observe(&raising.observer);
    rl_settings_now()->detector = enabled ? &raising.observer : NULL;
}

void rl_note_anomaly(char **found) {
    detector *self = rl_object_new(&detector_class, sizeof *self);
    if (!self) return;
    self->observer.after = after;
    self->observer.after_composite = after_composite;
    self->found = found;
    rl_observe(&self->observer);
    rl_settings_now()->detector = &self->observer;
}

void rl_start_detecting(rl_settings *settings) {
    if (!rl_env_is("REEL_ANOMALY", "1")) return;
    settings->observers = &raising_alone;
    settings->detector = &raising.observer;
}
