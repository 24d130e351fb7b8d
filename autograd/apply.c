/* The way forward: every op passes through here, which checks its inputs, applies autocast, runs
 * it and records it. */
#include "autograd/apply.h"

#include "autograd/leaf.h"
#include "autograd/observer.h"
#include "autograd/region.h"

#include <string.h>

typedef struct application {
    const reel_op *op;
    reel_op_call call;
    const rl_tensor *given[REEL_OP_MAX_INPUTS];
    reel_tensor in[REEL_OP_MAX_INPUTS], out[REEL_OP_MAX_OUTPUTS];
    uint32_t followed; /* the inputs that need a gradient */
    rl_region *region; /* that the node will belong to */
    rl_op_plan plan;
} application;

static bool check_definition(const reel_op *op, const reel_op_call *call) {
    return RL_REQUIRE(
               op && op->struct_size == sizeof *op && op->name && op->forward, REEL_ERROR_ARGUMENT,
               "an op needs .struct_size = sizeof(reel_op), a name and a forward function") &&
           RL_REQUIRE(call->inputs >= 0 && call->inputs <= REEL_OP_MAX_INPUTS &&
                          call->outputs >= 1 && call->outputs <= REEL_OP_MAX_OUTPUTS,
                      REEL_ERROR_ARGUMENT,
                      "%s: an op has 0 to %d inputs and 1 to %d outputs, not %d and %d", op->name,
                      REEL_OP_MAX_INPUTS, REEL_OP_MAX_OUTPUTS, call->inputs, call->outputs) &&
           RL_REQUIRE((call->in || !call->inputs) && call->out && (call->attrs || !op->attrs_size),
                      REEL_ERROR_ARGUMENT, "%s: its inputs, outputs or attrs are NULL", op->name);
}

/* A bad handle's message says which it is, if there are several. */
static const rl_tensor *look_up_input(const application *self, const reel_tensor *in, int index) {
    static const char *const names[REEL_OP_MAX_INPUTS] = {
        "input 0", "input 1", "input 2", "input 3", "input 4", "input 5", "input 6", "input 7"};
    if (self->call.inputs == 1) return rl_tensor_use(in[index]);
    rl_frame frame;
    rl_frame_enter(&frame, RL_FRAME_OP, names[index]);
    const rl_tensor *tensor = rl_tensor_use(in[index]);
    rl_frame_leave(&frame);
    return tensor;
}

/* Returns the device that the inputs share. A number goes with any. */
static rl_device *look_up_inputs(application *self, const reel_tensor *in) {
    rl_device *device = NULL;
    for (int i = 0; i < self->call.inputs; i++) {
        bool absent = !in[i] && self->op->optional & REEL_IN(i);
        const rl_tensor *tensor = self->given[i] = absent ? NULL : look_up_input(self, in, i);
        if (!tensor || rl_array_is_weak(&tensor->array)) continue;
        if (reel_is_grad_enabled() && rl_tensor_requires_grad(tensor)) self->followed |= REEL_IN(i);
        rl_device *here = tensor->array.storage->device;
        if (device && here != device)
            reel_fail(REEL_ERROR_DEVICE,
                      "the inputs are on %s and on %s: move one with reel_to_device", device->name,
                      here->name);
        device = here;
    }
    return device ? device : rl_default_device();
}

/* Autocast works below the tape: the op sees and saves the cast value, but its gradient goes
 * straight to the original, so a weight's gradient need never be rounded to half precision. */
static reel_tensor prepare_input(const rl_tensor *tensor, reel_dtype cast) {
    if (!tensor) return NULL;
    reel_tensor x = rl_on_device(rl_handle_of(tensor), rl_default_device());
    if (cast == REEL_AUTO || rl_compute_dtype(tensor->array.dtype) != REEL_F32) return x;
    return rl_is_half(cast) ? rl_low_precision(x, cast) : rl_in_dtype(x, cast);
}

/* An input that autocast made may be a leaf's cached copy, which updates rewrite and later ops
 * read. So no result may share its memory. */
static reel_tensor apart_from_cast_inputs(const application *self, reel_tensor result) {
    const rl_array *array = rl_array_of(result);
    for (int i = 0; rl_is_half(array->dtype) && i < self->call.inputs; i++)
        if (self->given[i] && array->storage != self->given[i]->array.storage &&
            array->storage == rl_array_of(self->in[i])->storage)
            return rl_copy(result);
    return result;
}

static bool has_gradient(const application *self, int output) {
    return self->followed && !(self->op->no_grad & REEL_OUT(output)) &&
           reel_dtype_is_float(reel_dtype_of(self->out[output]));
}

static uint64_t sum_of_versions(const application *self, uint32_t inputs) {
    uint64_t sum = 0;
    for (int i = 0; i < self->call.inputs; i++)
        if (self->given[i] && inputs & REEL_IN(i)) sum += self->given[i]->array.storage->version;
    return sum;
}

static rl_node *record(const application *self) {
    const reel_op *op = self->op;
    const reel_op_call *call = &self->call;
    bool wanted = false;
    for (int i = 0; i < call->outputs; i++) wanted |= has_gradient(self, i);
    rl_node *node = wanted ? rl_node_new(op, call->inputs, call->outputs, op->attrs_size) : NULL;
    if (!node) return NULL;
    node->units = self->plan.units;
    uint32_t saves = 0;
    for (int i = 0; i < call->inputs; i++) {
        if (!(self->followed & REEL_IN(i))) continue;
        saves |= op->saves[i];
        node->in[i].source = self->given[i]->source;
        rl_node_hold(node->in[i].source.node);
    }
    for (int i = 0; i < call->inputs; i++)
        if (self->in[i]) rl_port_set(&node->in[i], rl_array_of(self->in[i]), saves & REEL_IN(i));
    for (int i = 0; i < call->outputs; i++)
        rl_port_set(&node->out[i], rl_array_of(self->out[i]), saves & REEL_OUT(i));
    if (op->attrs_size) memcpy(node->attrs, call->attrs, op->attrs_size);
    if (call->keep) node->keep = rl_hold(rl_use(call->keep, NULL));
    if (self->region)
        rl_region_add(self->region, node, sum_of_versions(self, saves | self->followed));
    return node;
}

static void call_forward(application *self) {
    if (reel_ok()) self->op->forward(&self->call);
    for (int i = 0; i < self->call.outputs; i++)
        if (RL_REQUIRE(self->out[i], REEL_ERROR_ARGUMENT, "forward did not set output %d", i))
            self->out[i] = apart_from_cast_inputs(self, self->out[i]);
}

static void call_forward_observed(application *self, const reel_tensor *given) {
    rl_site *site = reel_ok() ? rl_site_here() : NULL;
    if (!site) return;
    rl_op_event event = {self->op, &self->call, site, .given = given};
    rl_tell_before(&event);
    call_forward(self);
    rl_tell_after(&event);
    free(site);
}

/* Forward may have returned an input, or any other tensor, and then a result needs a new handle. */
static reel_tensor own_result(const application *self, int output, reel_scope scope) {
    const rl_tensor *made = rl_tensor_use(self->out[output]);
    bool is_new =
        made && self->call.outputs == 1 && !made->source.node && rl_is_only_held_by(scope, made);
    return is_new ? self->out[output] : reel_detach(self->out[output]);
}

static void run(application *self, reel_tensor *out, int wanted) {
    rl_settings *now = rl_settings_now();
    rl_device *device = look_up_inputs(self, self->call.in);
    self->plan = now->autocast && reel_ok()
                     ? now->autocast->plan(now->autocast, self->op, &self->call)
                     : (rl_op_plan){REEL_AUTO, now->units};
    if (now->records_in_region) self->region = now->region;
    reel_scope scope = rl_scope_enter_plain(device);
    if (scope.id) now->units = self->plan.units;
    for (int i = 0; i < self->call.inputs; i++)
        self->in[i] = prepare_input(self->given[i],
                                    self->op->uncast & REEL_IN(i) ? REEL_AUTO : self->plan.cast);
    const reel_tensor *given = self->call.in;
    self->call.in = self->in;
    self->call.out = self->out;
    if (rl_settings_now()->observers)
        call_forward_observed(self, given);
    else
        call_forward(self);
    rl_node *node = reel_ok() ? record(self) : NULL;
    for (int i = 0; i < wanted; i++) {
        out[i] = own_result(self, i, scope);
        rl_tensor *result = rl_tensor_use(out[i]);
        if (!result) continue;
        result->array.weak = false;
        if (has_gradient(self, i)) result->source = (rl_edge){rl_node_hold(node), i};
    }
    rl_node_drop(node);
    rl_scope_leave_with(scope, out, wanted);
}

/* So that f64 does not spread to the ops that follow, unless the caller gave it. */
static void narrow_results(const application *self, reel_tensor *out, int wanted) {
    for (int i = 0; i < self->call.inputs; i++) {
        const rl_array *given = self->given[i] ? &self->given[i]->array : NULL;
        if (given && given->dtype == REEL_F64 && !rl_array_is_weak(given)) return;
    }
    for (int i = 0; i < wanted && reel_ok(); i++)
        if (reel_dtype_of(out[i]) == REEL_F64) out[i] = rl_in_dtype(out[i], REEL_F32);
}

static void apply(const reel_op *op, reel_op_call call, int wanted) {
    if (!check_definition(op, &call)) {
        for (int i = 0; call.out && i < RL_MIN(wanted, REEL_OP_MAX_OUTPUTS); i++)
            call.out[i] = rl_invalid;
        return;
    }
    const rl_cast_policy *policy = rl_settings_now()->autocast;
    if (policy && policy->stand_in && policy->stand_in(policy, op, &call)) return;
    RL_SPAN(RL_SPAN_OP, op->name);
    application self = {op, call};
    rl_frame frame;
    rl_frame_enter(&frame, RL_FRAME_OP, op->name);
    run(&self, call.out, wanted);
    if (self.plan.cast == REEL_F64) narrow_results(&self, call.out, wanted);
    rl_frame_leave(&frame);
}

reel_tensor rl_apply_first(const reel_op *op, const void *attrs, const reel_tensor *in, int inputs,
                           int outputs) {
    reel_tensor first = NULL;
    apply(op, (reel_op_call){attrs, inputs, outputs, in, &first}, 1);
    return first;
}

/* Only ops that come through rl_apply_first may have attributes for forward alone. */
static void check_attrs_kept(const reel_op *op, const void *attrs) {
    if (attrs && op && op->struct_size == sizeof *op && op->name && op->backward && !op->attrs_size)
        reel_fail(REEL_ERROR_ARGUMENT,
                  "%s: attrs were given, but .attrs_size is 0, so the tape would keep none",
                  op->name);
}

reel_tensor reel_apply(const reel_op *op, const void *attrs, const reel_tensor *in, int inputs) {
    check_attrs_kept(op, attrs);
    return rl_apply_first(op, attrs, in, inputs, 1);
}

reel_status reel_apply_many(const reel_op *op, const void *attrs, const reel_tensor *in, int inputs,
                            reel_tensor *out, int outputs) {
    check_attrs_kept(op, attrs);
    apply(op, (reel_op_call){attrs, inputs, outputs, in, out}, outputs);
    return reel_error_status();
}

static char no_input;
struct reel_tensor_handle *const rl_no_input = (void *)&no_input;

void rl_begin_composite(rl_composite *composite, const char *name, reel_tensor like) {
    rl_frame_enter(&composite->frame, RL_FRAME_OP, name);
    composite->span = RL_SPAN_BEGIN(RL_SPAN_OP, name);
    composite->scope = rl_scope_enter();
    rl_settings *now = rl_settings_now();
    composite->is_observed =
        now->observers && composite->scope.id && !now->in_composite && !now->plain_depth;
    if (composite->is_observed) now->in_composite = true;
    const rl_tensor *tensor = like == rl_no_input ? NULL : rl_tensor_use(like);
    if (tensor && !rl_array_is_weak(&tensor->array)) now->device = tensor->array.storage->device;
}

reel_status rl_end_composite_with(rl_composite *composite, reel_tensor *results, int count) {
    if (composite->is_observed) rl_tell_composite(composite->frame.name, results, count);
    rl_scope_leave_with(composite->scope, results, count);
    rl_span_end(&composite->span);
    rl_frame_leave(&composite->frame);
    return reel_error_status();
}

reel_tensor rl_end_composite(rl_composite *composite, reel_tensor result) {
    rl_end_composite_with(composite, &result, 1);
    return result;
}
