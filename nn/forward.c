/* Calling a module: its scope, its name in messages, and its hooks. */
#include "autograd/region.h"
#include "base/log.h"
#include "nn/backward_hooks.h"

#include <string.h>

static _Thread_local rl_module *running;

reel_module reel_running_module(void) { return running ? running->object.handle : NULL; }

static void call_hooks(const rl_module *module, rl_module_event event, reel_tensor *in,
                       reel_tensor *out) {
    if (module->hooks.count == 0) return;
    reel_module_call call = {module->object.handle, module->options.inputs, module->options.outputs,
                             in, out};
    for (rl_hook hook = {0}; rl_hooks_next(&module->hooks, event, &hook);)
        ((reel_module_hook)hook.function)(hook.context, &call);
}

static void call_forward(const rl_module *module, const reel_tensor *in, reel_tensor *out) {
    void *self = (void *)module->self;
    if (module->options.forward_many)
        module->options.forward_many(self, in, out);
    else
        out[0] = module->options.forward(self, in[0]);
}

/* The second run comes from backward, where no module is running. */
static void call_in_region(void *module, const reel_tensor *in, reel_tensor *out) {
    rl_module *caller = running;
    running = module;
    call_forward(module, in, out);
    running = caller;
}

void reel_set_recompute(reel_module module, bool enabled) {
    rl_module *self = rl_module_use(module);
    if (self) self->recomputes = enabled;
}

static void compute(rl_module *module, bool with_relu, reel_tensor *in, reel_tensor *out) {
    for (int i = 0; i < module->options.required_inputs; i++)
        RL_REQUIRE(in[i], REEL_ERROR_ARGUMENT, "%s requires %d inputs, but input %d is missing",
                   module->kind, module->options.required_inputs, i);
    call_hooks(module, RL_ON_ENTRY, in, out);
    rl_watch *watch = rl_watch_inputs(module, in);
    if (!reel_ok()) return;
    if (with_relu)
        out[0] = module->forward_with_relu(module->self, in[0]);
    else if (module->recomputes && reel_is_grad_enabled())
        rl_run_region(call_in_region, module, in, module->options.inputs, out);
    else
        call_forward(module, in, out);
    call_hooks(module, RL_AFTER_FORWARD, in, out);
    for (int i = 0; i < module->options.outputs; i++)
        if (RL_REQUIRE(out[i], REEL_ERROR_ARGUMENT, "%s gave NULL as output %d", module->kind, i))
            rl_tensor_use(out[i]);
    rl_watch_outputs(watch, out);
    call_hooks(module, RL_ON_EXIT, in, out);
}

static void take_place(const rl_module *module) {
    rl_settings *now = rl_settings_now();
    if (now->autocast && now->autocast->place_of && reel_ok())
        now->place = now->autocast->place_of(now->autocast, module->object.handle, now->place);
}

static bool has_trained_parameters(const rl_module *module) {
    for (int i = 0; i < module->members.count; i++) {
        const rl_member *member = &module->members.items[i];
        if (member->kind == RL_CHILD ? has_trained_parameters((const rl_module *)member->object)
                                     : reel_requires_grad(member->object->handle))
            return true;
    }
    return false;
}

/* PyTorch adds a member by itself, so to forget that is the likeliest mistake of a port. */
static void warn_if_stray(rl_module *module) {
    if (!running || module->name || !reel_is_grad_enabled() ||
        atomic_exchange(&module->checked_as_stray, true))
        return;
    if (has_trained_parameters(module))
        rl_log(REEL_LOG_WARNING,
               "%s runs a %s that is part of no module, and so is not trained or saved with it: "
               "call reel_add_module",
               running->kind, module->kind);
}

/* `given` and `results` may be the same array. */
static void run(rl_module *module, bool with_relu, const reel_tensor *given, int inputs,
                reel_tensor *results, int outputs) {
    RL_SPAN(RL_SPAN_MODULE, module->name, .module = module->object.handle);
    reel_tensor in[REEL_OP_MAX_INPUTS] = {0}, out[REEL_OP_MAX_OUTPUTS] = {0};
    for (int i = 0; i < inputs; i++) in[i] = given[i];
    warn_if_stray(module);
    rl_module *caller = running;
    reel_scope scope = rl_scope_enter();
    if (rl_scope_hold(module)) take_place(module);
    rl_frame frame;
    rl_frame_enter(&frame, RL_FRAME_MODULE, module->name);
    frame.module = module->object.handle;
    running = module;
    compute(module, with_relu, in, out);
    running = caller;
    rl_frame_leave(&frame);
    rl_scope_leave_with(scope, out, outputs);
    memcpy(results, out, (size_t)outputs * sizeof(reel_tensor));
}

static void pass_along(const reel_tensor *in, reel_tensor *out, int count) {
    for (int i = 0; i < count; i++)
        if (in[i]) rl_tensor_use(in[i]);
    memmove(out, in, (size_t)count * sizeof(reel_tensor));
    for (int i = 0; i < count && !reel_ok(); i++) out[i] = rl_invalid;
}

reel_status reel_forward_many(reel_module module, const reel_tensor *in, int inputs,
                              reel_tensor *out, int outputs) {
    rl_module *self = module ? rl_module_use(module) : NULL;
    int takes = self ? self->options.inputs : inputs, gives = self ? self->options.outputs : inputs;
    if (!RL_REQUIRE((inputs == 0 || (in && inputs > 0)) && out && outputs > 0, REEL_ERROR_ARGUMENT,
                    "a module needs an array of its inputs, and a place for its outputs") ||
        !RL_REQUIRE(inputs <= takes && outputs <= gives, REEL_ERROR_ARGUMENT,
                    "%s takes %d inputs and gives %d outputs, but was called with %d and %d: see "
                    ".inputs and .outputs in reel_module_new",
                    reel_module_kind(module), takes, gives, inputs, outputs)) {
        for (int i = 0; out && i < outputs; i++) out[i] = rl_invalid;
    } else if (self) {
        run(self, false, in, inputs, out, outputs);
    } else {
        pass_along(in, out, outputs);
    }
    return reel_error_status();
}

reel_tensor reel_call_of(reel_module module, const reel_tensor *in, int inputs) {
    reel_tensor y = NULL;
    reel_forward_many(module, in, inputs, &y, 1);
    return y;
}

reel_tensor reel_forward(reel_module module, reel_tensor x) { return reel_call_of(module, &x, 1); }

reel_tensor rl_forward_with_relu(rl_module *module, reel_tensor x) {
    run(module, true, &x, 1, &x, 1);
    return x;
}

static int64_t add_hook(reel_module module, rl_module_event event, reel_module_hook hook,
                        void *context) {
    rl_module *self = rl_module_use(module);
    return self ? rl_hooks_add(&self->hooks, event, (void (*)(void))hook, context) : 0;
}

int64_t reel_on_forward(reel_module module, reel_module_hook hook, void *context) {
    return add_hook(module, RL_AFTER_FORWARD, hook, context);
}

int64_t reel_on_backward(reel_module module, reel_module_hook hook, void *context) {
    return add_hook(module, RL_AFTER_BACKWARD, hook, context);
}

void reel_remove_module_hook(reel_module module, int64_t hook) {
    rl_module *self = rl_lookup(module, &rl_module_class);
    if (self) rl_hooks_remove(&self->hooks, hook);
}
