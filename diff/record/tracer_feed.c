/* Single-step mode: what goes on from an entry is the reference's value, forward and backward. */
#include "diff/record/tracer.h"

#include <reel/ops.h>

reel_tensor rl_tracer_fed(const rl_tracer *tracer, const rl_trace_entry *key, reel_tensor like) {
    reel_scope scope = rl_tracer_enter();
    const rl_array *wanted = rl_array_of(like);
    reel_tensor value = reel_ok() ? tracer->client.feed(tracer->client.context, key) : NULL;
    if (!value || !reel_ok() || wanted->weak ||
        !rl_same_shape(&rl_array_of(value)->layout.shape, &wanted->layout.shape))
        return rl_scope_leave_returning(scope, like);
    if (key->loss_scale != 1)
        value = reel_mul(rl_in_dtype(value, rl_compute_dtype(wanted->dtype)),
                         reel_scalar(key->loss_scale));
    return rl_scope_leave_returning(scope, rl_stage(wanted, value, key->name));
}

typedef struct feeding {
    reel_object tracer;
    int terminal;
    const rl_trace_entry *key; /* for forward alone */
} feeding;

static void feed_forward(reel_op_call *call) {
    const feeding *attrs = call->attrs;
    call->out[0] = rl_tracer_fed(rl_use(attrs->tracer, NULL), attrs->key, call->in[0]);
}

/* The terminal has just handed on the gradient that the model itself computed. */
static void feed_backward(reel_op_call *call) {
    const feeding *attrs = call->attrs;
    const rl_tracer *tracer = reel_is_live(attrs->tracer) ? rl_use(attrs->tracer, NULL) : NULL;
    call->grad_in[0] = call->grad_out[0];
    if (!tracer || attrs->terminal >= tracer->terminals.count) return;
    rl_trace_entry key = rl_terminal_entry(tracer, &tracer->terminals.items[attrs->terminal]);
    key.pass--;
    call->grad_in[0] = rl_tracer_fed(tracer, &key, call->grad_out[0]);
}

reel_tensor rl_tracer_feed(rl_tracer *tracer, const rl_trace_entry *key, reel_tensor x) {
    static const reel_op feed_op = {sizeof(reel_op), "single step", feed_forward, feed_backward,
                                    sizeof(feeding)};
    if (rl_array_of(x)->weak) return x;
    return reel_apply(&feed_op, &(feeding){tracer->tap.object.handle, tracer->terminals.count, key},
                      &x, 1);
}
