#include "autograd/backward_plan.h"

#include "autograd/leaf.h"

static rl_visit *visit_of(const rl_backward_plan *plan, const rl_node *node) {
    int place = node ? rl_index_find(&plan->places, node) : -1;
    return place < 0 ? NULL : &plan->visits.items[place];
}

rl_visit *rl_needed_visit(const rl_backward_plan *plan, const rl_node *node) {
    rl_visit *visit = visit_of(plan, node);
    return visit && visit->needed ? visit : NULL;
}

static void discover(rl_backward_plan *plan, rl_node *node) {
    if (!node || rl_index_find(&plan->places, node) >= 0) return;
    if (!RL_PUSH(plan->visits, (rl_visit){node})) return;
    rl_index_put(&plan->places, node, plan->visits.count - 1);
    plan->grad_count += node->outputs;
}

static int by_sequence(const void *a, const void *b) {
    uint64_t first = ((const rl_visit *)a)->node->sequence,
             second = ((const rl_visit *)b)->node->sequence;
    return (first > second) - (first < second);
}

/* The list of visits is its own work queue, so depth costs no stack. */
static bool collect(rl_backward_plan *plan, rl_node *root, uint64_t oldest_wanted) {
    discover(plan, root);
    for (int i = 0; i < plan->visits.count && reel_ok(); i++) {
        const rl_node *node = plan->visits.items[i].node;
        for (int input = 0; node->sequence > oldest_wanted && input < node->inputs; input++)
            discover(plan, node->in[input].source.node);
    }
    plan->grads = reel_ok() ? rl_calloc((size_t)plan->grad_count, sizeof(rl_tensor *)) : NULL;
    if (!plan->grads || !plan->visits.items) return false;
    qsort(plan->visits.items, (size_t)plan->visits.count, sizeof(rl_visit), by_sequence);
    rl_tensor **grads = plan->grads;
    for (int i = 0; i < plan->visits.count; i++) {
        rl_visit *visit = &plan->visits.items[i];
        rl_index_put(&plan->places, visit->node, i);
        visit->grads = grads;
        grads += visit->node->outputs;
    }
    return reel_ok();
}

static void want_leaf(rl_visit *visit) {
    if (visit && !visit->node->op)
        visit->needed = ((const rl_leaf *)visit->node->attrs)->requires_grad;
}

static void want_leaves(rl_backward_plan *plan, reel_params only) {
    if (!only) {
        for (int i = 0; i < plan->visits.count; i++) want_leaf(&plan->visits.items[i]);
        return;
    }
    for (int i = reel_params_count(only) - 1; i >= 0; i--) {
        const rl_tensor *tensor = rl_tensor_use(reel_params_at(only, i));
        if (tensor) want_leaf(visit_of(plan, tensor->source.node));
    }
}

static void want_tensors(rl_backward_plan *plan, const rl_wanted *wanted) {
    for (int i = 0; i < wanted->count; i++) {
        const rl_tensor *tensor = rl_tensor_use(wanted->tensors[i]);
        rl_visit *visit = tensor ? visit_of(plan, tensor->source.node) : NULL;
        if (visit) visit->needed = true;
    }
}

/* Nothing before it can lead to a wanted tensor, so a twin's own pass stays within the twin. */
static uint64_t oldest_of(const rl_wanted *wanted) {
    uint64_t oldest = wanted->tensors ? UINT64_MAX : 0;
    for (int i = 0; wanted->tensors && i < wanted->count; i++) {
        const rl_tensor *tensor = rl_tensor_use(wanted->tensors[i]);
        if (tensor) oldest = RL_MIN(oldest, tensor->source.node->sequence);
    }
    return oldest;
}

bool rl_check_runnable(const rl_node *node) {
    const char *name = node->op->name;
    for (int i = 0; i < node->inputs + node->outputs; i++) {
        rl_array saved = rl_port_value(&node->in[i]);
        if (saved.storage && saved.storage->version != node->in[i].version)
            reel_fail(REEL_ERROR_GRADIENT,
                      "%s %d of %s (%s%s) was changed in place after the op saved it for backward: "
                      "change a reel_clone, or run backward first",
                      i < node->inputs ? "input" : "output",
                      i < node->inputs ? i : i - node->inputs, name, reel_dtype_name(saved.dtype),
                      RL_SHAPE_TEXT(saved.layout.shape));
    }
    return RL_REQUIRE(node->op->backward, REEL_ERROR_GRADIENT,
                      "%s has no gradient rule: give it one, or use reel_detach to stop here",
                      name) &&
           RL_REQUIRE(!node->spent, REEL_ERROR_GRADIENT,
                      "an earlier backward has freed what %s saved: reel_detach what the two "
                      "losses share, or give that call .retain_graph = true",
                      name);
}

bool rl_plan_backward(rl_node *root, const rl_wanted *wanted, rl_backward_plan *plan) {
    *plan = (rl_backward_plan){0};
    if (!collect(plan, root, oldest_of(wanted))) return false;
    if (wanted->tensors)
        want_tensors(plan, wanted);
    else
        want_leaves(plan, wanted->only);
    for (int i = 0; i < plan->visits.count && reel_ok(); i++) {
        rl_visit *visit = &plan->visits.items[i];
        for (int input = 0; input < visit->node->inputs; input++) {
            rl_visit *source = rl_needed_visit(plan, visit->node->in[input].source.node);
            if (!source) continue;
            source->uses_left++;
            visit->needed = visit->runs = true;
        }
        if (visit->runs) rl_check_runnable(visit->node);
    }
    return reel_ok();
}

void rl_backward_plan_free(rl_backward_plan *plan) {
    for (int i = 0; plan->grads && i < plan->grad_count; i++) rl_drop(plan->grads[i]);
    free(plan->grads);
    free(plan->visits.items);
    rl_index_free(&plan->places);
}
