/* The report, and the object that owns what it points to. */
#include "amp/doctor/doctor.h"

#include <math.h>

typedef struct names {
    char *path, *kind;
    bool ran;
} names;

struct rl_diagnosis {
    rl_object object;
    reel_diagnosis summary;
    int count;
    reel_layer_report *layers; /* one for each of the doctor's, until the report is finished */
    names *names;
    char *cause;
    rl_object *policy;
};

static void destroy(void *object) {
    rl_diagnosis *self = object;
    for (int i = 0; i < self->count; i++) {
        free(self->names[i].path);
        free(self->names[i].kind);
    }
    free(self->names);
    free(self->layers);
    free(self->cause);
    rl_drop(self->policy);
}

static const rl_class diagnosis_class = {"diagnosis", destroy};

rl_diagnosis *rl_diagnosis_new(const rl_doctor *doctor) {
    rl_diagnosis *self = rl_object_new(&diagnosis_class, sizeof *self);
    if (!self) return NULL;
    self->layers = rl_calloc((size_t)doctor->layer_count, sizeof(reel_layer_report));
    self->names = rl_calloc((size_t)doctor->layer_count, sizeof(names));
    if (!self->layers || !self->names) return NULL;
    self->count = doctor->layer_count;
    for (int i = 0; i < self->count; i++) {
        const rl_place *place = &doctor->plain->places.items[i];
        self->layers[i].path = self->names[i].path = rl_format("%s", place->path);
        self->layers[i].kind = self->names[i].kind =
            rl_format("%s", i ? reel_module_kind(place->module) : "loss");
    }
    self->summary.dtype = doctor->options.dtype;
    self->summary.before = self->summary.advised = (reel_outcome){1, NAN, NAN};
    return reel_ok() ? self : NULL;
}

reel_diagnosis *rl_public_part(rl_diagnosis *self) { return &self->summary; }

static reel_outcome outcome_of(const rl_diagnosis *self, const rl_trial *trial) {
    reel_outcome outcome = {trial->loss_scale, trial->loss, trial->gradient_error};
    for (int i = 0; i < self->count; i++) {
        outcome.products += trial->layers[i].products;
        outcome.low_products += trial->layers[i].low_products;
    }
    return outcome;
}

void rl_report_before(rl_diagnosis *self, const rl_trial *plain, const rl_trial *mended) {
    self->summary.before = outcome_of(self, plain);
    for (int i = 0; i < self->count; i++) {
        self->names[i].ran = plain->layers[i].ran;
        self->layers[i].forward = rl_range_of(&mended->layers[i].forward);
        self->layers[i].error = mended->layers[i].error;
        self->layers[i].backward = rl_backward_range(plain, i);
    }
}

void rl_report_advice(rl_diagnosis *self, const rl_trial *advised, const reel_ailment *kept) {
    self->summary.advised = outcome_of(self, advised);
    for (int i = 0; i < self->count; i++) {
        reel_layer_report *layer = &self->layers[i];
        layer->kept_for = kept ? kept[i] : REEL_AILMENT_NONE;
        layer->advised_backward = rl_backward_range(advised, i);
        layer->gradient_error = rl_gradient_error(&advised->layers[i].parameter_gradients);
        layer->products = advised->layers[i].products;
        layer->low_products = advised->layers[i].low_products;
        self->summary.kept += layer->kept_for != REEL_AILMENT_NONE;
    }
}

void rl_finish_report(rl_diagnosis *self, reel_verdict verdict, char *cause, reel_policy policy) {
    reel_diagnosis *summary = &self->summary;
    self->cause = cause;
    self->policy = rl_hold(rl_use(policy, NULL));
    summary->verdict = verdict;
    summary->cause = cause ? cause : "";
    summary->policy = policy;
    summary->loss_scale = summary->advised.loss_scale;
    summary->layers = self->layers;
    reel_layer_report loss = self->layers[0];
    for (int i = 1; i < self->count; i++)
        if (self->names[i].ran) self->layers[summary->layer_count++] = self->layers[i];
    if (self->names[0].ran) self->layers[summary->layer_count++] = loss;
}
