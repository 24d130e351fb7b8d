/* Judging a gradient rule. No gradient is NaN or infinite on purpose, but a loss scale is meant to
 * overflow now and then. */
#include "autograd/anomaly/anomaly.h"
#include "autograd/finite.h"

#include <reel/ops.h>

static bool touches_f16(const rl_op_event *event) {
    const rl_node *node = event->node;
    bool touches = false;
    for (int i = 0; i < node->inputs + node->outputs; i++)
        touches |= node->in[i].value.dtype == REEL_F16;
    for (int i = 0; i < node->inputs; i++)
        touches |= event->rounded[i] && reel_dtype_of(event->rounded[i]) == REEL_F16;
    return touches;
}

static int bad_arrival(const reel_op_call *call) {
    for (int i = 0; i < call->outputs; i++)
        if (!rl_all_finite(call->grad_out[i])) return i;
    return -1;
}

/* Whether the loss scale may be the cause, here or in an earlier rule. The step is then skipped. */
static bool is_due_to_scale(const rl_op_event *event) {
    const double reaches_the_end_of_f32 = 0x1p64, scale = rl_settings_now()->loss_scale;
    return scale > 1 &&
           (touches_f16(event) || bad_arrival(event->call) >= 0 || scale > reaches_the_end_of_f32);
}

static char *blame_rule(const rl_op_event *event, const char *name, const rl_spot *made) {
    const reel_op_call *call = event->call;
    int arrival = bad_arrival(call);
    if (arrival >= 0)
        return rl_format("backward: the gradient for %s has %s, and the gradient that arrived for "
                         "output %d already held %s",
                         name, made->text, arrival, rl_first_bad(call->grad_out[arrival]).text);
    for (int i = 0; i < call->inputs; i++) {
        rl_spot saved = rl_first_bad(call->in[i]);
        if (saved.found)
            return rl_format(
                "backward: the gradient for %s has %s, and %s already held %s", name, made->text,
                rl_name_input(event, i, call->in[i], event->node->in[i].source).text, saved.text);
    }
    return rl_format("backward: the gradient for %s has %s, made from finite inputs", name,
                     made->text);
}

static char *explain(const rl_op_event *event, int input) {
    rl_input_name name = rl_name_input(event, input, NULL, event->node->in[input].source);
    reel_tensor computed = event->call->grad_in[input], rounded = event->rounded[input];
    rl_spot spot = rl_first_bad(computed);
    if (spot.found) return blame_rule(event, name.text, &spot);
    spot = rl_first_bad(rounded);
    const char *step = "when it was added to that of the tensor's other uses";
    if (!spot.found)
        spot = rl_first_bad(event->summed[input]);
    else if (reel_numel(computed) != reel_numel(rounded))
        step = "when it was summed over the broadcast axes";
    else
        step = "when it was rounded to the tensor's dtype";
    return rl_format("backward: the gradient for %s overflowed %s: it has %s", name.text, step,
                     spot.text);
}

/* A sum with what an earlier rule gave is that rule's matter, if this one's part is finite. */
static bool was_tolerated(const rl_op_event *event, int input) {
    return rl_settings_now()->loss_scale > 1 && rl_all_finite(event->rounded[input]);
}

char *rl_backward_anomaly(const rl_op_event *event) {
    for (int i = 0; i < event->call->inputs; i++)
        if (!rl_all_finite(event->summed[i]) && !was_tolerated(event, i))
            return is_due_to_scale(event) ? NULL : explain(event, i);
    return NULL;
}
