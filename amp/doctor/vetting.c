/* What the fp32 run shows of the loss function itself. */
#include "amp/doctor/doctor.h"

typedef struct watcher {
    rl_observer observer;
    rl_doctor *doctor;
} watcher;

static const rl_class watcher_class = {"watcher"};

static void note_product(rl_doctor *doctor, const reel_op *op) {
    for (int i = 0; i < doctor->products_of_loss.count; i++)
        if (doctor->products_of_loss.items[i] == op) return;
    (void)RL_PUSH(doctor->products_of_loss, op);
}

static void before(rl_observer *observer, const rl_op_event *event) {
    rl_doctor *doctor = ((watcher *)observer)->doctor;
    if (event->node || event->is_internal) return;
    for (int i = 0; i < event->call->inputs; i++) {
        reel_tensor in = event->call->in[i];
        if (in && rl_is_half(reel_dtype_of(in)) && !rl_is_half(reel_dtype_of(event->given[i])))
            reel_fail(REEL_ERROR_ARGUMENT, "the doctor chooses the precision of each run, so the "
                                           "loss function must not call reel_autocast");
    }
    if (rl_layer_at(doctor, event) == 0 && event->op->cast == REEL_CAST_LOW)
        note_product(doctor, event->op);
}

void rl_vet_loss_function(rl_doctor *doctor) {
    watcher *self = rl_object_new(&watcher_class, sizeof *self);
    if (!self) return;
    self->observer.before = before;
    self->doctor = doctor;
    rl_observe(&self->observer);
}
