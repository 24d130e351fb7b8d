/* The way back: runs each node's gradient rule, from the newest to the oldest. */
#include "autograd/backward.h"

#include "autograd/observer.h"
#include "autograd/pass.h"
#include "autograd/region.h"
#include "autograd/tap.h"

#include <reel/ops.h>

/* One run of a rule. The call comes first, so that rl_gradient_memory can find the rest. */
typedef struct rule_run {
    reel_op_call call;
    rl_pass *pass;
    const rl_node *node;
    rl_visit *source[REEL_OP_MAX_INPUTS]; /* NULL where no gradient is needed */
    reel_tensor in[REEL_OP_MAX_INPUTS], grad_in[REEL_OP_MAX_INPUTS];
    reel_tensor out[REEL_OP_MAX_OUTPUTS], grad_out[REEL_OP_MAX_OUTPUTS];
    reel_tensor rounded[REEL_OP_MAX_INPUTS]; /* grad_in, as its tensor receives it */
    reel_shape in_shape[REEL_OP_MAX_INPUTS];
    bool needs_grad[REEL_OP_MAX_INPUTS];
} rule_run;

static reel_scope enter_pass_scope(const rl_pass *self, rl_device *device) {
    reel_scope scope = rl_scope_enter_plain(device);
    if (!scope.id) return scope;
    if (self->create_graph) reel_enable_grad();
    rl_settings_now()->in_recorded_rule = false;
    rl_settings_now()->loss_scale = self->weighting.loss_scale;
    return scope;
}

static reel_tensor undo_broadcast(reel_tensor gradient, const reel_shape *shape) {
    const reel_shape *full = &rl_array_of(gradient)->layout.shape;
    if (rl_same_shape(full, shape)) return gradient;
    if (!RL_REQUIRE(rl_broadcasts_to(shape, full), REEL_ERROR_GRADIENT,
                    "a gradient of shape %s for a tensor of shape %s", RL_SHAPE_TEXT(*full),
                    RL_SHAPE_TEXT(*shape)))
        return rl_invalid;
    reel_axes axes = {0};
    int added = full->rank - shape->rank;
    for (int axis = 0; axis < full->rank; axis++)
        if (axis < added || shape->dim[axis - added] != full->dim[axis])
            axes.dim[axes.rank++] = axis;
    return reel_reshape(reel_sum(gradient, axes, true), *shape);
}

/* A gradient has the shape, dtype and device of the value that it belongs to. */
static reel_tensor conform(reel_tensor gradient, const rl_port *port) {
    reel_tensor summed = undo_broadcast(gradient, &port->value.layout.shape);
    return rl_on_device(rl_in_dtype(summed, port->value.dtype), port->device);
}

/* Adds a gradient to those that an output has so far. Returns it as it was added. */
static reel_tensor deliver(const rl_pass *self, uint64_t sender, rl_visit *visit, int output,
                           reel_tensor gradient) {
    rl_tensor *before = visit->grads[output];
    gradient = conform(gradient, &visit->node->out[output]);
    if (self->is_tapped)
        rl_tell_taps((rl_tap_event){RL_GRADIENT_SENT, {visit->node, output}, gradient, sender});
    reel_tensor sum = before ? reel_add(rl_handle_of(before), gradient) : gradient;
    visit->grads[output] = rl_hold(rl_tensor_use(sum));
    rl_drop(before);
    return gradient;
}

/* An output's whole gradient, after its hooks. From here on the current scope alone holds it. */
static reel_tensor whole_gradient(rl_visit *visit, int output) {
    const rl_port *port = &visit->node->out[output];
    rl_tensor *sum = visit->grads[output];
    if (!sum) {
        rl_layout layout = rl_row_major(&port->value.layout.shape);
        return rl_wrap(rl_constant(port->device, port->value.dtype, &layout, (rl_number){0}));
    }
    if (!rl_scope_hold(sum)) return rl_invalid;
    visit->grads[output] = NULL;
    reel_tensor gradient = rl_handle_of(sum);
    rl_drop(sum);
    for (rl_hook hook = {0}; rl_hooks_next(&visit->node->hooks, output, &hook);) {
        reel_scope scope = rl_scope_enter();
        reel_tensor other = ((reel_grad_hook)hook.function)(hook.context, gradient);
        gradient = rl_scope_leave_returning(scope, other ? conform(other, port) : gradient);
    }
    return gradient;
}

/* The same, and the caller of reel_gradients gets it if it asked for it. */
static reel_tensor collect(const rl_pass *self, rl_visit *visit, int output) {
    bool reached = visit->grads[output];
    reel_tensor gradient = whole_gradient(visit, output);
    for (int i = 0; reached && self->results && i < self->wanted.count && reel_ok(); i++) {
        const rl_edge *edge = &rl_tensor_use(self->wanted.tensors[i])->source;
        if (edge->node == visit->node && edge->output == output)
            self->results[i] = rl_hold(rl_tensor_use(gradient));
    }
    return gradient;
}

/* For a node at which the pass ends. */
static void finish(const rl_pass *self, rl_visit *visit) {
    for (int i = 0; i < visit->node->outputs; i++) {
        reel_tensor gradient = collect(self, visit, i);
        if (self->is_tapped && !visit->node->op)
            gradient = rl_tell_taps((rl_tap_event){RL_LEAF_COMPLETED, {visit->node}, gradient});
        if (!self->results)
            rl_leaf_accumulate(visit->node, rl_array_of(gradient), &self->weighting);
    }
}

static bool is_only_gradient(const rl_visit *visit) {
    return !visit->node->op && visit->uses_left == 1 && !visit->grads[0] &&
           visit->node->hooks.count == 0 && !((const rl_leaf *)visit->node->attrs)->has_grad;
}

void rl_hold_for_pass(const reel_op_call *call, void *object) {
    if (RL_PUSH(((const rule_run *)call)->pass->held, object)) rl_hold(object);
}

double rl_pass_weight(const reel_op_call *call) {
    const rl_weighting *weighting = &((const rule_run *)call)->pass->weighting;
    return (weighting->count == REEL_UNCOUNTED ? 1 : (double)weighting->count) /
           weighting->loss_scale;
}

rl_view rl_gradient_memory(reel_op_call *call, int input, reel_dtype dtype, rl_layout layout) {
    const rule_run *run = (const rule_run *)call;
    const rl_edge *edge = &run->node->in[input].source;
    if (edge->node->out[edge->output].value.dtype == rl_compute_dtype(dtype))
        dtype = rl_compute_dtype(dtype);
    bool to_leaf = !run->pass->results && is_only_gradient(run->source[input]);
    const rl_array *home = to_leaf ? rl_leaf_home(edge->node) : NULL;
    if (home && home->dtype == dtype && rl_same_layout(&home->layout, &layout)) {
        call->grad_in[input] = rl_wrap(rl_array_share(home));
        return rl_array_write(home);
    }
    call->grad_in[input] = rl_empty(dtype, layout);
    return rl_read(call->grad_in[input]);
}

reel_tensor rl_take_gathered(const reel_op_call *call, int input, reel_dtype dtype) {
    const rule_run *run = (const rule_run *)call;
    rl_visit *visit = run->source[input];
    int output = run->node->in[input].source.output;
    rl_tensor *sum = visit ? visit->grads[output] : NULL;
    /* A tap is told what each rule sends, which must then be its own share alone. */
    bool is_watched = run->pass->is_tapped || rl_settings_now()->observers;
    if (!sum || sum->array.dtype != dtype || is_watched || !rl_scope_hold(sum)) return NULL;
    visit->grads[output] = NULL;
    reel_tensor gathered = rl_handle_of(sum);
    rl_drop(sum);
    return gathered;
}

/* Under create_graph, a saved value is back on the tape where it was. */
static reel_tensor saved_at(const rl_pass *self, const rl_port *port, rl_edge source) {
    if (!port->value.storage) return NULL;
    rl_array saved = rl_port_value(port);
    reel_tensor value = rl_wrap(rl_array_share(&saved));
    rl_tensor *tensor = self->create_graph ? rl_tensor_use(value) : NULL;
    if (tensor) tensor->source = (rl_edge){rl_node_hold(source.node), source.output};
    return value;
}

static void prepare_run(rl_pass *self, rl_visit *visit, rule_run *run) {
    const rl_node *node = run->node = visit->node;
    run->pass = self;
    for (int i = 0; i < node->outputs; i++) {
        run->grad_out[i] = collect(self, visit, i);
        bool has_gradient =
            !(node->op->no_grad & REEL_OUT(i)) && reel_dtype_is_float(node->out[i].value.dtype);
        run->out[i] =
            saved_at(self, &node->out[i], (rl_edge){has_gradient ? visit->node : NULL, i});
    }
    for (int i = 0; i < node->inputs; i++) {
        run->source[i] = rl_needed_visit(&self->plan, node->in[i].source.node);
        run->needs_grad[i] = run->source[i] != NULL;
        run->in[i] = saved_at(self, &node->in[i], node->in[i].source);
        run->in_shape[i] = node->in[i].value.layout.shape;
        run->grad_in[i] = run->rounded[i] = NULL;
    }
    run->call =
        (reel_op_call){node->attrs,   node->inputs,    node->outputs,
                       run->in,       run->out,        node->keep ? node->keep->handle : NULL,
                       run->in_shape, run->needs_grad, run->grad_out,
                       run->grad_in};
}

static void call_rule(const rl_pass *self, const reel_op *op, reel_op_call *call) {
    rl_settings_now()->in_recorded_rule = self->create_graph;
    (self->create_graph && op->twin ? op->twin : op->backward)(call);
    rl_settings_now()->in_recorded_rule = false;
}

static void run_rule(rule_run *run) {
    const rl_node *node = run->node;
    /* Checked again, because a hook may have written to what was saved. */
    if (rl_check_runnable(node)) call_rule(run->pass, node->op, &run->call);
    for (int i = 0; i < node->inputs; i++) {
        if (!run->source[i] || !RL_REQUIRE(run->grad_in[i], REEL_ERROR_GRADIENT,
                                           "the rule gave no gradient for input %d", i))
            continue;
        run->rounded[i] = deliver(run->pass, node->sequence, run->source[i],
                                  node->in[i].source.output, run->grad_in[i]);
    }
}

static void run_rule_observed(rule_run *run) {
    const rl_node *node = run->node;
    reel_tensor summed[REEL_OP_MAX_INPUTS] = {0};
    rl_op_event event = {
        node->op, &run->call, node->site, .node = node, .rounded = run->rounded, .summed = summed};
    rl_tell_before(&event);
    run_rule(run);
    for (int i = 0; i < node->inputs; i++)
        if (run->source[i])
            summed[i] = rl_handle_of(run->source[i]->grads[node->in[i].source.output]);
    rl_tell_after(&event);
}

static void run_node(rl_pass *self, rl_visit *visit) {
    rl_node *node = visit->node;
    reel_scope scope = enter_pass_scope(self, node->out->device);
    if (scope.id) rl_settings_now()->units = node->units;
    rl_region_refill(node);
    RL_SPAN(RL_SPAN_RULE, node->op->name, .origins = &node->origin, .origin_count = 1);
    rl_frame site, frame;
    rl_site_enter(&site, node->site);
    rl_frame_enter(&frame, RL_FRAME_GRADIENT, node->op->name);
    rule_run run;
    prepare_run(self, visit, &run);
    if (rl_settings_now()->observers && reel_ok())
        run_rule_observed(&run);
    else
        run_rule(&run);
    for (int i = 0; i < node->inputs && reel_ok(); i++)
        if (run.source[i] && --run.source[i]->uses_left == 0 && !run.source[i]->node->op)
            finish(self, run.source[i]);
    rl_frame_leave(&site);
    if (rl_scope_leave(scope) == REEL_OK && !self->retain_graph) rl_node_spend(node);
}

static reel_tensor first_gradient(reel_tensor loss, reel_tensor given, double loss_scale) {
    reel_shape shape = reel_shape_of(loss), given_shape = given ? reel_shape_of(given) : shape;
    if (!RL_REQUIRE(given || rl_numel(&shape) == 1, REEL_ERROR_SHAPE,
                    "backward of shape %s: reduce it to one value, or give .gradient",
                    RL_SHAPE_TEXT(shape)) ||
        !RL_REQUIRE(rl_same_shape(&shape, &given_shape), REEL_ERROR_SHAPE,
                    "backward of shape %s with a .gradient of shape %s", RL_SHAPE_TEXT(shape),
                    RL_SHAPE_TEXT(given_shape)))
        return rl_invalid;
    if (!given) return reel_full_like(loss, loss_scale);
    return loss_scale == 1 ? given : reel_mul(given, reel_scalar(loss_scale));
}

static void announce_leaves(const rl_pass *self) {
    for (int i = 0; !self->results && i < self->plan.visits.count; i++) {
        const rl_visit *visit = &self->plan.visits.items[i];
        const rl_leaf *leaf = visit->needed && !visit->node->op ? visit->node->attrs : NULL;
        if (leaf && leaf->listener)
            leaf->listener->expect(leaf->listener, leaf->place, self->weighting.pass);
    }
}

static void run_visits(rl_pass *self, rl_edge root, reel_tensor gradient) {
    rl_visit *first = rl_needed_visit(&self->plan, root.node);
    if (!first) return;
    announce_leaves(self);
    if (self->is_tapped) rl_tell_taps((rl_tap_event){RL_PASS_BEGINS});
    deliver(self, UINT64_MAX, first, root.output, gradient);
    if (!root.node->op) finish(self, first);
    for (int i = self->plan.visits.count - 1; i >= 0 && reel_ok(); i--) {
        rl_visit *visit = &self->plan.visits.items[i];
        if (self->is_tapped && visit->node->op)
            rl_tell_taps((rl_tap_event){RL_NODE_REACHED, {visit->node}});
        if (visit->runs)
            run_node(self, visit);
        else if (visit->needed && visit->node->op)
            finish(self, visit);
    }
    if (self->is_tapped) rl_tell_taps((rl_tap_event){RL_PASS_ENDS});
}

void rl_run_pass(rl_pass *self, const rl_tensor *from, reel_tensor gradient) {
    RL_SPAN(RL_SPAN_BACKWARD, "backward");
    rl_edge root = {rl_node_hold(from->source.node), from->source.output};
    self->is_tapped = rl_is_tapped();
    reel_scope scope = enter_pass_scope(self, from->array.storage->device);
    gradient = first_gradient(rl_handle_of(from), gradient, self->weighting.loss_scale);
    if (rl_plan_backward(root.node, &self->wanted, &self->plan) &&
        RL_REQUIRE(
            self->results || rl_needed_visit(&self->plan, root.node), REEL_ERROR_GRADIENT,
            "backward: the loss depends on none of the parameters whose gradients are wanted"))
        run_visits(self, root, gradient);
    rl_backward_plan_free(&self->plan);
    for (int i = 0; i < self->held.count; i++) rl_drop(self->held.items[i]);
    free(self->held.items);
    rl_node_drop(root.node);
    rl_scope_leave(scope);
}
