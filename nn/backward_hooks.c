#include "nn/backward_hooks.h"

#include "autograd/backward.h"

struct rl_watch {
    rl_object object;
    rl_module *module;
    unsigned inputs, outputs; /* a bit for each that needs a gradient */
    rl_tensor *grad_out[REEL_OP_MAX_OUTPUTS];
};

static void forget_gradients(rl_watch *self) {
    for (int i = 0; i < REEL_OP_MAX_OUTPUTS; i++) {
        rl_drop(self->grad_out[i]);
        self->grad_out[i] = NULL;
    }
}

static void destroy(void *object) {
    rl_watch *self = object;
    forget_gradients(self);
    rl_drop(self->module);
}

static const rl_class watch_class = {"module call", destroy};

/* Between all of a module's tensors and the ones whose bits are set. The first returns how many. */
static int pick(const reel_tensor *all, unsigned bits, reel_tensor *some) {
    int count = 0;
    for (int i = 0; bits >> i; i++)
        if (bits >> i & 1) some[count++] = all[i];
    return count;
}

static void put_back(reel_tensor *all, unsigned bits, const reel_tensor *some) {
    for (int i = 0; bits >> i; i++)
        if (bits >> i & 1) all[i] = *some++;
}

static void call_hooks(rl_watch *self, reel_tensor *grad_in) {
    reel_tensor grad_out[REEL_OP_MAX_OUTPUTS];
    for (int i = 0; i < REEL_OP_MAX_OUTPUTS; i++)
        grad_out[i] = self->grad_out[i] ? rl_handle_of(self->grad_out[i]) : NULL;
    const rl_module *module = self->module;
    reel_module_call call = {module->object.handle, module->options.inputs, module->options.outputs,
                             grad_in, grad_out};
    for (rl_hook hook = {0}; rl_hooks_next(&module->hooks, RL_AFTER_BACKWARD, &hook);)
        ((reel_module_hook)hook.function)(hook.context, &call);
    for (int i = 0; i < REEL_OP_MAX_OUTPUTS; i++)
        if (self->grad_out[i]) rl_scope_hold(self->grad_out[i]); /* a hook may have returned one */
    forget_gradients(self);
}

static void pass_on(reel_op_call *call) {
    for (int i = 0; i < call->inputs; i++) call->out[i] = call->in[i];
    call->keep = *(const reel_object *)call->attrs;
}

static void inputs_backward(reel_op_call *call) {
    rl_watch *self = rl_lookup(call->keep, &watch_class);
    reel_tensor grad_in[REEL_OP_MAX_INPUTS] = {0};
    put_back(grad_in, self->inputs, call->grad_out);
    call_hooks(self, grad_in);
    pick(grad_in, self->inputs, call->grad_in);
}

/* A pass may end before it reaches the inputs. Under create_graph the gradients lead back to the
 * watch, so they would then keep it, and the whole graph, for ever. */
typedef struct reminder {
    rl_object object;
    rl_watch *watch;
} reminder;

static void remind(void *object) {
    forget_gradients(((reminder *)object)->watch);
    rl_drop(((reminder *)object)->watch);
}

static void forget_after_pass(const reel_op_call *call, rl_watch *watch) {
    static const rl_class reminder_class = {"reminder", remind};
    reminder *made = rl_object_new(&reminder_class, sizeof *made);
    if (!made) return;
    made->watch = rl_hold(watch);
    rl_hold_for_pass(call, made);
}

static void outputs_backward(reel_op_call *call) {
    rl_watch *self = rl_lookup(call->keep, &watch_class);
    reel_tensor grad_out[REEL_OP_MAX_OUTPUTS] = {0};
    put_back(grad_out, self->outputs, call->grad_out);
    forget_gradients(self);
    forget_after_pass(call, self);
    for (int i = 0; i < REEL_OP_MAX_OUTPUTS; i++)
        if (grad_out[i]) self->grad_out[i] = rl_hold(rl_tensor_use(grad_out[i]));
    pick(grad_out, self->outputs, call->grad_in);
    if (!self->inputs) call_hooks(self, (reel_tensor[REEL_OP_MAX_INPUTS]){0});
}

static const reel_op inputs_op = {
    sizeof(reel_op), "module inputs", pass_on, inputs_backward, .attrs_size = sizeof(reel_object),
    .uncast = ~0U};
static const reel_op outputs_op = {
    sizeof(reel_op), "module outputs", pass_on, outputs_backward, .attrs_size = sizeof(reel_object),
    .uncast = ~0U};

/* Passes the tensors that need a gradient through `op`, and returns their bits. */
static unsigned intercept(const rl_watch *watch, const reel_op *op, reel_tensor *tensors,
                          int count) {
    unsigned bits = 0;
    for (int i = 0; i < count; i++)
        if (tensors[i] && reel_requires_grad(tensors[i])) bits |= 1U << i;
    if (!bits) return 0;
    reel_tensor before[REEL_OP_MAX_INPUTS], after[REEL_OP_MAX_OUTPUTS];
    int followed = pick(tensors, bits, before);
    reel_apply_many(op, &(reel_object){watch->object.handle}, before, followed, after, followed);
    put_back(tensors, bits, after);
    return bits;
}

rl_watch *rl_watch_inputs(rl_module *module, reel_tensor *in) {
    if (!reel_is_grad_enabled() || !rl_hooks_next(&module->hooks, RL_AFTER_BACKWARD, &(rl_hook){0}))
        return NULL;
    rl_watch *watch = rl_object_new(&watch_class, sizeof *watch);
    if (!watch) return NULL;
    watch->module = rl_hold(module);
    watch->inputs = intercept(watch, &inputs_op, in, module->options.inputs);
    return watch;
}

void rl_watch_outputs(rl_watch *watch, reel_tensor *out) {
    if (watch) watch->outputs = intercept(watch, &outputs_op, out, watch->module->options.outputs);
}
