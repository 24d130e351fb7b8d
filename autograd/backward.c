/* The way back: runs each node's gradient rule, from the newest to the oldest. */
#include "autograd/backward.h"

#include "autograd/backward_plan.h"
#include "autograd/leaf.h"
#include "base/options.h"

#include <inttypes.h>
#include <reel/ops.h>

typedef struct pass {
    rl_backward_plan plan;
    rl_weighting weighting;
    bool keep_graph;
} pass;

/* One run of a rule. The call comes first, so that rl_gradient_memory can find the rest. */
typedef struct rule_run {
    reel_op_call call;
    const rl_node *node;
    rl_visit *source[REEL_OP_MAX_INPUTS]; /* NULL where no gradient is needed */
    reel_tensor in[REEL_OP_MAX_INPUTS], grad_in[REEL_OP_MAX_INPUTS];
    reel_tensor out[REEL_OP_MAX_OUTPUTS], grad_out[REEL_OP_MAX_OUTPUTS];
    reel_shape in_shape[REEL_OP_MAX_INPUTS];
    bool needs_grad[REEL_OP_MAX_INPUTS];
} rule_run;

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

static void deliver(rl_visit *visit, int output, reel_tensor gradient) {
    rl_tensor *before = visit->grads[output];
    gradient = conform(gradient, &visit->node->out[output]);
    if (before) gradient = reel_add(rl_handle_of(before), gradient);
    visit->grads[output] = rl_hold(rl_tensor_use(gradient));
    rl_drop(before);
}

/* An output's whole gradient, after its hooks. From here on the current scope alone holds it. */
static reel_tensor collect(rl_visit *visit, int output) {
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

static void finish_leaf(const pass *self, rl_visit *visit) {
    rl_leaf_accumulate(visit->node, rl_array_of(collect(visit, 0)), &self->weighting);
}

static bool is_only_gradient(const rl_visit *visit) {
    return !visit->node->op && visit->uses_left == 1 && !visit->grads[0] &&
           visit->node->hooks.count == 0 && !((const rl_leaf *)visit->node->attrs)->has_grad;
}

rl_view rl_gradient_memory(reel_op_call *call, int input, reel_dtype dtype, rl_layout layout) {
    const rule_run *run = (const rule_run *)call;
    const rl_edge *edge = &run->node->in[input].source;
    if (edge->node->out[edge->output].value.dtype == rl_compute_dtype(dtype))
        dtype = rl_compute_dtype(dtype);
    const rl_array *home = is_only_gradient(run->source[input]) ? rl_leaf_home(edge->node) : NULL;
    if (home && home->dtype == dtype && rl_same_layout(&home->layout, &layout)) {
        call->grad_in[input] = rl_wrap(rl_array_share(home));
        return rl_array_write(home);
    }
    call->grad_in[input] = rl_empty(dtype, layout);
    return rl_read(call->grad_in[input]);
}

static reel_tensor saved_at(const rl_port *port) {
    return port->value.storage ? rl_wrap(rl_array_share(&port->value)) : NULL;
}

static void prepare_run(const pass *self, rl_visit *visit, rule_run *run) {
    const rl_node *node = run->node = visit->node;
    for (int i = 0; i < node->outputs; i++) {
        run->grad_out[i] = collect(visit, i);
        run->out[i] = saved_at(&node->out[i]);
    }
    for (int i = 0; i < node->inputs; i++) {
        run->source[i] = rl_needed_visit(&self->plan, node->in[i].source.node);
        run->needs_grad[i] = run->source[i] != NULL;
        run->in[i] = saved_at(&node->in[i]);
        run->in_shape[i] = node->in[i].value.layout.shape;
        run->grad_in[i] = NULL;
    }
    run->call =
        (reel_op_call){node->attrs,   node->inputs,    node->outputs,
                       run->in,       run->out,        node->keep ? node->keep->handle : NULL,
                       run->in_shape, run->needs_grad, run->grad_out,
                       run->grad_in};
}

static void run_node(const pass *self, rl_visit *visit) {
    rl_node *node = visit->node;
    reel_scope scope = rl_scope_enter_plain(node->out->device);
    rl_frame frame;
    rl_frame_enter(&frame, RL_FRAME_GRADIENT, node->op->name);
    rule_run run;
    prepare_run(self, visit, &run);
    /* Checked again, because a hook may have written to what was saved. */
    if (rl_check_runnable(node)) node->op->backward(&run.call);
    for (int i = 0; i < run.call.inputs; i++) {
        if (!run.source[i] || !RL_REQUIRE(run.grad_in[i], REEL_ERROR_GRADIENT,
                                          "the rule gave no gradient for input %d", i))
            continue;
        deliver(run.source[i], node->in[i].source.output, run.grad_in[i]);
        if (--run.source[i]->uses_left == 0 && !run.source[i]->node->op)
            finish_leaf(self, run.source[i]);
    }
    rl_frame_leave(&frame);
    if (rl_scope_leave(scope) == REEL_OK && !self->keep_graph) rl_node_spend(node);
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

static void run_pass(const pass *self, rl_edge root, reel_tensor gradient) {
    rl_visit *first = rl_needed_visit(&self->plan, root.node);
    deliver(first, root.output, gradient);
    if (!root.node->op) finish_leaf(self, first);
    for (int i = self->plan.visits.count - 1; i >= 0 && reel_ok(); i--) {
        rl_visit *visit = &self->plan.visits.items[i];
        if (visit->needed && visit->node->op) run_node(self, visit);
    }
}

reel_status rl_backward(reel_tensor loss, const reel_backward_options *options, double loss_scale) {
    static _Atomic uint64_t last_pass;
    RL_READ_OPTIONS(reel_backward_options, chosen, REEL_BACKWARD_DEFAULTS_, options);
    const rl_tensor *tensor = rl_tensor_use(loss);
    if (!tensor ||
        !RL_REQUIRE(
            rl_tensor_requires_grad(tensor), REEL_ERROR_GRADIENT,
            "backward: the loss requires no gradient. Was it made under reel_no_grad, or from "
            "frozen parameters alone?") ||
        !RL_REQUIRE(chosen.count >= REEL_UNCOUNTED, REEL_ERROR_ARGUMENT,
                    "backward: .count is negative: %" PRId64, chosen.count))
        return reel_error_status();

    pass self = {.weighting = {++last_pass, loss_scale, chosen.count},
                 .keep_graph = chosen.keep_graph};
    rl_edge root = {rl_node_hold(tensor->source.node), tensor->source.output};
    reel_scope scope = rl_scope_enter_plain(tensor->array.storage->device);
    reel_tensor gradient = first_gradient(loss, chosen.gradient, loss_scale);
    if (rl_plan_backward(root.node, chosen.only, &self.plan)) run_pass(&self, root, gradient);
    rl_backward_plan_free(&self.plan);
    rl_node_drop(root.node);
    return rl_scope_leave(scope);
}

reel_status reel_backward_with(reel_tensor loss, const reel_backward_options *options) {
    return rl_backward(loss, options, 1);
}

RL_DEFINE_DEFAULTS(reel_backward_defaults, reel_backward_options, REEL_BACKWARD_DEFAULTS_)
