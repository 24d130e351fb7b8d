/* Watching a backward pass. The fp32 run gives the true magnitudes of each gradient, and a run in
 * low precision says which of them are narrow. So what overflows or flushes is known for every
 * layer and scale, also behind a layer that has lost its gradient altogether. */
#include "amp/doctor/doctor.h"

#include <math.h>
#include <string.h>

typedef struct watcher {
    rl_observer observer;
    rl_doctor *doctor;
    rl_trial *trial; /* NULL in the fp32 run */
} watcher;

static const rl_class watcher_class = {"watcher"};

static rl_spectra *find_series(const rl_layer *layer, const char *op, int port) {
    for (int i = 0; i < layer->series.count; i++)
        if (layer->series.items[i].port == port && strcmp(layer->series.items[i].op, op) == 0)
            return &layer->series.items[i];
    return NULL;
}

static void record(rl_layer *layer, const char *op, int port, reel_tensor gradient) {
    rl_spectra *series = find_series(layer, op, port);
    if (!series && RL_PUSH(layer->series, (rl_spectra){op, port}))
        series = &layer->series.items[layer->series.count - 1];
    if (series && RL_PUSH(series->spectra, (rl_spectrum){0}))
        rl_take_spectrum(gradient, &series->spectra.items[series->spectra.count - 1]);
}

static void note(const watcher *self, const rl_op_event *event, int port, reel_tensor gradient) {
    int layer = rl_layer_at(self->doctor, event);
    bool in_fp8 = rl_is_fp8_linear(event->op);
    const char *op = in_fp8 ? "linear" : event->op->name;
    if (!self->trial) {
        record(&self->doctor->layers[layer], op, port, gradient);
        return;
    }
    rl_spectra *series = find_series(&self->doctor->layers[layer], op, port);
    if (!series || series->next == series->spectra.count) return;
    rl_narrow_gradient narrow = {&series->spectra.items[series->next++], layer,
                                 reel_dtype_of(gradient)};
    if (in_fp8 && port == REEL_OP_MAX_INPUTS) narrow.format = REEL_F8_E5M2;
    if (isfinite(rl_limits_of(narrow.format).largest))
        (void)RL_PUSH(self->trial->gradients, narrow);
}

/* A tensor's gradient counts for the layer that made the tensor. A product also rounds those of its
 * inputs, whatever their dtype. An op with no forward is a conversion, which fp32 does not need. */
static void after(rl_observer *observer, const rl_op_event *event) {
    const watcher *self = (const watcher *)observer;
    const reel_op *op = event->op;
    const reel_op_call *call = event->call;
    if (!reel_ok() || !event->node || event->outer || !op->forward || !rl_does_arithmetic(op))
        return;
    for (int i = 0; i < call->outputs; i++)
        if (!(op->no_grad & REEL_OUT(i)) && reel_dtype_is_float(reel_dtype_of(call->grad_out[i])))
            note(self, event, REEL_OP_MAX_INPUTS + i, call->grad_out[i]);
    for (int i = 0; op->cast == REEL_CAST_LOW && i < call->inputs; i++)
        if (call->needs_grad[i]) note(self, event, i, call->grad_in[i]);
}

static void watch(rl_doctor *doctor, rl_trial *trial) {
    watcher *self = rl_object_new(&watcher_class, sizeof *self);
    if (!self) return;
    self->observer.after = after;
    self->doctor = doctor;
    self->trial = trial;
    rl_observe(&self->observer);
}

void rl_record_spectra(rl_doctor *self) { watch(self, NULL); }

void rl_find_narrow_gradients(rl_doctor *self, rl_trial *trial) {
    for (int i = 0; i < self->layer_count; i++)
        for (int j = 0; j < self->layers[i].series.count; j++)
            self->layers[i].series.items[j].next = 0;
    watch(self, trial);
}

reel_range_report rl_backward_range(const rl_trial *trial, int layer) {
    rl_census sum = {0};
    for (int i = 0; i < trial->gradients.count; i++) {
        const rl_narrow_gradient *it = &trial->gradients.items[i];
        if (it->layer != layer) continue;
        rl_census part = rl_predict(it->spectrum, trial->loss_scale, it->format);
        rl_census_add(&sum, &part);
    }
    return rl_range_of(&sum);
}
